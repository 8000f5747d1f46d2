"""Training a run from its newest checkpoint on, measuring and checkpointing it as it goes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import index
from typing import Generic, TypeAlias, TypeVar, cast, overload

import numpy as np
import torch

from shapebm.arrays import Labels
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.model import Model
from shapebm.recognition.network import PhotoNetwork
from shapebm.recognition.photo_set import PhotoSet
from shapebm.sampling.backends.torch_devices import torch_threads
from shapebm.storage.files import remove_leftovers, write_atomically
from shapebm.training.model import ModelTrainer
from shapebm.training.runs.checkpoint import (
    NO_SAMPLES,
    CurvePoint,
    RunProgress,
    as_csv,
    load_checkpoint,
    save_checkpoint,
)
from shapebm.training.runs.folder import AnyRun, PhotoRun, Run, locked
from shapebm.training.runs.monitor import Monitor
from shapebm.training.stage import Trainer

_Trained = TypeVar("_Trained", bound=Model | PhotoNetwork)
_Measure: TypeAlias = Callable[[_Trained, float], tuple[CurvePoint, Labels]]
"""From a trainer's result and the seconds so far to a point for the curves, and any samples."""

CHECKPOINT_SECONDS = 10.0

_POINTS = 20  # on a run's curves, unless it is very short or long
_UPDATES_BETWEEN_POINTS = (25, 500)
_WORK_FOR_EACH_SAVE = 20  # so that a huge model or a slow disk costs at most a twentieth


@dataclass(frozen=True)
class Status:
    """What a run reports before its first update, and after each."""

    updates_done: int
    activity: str
    is_saved: bool  # whether the checkpoint has just been written


@overload
def run_training(
    run: Run, report: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[Model, RunProgress]: ...
@overload
def run_training(
    run: PhotoRun, report: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[PhotoNetwork, RunProgress]: ...
def run_training(
    run: AnyRun, report: Callable[[Status], object], should_stop: Callable[[], bool]
) -> tuple[Model | PhotoNetwork, RunProgress]:
    """Train until the run ends or `should_stop`. After any failure, the last checkpoint stands.

    Photos that have yet to be described come first, and until the first status that `is_saved`
    the run can only be stopped by force. Returns the model or network, and how far it has come.
    """
    with locked(run.folder), torch_threads(run.threads), _explaining_lack_of_memory():
        remove_leftovers(run.folder)
        runner = _photo_runner(run, report) if isinstance(run, PhotoRun) else _shape_runner(run)
        return runner.train(report, should_stop)


run_photo_training = run_training  # only for workers/training_job.py and tests/faults


class _Runner(Generic[_Trained]):
    """Drives any trainer, and decides when to measure it and when to write a checkpoint."""

    def __init__(
        self, run: AnyRun, trainer: Trainer[_Trained], measure: _Measure[_Trained]
    ) -> None:
        self._run, self._trainer, self._measure = run, trainer, measure
        self._progress = RunProgress(0, 0.0, (), NO_SAMPLES)
        if run.checkpoint.exists():
            self._restore()
        self._began = time.monotonic() - self._progress.seconds
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def train(
        self, report: Callable[[Status], object], should_stop: Callable[[], bool]
    ) -> tuple[_Trained, RunProgress]:
        trainer, updates = self._trainer, self._run.updates
        between = int(np.clip(math.ceil(updates / _POINTS), *_UPDATES_BETWEEN_POINTS))
        if not self._progress.points:
            self._save(measure=True)
        report(Status(trainer.updates_done, activity := trainer.activity, is_saved=True))
        for done in trainer.run():
            stops, measure = should_stop(), done % between == 0 or done == updates
            is_due = trainer.activity != activity or time.monotonic() >= self._next_save
            if is_saved := measure or stops or is_due:
                self._save(measure)
            report(Status(done, activity := trainer.activity, is_saved))
            if stops:
                break
        return trainer.result(), self._progress

    def _restore(self) -> None:
        trainer, path, updates = self._trainer, self._run.checkpoint, self._run.updates
        trained, self._progress, state = load_checkpoint(path)
        try:
            if isinstance(trained, PhotoNetwork) != isinstance(self._run, PhotoRun):
                raise TypeError(type(trained))
            trainer.restore(cast(_Trained, trained), state)
            if not 0 <= index(trainer.updates_done) == self._progress.updates_done <= updates:
                raise ValueError(trainer.updates_done)
        except (*MALFORMED, RuntimeError) as error:
            if _is_lack_of_memory(error):
                raise
            raise ShapeBMError(f"{path} does not fit its run's settings") from error

    def _save(self, measure: bool) -> None:
        """Write the checkpoint, last: what was written before a crash is simply written again."""
        run, trainer, seconds = self._run, self._trainer, time.monotonic() - self._began
        trained = trainer.result()
        progress = replace(self._progress, updates_done=trainer.updates_done, seconds=seconds)
        if measure:
            point, samples = self._measure(trained, seconds)
            progress = replace(progress, points=(*progress.points, point), samples=samples)
            write_atomically(run.curves, as_csv([(run.name, progress.points)]))
        started = time.monotonic()
        save_checkpoint(run.checkpoint, trained, progress, trainer.state())
        self._progress, ended = progress, time.monotonic()
        self._next_save = ended + max(CHECKPOINT_SECONDS, _WORK_FOR_EACH_SAVE * (ended - started))


def _shape_runner(run: Run) -> _Runner[Model]:
    shapes = run.shapes()
    training, held_out = shapes.select(~shapes.is_held_out), shapes.select(shapes.is_held_out)
    trainer = ModelTrainer(training, run.plan, run.card, run.device, run.given())
    monitor = Monitor(training, held_out, run.device)

    def measure(model: Model, seconds: float) -> tuple[CurvePoint, Labels]:
        run.series.add(trainer.updates_done, model)
        return monitor.measure(model, trainer.updates_done, seconds)

    return _Runner(run, trainer, measure)


def _photo_runner(run: PhotoRun, report: Callable[[Status], object]) -> _Runner[PhotoNetwork]:
    # Imported here, so that training on shapes does not wait for the descriptors' libraries.
    from shapebm.training.photo_network import PhotoTrainer

    def report_photo(done: int, total: int) -> None:
        step = f"Describing photo {done:,} of {total:,}" if done else "Learning the codebooks"
        report(Status(0, step, is_saved=False))

    if not run.photos.exists():
        run.describe_sources(report_photo).save(run.photos)
    trainer = PhotoTrainer(PhotoSet.load(run.photos), run.plan, run.card, run.device)

    def measure(_: PhotoNetwork, seconds: float) -> tuple[CurvePoint, Labels]:
        error = trainer.reconstruction_error()
        return CurvePoint(trainer.updates_done, round(seconds, 1), error), NO_SAMPLES

    return _Runner(run, trainer, measure)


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
