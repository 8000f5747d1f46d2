"""Drawing shapes and their paint. The canvas, the thumbnails and export all draw with this."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PIL import Image
from PySide6.QtCore import QBuffer, QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from shapebm.arrays import Floats, Labels
from shapebm.completion.frame import Frame
from shapebm.completion.outline import outlines
from shapebm.completion.shown import Shapes
from shapebm.completion.uncertainty import uncertainty
from shapebm.completion.variations import MAIN
from shapebm_app.editing.document import OFF, ON
from shapebm_app.editing.photo import Photo
from shapebm_app.ui.mask_picture import MaskLayer, Showing, in_sight
from shapebm_app.ui.theme import Theme

_INK_OVER_PHOTO = 0.5
_PHOTO_STRENGTH = 0.7
_PHOTO_DETAIL = 1.5  # pixels for each pixel of the canvas
_LONGEST_PHOTO = 2048


class View(Enum):
    """Each value is the view's name and a line that says what it shows."""

    SHAPE = "Shape", "A smooth outline around the likely pixels"
    RAW = "Raw Sample", "The pixels that the chain drew in its last sweep"
    PROBABILITY = "Probability", "p(v | h¹) of the main chain, averaged over recent sweeps"
    UNCERTAINTY = "Uncertainty", "Entropy of each pixel over all chains: dark is 0, yellow is 1 bit"
    GRID = "Pixel Grid", "The model's own pixels; brushes paint them whole"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


@dataclass(frozen=True, eq=False)
class Picture:
    """Everything that is on show. The first chain of `shapes` is the main one."""

    shapes: Shapes | None
    clamps: Labels
    frame: Frame
    view: View
    show_paint: bool
    theme: Theme
    photo: Photo | None = None
    mask: MaskLayer | None = None

    @property
    def bounds(self) -> QRectF:
        return QRectF(0, 0, self.clamps.shape[1], self.clamps.shape[0])

    def draw(self, painter: QPainter) -> None:
        """Draw in canvas coordinates."""
        painter.save()
        painter.setClipRect(self.bounds, Qt.ClipOperation.IntersectClip)
        painter.fillRect(self.bounds, QColor(self.theme.paper))
        if self.photo is not None:
            self._draw_photo(painter, self.photo)
            painter.setOpacity(_INK_OVER_PHOTO)
        if self.mask and (self.view is View.SHAPE or self.mask.showing is Showing.ORIGINAL):
            self._draw_mask(painter, self.mask)
        elif self.shapes is not None and self.view is View.SHAPE:
            ink = QColor(self.theme.ink)
            draw_outline(painter, self.shapes.probabilities[MAIN, ON], self.frame, ink)
        elif self.shapes is not None:
            self._draw_pixels(painter, self.shapes)
        if not self.mask and (self.show_paint or self.view is View.SHAPE):
            self._draw_paint(painter)
        if self.shapes is not None and self.view is View.GRID:
            self._draw_grid(painter, self.shapes.probabilities.shape[2:])
        painter.restore()

    def image(self) -> QImage:
        """The picture at one pixel for each pixel of the canvas."""
        image = QImage(self.bounds.size().toSize(), QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            self.draw(painter)
        return image

    def _draw_mask(self, painter: QPainter, mask: MaskLayer) -> None:
        box, place = in_sight(painter, self.clamps.shape)
        if not place.isEmpty():
            probability = None if self.shapes is None else self.shapes.probabilities[MAIN, ON]
            levels = mask.levels(self.clamps, box, probability, self.frame)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(place, coloured(levels, mask.colours(self.theme, self.show_paint)))

    def _draw_pixels(self, painter: QPainter, shapes: Shapes) -> None:
        colours = _ramp(self.theme.paper, self.theme.ink)
        values = shapes.probabilities[MAIN, ON]
        if self.view is View.RAW:
            values = shapes.state.pixels[MAIN]
        elif self.view is View.GRID:
            values = values > 0.5
        elif self.view is View.UNCERTAINTY:
            values, colours = uncertainty(shapes.probabilities), _cividis()
        levels = np.rint(values.clip(0, 1) * np.float32(255)).astype(np.uint8)
        draw_grid_pixels(painter, levels, colours, self.frame)

    def _draw_photo(self, painter: QPainter, photo: Photo) -> None:
        """As large as fits, in the middle."""
        image = _faded(photo, self.clamps.shape, self.theme.paper)
        size = image.size().toSizeF().scaled(self.bounds.size(), Qt.AspectRatioMode.KeepAspectRatio)
        place = QRectF(0, 0, size.width(), size.height())
        place.moveCenter(self.bounds.center())
        # Smoothing a large photo down in every frame would halve the frame rate.
        is_enlarged = painter.transform().m11() * place.width() > image.width() or not self.mask
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_enlarged)
        painter.drawImage(place, image)

    def _draw_paint(self, painter: QPainter) -> None:
        """Paint is opaque and goes on last, so every frame obeys even the newest stroke."""
        least = self.clamps.min(axis=1), self.clamps.min(axis=0)
        rows, columns = (np.flatnonzero(values <= ON) for values in least)
        if not len(rows):
            return
        theme = self.theme
        on, off = (theme.on, theme.off) if self.show_paint else (theme.ink, theme.paper)
        colours = [0] * 256
        colours[ON], colours[OFF] = QColor(on).rgba(), QColor(off).rgba()
        # A margin of one pixel lets the edges of the paint fade out as they do inside the box.
        top, left = max(int(rows[0]) - 1, 0), max(int(columns[0]) - 1, 0)
        painted = self.clamps[top : rows[-1] + 2, left : columns[-1] + 2]
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.view is View.SHAPE)
        painter.drawImage(left, top, coloured(painted, colours))

    def _draw_grid(self, painter: QPainter, grid: tuple[int, ...]) -> None:
        height, width = grid
        painter.setTransform(_grid_to_canvas(self.frame, grid), combine=True)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(QColor(128, 128, 128, 90), 0))
        painter.drawLines([QLineF(x, 0, x, height) for x in range(width + 1)])
        painter.drawLines([QLineF(0, y, width, y) for y in range(height + 1)])


def draw_outline(
    painter: QPainter, probability: Floats, frame: Frame, ink: QColor, fineness: int = 3
) -> None:
    """Fill the smooth silhouette in canvas coordinates."""
    path = QPainterPath()
    for curve in outlines(probability, fineness):
        path.addPath(pg.arrayToQPath(curve[:, 0], curve[:, 1], finiteCheck=False))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillPath(_grid_to_canvas(frame, probability.shape).map(path), ink)


def draw_grid_pixels(painter: QPainter, levels: Labels, colours: list[int], frame: Frame) -> None:
    """Fill the model's own pixels, unblurred, with the colour at each one's level."""
    painter.save()
    painter.setTransform(_grid_to_canvas(frame, levels.shape), combine=True)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
    painter.drawImage(0, 0, coloured(levels, colours))
    painter.restore()


@lru_cache(maxsize=1)
def _faded(photo: Photo, canvas: tuple[int, int], paper: str) -> QImage:
    """Scaled and blended once, so that each frame only has to copy it."""
    pixels = photo.pixels()
    scale = _PHOTO_DETAIL * min(canvas[0] / pixels.height, canvas[1] / pixels.width)
    scale = min(scale, _LONGEST_PHOTO / max(pixels.size))
    pixels = pixels.resize((math.ceil(scale * pixels.width), math.ceil(scale * pixels.height)))
    image = Image.blend(Image.new("RGBA", pixels.size, paper), pixels, _PHOTO_STRENGTH)
    content = image.tobytes()
    wrapped = QImage(content, *image.size, QImage.Format.Format_RGBA8888)
    return wrapped.convertToFormat(QImage.Format.Format_RGB32)


def png_of(image: QImage) -> bytes:
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def _grid_to_canvas(frame: Frame, grid: tuple[int, ...]) -> QTransform:
    across, down = frame.width / grid[1], frame.height / grid[0]
    if frame.mirrored:
        return QTransform(-across, 0, 0, down, frame.left + frame.width, frame.top)
    return QTransform(across, 0, 0, down, frame.left, frame.top)


def coloured(levels: NDArray[np.uint8], colours: list[int]) -> QImage:
    levels = np.ascontiguousarray(levels)
    height, width = levels.shape
    indexed = QImage(levels.data, width, height, width, QImage.Format.Format_Indexed8)
    indexed.setColorTable(colours)
    return indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


@cache
def _ramp(start: str, end: str) -> list[int]:
    return colour_table(pg.ColorMap([0, 1], [QColor(start), QColor(end)]))


@cache
def _cividis() -> list[int]:
    return colour_table(pg.colormap.get("cividis"))


def colour_table(colour_map: pg.ColorMap, count: int = 256) -> list[int]:
    return [colour.rgba() for colour in colour_map.getLookupTable(nPts=count, mode="qcolor")]
