"""The interface of editable mask files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import Assumption, examples
from shapebm.masks.sources import SourceFile
from shapebm.parts import Part


class EditableItem(NamedTuple):
    """One object of a file."""

    title: str  # unique within the file
    picture: str  # what it lies in: the stem of its photograph, or of the file, or a row's number
    label: str  # its label, colour or category; empty for everything but the background


def crowds_notice(crowds: Sequence[EditableItem]) -> str:
    names = examples([each.title for each in crowds])
    return f"crowds are not single objects, and stay as they are: {len(crowds):,} ({names})"


class EditableFile(ABC):
    """A file whose objects change one at a time while the rest stays. `item` indexes `items`."""

    has_objects = False
    """Whether it lists objects, which may overlap, rather than holding a value for each pixel."""

    keeps_visible = False
    """Whether it can hold an object's visible mask beside the whole one."""

    keeps_parts = False
    """Whether each object can have parts of its own."""

    def __init__(self, file: SourceFile) -> None:
        self.path, self.original = Path(file.name), file.read()
        self.suffix = self.path.suffix  # of `content`; it differs if the format would change pixels
        self.items: list[EditableItem] = []
        self.crowds: list[EditableItem] = []  # regions of many objects, which cannot be edited
        self.assumptions = frozenset[Assumption]()

    @abstractmethod
    def shape(self, item: int, known: Flags | None = None) -> Flags:
        """The item's pixels, [height, width]. Those outside `known` do not sway the reading."""

    def taken_pixels(self, item: int) -> Flags | None:
        """Pixels that other objects hold, and that this one cannot take."""
        return None

    @abstractmethod
    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Make the object `shape` at the pixels of `where`."""

    @abstractmethod
    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        """Add an object. Like `remove` and `relabel`, this leaves `items` as they were read.

        parts: those whose numbers `shape` holds. Only a format that `keeps_parts` takes note.
        """

    @abstractmethod
    def remove(self, item: int) -> None: ...

    @abstractmethod
    def relabel(self, item: int, label: str) -> None: ...

    def visible(self, item: int) -> Flags | None:
        """The part of the item that nothing hides, if the file tells that apart."""
        return None

    def set_visible(self, item: int, shape: Flags, visible: Flags) -> None:  # noqa: B027
        """Of the item's `shape` only `visible` shows. Only if it `keeps_visible` is that noted."""

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        """The item's labels, if its file holds them in the numbers or colours of `parts`."""
        return None

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        """Write `labels` at the pixels of `where`, if it has a `part_map` or `keeps_parts`."""
        raise ShapeBMError("it is no map of parts")

    @abstractmethod
    def content(self, destination: Path | None = None) -> bytes:
        """The whole file with the changes, as it should be at `destination`."""

    def photo_name(self, item: int) -> str:
        """The path of the item's photograph as the file gives it, or else empty."""
        return ""

    def holds_label(self, label: str) -> bool:
        """False if the format has no place for `label`, as a pixel's value has none for a name."""
        return True

    def embedded_photo(self) -> bytes | None:
        """The photograph's file, if this one holds a copy."""
        return None
