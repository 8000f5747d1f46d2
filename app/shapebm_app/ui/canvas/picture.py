"""Drawing shapes and their paint. The canvas, the thumbnails and export all draw with this."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from PIL import Image
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from shapebm.arrays import Floats, Labels, likeliest, one_hot
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.canvas.ink import InkStroke
from shapebm.canvas.upsampler import Upsampler
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.uncertainty import label_entropy
from shapebm.live.variations import MAIN
from shapebm.parts import ONE_PART, Part, palette_of, parts_or_numbered
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.ui.canvas.mask_picture import MaskPicture, MaskView, held_colour
from shapebm_app.ui.canvas.other_layers import OtherLayers
from shapebm_app.ui.canvas.paint_cache import PaintCache, PaintStyle, draw_paint
from shapebm_app.ui.services.renderer import Rendering
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.services.toolbox import CanvasView
from shapebm_app.ui.widgets.painting import (
    blended_image,
    colour_table,
    draw_grid_image,
    draw_grid_pixels,
    draw_ink,
    draw_shape,
    draw_silhouette,
    grid_to_canvas,
)

_INK_OVER_PHOTO = 0.5
_HIDDEN_OPACITY = 0.12  # of a hidden layer while it is the active one
_PHOTO_STRENGTH = 0.7
_PHOTO_DETAIL = 1.5  # pixels for each pixel of the canvas
_LONGEST_PHOTO = 2048


@dataclass(frozen=True, eq=False)
class CanvasPicture:
    """Everything that is on show. The first chain of `shapes` is the main one."""

    shapes: ChainSnapshot | None
    clamps: Labels
    frame: Frame
    view: CanvasView
    show_paint: bool
    theme: Theme
    photo: ReferencePhoto | None = None
    mask: MaskPicture | None = None
    parts: tuple[Part, ...] = ONE_PART
    ensemble_mean: Floats | None = None  # for the uncertainty, in place of the mean of `shapes`
    is_live: bool = False  # under the hand, when speed counts for more than half a pixel
    ink: tuple[InkStroke, ...] = ()
    finished: Rendering | None = None  # of this shape and paint, though its ink may lag
    live_outline: Callable[[], Upsampler | None] = lambda: None  # to draw until that is ready
    skin: Silhouette | None = None  # to draw instead of that, while a frozen shape is posed
    colour: str = ""  # the layer's own
    is_visible: bool = True
    others: OtherLayers | None = None
    preview: QTransform | None = None  # under which the layer is drawn while it is being moved
    playing: Silhouette | None = None  # a frame of the animation, which stands for all layers
    show_masks: bool = True

    @property
    def bounds(self) -> QRectF:
        return QRectF(0, 0, self.clamps.shape[1], self.clamps.shape[0])

    def draw(self, painter: QPainter, paint_cache: PaintCache | None = None) -> None:
        """Draw in canvas coordinates. A view that redraws often brings its `paint_cache`."""
        painter.save()
        painter.setClipRect(self.bounds, Qt.ClipOperation.IntersectClip)
        painter.fillRect(self.bounds, QColor(self.theme.paper))
        if self.photo is not None:
            self._draw_photo(painter, self.photo)
            is_overlay = self.mask and self.view is CanvasView.SHAPE  # which has its own opacity
            painter.setOpacity(1 if is_overlay else _INK_OVER_PHOTO)
        if self.playing:
            draw_silhouette(painter, self.playing, self.theme.ink)
        elif self.show_masks or not self.mask:
            if self.others:
                self.others.draw_objects(painter)
                self.others.draw_below(painter)
            self._draw_layer(painter, paint_cache)
            if self.others:
                self.others.draw_above(painter)
        painter.restore()

    def _draw_layer(self, painter: QPainter, paint_cache: PaintCache | None) -> None:
        painter.save()
        if self.preview is not None:
            painter.setTransform(self.preview, combine=True)
        if not self.is_visible:
            painter.setOpacity(_HIDDEN_OPACITY)
        is_shape = self.view is CanvasView.SHAPE
        if self.mask and (is_shape or self.mask.showing is MaskView.ORIGINAL):
            self.mask.draw(
                painter, self.shapes.planes if self.shapes else None, self.theme, self.show_paint
            )
        elif is_shape:
            self._draw_shape(painter, paint_cache)
        elif self.shapes is not None:
            self._draw_pixels(painter, self.shapes)
        if self.show_paint and not self.mask:
            self._draw_paint(painter, paint_cache)
        if self.shapes is not None and self.view is CanvasView.GRID:
            self._draw_grid(painter, self.shapes.probabilities.shape[2:])
        painter.restore()

    def image(self) -> QImage:
        """The picture at one pixel for each pixel of the canvas."""
        image = QImage(self.bounds.size().toSize(), QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            self.draw(painter)
        return image

    def _draw_shape(self, painter: QPainter, paint_cache: PaintCache | None) -> None:
        """Draw the finished silhouette, or else its ingredients, each over the last."""
        theme, finished, ink = self.theme, self.finished, self.ink
        colour = self.colour or theme.ink
        if finished and finished.silhouette:
            draw_silhouette(painter, finished.silhouette, colour)
            drawn = set(map(id, finished.ink))
            ink = tuple(stroke for stroke in ink if id(stroke) not in drawn)
        elif self.skin:
            draw_silhouette(painter, self.skin, colour)
        else:
            if self.shapes is not None:
                planes, outline = self.shapes.planes, self.live_outline()
                draw_shape(painter, planes, self.frame, colour, self.parts, self.is_live, outline)
            if not self.show_paint:
                self._draw_paint(painter, paint_cache)
        draw_ink(painter, ink, colour, theme.paper)

    def _draw_paint(self, painter: QPainter, paint_cache: PaintCache | None) -> None:
        """Paint is opaque and goes over the shape, so every update obeys even the newest stroke."""
        style = _paint_style(self.theme, self.parts, self.show_paint, self.view is CanvasView.SHAPE)
        if paint_cache:
            paint_cache.draw(painter, self.clamps, style)
        else:
            draw_paint(painter, self.clamps, style)

    def _draw_pixels(self, painter: QPainter, shapes: ChainSnapshot) -> None:
        if self.view is CanvasView.UNCERTAINTY:
            mean = self.ensemble_mean
            mean = shapes.probabilities.mean(axis=0) if mean is None else mean
            levels = np.rint(label_entropy(mean).clip(0, 1) * np.float32(255))
            draw_grid_pixels(painter, levels.astype(np.uint8), _cividis(), self.frame)
            return
        weights = shapes.probabilities[MAIN]
        if self.view is not CanvasView.PROBABILITY:
            labels = (
                shapes.state.pixels[MAIN] if self.view is CanvasView.RAW else likeliest(weights)
            )
            weights = one_hot(labels[None], len(weights))[0].astype(np.float32)
        parts = parts_or_numbered(self.parts, len(weights) - 1)
        parts = parts if len(parts) > 1 else (Part("", self.theme.ink),)
        palette = palette_of(parts, bytes.fromhex(self.theme.paper[1:]))
        draw_grid_image(painter, blended_image(weights, palette), self.frame)

    def _draw_photo(self, painter: QPainter, photo: ReferencePhoto) -> None:
        """Draw the photo in the middle, as large as fits."""
        image = _faded(
            photo, self.clamps.shape, self.theme.paper, 1 if self.mask else _PHOTO_STRENGTH
        )
        size = image.size().toSizeF().scaled(self.bounds.size(), Qt.AspectRatioMode.KeepAspectRatio)
        place = QRectF(0, 0, size.width(), size.height())
        place.moveCenter(self.bounds.center())
        # Smoothing a large photo down in every redraw would halve their rate.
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
def _faded(photo: ReferencePhoto, canvas: tuple[int, int], paper: str, strength: float) -> QImage:
    """Scaled and blended once, so that each redraw only has to copy it."""
    pixels = photo.rgb().convert("RGBA")
    scale = _PHOTO_DETAIL * min(canvas[0] / pixels.height, canvas[1] / pixels.width)
    scale = min(scale, _LONGEST_PHOTO / max(pixels.size))
    pixels = pixels.resize((math.ceil(scale * pixels.width), math.ceil(scale * pixels.height)))
    image = Image.blend(Image.new("RGBA", pixels.size, paper), pixels, strength)
    content = image.tobytes()
    wrapped = QImage(content, *image.size, QImage.Format.Format_RGBA8888)
    return wrapped.convertToFormat(QImage.Format.Format_RGB32)


@cache
def _cividis() -> list[int]:
    from pyqtgraph import colormap  # late, as it takes a while to import

    return colour_table(colormap.get("cividis"))
