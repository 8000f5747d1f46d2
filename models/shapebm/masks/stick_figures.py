"""Reading sketches from pictures and arrays."""

from pathlib import Path

import numpy as np
from PIL import Image

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import MaskEncoding, RawMask, ReadReport
from shapebm.masks.inputs import NamedMask, read_input_masks
from shapebm.masks.paper import ink_on_paper

_MIN_SCAN_SIDE = 100  # pixels along the longer side; a smaller picture is not a scan


def read_stick_figures(
    source: Path, size: tuple[int, int], invert: bool | None = None
) -> tuple[list[Path], list[Flags]]:
    """Read the sketches in `source`. Return the stem and the drawn pixels of each.

    In an array of the model's `size`, every non-zero value is drawn. Any other input may be dark on
    light or have soft edges, and a picture may be a scan or a photo of paper.
    """
    figures = list(read_input_masks(source))
    return [each.stem for each in figures], [_strokes(each, size, invert) for each in figures]


def _strokes(figure: NamedMask, size: tuple[int, int], invert: bool | None) -> Flags:
    is_array = figure.raw.encoding in (MaskEncoding.ARRAY, MaskEncoding.LABELS)
    height, width = figure.raw.values.shape[:2]
    if is_array and (height, width) == size:
        if invert is not None:
            raise ShapeBMError(
                "--invert does not apply to an array of the model's size: what is not zero is drawn"
            )
        return np.asarray(figure.nonzero_pixels() != 0)
    if is_array or max(height, width) < _MIN_SCAN_SIDE or (height, width) == size:
        drawn: Flags = figure.shape(invert, ReadReport()) != 0
        is_blank_paper = drawn.all()
        return np.zeros_like(drawn) if is_blank_paper else drawn
    ink = ink_on_paper(_as_picture(figure.raw), invert)
    if not ink.any():
        raise ShapeBMError(f"no figure was found in {figure.name}; it should show lines on paper")
    return np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.NEAREST))


def _as_picture(raw: RawMask) -> Image.Image:
    values = raw.values if raw.palette is None else raw.palette[raw.values]
    if values.dtype != np.uint8 or values.max() == 1:
        values = (255 * (values / max(values.max(), 1)).clip(min=0)).astype(np.uint8)
    return Image.fromarray(values)
