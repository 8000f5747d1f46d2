"""Drawing paint, and the stroke in progress."""

import math
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QMargins, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, ON, Box
from shapebm.editing.raster import Raster
from shapebm.parts import Part
from shapebm.resampling import span_of
from shapebm_app.ui.services.theme import Theme

MARKED = FREE - 1
"""The paint code of a stroke that frees or covers pixels, and so leaves no paint."""
_MARK_OPACITY = 0.5
_DARK = 110  # the HSV value up to which a part's colour counts as dark
_FORMAT = QImage.Format.Format_ARGB32_Premultiplied
_ONE_PIXEL_MARGIN = QMargins(1, 1, 1, 1)


@lru_cache(maxsize=8)
def paint_colours(theme: Theme, parts: tuple[Part, ...], opacity: float) -> bytes:
    """A 32-bit ARGB colour for each code of paint."""
    names = [theme.off, *[theme.on] * (MARKED - ON), theme.accent]
    if len(parts) > 1:
        names[ON + 1 : ON + 1 + len(parts)] = [_stroke_colour(part).name() for part in parts]
    colours = [QColor(name) for name in names]
    for code, colour in enumerate(colours):
        colour.setAlphaF(opacity * (_MARK_OPACITY if code == MARKED else 1))
    return np.array([*(each.rgba() for each in colours), 0], np.uint32).tobytes()


def _stroke_colour(part: Part) -> QColor:
    """The colour of a part's paint: darker than the part, or lighter if the part is dark."""
    colour = QColor(part.colour)
    return colour.darker(140) if colour.value() > _DARK else colour.lighter(170)


def draw_paint(painter: QPainter, paint: Raster, colours: bytes) -> None:
    """Draw all the paint, in canvas coordinates."""
    if paint:
        _draw_box(painter, paint.array, colours, _rectangle(paint.box) + _ONE_PIXEL_MARGIN)


def _painted_box(codes: Labels) -> QRect:
    """The bounding box of the paint, plus one pixel so that its edges are smoothed too."""
    rows, columns = span_of(codes.min(axis=1) != FREE), span_of(codes.min(axis=0) != FREE)
    return (
        QRect()
        if rows.start == rows.stop
        else _rectangle((rows, columns)).marginsAdded(_ONE_PIXEL_MARGIN)
    )


def _rectangle(box: Box) -> QRect:
    rows, columns = box
    return QRect(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)


def _draw_box(painter: QPainter, codes: Labels, colours: bytes, box: QRect) -> None:
    left, top = max(box.left(), 0), max(box.top(), 0)
    painted = codes[top : max(box.bottom() + 1, 0), left : max(box.right() + 1, 0)]
    if painted.size:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pixels = np.frombuffer(colours, np.uint32).take(painted)
        height, width = painted.shape
        painter.drawImage(
            left, top, QImage(pixels.data, width, height, QImage.Format.Format_ARGB32)
        )


class StrokePicture:
    """A stroke in progress. Its image is cached in view pixels, and only new parts are drawn."""

    def __init__(self, canvas: tuple[int, int]) -> None:
        self.codes = np.full(canvas, FREE, np.uint8)
        self._image = QImage()
        self._look: object = None  # everything that the image depends on, except the paint
        self._painted = QRect()  # the part of the image that is not blank
        self._stale = QRect()  # the part of the canvas that the image does not show yet

    def add(self, box: Box, where: Flags, code: int) -> None:
        self.codes[box][where] = code
        self._stale |= _rectangle(box)

    def draw(self, painter: QPainter, colours: bytes) -> None:
        """Draw the stroke, in canvas coordinates."""
        device = painter.device()
        ratio = device.devicePixelRatioF()
        size = QSize(math.ceil(ratio * device.width()), math.ceil(ratio * device.height()))
        to_image = painter.transform() * QTransform.fromScale(ratio, ratio)
        look = to_image, size, colours
        if look != self._look:
            self._look, self._stale = look, _painted_box(self.codes)
            if self._image.size() != size or not self._painted.isEmpty():
                self._image = QImage(size, _FORMAT)
                self._image.fill(Qt.GlobalColor.transparent)
            self._painted = QRect()
        if not self._stale.isEmpty():
            self._redraw(self._stale, to_image, self.codes, colours)
            self._stale = QRect()
        if not self._painted.isEmpty():
            painter.save()
            painter.setTransform(QTransform.fromScale(1 / ratio, 1 / ratio))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(self._painted.topLeft(), self._image, self._painted)
            painter.restore()

    def _redraw(self, box: QRect, to_image: QTransform, codes: Labels, colours: bytes) -> None:
        # Smoothing spreads each canvas pixel to its neighbours, so both boxes need a margin.
        patch = (
            to_image.mapRect(QRectF(box + _ONE_PIXEL_MARGIN)).toAlignedRect() & self._image.rect()
        )
        source = (
            to_image.inverted()[0].mapRect(QRectF(patch)).toAlignedRect() + _ONE_PIXEL_MARGIN * 2
        )
        with QPainter(self._image) as painter:
            painter.setClipRect(patch)
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
            painter.setTransform(to_image)
            _draw_box(painter, codes, colours, source)
        self._painted |= patch
