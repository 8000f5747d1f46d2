"""Reading stick figures from pictures and arrays."""

from pathlib import Path

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import MaskEncoding, ReadReport
from shapebm.masks.inputs import NamedMask, read_input_masks


def read_stick_figures(
    source: Path, size: tuple[int, int], invert: bool | None = None
) -> tuple[list[Path], list[Flags]]:
    """Read stems and stick figures.

    In an array of the model's `size`, whatever is not zero is drawn. Anything else may be dark on
    light, or soft.
    """
    figures = list(read_input_masks(source))
    return [each.stem for each in figures], [_strokes(each, size, invert) for each in figures]


def _strokes(figure: NamedMask, size: tuple[int, int], invert: bool | None) -> Flags:
    is_array = figure.raw.encoding in (MaskEncoding.ARRAY, MaskEncoding.LABELS)
    if is_array and figure.raw.values.shape[:2] == size:
        if invert is not None:
            raise ShapeBMError(
                "--invert does not apply to an array of the model's size: what is not zero is drawn"
            )
        return np.asarray(figure.nonzero_pixels() != 0)
    drawn: Flags = figure.shape(invert, ReadReport()) != 0
    is_blank_paper = drawn.all()
    return np.zeros_like(drawn) if is_blank_paper else drawn
