"""A file whose objects can be changed one at a time, while everything else in it stays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.parts import Part


class Item(NamedTuple):
    """One object of a file."""

    title: str  # unique within the file
    picture: str  # what it lies in: the stem of its photograph, or of the file, or a row's number
    label: str  # its label, colour or category; empty for everything but the background


class EditableFile(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix
        """That of `content`, which differs only where the format itself would change pixels."""
        self.items: list[Item] = []

    @abstractmethod
    def shape(self, item: int, known: Flags | None = None) -> Flags:
        """Pixels outside `known` have no influence on how the others are read."""

    def others(self, item: int) -> Flags | None:
        """Pixels that other objects hold, and that this one cannot take."""
        return None

    @abstractmethod
    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Make the object `shape` at the pixels of `where`."""

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        """If the item is a whole picture whose values, or colours, are those of `parts`."""
        return None

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        """As `change`, for an item that has a `part_map`."""
        raise ShapeBMError("it is no map of parts")

    @abstractmethod
    def content(self) -> bytes:
        """The whole file, with the changes."""

    def photo_name(self, item: int) -> str:
        """As the file gives it, if it does."""
        return ""
