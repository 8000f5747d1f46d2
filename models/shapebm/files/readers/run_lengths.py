"""COCO's run lengths: down each column in turn, starting with background."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError

_FIRST_CHARACTER = 48
_BITS, _SIGN, _MORE = 5, 0x10, 0x20
_LONGEST_NUMBER = 40  # bits


def decode(counts: str | Sequence[int], size: tuple[int, int]) -> Flags:
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    if not all(type(run) in (int, float) and run >= 0 and run % 1 == 0 for run in runs):
        raise ShapeBMError("its run lengths are not whole numbers of zero or more")
    height, width = size
    if sum(runs) != height * width:
        raise ShapeBMError(
            f"its run lengths cover {int(sum(runs)):,} pixels, "
            f"but its {height}x{width} picture has {height * width:,}"
        )
    is_on = np.arange(len(runs)) % 2 == 1
    return np.asarray(is_on.repeat(np.array(runs, np.int64)).reshape(width, height).T)


def encode(shape: Flags, compressed: bool) -> str | list[int]:
    pixels = np.concatenate([[False], shape.T.ravel()])
    runs: list[int] = np.diff([0, *np.flatnonzero(np.diff(pixels)), shape.size]).tolist()
    if not compressed:
        return runs
    characters = []
    for place, run in enumerate(runs):
        number, more = run - (runs[place - 2] if place > 2 else 0), True
        while more:
            number, group = divmod(number, _MORE)
            more = number != (-1 if group & _SIGN else 0)
            characters.append(chr(_FIRST_CHARACTER + group + _MORE * more))
    return "".join(characters)


def _unpacked(text: str) -> list[int]:
    """Each number is in groups of five bits, lowest first, with a sixth that says more follow.

    From the fourth on, a run is stored as its difference from the last run of the same value.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        group = ord(character) - _FIRST_CHARACTER
        if not 0 <= group < 2 * _MORE or shift > _LONGEST_NUMBER:
            raise ShapeBMError("its compressed run lengths are damaged")
        number |= group % _MORE << shift
        shift += _BITS
        if not group & _MORE:
            if group & _SIGN:
                number -= 1 << shift
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    if shift:
        raise ShapeBMError("its compressed run lengths are cut short")
    return runs
