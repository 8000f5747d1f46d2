"""Measures of a picture's values, from which their meaning is guessed."""

import re

import numpy as np

from shapebm.arrays import Flags
from shapebm.files.masks import RawMask, Values
from shapebm.files.switches import Label

GROUND_SHARE = 0.75
"""A value is taken as the ground when it has this share of the border."""

_IS_COLOUR = 1 << 24


def colour_codes(colours: Values) -> Values:
    """One positive number for each colour of [..., 4], and 0 where it is transparent."""
    red, green, blue = (colours[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray((_IS_COLOUR | red << 16 | green << 8 | blue) * (colours[..., 3] != 0))


def channels(codes: Values) -> Values:
    """From `colour_codes` to signed [..., 3]."""
    return np.stack([codes >> shift & 255 for shift in (16, 8, 0)], axis=-1).astype(np.int16)


def colours_of(raw: RawMask) -> Values:
    """The values as they look: grey levels, or [height, width, 4]."""
    return raw.values if raw.palette is None else raw.palette[raw.values]


def is_grey(colours: Values) -> bool:
    red, green, blue = (colours[..., channel] for channel in range(3))
    return np.array_equal(red, green) and np.array_equal(red, blue)


def where_labels(raw: RawMask, labels: tuple[Label, ...]) -> Flags:
    """The pixels that have any of `labels`. A number also stands for that shade of grey."""
    numbers = [label for label in labels if isinstance(label, int)]
    texts = (label for label in labels if isinstance(label, str))
    codes = [_IS_COLOUR | int(text[1:], 16) for text in texts if re.fullmatch("#[0-9a-f]{6}", text)]
    greys = {number: _IS_COLOUR | 0x010101 * number for number in range(256)}
    if raw.values.ndim == 3:
        codes += [greys[number] for number in numbers if number in greys]
        return np.isin(colour_codes(raw.values), codes)
    if raw.palette is None:
        numbers += [number for number, code in greys.items() if code in codes]
    else:
        numbers += np.flatnonzero(np.isin(colour_codes(raw.palette), codes)).tolist()
    return np.isin(raw.values, numbers)


def distinct(values: Values) -> Values:
    """The values that occur, in order. Masks are long runs, so only their starts are sorted."""
    line = values.ravel()
    return np.unique(np.append(line[1:][line[1:] != line[:-1]], line[0]))


def on_border(values: Values, known: Flags | None = None) -> Values:
    """The known values along the edges of [..., height, width], in one line."""
    border = np.ones(values.shape[-2:], bool) if known is None else known.copy()
    border[1:-1, 1:-1] = False
    return np.asarray(values[..., border]).ravel()


def fills_border(pixels: Flags, known: Flags | None = None) -> bool:
    border = on_border(pixels, known)
    return bool(border.size and border.mean() >= GROUND_SHARE)
