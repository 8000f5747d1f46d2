"""Drawing masks of any size. Only the visible part is drawn, at about the screen's resolution."""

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
_MIN_MARK_OPACITY = 0.7  # of highlighted areas inside an object, however faint the overlay
_BACKGROUND_MARK_OPACITY = 0.18  # of highlighted areas outside it


@dataclass(frozen=True)
class MaskPicture:
    """One object, as the canvas shows it."""

    labels: Raster
    colour: str
    opacity: float = 1
    has_outline: bool = False
    parts: tuple[Part, ...] = ()  # the parts whose colours to use, if `labels` is a map of parts
    accent: str = ""  # the colour that highlights `guessed` and `hiders`
    guessed: tuple[Raster, ...] = ()  # areas that the model has filled
    hiders: tuple[Raster, ...] = ()  # objects in front of it
    compared_with: Raster | None = None  # an earlier mask, to show the changes from

    def draw(self, painter: QPainter) -> None:
        extra = list(self.guessed)
        if self.compared_with:
            extra.append(self.compared_with)
        box, place = visible_part(
            painter, enclosing_box([each.box for each in (self.labels, *extra)])
        )
        if place.isEmpty():
            return
        labels = _sample(self.labels, box)
        inside, mark = labels != 0, max(self.opacity, _MIN_MARK_OPACITY)
        palette = np.full(256, _rgba(self.colour, self.opacity), np.uint32)
        for number, part in enumerate(self.parts, start=1):
            palette[number] = _rgba(part.colour, math.sqrt(self.opacity))
        palette[0] = 0
        pixels = palette[labels]
        for area in self.guessed:
            is_guessed = _sample(area, box) != 0
            pixels[is_guessed & ~inside] = _rgba(self.accent, _BACKGROUND_MARK_OPACITY)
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
        """Trace the outline in screen pixels, so that it is one pixel wide at any zoom."""
        device, (top, bottom, left, right) = painter.device(), self.labels.bounds
        ratio = device.devicePixelRatioF()
        to_screen = painter.transform() * QTransform.fromScale(ratio, ratio)
        screen = QRectF(0, 0, ratio * device.width(), ratio * device.height())
        own = to_screen.mapRect(QRectF(left, top, right - left, bottom - top))
        seen = own.intersected(screen).toAlignedRect()
        if seen.isEmpty():
            return
        # Add a pixel on each side, so that the edge of the view is not drawn as an outline.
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


def visible_part(painter: QPainter, within: Box) -> tuple[Box, QRectF]:
    """The visible part of `within`, as slices with a step, and the rectangle to draw it in."""
    to_canvas, device = painter.transform().inverted()[0], painter.device()
    seen = to_canvas.mapRect(QRectF(0, 0, device.width(), device.height()))
    step = max(round(to_canvas.m11() / device.devicePixelRatioF()), 1)
    ends = (seen.top(), seen.bottom()), (seen.left(), seen.right())
    # Starting on a multiple of the step stops edges from shimmering during a pan.
    rows, columns = (
        slice(max(int(low), span.start) // step * step, min(math.ceil(high), span.stop), step)
        for (low, high), span in zip(ends, within, strict=True)
    )
    width = len(range(columns.start, columns.stop, step)) * step
    height = len(range(rows.start, rows.stop, step)) * step
    return (rows, columns), QRectF(columns.start, rows.start, width, height)


def _sample(raster: Raster, box: Box) -> Labels:
    """The pixels of `raster` in `box`, whose slices have a step, without unpacking the canvas."""
    pixels = np.zeros([len(range(span.start, span.stop, span.step)) for span in box], np.uint8)
    rows, raster_rows = _overlap(box[0], raster.box[0])
    columns, raster_columns = _overlap(box[1], raster.box[1])
    pixels[rows, columns] = raster.cropped[raster_rows, raster_columns]
    return pixels


def _overlap(seen: slice, own: slice) -> tuple[slice, slice]:
    """The overlap of `seen`, which has a step, and `own`: as a slice into each of the two."""

    def samples_before(position: int) -> int:
        return len(range(seen.start, min(position, seen.stop), seen.step))

    first, last = samples_before(own.start), samples_before(own.stop)
    start = max(seen.start + first * seen.step - own.start, 0)
    return slice(first, last), slice(start, start + (last - first) * seen.step, seen.step)


def _draw_pixels(painter: QPainter, place: QRectF, pixels: NDArray[np.uint32]) -> None:
    height, width = pixels.shape
    painter.drawImage(place, QImage(pixels.data, width, height, QImage.Format.Format_ARGB32))


def _rgba(name: str, opacity: float) -> int:
    colour = QColor(name)
    colour.setAlphaF(opacity)
    return colour.rgba()
