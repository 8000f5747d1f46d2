"""What the runner needs of anything that it trains."""

from collections.abc import Iterator
from typing import Protocol

from shapebm.arrays import Labels
from shapebm.model import Model
from shapebm.storage.model_file import model_in
from shapebm.storage.tensor_file import Tensors
from shapebm.training.model import Training
from shapebm.training.runs.checkpoint import CurvePoint, Trained
from shapebm.training.runs.folder import Run
from shapebm.training.runs.monitor import Monitor
from shapebm.training.stage import State


class Trainer(Protocol[Trained]):
    @property
    def updates_done(self) -> int: ...

    @property
    def activity(self) -> str:
        """What the next update is part of."""

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""

    def trained(self) -> Trained:
        """A copy of what is being trained, as it stands."""

    def state(self) -> State:
        """What the future depends on, beside that."""

    def restore(self, trained: Trained, state: State, /) -> None: ...

    def trained_in(self, file: Tensors, /) -> Trained: ...

    def measure(self, trained: Trained, seconds: float, /) -> tuple[CurvePoint, Labels]:
        """A point for the curves, and any samples."""


class ShapeCourse(Training):
    trained, trained_in = Training.model, staticmethod(model_in)

    def __init__(self, run: Run) -> None:
        shapes = run.shapes()
        learned, held_out = shapes.select(~shapes.is_held_out), shapes.select(shapes.is_held_out)
        super().__init__(learned, run.plan, run.card, run.device, run.given())
        self._series, self._monitor = run.series, Monitor(learned, held_out, run.device)

    def measure(self, model: Model, seconds: float) -> tuple[CurvePoint, Labels]:
        """Each model that is measured is kept, for the inspector."""
        self._series.add(self.updates_done, model)
        return self._monitor.look(model, self.updates_done, seconds)
