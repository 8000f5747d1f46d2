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
    picture: str  # identifies its picture: the stem of the photo or of the file, or a row's number
    label: str  # its label, colour or category; empty for the item that is the whole shape


def crowds_notice(crowds: Sequence[EditableItem]) -> str:
    names = examples([each.title for each in crowds])
    return f"crowds are not single objects, and stay as they are: {len(crowds):,} ({names})"


class EditableFile(ABC):
    """A file whose objects are edited one at a time, with everything else left unchanged.

    Every `item` argument is an index into `items`.
    """

    has_objects = False
    """Whether the file lists objects, which may overlap, instead of a value for each pixel."""

    keeps_visible = False
    """Whether the file can store an object's visible mask as well as its whole mask."""

    keeps_parts = False
    """Whether each object can have parts of its own."""

    def __init__(self, file: SourceFile) -> None:
        self.path, self.original = Path(file.name), file.read()
        # The format of `content`; .png if the file's own format is lossy.
        self.suffix = self.path.suffix
        self.items: list[EditableItem] = []
        self.crowds: list[EditableItem] = []  # regions of many objects, which cannot be edited
        self.assumptions = frozenset[Assumption]()

    @abstractmethod
    def shape(self, item: int, known: Flags | None = None) -> Flags:
        """The item's pixels, [height, width]. Pixels outside `known` do not affect any guess."""

    def taken_pixels(self, item: int) -> Flags | None:
        """The pixels of other objects, which this item cannot take; None if there are no such."""
        return None

    @abstractmethod
    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Set the item's pixels to those of `shape`, but only within `where`."""

    @abstractmethod
    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        """Add an object. Like `remove` and `relabel`, this does not update `items`.

        parts: the parts that the numbers in `shape` refer to. Ignored unless `keeps_parts` is set.
        """

    @abstractmethod
    def remove(self, item: int) -> None: ...

    @abstractmethod
    def relabel(self, item: int, label: str) -> None: ...

    def visible(self, item: int) -> Flags | None:
        """The item's visible pixels, or None if the file does not store them separately."""
        return None

    def set_visible(self, item: int, shape: Flags, visible: Flags) -> None:  # noqa: B027
        """Record that only `visible` of the item's `shape` shows, if `keeps_visible` is set."""

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        """The item's part numbers, if the file holds the numbers or the colours of `parts`."""
        return None

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        """Write `labels` within `where`. This needs a `part_map`, or `keeps_parts`."""
        raise ShapeBMError("it is not a map of parts")

    @abstractmethod
    def content(self, destination: Path | None = None) -> bytes:
        """The bytes of the whole file with its changes, for saving at `destination`."""

    def photo_name(self, item: int) -> str:
        """The path of the item's photo as the file gives it, or "" if it gives none."""
        return ""

    def holds_label(self, label: str) -> bool:
        """Whether the format can store `label`. A pixel's value cannot store a name."""
        return True

    def embedded_photo(self) -> bytes | None:
        """The bytes of the photo, if this file embeds a copy of it."""
        return None
