"""Editing pictures and arrays, using the pixel values that they already have."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.binarise import interpret_mask, read_part_map
from shapebm.masks.editable.base import EditableFile, EditableItem
from shapebm.masks.entries import Assumption, LabelMap, PhotographError, RawMask, RawValues
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.sources import SourceFile
from shapebm.parts import Part

WHOLE_SHAPE = "the whole shape"
"""The title of the item that consists of all of a picture except its background."""

GUESSED_SHAPES = {Assumption.GROUND, Assumption.TRIMAP}
"""The assumptions under which the reader had to guess which label is the shape."""


class PixelFile(EditableFile):
    """A file of pixels. Each plane is an item, and a label map has another item for each label.

    planes: a writable view of each mask in the file.
    label: the shape's value, for files in which it would otherwise be guessed.
    """

    def __init__(
        self, file: SourceFile, planes: list[RawValues], options: ReadOptions, label: str | None
    ) -> None:
        super().__init__(file)
        self._planes, self._options = planes, options
        # Each item's plane and label code; the code is None for the whole shape.
        self._item_locations: list[tuple[int, float | None]] = []
        if label is not None and isinstance(number := parse_label(label), int):
            assumed = self._interpret(0).assumptions
            if assumed & GUESSED_SHAPES and Assumption.PARTS not in assumed:
                self._options = ReadOptions.of(labels=[number])
        for row in range(len(planes)):
            picture = str(row) if len(planes) > 1 else self.path.stem
            prefix = f"row {row}, " if len(planes) > 1 else ""
            labelled = self._interpret(row)
            self.items.append(EditableItem(prefix + WHOLE_SHAPE, picture, ""))
            self._item_locations.append((row, None))
            if labelled.is_photo:
                raise PhotographError("it looks like a photograph, and not a mask")
            self.assumptions |= labelled.assumptions
            if Assumption.PARTS not in labelled.assumptions:
                continue
            is_argmax = Assumption.CLASSES in labelled.assumptions
            named = self._raw(row).values if is_argmax else planes[row]
            codes, firsts = np.unique(labelled.codes, return_index=True)
            for code, first in zip(codes, firsts, strict=True):
                if code:
                    name = _label_name(named[np.unravel_index(first, labelled.codes.shape)])
                    self.items.append(EditableItem(f"{prefix}label {name}", picture, name))
                    self._item_locations.append((row, code))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        row, code = self._item_locations[item]
        codes = self._interpret(row, known if code is None else None).codes
        return np.asarray(codes != 0 if code is None else codes == code)

    def taken_pixels(self, item: int) -> Flags | None:
        row, code = self._item_locations[item]
        return None if code is None else ~np.isin(self._interpret(row).codes, (0, code))

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Write the values that the file already uses for the object and for the background."""
        row, code = self._item_locations[item]
        plane = self._planes[row]
        if code or where.all():
            known = np.ones_like(where)
            labelled = self._interpret(row)
        else:  # the pixels that are being replaced must not influence the guesses
            known = ~where
            labelled = self._interpret(row, known)
        own = known & (labelled.codes != 0 if code is None else labelled.codes == code)
        if (others := self.taken_pixels(item)) is not None:
            where = where & ~others
        added = where & shape
        background = commonest_value(plane[known & (labelled.codes == 0)], plane)
        if code is None and Assumption.PARTS in labelled.assumptions:
            added &= self._interpret(row).codes == 0  # parts that are still there keep their labels
            nearest = scipy.ndimage.distance_transform_edt(~own, return_indices=True)[1]
            plane[added] = plane[nearest[0][added], nearest[1][added]]
        elif added.any():
            if not own.any():  # the whole object lies within `where`
                own = self.shape(item)
            if not own.any():
                raise ShapeBMError("the mask is blank, so it has no value for the shape")
            plane[added] = commonest_value(plane[own], plane)
        plane[where & ~shape] = background
        self._after_change(row)

    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        """Add an object with the pixel value that `label` names.

        If it names none, the object gets an unused value in a label map, and joins the shape in a
        binary mask.
        """
        shape = shape != 0
        whole, *labelled = (n for n, each in enumerate(self.items) if each.picture == picture)
        row = self._item_locations[whole][0]
        plane, is_taken = self._planes[row], self._interpret(row).codes != 0
        value = value_named(label, plane)
        if value is None and not labelled:
            self.change(whole, shape, shape & ~is_taken)
            return
        if value is None and plane.ndim > 2:
            raise ShapeBMError(f"its labels are colours, so name the object #rrggbb, not {label!r}")
        if value is None:
            value = next(n for n in count(1) if not (plane == n).any())
        plane[shape & ~is_taken] = value
        self._after_change(row)

    def remove(self, item: int) -> None:
        own = self.shape(item)
        self.change(item, ~own, own)

    def relabel(self, item: int, label: str) -> None:
        row, _ = self._item_locations[item]
        if (value := value_named(label, self._planes[row])) is None:
            raise ShapeBMError(f"its labels are the values of its pixels, and {label!r} is not one")
        self._planes[row][self.shape(item)] = value
        self._after_change(row)

    def holds_label(self, label: str) -> bool:
        return value_named(label, self._planes[0]) is not None

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        row, code = self._item_locations[item]
        if code is None and len(parts) > 1:
            with suppress(ShapeBMError):
                labels = read_part_map(self._raw(row), parts, known)
                return labels if labels.max() > 1 else None
        return None

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        row, _ = self._item_locations[item]
        plane = self._planes[row]
        if plane.ndim == 2:
            plane[where] = labels[where]
        else:
            background = ~where & (read_part_map(self._raw(row), parts, ~where) == 0)
            palette = np.array(
                [commonest_value(plane[background], plane), *part_values(parts, plane)]
            )
            plane[where] = palette[labels[where]]
        self._after_change(row)

    def _after_change(self, row: int) -> None:
        """Called when a plane has been written to."""

    def _interpret(self, row: int, known: Flags | None = None) -> LabelMap:
        return interpret_mask(self._raw(row), self._options, known)

    @abstractmethod
    def _raw(self, row: int) -> RawMask: ...


def part_values(parts: Sequence[Part], plane: RawValues) -> list[Any]:
    """The pixel value of each part in a map like `plane`: its number, or its colour."""
    if plane.ndim == 2:
        return list(range(1, len(parts) + 1))
    return [[*part.rgb, 255][: plane.shape[2]] for part in parts]


def value_named(label: str, plane: RawValues) -> int | list[int] | None:
    """The pixel value that `label` names, a number or #rrggbb; None if `plane` cannot hold it."""
    if plane.ndim > 2 and re.fullmatch("#[0-9a-fA-F]{6}", label) and plane.shape[2] > 2:
        return [*bytes.fromhex(label[1:]), 255][: plane.shape[2]]
    is_number = plane.ndim == 2 and label.isdecimal() and plane.dtype != bool
    most = np.iinfo(plane.dtype).max if plane.dtype.kind in "iu" else 2**16
    return int(label) if is_number and 0 < int(label) <= most else None


def _label_name(value: RawValues) -> str:
    return f"#{bytes(value[:3]).hex()}" if value.size >= 3 else f"{value.ravel()[0]:g}"


def commonest_value(values: RawValues, plane: RawValues) -> RawValues:
    """The commonest of `values`, which are pixels of `plane`; zero if there are none."""
    if not len(values):
        return np.zeros(plane.shape[2:], plane.dtype)
    step = max(len(values) // 10_000, 1)
    distinct, counts = np.unique(values[::step], axis=0, return_counts=True)
    return np.asarray(distinct[counts.argmax()])
