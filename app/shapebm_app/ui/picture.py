"""Drawing shapes and their paint. The canvas, the thumbnails and export all draw with this."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from PySide6.QtCore import QBuffer, QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from shapebm.arrays import Floats, Labels, likeliest, one_hot
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.uncertainty import uncertainty
from shapebm.live.variations import MAIN
from shapebm.parts import ONE_PART, Part, palette_of, parts_or_numbered
from shapebm_app.editing.photo import Photo
from shapebm_app.ui.mask_picture import MaskLayer, Showing, held_colour, in_sight
from shapebm_app.ui.paint_layer import PaintLayer, PaintStyle, draw_paint
from shapebm_app.ui.shape_painting import (
    blended,
    coloured,
    draw_grid_image,
    draw_grid_pixels,
    draw_shape,
    grid_to_canvas,
)
from shapebm_app.ui.theme import Theme

if TYPE_CHECKING:
    from pyqtgraph import ColorMap

_INK_OVER_PHOTO = 0.5
_PHOTO_STRENGTH = 0.7
_PHOTO_DETAIL = 1.5  # pixels for each pixel of the canvas
_LONGEST_PHOTO = 2048


class View(Enum):
    """Each value is the view's name and a line that says what it shows."""

    SHAPE = "Shape", "A smooth outline around the likely pixels"
    RAW = "Raw Sample", "The pixels that the chain drew in its last sweep"
    PROBABILITY = "Probability", "p(v | h¹) of the main chain, averaged over recent sweeps"
    UNCERTAINTY = (
        "Uncertainty",
        "Entropy of each pixel over {chains} chains: dark is 0, yellow is 1 bit",
    )
    GRID = "Pixel Grid", "The model's own pixels; brushes paint them whole"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


@dataclass(frozen=True, eq=False)
class Picture:
    """Everything that is on show. The first chain of `shapes` is the main one."""

    shapes: ChainSnapshot | None
    clamps: Labels
    frame: Frame
    view: View
    show_paint: bool
    theme: Theme
    photo: Photo | None = None
    mask: MaskLayer | None = None
    parts: tuple[Part, ...] = ONE_PART
    ensemble_mean: Floats | None = None  # for the uncertainty, in place of the mean of `shapes`
    is_live: bool = False  # under the hand, when speed counts for more than half a pixel

    @property
    def bounds(self) -> QRectF:
        return QRectF(0, 0, self.clamps.shape[1], self.clamps.shape[0])

    def draw(self, painter: QPainter, paint_layer: PaintLayer | None = None) -> None:
        """Draw in canvas coordinates. A view that draws many frames brings its `paint_layer`."""
        painter.save()
        painter.setClipRect(self.bounds, Qt.ClipOperation.IntersectClip)
        painter.fillRect(self.bounds, QColor(self.theme.paper))
        if self.photo is not None:
            self._draw_photo(painter, self.photo)
            painter.setOpacity(_INK_OVER_PHOTO)
        if self.mask and (self.view is View.SHAPE or self.mask.showing is Showing.ORIGINAL):
            self._draw_mask(painter, self.mask)
        elif self.shapes is not None and self.view is View.SHAPE:
            draw_shape(
                painter,
                self.shapes.planes,
                self.frame,
                self.theme.ink,
                self.parts,
                self.is_live,
            )
        elif self.shapes is not None:
            self._draw_pixels(painter, self.shapes)
        if not self.mask and (self.show_paint or self.view is View.SHAPE):
            # Paint is opaque and goes on last, so every frame obeys even the newest stroke.
            style = _paint_style(self.theme, self.parts, self.show_paint, self.view is View.SHAPE)
            if paint_layer:
                paint_layer.draw(painter, self.clamps, style)
            else:
                draw_paint(painter, self.clamps, style)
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
            planes = None if self.shapes is None else self.shapes.planes
            levels = mask.levels(self.clamps, box, planes, self.frame)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
            painter.drawImage(place, coloured(levels, mask.colours(self.theme, self.show_paint)))

    def _draw_pixels(self, painter: QPainter, shapes: ChainSnapshot) -> None:
        if self.view is View.UNCERTAINTY:
            mean = self.ensemble_mean
            mean = shapes.probabilities.mean(axis=0) if mean is None else mean
            levels = np.rint(uncertainty(mean).clip(0, 1) * np.float32(255))
            draw_grid_pixels(painter, levels.astype(np.uint8), _cividis(), self.frame)
            return
        weights = shapes.probabilities[MAIN]
        if self.view is not View.PROBABILITY:
            labels = shapes.state.pixels[MAIN] if self.view is View.RAW else likeliest(weights)
            weights = one_hot(labels[None], len(weights))[0].astype(np.float32)
        parts = parts_or_numbered(self.parts, len(weights) - 1)
        parts = parts if len(parts) > 1 else (Part("", self.theme.ink),)
        palette = palette_of(parts, bytes.fromhex(self.theme.paper[1:]))
        draw_grid_image(painter, blended(weights, palette), self.frame)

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

    def _draw_grid(self, painter: QPainter, grid: tuple[int, ...]) -> None:
        height, width = grid
        painter.setTransform(grid_to_canvas(self.frame, grid), combine=True)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(QColor(128, 128, 128, 90), 0))
        painter.drawLines([QLineF(x, 0, x, height) for x in range(width + 1)])
        painter.drawLines([QLineF(0, y, width, y) for y in range(height + 1)])


@lru_cache(maxsize=4)
def _paint_style(
    theme: Theme, parts: tuple[Part, ...], show_paint: bool, is_smooth: bool
) -> PaintStyle:
    on, off = (theme.on, theme.off) if show_paint else (theme.ink, theme.paper)
    colours = [QColor(off).rgba(), *[QColor(on).rgba()] * (FREE - 1), 0]
    if len(parts) > 1:
        colours[ON] *= show_paint  # else the part that the model chose shows
        for code, part in enumerate(parts, start=ON + 1):
            colours[code] = held_colour(part, show_paint).rgba()
    return PaintStyle(np.array(colours, np.uint32).tobytes(), is_smooth)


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


@cache
def _cividis() -> list[int]:
    from pyqtgraph import colormap  # late, as it takes a while to import

    return colour_table(colormap.get("cividis"))


def colour_table(colour_map: "ColorMap", count: int = 256) -> list[int]:
    return [colour.rgba() for colour in colour_map.getLookupTable(nPts=count, mode="qcolor")]
