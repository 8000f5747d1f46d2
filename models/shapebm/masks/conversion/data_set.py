"""A data set in memory: photos with their objects, independent of any file format."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Self

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.masks.editable.polygons import trace_polygons
from shapebm.masks.readers.coco_masks import box_of
from shapebm.masks.readers.regions import PictureSize
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import TRAIN, VAL

Record = dict[str, Any]

_LARGEST_ID = 2_000_000_000  # so that an id fits in a signed 32-bit integer


@dataclass(frozen=True)
class PackedMask:
    """The pixels within a mask's box, at one bit each, so that a whole data set fits in memory."""

    box: tuple[int, ...]  # left, top, width and height
    bits: bytes
    area: int

    @classmethod
    def of(cls, pixels: Flags) -> Self:
        left, top, width, height = box = tuple(box_of(pixels))
        within = pixels[top : top + height, left : left + width]
        return cls(box, np.packbits(within).tobytes(), int(np.count_nonzero(within)))

    def pixels(self, size: PictureSize) -> Flags:
        left, top, width, height = self.box
        pixels = np.zeros(size, bool)
        pixels[top : top + height, left : left + width] = self._within_box()
        return pixels

    def traced(self, is_exact: bool) -> list[Points]:
        """A polygon for each piece. Without `is_exact`, an edge may be off by less than a pixel."""
        pixels = self._within_box()
        polygons = trace_polygons(pixels, None if is_exact else np.ones_like(pixels))
        return [polygon + self.box[:2] for polygon in polygons]

    def _within_box(self) -> Flags:
        width, height = self.box[2:]
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=width * height)
        return bits.reshape(height, width).astype(bool)


@dataclass(frozen=True)
class Instance:
    """One object of a scene."""

    class_name: str
    whole: PackedMask
    visible: PackedMask
    # The outlines of `whole`, if its source had polygons.
    polygons: list[Points] | None = field(default=None, compare=False)
    is_crowd: bool = False
    record: Record = field(default_factory=dict, compare=False)  # COCO fields to pass on

    @classmethod
    def of(cls, class_name: str, whole: Flags, visible: Flags | None = None, **fields: Any) -> Self:
        packed = PackedMask.of(whole)
        shown = packed if visible is None else PackedMask.of(visible & whole)
        return cls(class_name, packed, shown, **fields)

    def outlines(self, mask: PackedMask, is_exact: bool = True) -> list[Points]:
        """Polygons for `mask`, the `whole` or the `visible` one. A source's polygons are reused."""
        return self.polygons if self.polygons and mask == self.whole else mask.traced(is_exact)


@dataclass(eq=False)
class Scene:
    """One photo, and its objects from back to front."""

    path: PurePosixPath  # the photo's path or, if it was not found, the path that its source gives
    size: PictureSize
    photo: SourceFile | None = None
    split: str | None = None
    instances: list[Instance] = field(default_factory=list)
    record: Record = field(default_factory=dict)  # COCO fields to pass on


@dataclass
class DataSet:
    scenes: list[Scene] = field(default_factory=list)
    categories: dict[str, Record] = field(default_factory=dict)
    """The COCO category of each class, by its name."""
    header: Record = field(default_factory=dict)  # a COCO source's `info` and `licenses`
    _class_ids: set[int] = field(default_factory=set, init=False)  # all that `add_class` has given

    @property
    def splits(self) -> list[str]:
        return sorted({scene.split for scene in self.scenes if scene.split})

    @property
    def class_names(self) -> list[str]:
        """The names of the classes, in the order of their ids."""
        return sorted(self.categories, key=lambda name: self.categories[name]["id"])

    def add_class(self, name: str, category: Record | None = None) -> None:
        """Add a class if it is new. It keeps the id of its `category` unless that is taken."""
        if name in self.categories:
            return
        category = category or {}
        number = whole_number(category.get("id"))
        if number is None or number in self._class_ids:
            number = max(self._class_ids, default=0) + 1
        self._class_ids.add(number)
        self.categories[name] = category | {"id": number, "name": name}

    def add_classes_in_use(self) -> None:
        names = {each.class_name for scene in self.scenes for each in scene.instances}
        for name in sorted(names, key=_class_sort_key):
            self.add_class(name)

    def hold_out(self, share: float) -> None:
        """Move about that `share` of the training photos to `val`, unless there is such a split.

        A hash of the photo's name decides, so that it stays in its split when others are added or
        removed.
        """
        training = [scene for scene in self.scenes if scene.split in (None, TRAIN)]
        if not share or VAL in self.splits or len(training) < 2:
            return
        training.sort(key=lambda scene: name_hash(scene.path.stem))
        count = sum(name_hash(each.path.stem) < share * _LARGEST_ID for each in training)
        count = min(max(count, 1), len(training) - 1)
        for place, scene in enumerate(training):
            scene.split = VAL if place < count else TRAIN


def name_hash(name: str) -> int:
    """A positive number that depends on `name` alone."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest) % _LARGEST_ID + 1


def stable_ids(wanted: Iterable[tuple[object, str]]) -> list[int]:
    """Return a distinct id for each pair of an id from a source (or None) and a name.

    A source's id is kept unless an earlier pair has it. Other ids are hashes of the names, so that
    they are the same in every later export.
    """
    pairs = [(whole_number(given), name) for given, name in wanted]
    reserved = {given for given, _ in pairs}
    taken: set[int] = set()
    ids = []
    for given, name in pairs:
        if given is None or given in taken:
            given = name_hash(name)
            while given in taken or given in reserved:
                given += 1
        taken.add(given)
        ids.append(given)
    return ids


def whole_number(given: object) -> int | None:
    """Parse an id, which tools write as a number or as text. None if it is not a whole number."""
    text = str(given).removesuffix(".0")
    return int(text) if text.isdecimal() else None


def _class_sort_key(name: str) -> tuple[float, str, str]:
    """Sort numbers first, by value, and then other names alphabetically."""
    number = whole_number(name)
    return float("inf") if number is None else number, name.casefold(), name
