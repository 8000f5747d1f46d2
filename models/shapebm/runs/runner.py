"""Carrying a run on from its newest checkpoint, measuring it and checkpointing as it goes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch

from shapebm.errors import ShapeBMError
from shapebm.files.atomic import remove_leftovers, write_atomically
from shapebm.model import Model
from shapebm.runs.checkpoint import Standing, load_checkpoint, save_checkpoint
from shapebm.runs.curves import as_csv
from shapebm.runs.folder import Run, locked
from shapebm.runs.monitor import Monitor
from shapebm.training.whole import Training

CHECKPOINT_SECONDS = 10.0

_POINTS = 20  # on a run's curves, unless it is very short or long
_UPDATES_BETWEEN_POINTS = (25, 500)
_WORK_FOR_EACH_SAVE = 20  # so that a huge model or a slow disk costs at most a twentieth


@dataclass(frozen=True)
class Status:
    updates_done: int
    activity: str
    is_saved: bool  # whether the checkpoint has just been written


def carry_on(
    run: Run, tell: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[Model, Standing]:
    """Until the run ends or `should_stop`. After any failure, the last checkpoint still stands."""
    with locked(run.folder), _thread_budget(run.threads), _explaining_lack_of_memory():
        remove_leftovers(run.folder)
        return _Runner(run, tell).carry_on(should_stop)


class _Runner:
    def __init__(self, run: Run, tell: Callable[[Status], object]) -> None:
        self._run, self._tell = run, tell
        shapes = run.shapes()
        learned, held_out = shapes.select(~shapes.is_held_out), shapes.select(shapes.is_held_out)
        self._training = Training(learned, run.plan, run.card, run.device, run.given())
        self._monitor = Monitor(learned, held_out, run.device)
        self._standing = Standing(0, 0.0, (), np.zeros((0, *shapes.size), np.uint8))
        if run.checkpoint.exists():
            self._restore()
        self._began = time.monotonic() - self._standing.seconds
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def carry_on(self, should_stop: Callable[[], bool]) -> tuple[Model, Standing]:
        training = self._training
        between = int(np.clip(math.ceil(training.updates / _POINTS), *_UPDATES_BETWEEN_POINTS))
        if not self._standing.points:
            self._save(measure=True)
        self._tell(Status(training.updates_done, training.activity, is_saved=True))
        for done in training.run():
            stops, measure = should_stop(), done % between == 0 or done == training.updates
            if is_saved := measure or stops or time.monotonic() >= self._next_save:
                self._save(measure)
            self._tell(Status(done, training.activity, is_saved))
            if stops:
                break
        return training.model(), self._standing

    def _restore(self) -> None:
        model, self._standing, state = load_checkpoint(self._run.checkpoint)
        try:
            self._training.restore(model, state)
        except (KeyError, ValueError, RuntimeError) as error:
            if _is_lack_of_memory(error):
                raise
            raise ShapeBMError(f"{self._run.checkpoint} does not fit its run's settings") from error

    def _save(self, measure: bool) -> None:
        """The checkpoint comes last: what was written before a crash is simply written again."""
        run, model, done = self._run, self._training.model(), self._training.updates_done
        seconds = time.monotonic() - self._began
        standing = replace(self._standing, updates_done=done, seconds=seconds)
        if measure:
            point, samples = self._monitor.look(model, done, seconds)
            standing = replace(standing, points=(*standing.points, point), samples=samples)
            run.series.add(done, model)
            write_atomically(run.curves, as_csv([(run.name, standing.points)]))
        started = time.monotonic()
        save_checkpoint(run.checkpoint, model, standing, self._training.state())
        self._standing, ended = standing, time.monotonic()
        self._next_save = ended + max(CHECKPOINT_SECONDS, _WORK_FOR_EACH_SAVE * (ended - started))


@contextmanager
def _thread_budget(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not _is_lack_of_memory(error):
            raise
        raise ShapeBMError(
            "there is not enough memory; try a smaller size, or fewer filters, chains or shapes "
            "in a batch"
        ) from error


def _is_lack_of_memory(error: Exception) -> bool:
    # On a CPU, torch has no exception of its own for this.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "Allocator" in str(error)
