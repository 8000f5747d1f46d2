"""A part of the canvas at a bounded resolution, so that an edit costs the same on any canvas."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.frame import Box, Frame
from shapebm.editing.patch import FULL
from shapebm.editing.raster import Raster

SHAPE_SIDE = 256
"""About how many pixels of a view span a large shape: twice the detail network's resolution."""

_MAX_SIDE = 1.6 * SHAPE_SIDE


@dataclass(frozen=True)
class ReducedView:
    """A box of the canvas, in which each square of `step` pixels is one pixel of the view."""

    box: Box
    step: int

    @classmethod
    def around(cls, box: Box, shape_side: float) -> Self:
        """A view of `box`, for a shape whose longer side is `shape_side`."""
        step = max(shape_side / SHAPE_SIDE, longer_side(box) / _MAX_SIDE, 1)
        return cls(box, round(step))

    @property
    def size(self) -> tuple[int, int]:
        height, width = (math.ceil((span.stop - span.start) / self.step) for span in self.box)
        return height, width

    @property
    def frame(self) -> Frame:
        """Where the view's pixels lie on the canvas."""
        (rows, columns), (height, width) = self.box, self.size
        return Frame(columns.start, rows.start, width * self.step, height * self.step)

    def reduce(self, pixels: Labels | Flags) -> Floats:
        """Downsample `pixels`, which have the size of `box`, to the view by averaging."""
        (height, width), step = self.size, self.step
        if step == 1:
            return pixels.astype(np.float32)
        missing = (0, height * step - pixels.shape[0]), (0, width * step - pixels.shape[1])
        rows = np.pad(pixels, missing, "edge").reshape(height, step, -1).sum(1, dtype=np.uint32)
        sums = sum(rows[:, offset::step] for offset in range(step))
        return np.asarray(sums / step**2, np.float32)

    def coverage(self, raster: Raster) -> Floats:
        """Downsample a raster of coverage to the view, as shares from 0 to 1."""
        return self.reduce(raster.array[self.box]) / np.float32(FULL)

    def canvas_box(self, inner: Box) -> Box:
        """Convert a box of the view's pixels to canvas pixels."""
        rows, columns = (
            slice(
                int(outer.start + span.start * self.step),
                int(min(outer.start + span.stop * self.step, outer.stop)),
            )
            for span, outer in zip(inner, self.box, strict=True)
        )
        return rows, columns

    def enlarge(self, values: Floats, box: Box, cubic: bool = False) -> Floats:
        """Interpolate the view's `values` at the canvas pixels of `box`, which lies in the view."""
        rows, columns = box
        top, left = self.box[0].start, self.box[1].start
        sides = columns.start - left, rows.start - top, columns.stop - left, rows.stop - top
        x0, y0, x1, y1 = (side / self.step for side in sides)
        method = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
        size = columns.stop - columns.start, rows.stop - rows.start
        picture = Image.fromarray(np.ascontiguousarray(values, np.float32))
        return np.array(picture.resize(size, method, (x0, y0, x1, y1)), np.float32)


def is_empty_box(box: Box) -> bool:
    return any(span.start >= span.stop for span in box)


def longer_side(box: Box) -> int:
    return int(max(span.stop - span.start for span in box))


def enclosing_box(boxes: Iterable[Box]) -> Box:
    """The smallest box around those of `boxes` that are not empty."""
    boxes = [box for box in boxes if not is_empty_box(box)]
    if not boxes:
        return slice(0, 0), slice(0, 0)
    rows, columns = (
        slice(int(min(span.start for span in spans)), int(max(span.stop for span in spans)))
        for spans in zip(*boxes, strict=True)
    )
    return rows, columns


def box_in_canvas(inner: Box, outer: Box) -> Box:
    """Convert `inner`, which is relative to the corner of `outer`, to canvas coordinates."""
    return ReducedView(outer, 1).canvas_box(inner)


def box_within(box: Box, outer: Box) -> Box:
    """Convert `box` to coordinates relative to the corner of `outer`, which contains it."""
    rows, columns = (
        slice(span.start - around.start, span.stop - around.start)
        for span, around in zip(box, outer, strict=True)
    )
    return rows, columns


def box_of_frame(frame: Frame, canvas: tuple[int, int]) -> Box:
    """The canvas pixels that `frame` touches."""
    left, top = np.floor(frame.corners[0]).clip(0, canvas[::-1]).astype(int).tolist()
    right, bottom = np.ceil(frame.corners[1]).clip(0, canvas[::-1]).astype(int).tolist()
    return slice(top, bottom), slice(left, right)
