"""Drawing masks of any size. Only what is in sight is composed, at about the screen's detail."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import enclosing_box
from shapebm.parts import Part

ADDED, REMOVED = "#12a150", "#e0312f"
_LEAST_MARK = 0.7  # the opacity of marks on an object, however faint the overlay
_MARK_ON_GROUND = 0.18


@dataclass(frozen=True)
class MaskPicture:
    """One object, as the canvas shows it."""

    labels: Raster
    colour: str
    opacity: float = 1
    has_outline: bool = False
    parts: tuple[Part, ...] = ()  # whose colours it has, if it is a map of them
    accent: str = ""  # the colour of the next two
    guessed: tuple[Raster, ...] = ()  # areas that the model has filled
    hiders: tuple[Raster, ...] = ()  # objects in front of it
    compared_with: Raster | None = None  # an earlier mask, to show the changes from

    def draw(self, painter: QPainter) -> None:
        extra = [*self.guessed, *filter(None, [self.compared_with])]
        box, place = in_sight(painter, enclosing_box([each.box for each in (self.labels, *extra)]))
        if place.isEmpty():
            return
        labels = _sample(self.labels, box)
        inside, mark = labels != 0, max(self.opacity, _LEAST_MARK)
        palette = np.full(256, _rgba(self.colour, self.opacity), np.uint32)
        for number, part in enumerate(self.parts, start=1):
            palette[number] = _rgba(part.colour, math.sqrt(self.opacity))
        palette[0] = 0
        pixels = palette[labels]
        for area in self.guessed:
            is_guessed = _sample(area, box) != 0
            pixels[is_guessed & ~inside] = _rgba(self.accent, _MARK_ON_GROUND)
            if not self.parts:
                pixels[is_guessed & inside] = _rgba(self.accent, mark)
        for area in self.hiders:
            pixels[inside & (_sample(area, box) != 0)] = _rgba(self.accent, mark)
        if self.compared_with is not None:
            before = _sample(self.compared_with, box)
            changed = labels != before if self.parts else inside != (before != 0)
            pixels[changed & inside] = _rgba(ADDED, mark)
            pixels[changed & ~inside] = _rgba(REMOVED, mark)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        _draw_pixels(painter, place, pixels)
        if self.has_outline and self.labels:
            self._draw_outline(painter)

    def _draw_outline(self, painter: QPainter) -> None:
        """Find it among the pixels of the screen, so that it is one of those wide at any zoom."""
        device, (top, bottom, left, right) = painter.device(), self.labels.bounds
        ratio = device.devicePixelRatioF()
        to_screen = painter.transform() * QTransform.fromScale(ratio, ratio)
        screen = QRectF(0, 0, ratio * device.width(), ratio * device.height())
        own = to_screen.mapRect(QRectF(left, top, right - left, bottom - top))
        seen = own.intersected(screen).toAlignedRect()
        if seen.isEmpty():
            return
        # With a pixel more all round, so that the edge of the view is not taken for the shape's.
        ys = np.arange(seen.top() - 1, seen.bottom() + 2) + 0.5
        xs = np.arange(seen.left() - 1, seen.right() + 2) + 0.5
        rows = np.floor((ys - to_screen.dy()) / to_screen.m22()).astype(int) - top
        columns = np.floor((xs - to_screen.dx()) / to_screen.m11()).astype(int) - left
        shape = self.labels.cropped.take(rows, 0, mode="clip").take(columns, 1, mode="clip") != 0
        shape[(rows < 0) | (rows >= bottom - top)] = False
        shape[:, (columns < 0) | (columns >= right - left)] = False
        inner = shape[:-2, 1:-1] & shape[2:, 1:-1] & shape[1:-1, :-2] & shape[1:-1, 2:]
        pixels = np.where(
            shape[1:-1, 1:-1] & ~inner, np.uint32(_rgba(self.colour, 1)), np.uint32(0)
        )
        painter.save()
        painter.setTransform(QTransform.fromScale(1 / ratio, 1 / ratio))
        _draw_pixels(painter, QRectF(seen), pixels)
        painter.restore()


def in_sight(painter: QPainter, within: Box) -> tuple[Box, QRectF]:
    """The canvas pixels of `within` to draw, as a box that has a step, and where they go."""
    to_canvas, device = painter.transform().inverted()[0], painter.device()
    seen = to_canvas.mapRect(QRectF(0, 0, device.width(), device.height()))
    step = max(round(to_canvas.m11() / device.devicePixelRatioF()), 1)
    ends = (seen.top(), seen.bottom()), (seen.left(), seen.right())
    # Starting on a multiple of the step keeps edges from shimmering in a pan.
    rows, columns = (
        slice(max(int(low), span.start) // step * step, min(math.ceil(high), span.stop), step)
        for (low, high), span in zip(ends, within, strict=True)
    )
    width, height = (len(range(s.start, s.stop, step)) * step for s in (columns, rows))
    return (rows, columns), QRectF(columns.start, rows.start, width, height)


def _sample(raster: Raster, box: Box) -> Labels:
    """The pixels of `raster` in a stepped `box`, without unpacking all the canvas."""
    pixels = np.zeros([len(range(span.start, span.stop, span.step)) for span in box], np.uint8)
    (rows, down), (columns, across) = map(_shared, box, raster.box)
    pixels[rows, columns] = raster.cropped[down, across]
    return pixels


def _shared(seen: slice, own: slice) -> tuple[slice, slice]:
    """What the stepped span `seen` shares with `own`: as a span of the first, and of the second."""
    first, last = (
        max(-((seen.start - min(end, seen.stop)) // seen.step), 0) for end in (own.start, own.stop)
    )
    start = max(seen.start + first * seen.step - own.start, 0)
    return slice(first, last), slice(start, start + (last - first) * seen.step, seen.step)


def _draw_pixels(painter: QPainter, place: QRectF, pixels: NDArray[np.uint32]) -> None:
    height, width = pixels.shape
    painter.drawImage(place, QImage(pixels.data, width, height, QImage.Format.Format_ARGB32))


def _rgba(name: str, opacity: float) -> int:
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour.rgba()
