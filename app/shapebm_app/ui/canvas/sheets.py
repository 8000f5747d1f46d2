"""The static parts of the canvas, as frozen values, and the cache that holds their image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.raster import Raster
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.ui.canvas.paint_picture import draw_paint
from shapebm_app.ui.widgets.painting import draw_silhouette


class Drawable(Protocol):
    """A value that draws itself in canvas coordinates. Equal values look the same."""

    def draw(self, painter: QPainter) -> None: ...


@dataclass(frozen=True)
class Paper:
    canvas: tuple[int, int]
    colour: str
    photo: ReferencePhoto | None = None  # centred, and as large as fits
    photo_opacity: float = 1

    def draw(self, painter: QPainter) -> None:
        bounds = QRectF(0, 0, *self.canvas[::-1])
        painter.fillRect(bounds, QColor(self.colour))
        if self.photo is None:
            return
        image = _image_of(self.photo)
        size = image.size().toSizeF().scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio)
        place = QRectF(0, 0, size.width(), size.height())
        place.moveCenter(bounds.center())
        painter.setOpacity(self.photo_opacity)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(place, image)


@dataclass(frozen=True)
class CurvePicture:
    shape: Silhouette
    colour: str
    opacity: float = 1

    def draw(self, painter: QPainter) -> None:
        painter.setOpacity(self.opacity)
        draw_silhouette(painter, self.shape, self.colour)


@dataclass(frozen=True)
class PaintPicture:
    paint: Raster
    colours: bytes

    def draw(self, painter: QPainter) -> None:
        draw_paint(painter, self.paint, self.colours)


class CachedImage:
    """An image of some drawables in view pixels, redrawn only when they or the view change."""

    def __init__(self) -> None:
        self._image = QImage()
        self._drawn: object = None

    def draw(self, painter: QPainter, drawables: Sequence[Drawable], background: str = "") -> None:
        """Draw `drawables`. A `background` colour makes the image opaque, and faster to copy."""
        if not drawables:
            return
        device = painter.device()
        ratio = device.devicePixelRatioF()
        to_image = painter.transform() * QTransform.fromScale(ratio, ratio)
        size = QSize(math.ceil(ratio * device.width()), math.ceil(ratio * device.height()))
        wanted = drawables, background, to_image, size
        if wanted != self._drawn:
            formats = QImage.Format
            kind = formats.Format_RGB32 if background else formats.Format_ARGB32_Premultiplied
            self._drawn, self._image = wanted, QImage(size, kind)
            self._image.fill(QColor(background or "transparent"))
            with QPainter(self._image) as own:
                own.setTransform(to_image)
                draw_each(own, drawables)
        painter.save()
        painter.setTransform(QTransform.fromScale(1 / ratio, 1 / ratio))
        painter.drawImage(0, 0, self._image)
        painter.restore()


def draw_each(painter: QPainter, drawables: Sequence[Drawable]) -> None:
    for each in drawables:
        painter.save()
        each.draw(painter)
        painter.restore()


@lru_cache(maxsize=1)
def _image_of(photo: ReferencePhoto) -> QImage:
    pixels = photo.rgb()
    content = pixels.tobytes()
    wrapped = QImage(content, *pixels.size, 3 * pixels.width, QImage.Format.Format_RGB888)
    return wrapped.convertToFormat(QImage.Format.Format_RGB32)
