"""Training a run from its newest checkpoint, with regular measurements and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import index
from typing import Generic, TypeAlias, TypeVar, cast, overload

import numpy as np
import torch

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.completion.classes import class_fields, restart_in_classes, spread_classes
from shapebm.completion.holes import impute_cells
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.recognition.network import PhotoNetwork
from shapebm.recognition.photo_set import PhotoSet
from shapebm.sampling.annealing import Annealing
from shapebm.sampling.backends.torch_backend import backend_for_machine
from shapebm.sampling.backends.torch_devices import resolve_device, torch_threads
from shapebm.sampling.conditionals import with_background
from shapebm.storage.files import remove_leftovers, write_atomically
from shapebm.training.runs.checkpoint import (
    NO_SAMPLES,
    CurvePoint,
    RunProgress,
    curves_csv,
    load_checkpoint,
    save_checkpoint,
)
from shapebm.training.runs.folder import PhotoRun, Run, ShapeRun, locked
from shapebm.training.shape_model import ModelTrainer
from shapebm.training.stage import Trainer

_Trained = TypeVar("_Trained", bound=Model | PhotoNetwork)
_Measure: TypeAlias = Callable[[_Trained, float], tuple[CurvePoint, Labels]]
"""A function from a trainer's result and the seconds so far, to a curve point and any samples."""

CHECKPOINT_SECONDS = 10.0

_POINTS = 20  # on a run's curves, unless it is very short or long
_UPDATES_BETWEEN_POINTS = (25, 500)
_WORK_FOR_EACH_SAVE = 20  # train at least this many times as long as the last save took
_SAMPLES, _MEASURED_SHAPES, _RECONSTRUCTED_SHAPES = 12, 32, 128
_CHAINS, _BURN_IN, _SWEEPS = 4, 15, 25


@dataclass(frozen=True)
class RunStatus:
    """What a run reports before its first update, and after each."""

    updates_done: int
    activity: str
    is_saved: bool  # whether the checkpoint has just been written


@overload
def run_training(
    run: ShapeRun, report: Callable[[RunStatus], object], should_stop: Callable[[], bool]
) -> tuple[Model, RunProgress]: ...
@overload
def run_training(
    run: PhotoRun, report: Callable[[RunStatus], object], should_stop: Callable[[], bool]
) -> tuple[PhotoNetwork, RunProgress]: ...
def run_training(
    run: Run, report: Callable[[RunStatus], object], should_stop: Callable[[], bool]
) -> tuple[Model | PhotoNetwork, RunProgress]:
    """Train until the run ends or `should_stop`. Returns the model or network, and its progress.

    After any failure, the last checkpoint is still valid. A photo run first describes its photos,
    and does not call `should_stop` before its first status with `is_saved`.
    """
    with locked(run.folder), torch_threads(run.threads), _explaining_lack_of_memory():
        remove_leftovers(run.folder)
        runner = _photo_runner(run, report) if isinstance(run, PhotoRun) else _shape_runner(run)
        return runner.train(report, should_stop)


class _Runner(Generic[_Trained]):
    """Drives any trainer, and decides when to measure it and when to write a checkpoint."""

    def __init__(self, run: Run, trainer: Trainer[_Trained], measure: _Measure[_Trained]) -> None:
        self._run, self._trainer, self._measure = run, trainer, measure
        self._progress = RunProgress(0, 0.0, (), NO_SAMPLES)
        if run.checkpoint.exists():
            self._restore()
        self._began = time.monotonic() - self._progress.seconds
        self._next_save = time.monotonic() + CHECKPOINT_SECONDS

    def train(
        self, report: Callable[[RunStatus], object], should_stop: Callable[[], bool]
    ) -> tuple[_Trained, RunProgress]:
        trainer, updates = self._trainer, self._run.updates
        between = int(np.clip(math.ceil(updates / _POINTS), *_UPDATES_BETWEEN_POINTS))
        if not self._progress.points:
            self._save(measure=True)
        activity = trainer.activity
        report(RunStatus(trainer.updates_done, activity, is_saved=True))
        for done in trainer.run():
            stops = should_stop()
            measure = done % between == 0 or done == updates
            is_due = trainer.activity != activity or time.monotonic() >= self._next_save
            saves = measure or stops or is_due
            if saves:
                self._save(measure)
            activity = trainer.activity
            report(RunStatus(done, activity, is_saved=saves))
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
        """Measure if asked, and save. The checkpoint comes last, so a crash only repeats work."""
        run, trainer, seconds = self._run, self._trainer, time.monotonic() - self._began
        trained = trainer.result()
        progress = replace(self._progress, updates_done=trainer.updates_done, seconds=seconds)
        if measure:
            point, samples = self._measure(trained, seconds)
            progress = replace(progress, points=(*progress.points, point), samples=samples)
            write_atomically(run.curves, curves_csv([(run.name, progress.points)]))
        started = time.monotonic()
        save_checkpoint(run.checkpoint, trained, progress, trainer.state())
        self._progress, ended = progress, time.monotonic()
        self._next_save = ended + max(CHECKPOINT_SECONDS, _WORK_FOR_EACH_SAVE * (ended - started))


def _shape_runner(run: ShapeRun) -> _Runner[Model]:
    shapes = run.shapes()
    training, held_out = shapes.select(~shapes.is_held_out), shapes.select(shapes.is_held_out)
    trainer = ModelTrainer(training, run.plan, run.card, run.device, run.given(), run.start())
    reconstructed = training.subsample(_RECONSTRUCTED_SHAPES)
    completed = held_out.subsample(_MEASURED_SHAPES)

    def measure(model: Model, seconds: float) -> tuple[CurvePoint, Labels]:
        run.series.add(trainer.updates_done, replace(model, detail=None))
        measures, samples = _measure_model(model, reconstructed, completed, run.device)
        return CurvePoint(trainer.updates_done, round(seconds, 1), *measures), samples

    return _Runner(run, trainer, measure)


def _photo_runner(run: PhotoRun, report: Callable[[RunStatus], object]) -> _Runner[PhotoNetwork]:
    # Imported here, so that training on shapes does not wait for the descriptors' libraries.
    from shapebm.training.photo_network import PhotoTrainer

    def report_photo(done: int, total: int) -> None:
        step = f"Describing photo {done:,} of {total:,}" if done else "Learning the codebooks"
        report(RunStatus(0, step, is_saved=False))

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


def _measure_model(
    model: Model, training: ShapeSet, held_out: ShapeSet, device: str
) -> tuple[tuple[float] | tuple[float, float, float, int], Labels]:
    """The measures of a `CurvePoint`, and samples. A model with classes gets each shape's class."""
    machine = model.machine(resolve_device(device)[0])
    backend = backend_for_machine(machine)
    # A separate generator leaves training unaffected. Its fixed seed makes points comparable.
    rng = np.random.default_rng(0)
    sampler, classes = backend.make(_SAMPLES, rng), spread_classes(model, _SAMPLES)
    samples = likeliest(restart_in_classes(sampler, model, classes, Annealing(), rng))
    fields = class_fields(model, training.class_of_each())
    error = _reconstruction_error(machine, training.shapes, fields)
    if not len(held_out):
        return (error,), samples
    fields, schedule = class_fields(model, held_out.class_of_each()), (_CHAINS, _BURN_IN, _SWEEPS)
    (found,) = impute_cells(
        backend, model.mean_shape, held_out.shapes, *schedule, rng, hidden_field=fields
    )
    return (error, found.completion_error, found.imputation_score, found.samples), samples


def _reconstruction_error(machine: ShapeBM, shapes: Labels, fields: Floats | None) -> float:
    """The expected fraction of wrong pixels, when shapes are redrawn from their hidden means."""
    labels = torch.from_numpy(shapes).to(machine.device)
    if isinstance(machine, FactorAnalyser):
        hidden = machine.likeliest_factors(machine.planes(labels))
    else:
        hidden = machine.from_numpy(machine.posterior_means(shapes, fields)[0])
    probabilities = with_background(machine.pixel_logits(hidden)).softmax(dim=1)
    return 1 - float(probabilities.gather(1, labels.long().unsqueeze(1)).mean())
