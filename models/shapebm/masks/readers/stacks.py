"""Arrays that hold many masks, and files that hold many arrays."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import binarise, limits
from shapebm.masks.entries import (
    Assumption,
    MaskEncoding,
    MaskEntry,
    NoMasksError,
    RawMask,
    RawValues,
)

_SPLIT_WORDS = {"train": "train", "val": "val", "test": "test"}
_SPLIT_WORDS |= {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_MASK_NAME = re.compile("mask|seg|truth|silhouette|shape", re.IGNORECASE)
_CLASS_NAME = re.compile(r"label|class|target|(^|_)y($|_)", re.IGNORECASE)
_MIN_SIDE = 3
_MIN_GUESSED_SIDE = 16


@dataclass(frozen=True)
class MaskStack:
    """The name, encoding and split that the masks of one array share, and their classes."""

    name: str
    stem: Path
    encoding: MaskEncoding
    assumptions: frozenset[Assumption] = frozenset()
    split: str | None = None
    classes: Sequence[str] = ()

    def entries(self, masks: Iterable[RawValues]) -> Iterator[MaskEntry]:
        for row, values in enumerate(masks):
            yield self.entry(values, self.classes[row] if self.classes else "").numbered(row)

    def entry(self, values: RawValues, class_name: str = "") -> MaskEntry:
        return MaskEntry(self.name, self.stem, partial(self._load, values), class_name, self.split)

    def _load(self, values: RawValues) -> RawMask:
        limits.check_pixels(*values.shape[:2])
        if values.ndim == 2:
            return RawMask(values, self.encoding, assumptions=self.assumptions)
        colours = np.full((*values.shape[:2], 4), 255, np.uint8)
        is_unit = values.dtype.kind == "f" and values.max() <= 1
        colours[..., : values.shape[2]] = (255 * values if is_unit else values).clip(0, 255)
        return RawMask(colours, MaskEncoding.PICTURE, assumptions=self.assumptions)


def is_colour_picture(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) >= _MIN_GUESSED_SIDE


def stack_encoding(masks: Iterable[RawValues]) -> MaskEncoding:
    """`LABELS` for a stack of part maps, so that a map with a single part keeps its number."""
    labels: set[float] = set()
    for values in masks:
        used = binarise.distinct_values(values)
        if not np.array_equal(used, used.round()):
            return MaskEncoding.ARRAY
        labels.update(used[used != 0].tolist())
        if len(labels) > 1:
            return MaskEncoding.LABELS if min(labels) > 0 else MaskEncoding.ARRAY
    return MaskEncoding.ARRAY


def split_named_in(key: str) -> str | None:
    """The split that an array's name states, as in train_data, x_test or valMasks."""
    words = map(str.lower, re.findall("[A-Z]+(?![a-z])|[A-Za-z][a-z]*", key))
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)


def find_mask_keys(
    shapes: Mapping[str, Sequence[int]], key: str | None
) -> tuple[list[str], frozenset[Assumption]]:
    """Choose the arrays to read, from the `shapes` of a file's arrays of numbers by name."""
    candidates = [name for name, shape in shapes.items() if sum(n >= _MIN_SIDE for n in shape) >= 2]
    if not candidates:
        raise NoMasksError("none of its arrays is a picture")
    if key is not None:
        if key not in candidates:
            raise ShapeBMError(f"it has no array {key!r}, only {', '.join(candidates[:12])}")
        return [key], frozenset()
    chosen = [name for name in candidates if _MASK_NAME.search(name)] or candidates
    is_plain = len(candidates) == len({split_named_in(name) for name in candidates})
    return chosen, frozenset() if is_plain else frozenset({Assumption.ONE_OF_SEVERAL})


def find_class_key(shapes: Mapping[str, Sequence[int]], key: str, count: int) -> str | None:
    """The vector that gives the class of each of the `count` masks in the array `key`."""
    for name, shape in shapes.items():
        fits = math.prod(shape) == max(shape, default=0) == count
        if fits and _CLASS_NAME.search(name) and split_named_in(name) == split_named_in(key):
            return name
    return None


def name_classes(labels: RawValues, names: Sequence[str], first: int) -> list[str]:
    """Name the class of each of `labels`. The label `first` stands for the first of `names`."""
    known = dict(enumerate(names, start=first))
    return [
        label if isinstance(label, str) else known.get(label, f"{label:g}")
        for label in labels.ravel().tolist()
    ]


def flat_row_size(
    array: RawValues, stated: tuple[int, int] | None, has_classes: bool
) -> tuple[int, int] | None:
    """The size of the picture in each row, if a table is a stack and not itself a picture."""
    if stated:
        if math.prod(stated) != array.shape[1]:
            raise ShapeBMError(
                "its rows have {:,} values, which make no {}x{}".format(array.shape[1], *stated)
            )
        return stated
    side = math.isqrt(array.shape[1])
    if side**2 != array.shape[1] or side < _MIN_GUESSED_SIDE:
        return None
    if has_classes:
        return side, side
    # In a picture, a value resembles the one below it; in a stack, the one a side further on.
    rows = array[:: max(len(array) // 256, 1)]
    has_blank_rows = (rows == rows[:, :1]).all(axis=1).mean() > 0.02
    along_rows = _mean_difference(rows[:, side:], rows[:, :-side])
    is_stack = along_rows < 0.8 * neighbour_difference(array, axis=0)
    return (side, side) if is_stack and not has_blank_rows else None


def neighbour_difference(array: RawValues, axis: int) -> float:
    """How much neighbours along `axis` differ, from a few pairs."""
    starts = np.arange(0, array.shape[axis] - 1, max(array.shape[axis] // 64, 1))
    return _mean_difference(array.take(starts, axis), array.take(starts + 1, axis))


def _mean_difference(one: RawValues, other: RawValues) -> float:
    return float(np.abs(one.astype(np.float32) - other).mean()) if one.size else 0.0
