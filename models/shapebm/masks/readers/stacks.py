"""Finding the masks in arrays: which arrays of a file to read, and along which axis."""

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
from shapebm.masks.split_names import split_named_in

_MASK_NAME = re.compile("mask|seg|truth|silhouette|shape", re.IGNORECASE)
_CLASS_NAME = re.compile(r"label|class|target|(^|_)y($|_)", re.IGNORECASE)
_MIN_SIDE = 3  # an array with a shorter side is not a picture
_MIN_GUESSED_SIDE = 16  # a shorter axis is taken for channels, and not for a picture's side
_SAMPLED_PAIRS = 64
_SIXTEEN_TO_EIGHT_BITS = 1 / 257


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
        return raw_mask_of(values, self.encoding, self.assumptions)


def raw_mask_of(
    values: RawValues, encoding: MaskEncoding, assumptions: frozenset[Assumption] = frozenset()
) -> RawMask:
    """Make one mask from a 2-D array, or from [height, width, colours or class probabilities]."""
    limits.check_pixels(*values.shape[:2])
    if values.ndim == 2:
        if values.dtype == bool:
            values = values.view(np.uint8)
        return RawMask(values, encoding, assumptions=assumptions)
    if _are_probabilities(values):
        labels = values.argmax(axis=2)
        # If the first class is not the background, as in ilastik, number the classes from 1.
        if not binarise.fills_border(labels == 0):
            labels += 1
        return RawMask(labels, MaskEncoding.ARRAY, assumptions=assumptions | {Assumption.CLASSES})
    if not is_colour_picture(values.shape):
        raise ShapeBMError(f"its {values.shape[2]} channels are neither colours nor probabilities")
    scale: float = 1
    if values.dtype.kind == "f" and values.max() <= 1:
        scale = 255
    elif values.max() > 255:
        scale = _SIXTEEN_TO_EIGHT_BITS
    colours = np.full((*values.shape[:2], 4), 255, np.uint8)
    colours[..., : values.shape[2]] = np.rint(scale * values).clip(0, 255)
    return RawMask(colours, MaskEncoding.PICTURE, assumptions=assumptions)


def is_colour_picture(shape: Sequence[int]) -> bool:
    return has_channels(shape) and shape[2] in (3, 4)


def has_channels(shape: Sequence[int]) -> bool:
    """Whether the last of three axes is too short to be a picture's width."""
    return len(shape) == 3 and shape[2] < _MIN_GUESSED_SIDE <= min(shape[:2])


def split_array(
    array: RawValues, stack_axis: str | None
) -> tuple[list[RawValues], frozenset[Assumption]]:
    """Split an array of two or three axes into views of its masks, and list the guesses made."""
    if array.ndim == 2:
        return [array], frozenset()
    if stack_axis is None:
        if has_channels(array.shape) and (_are_probabilities(array) or _are_colours(array)):
            return [array], frozenset()
        channels_last = np.moveaxis(array, 0, 2)
        if _may_be_soft_channels(array) and _are_probabilities(channels_last):
            return [channels_last], frozenset()
        if is_stacked_last(array.shape, array):
            return list(np.moveaxis(array, 2, 0)), frozenset({Assumption.LAST_AXIS})
    return list(np.moveaxis(array, 2, 0) if stack_axis == "last" else array), frozenset()


def is_stacked_last(shape: Sequence[int], rows: Iterable[RawValues]) -> bool:
    """Guess whether masks lie along the last of three axes. If in doubt, the first is assumed.

    Neighbouring pixels differ about as much down a picture as across it, and neighbouring masks
    differ more. `rows` are the slices along the first axis, so that the array can be streamed.
    """
    if shape[1] == shape[2]:
        return False
    step = max(shape[0] // _SAMPLED_PAIRS, 1)
    sums = np.zeros(3)  # of the differences between neighbours along each axis
    last_row = None
    for number, row in enumerate(rows):
        if last_row is not None and number % step == 0:
            sums += (
                _mean_difference(row, last_row),
                neighbour_difference(row, axis=0),
                neighbour_difference(row, axis=1),
            )
        last_row = row
    first, middle, last = sums
    if has_channels(shape):
        return bool(first and not (first > 3 * middle and first > last))
    return bool(last > 2 * max(first, middle) and 0 < middle / 5 < first < 5 * middle)


def stack_encoding(masks: Iterable[RawValues]) -> MaskEncoding:
    """`LABELS` for a stack of part maps, so that a map with one part keeps its number.

    Any other stack is an `ARRAY`.
    """
    labels: set[float] = set()
    for values in masks:
        used = binarise.distinct_values(values)
        if values.ndim > 2 or not np.array_equal(used, used.round()):
            return MaskEncoding.ARRAY
        labels.update(used.tolist())
        if len(labels - {0}) > 1:
            return MaskEncoding.LABELS if 0 in labels else MaskEncoding.ARRAY
    return MaskEncoding.ARRAY


def _are_probabilities(values: RawValues) -> bool:
    """Whether the channels of each pixel sum to 1, or are two bytes that sum to 255."""
    if not 1 < values.shape[2] < _MIN_GUESSED_SIDE or values.min() < 0:
        return False
    full = 255 if values.dtype == np.uint8 and values.shape[2] == 2 and values.max() > 1 else 1
    return bool(np.allclose(values.sum(axis=2, dtype=np.float32), full, rtol=0.02))


def _may_be_soft_channels(array: RawValues) -> bool:
    """Whether `array` has fractions, and a first axis short enough to be class probabilities."""
    is_short = array.dtype.kind == "f" and len(array) < _MIN_GUESSED_SIDE
    return is_short and not np.array_equal(array, array.round())


def _are_colours(array: RawValues) -> bool:
    """Whether the last axis holds colours. Different channels of only 0 and 1 are masks."""
    if not is_colour_picture(array.shape):
        return False
    is_grey = bool((array[..., 1:3] == array[..., :1]).all())
    return array.dtype != bool and (is_grey or not np.isin(array, (0, 1)).all())


def find_mask_keys(
    shapes: Mapping[str, Sequence[int]], key: str | None
) -> tuple[list[str], frozenset[Assumption]]:
    """Choose which arrays of a file to read, from the `shapes` of its numeric arrays by name.

    Returns their names and any guess made. `key` is the user's choice.
    """
    candidates = [name for name, shape in shapes.items() if sum(n >= _MIN_SIDE for n in shape) >= 2]
    if not candidates:
        raise NoMasksError("none of its arrays is a picture")
    if key is not None:
        if key not in candidates:
            raise ShapeBMError(f"it has no array {key!r}, only {', '.join(candidates[:12])}")
        return [key], frozenset()
    chosen = [name for name in candidates if _MASK_NAME.search(name)] or candidates
    is_one_for_each_split = len(candidates) == len({split_named_in(name) for name in candidates})
    if is_one_for_each_split:
        return chosen, frozenset()
    return chosen, frozenset({Assumption.ONE_OF_SEVERAL})


def find_class_key(shapes: Mapping[str, Sequence[int]], key: str, count: int) -> str | None:
    """The name of the vector that gives a class to each of the `count` masks in array `key`."""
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
    """The size of the mask in each row of a 2-D array, or None if the array is itself a mask.

    stated: the size that the user gave. Without it, only square masks are recognised.
    """
    if stated:
        if math.prod(stated) != array.shape[1]:
            raise ShapeBMError(
                f"its rows have {array.shape[1]:,} values, "
                f"but a {stated[0]}x{stated[1]} mask has {math.prod(stated):,}"
            )
        return stated
    side = math.isqrt(array.shape[1])
    if side**2 != array.shape[1] or side < _MIN_GUESSED_SIDE:
        return None
    if has_classes:
        return side, side
    # In a picture, a value resembles the one below it. In flattened masks, it resembles the value
    # that comes `side` places later in its row.
    rows = array[:: max(len(array) // 256, 1)]
    has_blank_rows = (rows == rows[:, :1]).all(axis=1).mean() > 0.02
    along_rows = _mean_difference(rows[:, side:], rows[:, :-side])
    is_stack = along_rows < 0.8 * neighbour_difference(array, axis=0)
    return (side, side) if is_stack and not has_blank_rows else None


def neighbour_difference(array: RawValues, axis: int) -> float:
    """The mean absolute difference between neighbours along `axis`, from a sample of pairs."""
    starts = np.arange(0, array.shape[axis] - 1, max(array.shape[axis] // _SAMPLED_PAIRS, 1))
    return _mean_difference(array.take(starts, axis), array.take(starts + 1, axis))


def _mean_difference(one: RawValues, other: RawValues) -> float:
    return float(np.abs(one.astype(np.float32) - other).mean()) if one.size else 0.0
