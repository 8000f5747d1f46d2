"""The pictures by which a notebook shows shapes and models."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels
from shapebm.parts import ONE_PART, Part, palette_of, parts_or_numbered
from shapebm.weight_colours import colour_limit, weight_pictures

_MAX_SHAPES, _MAX_MEANS, _MAX_FILTERS, _COLUMNS = 64, 8, 16, 8
_MIN_TILE_SIDE, _MAX_TILE_SIDE, _GAP, _CAPTION = 84, 512, 6, 20  # pixels
_PAPER, _INK, _BETWEEN = b"\xff\xff\xff", "#232a35", 0xE2


class Shapes(np.ndarray[Any, np.dtype[np.uint8]]):
    """An array of labels, [n, height, width] or [height, width], that a notebook draws.

    In every other way it is a plain array, and whatever is computed from it is one.
    """

    parts: Sequence[Part] = ONE_PART

    def __array_finalize__(self, source: NDArray[Any] | None) -> None:
        self.parts = getattr(source, "parts", ONE_PART)

    def __array_wrap__(
        self, array: NDArray[Any], context: object = None, return_scalar: bool = False, /
    ) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> Any:
        """A pickle holds a plain array, so that it opens without this library."""
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _repr_png_(self) -> bytes | None:
        """IPython's hook. With None, as for a single row of pixels, it shows the numbers."""
        if self.dtype != np.uint8 or self.ndim not in (2, 3) or not self.size:
            return None
        return sheet_png(np.array(self, ndmin=3), self.parts)


def as_shapes(labels: Labels, parts: Sequence[Part]) -> Labels:
    """A view of `labels` that a notebook draws in the colours of `parts`."""
    shapes = labels.view(Shapes)
    shapes.parts = parts
    return shapes


def sheet_png(shapes: Labels, parts: Sequence[Part]) -> bytes:
    """A PNG file of the first `shapes`, [n, height, width], in rows."""
    shapes = shapes[:_MAX_SHAPES]
    parts = parts_or_numbered(parts, max(len(parts), int(shapes.max())))
    return _png({"": _palette(parts)[shapes]})


def model_png(mean_shapes: Floats, parts: Sequence[Part], filters: Floats) -> bytes:
    """A PNG file of `mean_shapes`, [n, labels, H, W], and the largest `filters`, [n, h, w]."""
    means = np.einsum("nlhw,lc->nhwc", mean_shapes[:_MAX_MEANS], _palette(parts))
    largest = np.argsort(-np.linalg.norm(filters, axis=(1, 2)))[:_MAX_FILTERS]
    return _png(
        {
            f"Mean shapes: {len(means)} of {len(mean_shapes)}": means.clip(0, 255).astype(np.uint8),
            f"Filters: the largest {len(largest)} of {len(filters)}": weight_pictures(
                filters[largest], colour_limit(filters)
            ),
        }
    )


def _palette(parts: Sequence[Part]) -> Labels:
    """The red, green and blue of each label: [labels, 3]."""
    inked = parts if len(parts) > 1 else (Part("", _INK),)
    return np.frombuffer(palette_of(inked, _PAPER), np.uint8).reshape(-1, 3)


def _png(groups: Mapping[str, Labels]) -> bytes:
    """Each group's pictures, [n, height, width, 3], in rows under its caption."""
    from PIL import Image, ImageDraw  # late, since sampling does not need them

    sheets = {caption: Image.fromarray(_sheet(tiles)) for caption, tiles in groups.items()}
    width = max(sheet.width for sheet in sheets.values())
    height = sum(sheet.height + (_CAPTION if caption else 0) for caption, sheet in sheets.items())
    picture, top = Image.new("RGB", (width, height), (_BETWEEN,) * 3), 0
    for caption, sheet in sheets.items():
        if caption:
            ImageDraw.Draw(picture).text((_GAP, top + _GAP), caption, _INK, font_size=13)
            top += _CAPTION
        picture.paste(sheet, (0, top))
        top += sheet.height
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def _sheet(tiles: Labels) -> Labels:
    """Small tiles are enlarged, and large ones thinned, by a whole factor."""
    step = math.ceil(max(tiles.shape[1:3]) / _MAX_TILE_SIDE)
    tiles = tiles[:, ::step, ::step]
    scale = math.ceil(_MIN_TILE_SIDE / max(tiles.shape[1:3]))
    tiles = tiles.repeat(scale, axis=1).repeat(scale, axis=2)
    columns, rows = min(len(tiles), _COLUMNS), math.ceil(len(tiles) / _COLUMNS)
    down, across = tiles.shape[1] + _GAP, tiles.shape[2] + _GAP
    sheet = np.full((_GAP + rows * down, _GAP + columns * across, 3), _BETWEEN, np.uint8)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        top, left = _GAP + row * down, _GAP + column * across
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
