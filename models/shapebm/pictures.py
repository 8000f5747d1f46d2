"""PNG previews of shapes and models, for display in notebooks."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels
from shapebm.parts import ONE_PART, Part, palette_of, parts_or_numbered
from shapebm.weight_colours import colour_limit, weight_pictures

_MAX_SHAPES, _MAX_MEANS, _MAX_FILTERS = 64, 8, 16
_COLUMNS = 8
_MIN_TILE_SIDE, _MAX_TILE_SIDE, _GAP, _CAPTION_HEIGHT = 84, 512, 6, 20  # pixels
_PAPER = b"\xff\xff\xff"
_INK = "#232a35"
_GAP_GREY = 0xE2


class Shapes(np.ndarray[Any, np.dtype[np.uint8]]):
    """An array of labels, [n, height, width] or [height, width], that a notebook draws.

    Otherwise it behaves as a plain array, and results computed from it are plain arrays.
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
        """Pickle as a plain array, so that the pickle can be loaded without this library."""
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _repr_png_(self) -> bytes | None:
        """IPython's display hook. If it returns None, the notebook shows the numbers instead."""
        if self.dtype != np.uint8 or self.ndim not in (2, 3) or not self.size:
            return None
        return sheet_png(np.array(self, ndmin=3), self.parts)


def as_shapes(labels: Labels, parts: Sequence[Part]) -> Labels:
    """A view of `labels` that a notebook draws in the colours of `parts`."""
    shapes = labels.view(Shapes)
    shapes.parts = parts
    return shapes


def sheet_png(shapes: Labels, parts: Sequence[Part]) -> bytes:
    """A PNG file's bytes that show `shapes`, [n, height, width], up to `_MAX_SHAPES` of them."""
    shapes = shapes[:_MAX_SHAPES]
    parts = parts_or_numbered(parts, max(len(parts), int(shapes.max())))
    return _png({"": _palette(parts)[shapes]})


def model_png(mean_shapes: Floats, parts: Sequence[Part], filters: Floats) -> bytes:
    """A PNG file's bytes that show `mean_shapes`, [n, labels, H, W], and `filters`, [n, h, w]."""
    means = np.einsum("nlhw,lc->nhwc", mean_shapes[:_MAX_MEANS], _palette(parts))
    largest = np.argsort(-np.linalg.norm(filters, axis=(1, 2)))[:_MAX_FILTERS]
    means_caption = f"Mean shapes: {len(means)} of {len(mean_shapes)}"
    filters_caption = f"Filters: the largest {len(largest)} of {len(filters)}"
    return _png(
        {
            means_caption: means.clip(0, 255).astype(np.uint8),
            filters_caption: weight_pictures(filters[largest], colour_limit(filters)),
        }
    )


def tile_grid(tiles: Labels, rows: int, columns: int, gap: int, background: int) -> Labels:
    """Arrange `tiles`, [n, height, width, channels], in one picture, with `gap` pixels between."""
    height, width, channels = tiles.shape[1:]
    down, across = height + gap, width + gap
    grid = np.full((rows * down - gap, columns * across - gap, channels), background, np.uint8)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        top, left = row * down, column * across
        grid[top : top + height, left : left + width] = tile
    return grid


def _palette(parts: Sequence[Part]) -> Labels:
    """The red, green and blue of each label: [labels, 3]."""
    inked = parts if len(parts) > 1 else (Part("", _INK),)
    return np.frombuffer(palette_of(inked, _PAPER), np.uint8).reshape(-1, 3)


def _png(groups: Mapping[str, Labels]) -> bytes:
    """Encode groups of RGB tiles, [n, height, width, 3], as a PNG, each under its caption."""
    from PIL import Image, ImageDraw  # imported here because sampling does not need Pillow

    sheets = {caption: Image.fromarray(_sheet(tiles)) for caption, tiles in groups.items()}
    width = max(sheet.width for sheet in sheets.values())
    height = sum(
        sheet.height + (_CAPTION_HEIGHT if caption else 0) for caption, sheet in sheets.items()
    )
    picture = Image.new("RGB", (width, height), (_GAP_GREY, _GAP_GREY, _GAP_GREY))
    top = 0
    for caption, sheet in sheets.items():
        if caption:
            ImageDraw.Draw(picture).text((_GAP, top + _GAP), caption, _INK, font_size=13)
            top += _CAPTION_HEIGHT
        picture.paste(sheet, (0, top))
        top += sheet.height
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def _sheet(tiles: Labels) -> Labels:
    """Arrange RGB tiles in a grid, after enlarging or subsampling them by a whole factor."""
    step = math.ceil(max(tiles.shape[1:3]) / _MAX_TILE_SIDE)
    tiles = tiles[:, ::step, ::step]
    scale = math.ceil(_MIN_TILE_SIDE / max(tiles.shape[1:3]))
    tiles = tiles.repeat(scale, axis=1).repeat(scale, axis=2)
    columns, rows = min(len(tiles), _COLUMNS), math.ceil(len(tiles) / _COLUMNS)
    grid = tile_grid(tiles, rows, columns, _GAP, _GAP_GREY)
    return np.pad(grid, ((_GAP, _GAP), (_GAP, _GAP), (0, 0)), constant_values=_GAP_GREY)
