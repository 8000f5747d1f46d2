"""Drawing the user's paint, and keeping that drawing from one redraw to the next."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QMargins, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QTransform

from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE, Box
from shapebm.resampling import span_of

_FORMAT = QImage.Format.Format_ARGB32_Premultiplied
_RIM = QMargins(1, 1, 1, 1)


class PaintStyle(NamedTuple):
    colours: bytes  # 32-bit ARGB, each opaque or zero, by the value of a clamp
    is_smooth: bool


def draw_paint(painter: QPainter, clamps: Labels, style: PaintStyle) -> None:
    """Draw all the paint, in canvas coordinates."""
    _draw_box(painter, clamps, style, _painted_box(clamps))


def _painted_box(clamps: Labels) -> QRect:
    """A margin of one pixel lets the edges of the paint fade out as they do inside the box."""
    rows, columns = span_of(clamps.min(axis=1) != FREE), span_of(clamps.min(axis=0) != FREE)
    return QRect() if rows.start == rows.stop else _rectangle((rows, columns)).marginsAdded(_RIM)


def _rectangle(box: Box) -> QRect:
    rows, columns = box
    return QRect(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)


def _draw_box(painter: QPainter, clamps: Labels, style: PaintStyle, box: QRect) -> None:
    left, top = max(box.left(), 0), max(box.top(), 0)
    painted = clamps[top : max(box.bottom() + 1, 0), left : max(box.right() + 1, 0)]
    if painted.size:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, style.is_smooth)
        pixels = np.frombuffer(style.colours, np.uint32).take(painted)
        height, width = painted.shape
        painter.drawImage(left, top, QImage(pixels.data, width, height, _FORMAT))


class PaintCache:
    """The paint in the pixels of a view. Scaling it all would be much of each redraw."""

    def __init__(self) -> None:
        self._image = QImage()
        self._look: object = None  # all that the image depends on, but for the paint
        self._painted = QRect()  # the part of the image that is not blank
        self._stale = QRect()  # of the canvas

    def invalidate(self, box: Box | None) -> None:
        """Note that the paint within `box` has changed; or with None, that any may have."""
        if box is None:
            self._look = None
        else:
            self._stale |= _rectangle(box)

    def draw(self, painter: QPainter, clamps: Labels, style: PaintStyle) -> None:
        """Draw all the paint with a painter on a widget."""
        device = painter.device()
        ratio = device.devicePixelRatioF()
        size = QSize(math.ceil(ratio * device.width()), math.ceil(ratio * device.height()))
        to_image = painter.transform() * QTransform.fromScale(ratio, ratio)
        if (look := (to_image, size, style)) != self._look:
            self._look, self._stale = look, _painted_box(clamps)
            if self._image.size() != size or not self._painted.isEmpty():
                self._image = QImage(size, _FORMAT)
                self._image.fill(Qt.GlobalColor.transparent)
            self._painted = QRect()
        if not self._stale.isEmpty():
            self._redraw(self._stale, to_image, clamps, style)
            self._stale = QRect()
        if not self._painted.isEmpty():
            painter.save()
            painter.setTransform(QTransform.fromScale(1 / ratio, 1 / ratio))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(self._painted.topLeft(), self._image, self._painted)
            painter.restore()

    def _redraw(self, box: QRect, to_image: QTransform, clamps: Labels, style: PaintStyle) -> None:
        # Smoothing spreads a pixel of the canvas by one, and each of the image's draws on several.
        patch = to_image.mapRect(QRectF(box + _RIM)).toAlignedRect() & self._image.rect()
        source = to_image.inverted()[0].mapRect(QRectF(patch)).toAlignedRect() + _RIM * 2
        with QPainter(self._image) as painter:
            painter.setClipRect(patch)
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
            painter.setTransform(to_image)
            _draw_box(painter, clamps, style, source)
        self._painted |= patch
