"""Which canvas pixels a gesture covers. Pixel (x, y) spans x to x + 1 and y to y + 1."""

import math
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags
from shapebm.canvas.frame import Box
from shapebm.editing.raster import Raster

Coordinates = TypeVar("Coordinates", float, NDArray[np.float64])

_SHORT_STEP = 12  # strokes of up to this many pixels are cached


class CanvasPoint(NamedTuple):
    x: float
    y: float


class Snap(NamedTuple):
    """A grid whose cells a brush covers whole or not at all; by default, the canvas's pixels."""

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1

    def x(self, x: Coordinates) -> Coordinates:
        """The centre of the column of cells that holds `x`."""
        return self.left + self.width * ((x - self.left) // self.width + 0.5)

    def y(self, y: Coordinates) -> Coordinates:
        return self.top + self.height * ((y - self.top) // self.height + 0.5)


PIXELS = Snap()


def stroke(
    start: CanvasPoint, end: CanvasPoint, diameter: float, canvas: tuple[int, ...], snap: Snap
) -> tuple[Box, Flags]:
    """The pixels that a round brush sweeps from `start` to `end`, as a box and a mask of it."""
    if snap == PIXELS:
        # Pointer events come by the hundred, and mostly repeat a few short steps.
        x, y = math.floor(start.x), math.floor(start.y)
        across, down = math.floor(end.x) - x, math.floor(end.y) - y
        if max(abs(across), abs(down)) <= _SHORT_STEP:
            reach, square = _step(across, down, diameter)
            return _placed(reach, square, x, y, canvas)
    return _swept(start, end, diameter, canvas, snap)


@lru_cache(maxsize=256)
def _step(across: int, down: int, diameter: float) -> tuple[int, Flags]:
    """A short stroke as a square mask centred on its start. Returns the half-side and the mask."""
    reach = math.ceil(diameter / 2) + max(abs(across), abs(down)) + 1
    square = np.zeros((2 * reach + 1, 2 * reach + 1), bool)
    end = CanvasPoint(reach + across, reach + down)
    box, mask = _swept(CanvasPoint(reach, reach), end, diameter, square.shape, PIXELS)
    square[box] = mask
    square.flags.writeable = False
    return reach, square


def _placed(
    reach: int, square: Flags, x: int, y: int, canvas: tuple[int, ...]
) -> tuple[Box, Flags]:
    """Centre the mask `square` on the pixel (x, y), and clip it to the canvas."""
    top, left = y - reach, x - reach
    bottom, right = top + len(square), left + len(square)
    if top >= 0 and left >= 0 and bottom <= canvas[0] and right <= canvas[1]:
        return (slice(top, bottom), slice(left, right)), square
    rows, columns = box = rectangle(
        CanvasPoint(left, top), CanvasPoint(right - 1, bottom - 1), canvas
    )
    cut = square[max(-top, 0) :, max(-left, 0) :]
    return box, cut[: rows.stop - rows.start, : columns.stop - columns.start]


def _swept(
    start: CanvasPoint, end: CanvasPoint, diameter: float, canvas: tuple[int, ...], snap: Snap
) -> tuple[Box, Flags]:
    # Snapping the ends, and a brush at least one cell wide, ensure that the cell under the pointer
    # is painted and that the stroke has no gaps.
    x0, y0, x1, y1 = snap.x(start.x), snap.y(start.y), snap.x(end.x), snap.y(end.y)
    cell = max(snap.width, snap.height)
    radius = max(diameter, cell) / 2
    reach = radius + cell / 2
    rows, columns = box = rectangle(
        CanvasPoint(min(x0, x1) - reach, min(y0, y1) - reach),
        CanvasPoint(max(x0, x1) + reach, max(y0, y1) + reach),
        canvas,
    )
    xs = snap.x(np.arange(columns.start + 0.5, columns.stop, dtype=np.float64)) - x0
    ys = snap.y(np.arange(rows.start + 0.5, rows.stop, dtype=np.float64))[:, None] - y0
    dx, dy = x1 - x0, y1 - y0
    length = math.hypot(dx, dy)
    cosine, sine = (dx / length, dy / length) if length else (1, 0)
    # Distances past either end of the segment, and to its side.
    past = (np.abs((xs * cosine - length / 2) + ys * sine) - length / 2).clip(min=0)
    aside = ys * cosine - xs * sine
    return box, past * past + aside * aside <= radius**2 + 1e-6


def rectangle(corner: CanvasPoint, opposite: CanvasPoint, canvas: tuple[int, ...]) -> Box:
    """The pixels under two corners and between them, as far as they lie on the canvas."""

    def span(a: float, b: float, length: int) -> slice:
        start, stop = math.floor(min(a, b)), math.floor(max(a, b)) + 1
        return slice(min(max(start, 0), length), min(max(stop, 0), length))

    return span(corner.y, opposite.y, canvas[0]), span(corner.x, opposite.x, canvas[1])


def rectangle_area(corner: CanvasPoint, opposite: CanvasPoint, canvas: tuple[int, int]) -> Raster:
    pixels = np.zeros(canvas, bool)
    pixels[rectangle(corner, opposite, canvas)] = True
    return Raster.of(pixels)
