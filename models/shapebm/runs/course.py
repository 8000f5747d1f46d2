"""What the runner needs of anything that it trains."""

from collections.abc import Iterator
from typing import Protocol

from shapebm.arrays import Labels
from shapebm.files.tensor_file import Tensors
from shapebm.runs.checkpoint import Trained
from shapebm.runs.curves import Point
from shapebm.training.state import State


class Course(Protocol[Trained]):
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

    def measure(self, trained: Trained, seconds: float, /) -> tuple[Point, Labels]:
        """A point for the curves, and any samples."""
