"""Carrying a run on from its newest checkpoint, measuring it and checkpointing as it goes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import index
from typing import Generic

import numpy as np
import torch

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.model import Model
from shapebm.recognition.network import PhotoNetwork
from shapebm.sampling.backends.torch_devices import torch_threads
from shapebm.storage.files import remove_leftovers, write_atomically
from shapebm.training.runs.checkpoint import (
    RunProgress,
    Trained,
    as_csv,
    load_checkpoint,
    save_checkpoint,
)
from shapebm.training.runs.folder import AnyRun, PhotoRun, Run, locked
from shapebm.training.runs.trainers import ShapeCourse, Trainer

CHECKPOINT_SECONDS = 10.0

_POINTS = 20  # on a run's curves, unless it is very short or long
_UPDATES_BETWEEN_POINTS = (25, 500)
_WORK_FOR_EACH_SAVE = 20  # so that a huge model or a slow disk costs at most a twentieth


@dataclass(frozen=True)
class Status:
    updates_done: int
    activity: str
    is_saved: bool  # whether the checkpoint has just been written


def run_training(
    run: Run, tell: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[Model, RunProgress]:
    """Until the run ends or `should_stop`. After any failure, the last checkpoint still stands."""
    with _in_charge_of(run):
        return _Runner(run, ShapeCourse(run), tell).run(should_stop)


def run_photo_training(
    run: PhotoRun, tell: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[PhotoNetwork, RunProgress]:
    """Likewise. Until the first status that `is_saved`, it can only be stopped by force."""
    from shapebm.training.runs.photo_trainer import PhotoCourse

    def describing(done: int, total: int) -> None:
        step = f"Describing photo {done:,} of {total:,}" if done else "Learning the codebooks"
        tell(Status(0, step, is_saved=False))

    with _in_charge_of(run):
        return _Runner(run, PhotoCourse(run, describing), tell).run(should_stop)


class _Runner(Generic[Trained]):
    def __init__(self, run: AnyRun, course: Trainer[Trained], tell: Callable[[Status], object]):
        self._run, self._tell = run, tell
        self._course: Trainer[Trained] = course
        self._standing: RunProgress = RunProgress(0, 0.0, (), np.zeros((0, 1, 1), np.uint8))
        if run.checkpoint.exists():
            self._restore()
        self._began = time.monotonic() - self._standing.seconds
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def run(self, should_stop: Callable[[], bool]) -> tuple[Trained, RunProgress]:
        course, updates = self._course, self._run.updates
        between = int(np.clip(math.ceil(updates / _POINTS), *_UPDATES_BETWEEN_POINTS))
        if not self._standing.points:
            self._save(measure=True)
        self._tell(Status(course.updates_done, activity := course.activity, is_saved=True))
        for done in course.run():
            stops, measure = should_stop(), done % between == 0 or done == updates
            is_due = course.activity != activity or time.monotonic() >= self._next_save
            if is_saved := measure or stops or is_due:
                self._save(measure)
            self._tell(Status(done, activity := course.activity, is_saved))
            if stops:
                break
        return course.trained(), self._standing

    def _restore(self) -> None:
        course, path, updates = self._course, self._run.checkpoint, self._run.updates
        trained, self._standing, state = load_checkpoint(path, course.trained_in)
        try:
            course.restore(trained, state)
            if not 0 <= index(course.updates_done) == self._standing.updates_done <= updates:
                raise ValueError(course.updates_done)
        except (*MALFORMED, RuntimeError) as error:
            if _is_lack_of_memory(error):
                raise
            raise ShapeBMError(f"{path} does not fit its run's settings") from error

    def _save(self, measure: bool) -> None:
        """The checkpoint comes last: what was written before a crash is simply written again."""
        run, course, seconds = self._run, self._course, time.monotonic() - self._began
        trained = course.trained()
        standing: RunProgress = replace(
            self._standing, updates_done=course.updates_done, seconds=seconds
        )
        if measure:
            point, samples = course.measure(trained, seconds)
            standing = replace(standing, points=(*standing.points, point), samples=samples)
            write_atomically(run.curves, as_csv([(run.name, standing.points)]))
        started = time.monotonic()
        save_checkpoint(run.checkpoint, trained, standing, course.state())
        self._standing, ended = standing, time.monotonic()
        self._next_save = ended + max(CHECKPOINT_SECONDS, _WORK_FOR_EACH_SAVE * (ended - started))


@contextmanager
def _in_charge_of(run: AnyRun) -> Iterator[None]:
    with locked(run.folder), torch_threads(run.threads), _explaining_lack_of_memory():
        remove_leftovers(run.folder)
        yield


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
