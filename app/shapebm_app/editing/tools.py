"""Which canvas pixels a gesture covers. Pixel (x, y) spans x to x + 1 and y to y + 1."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Flags
from shapebm.completion.frame import FREE, Box
from shapebm_app.editing.document import OFF, ON


class Tool(Enum):
    ON_BRUSH = auto()
    OFF_BRUSH = auto()
    FREE_BRUSH = auto()
    FREE_RECTANGLE = auto()
    LOCK_RECTANGLE = auto()

    @property
    def is_brush(self) -> bool:
        return self in BRUSH_PAINT

    @property
    def secondary(self) -> "Tool":
        """What the right button does."""
        return Tool.ON_BRUSH if self is Tool.OFF_BRUSH else Tool.OFF_BRUSH


BRUSH_PAINT = {Tool.ON_BRUSH: ON, Tool.OFF_BRUSH: OFF, Tool.FREE_BRUSH: FREE}


class Point(NamedTuple):
    x: float
    y: float


class Snap(NamedTuple):
    """A grid whose cells a brush covers whole or not at all; by default, the canvas's pixels."""

    left: float = 0
    top: float = 0
    width: float = 1
    height: float = 1

    def centres(self, x: ArrayLike, y: ArrayLike) -> tuple[NDArray[np.float64], ...]:
        """The centres of the cells that hold these coordinates."""
        return tuple(
            origin + step * (np.floor((np.asarray(values) - origin) / step) + 0.5)
            for values, origin, step in ((x, self.left, self.width), (y, self.top, self.height))
        )


def stroke(
    start: Point, end: Point, diameter: float, canvas: tuple[int, ...], snap: Snap
) -> tuple[Box, Flags]:
    """The pixels that a round brush sweeps from `start` to `end`, as a box and a mask of it."""
    # Snapping the ends, and a brush of at least one cell, paint the cell under the pointer
    # and leave no gap along the way.
    (x0, x1), (y0, y1) = snap.centres((start.x, end.x), (start.y, end.y))
    cell = max(snap.width, snap.height)
    radius = max(diameter, cell) / 2
    reach = radius + cell
    box = rectangle(
        Point(min(x0, x1) - reach, min(y0, y1) - reach),
        Point(max(x0, x1) + reach, max(y0, y1) + reach),
        canvas,
    )
    ys, xs = (np.arange(span.start, span.stop) + 0.5 for span in box)
    xs, ys = snap.centres(xs, ys[:, None])
    xs, ys, dx, dy = xs - x0, ys - y0, x1 - x0, y1 - y0
    along = ((xs * dx + ys * dy) / (dx * dx + dy * dy or 1)).clip(0, 1)
    return box, (xs - along * dx) ** 2 + (ys - along * dy) ** 2 <= radius**2


def rectangle(corner: Point, opposite: Point, canvas: tuple[int, ...]) -> Box:
    """The pixels under two corners and between them, as far as they lie on the canvas."""

    def span(a: float, b: float, length: int) -> slice:
        start, stop = math.floor(min(a, b)), math.floor(max(a, b)) + 1
        return slice(min(max(start, 0), length), min(max(stop, 0), length))

    return span(corner.y, opposite.y, canvas[0]), span(corner.x, opposite.x, canvas[1])
