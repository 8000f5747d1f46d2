"""Drawing the document: its stored shapes, or a preview in place of the active shape."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QRegion

from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.editing.outlines import merge_pieces
from shapebm.editing.raster import Raster
from shapebm.editing.request import GridShape
from shapebm.editing.rig import Rig
from shapebm.parts import ONE_PART
from shapebm.rigging.figure import Figure
from shapebm.rigging.skin import Skin
from shapebm_app.document.layers.layer import Layer
from shapebm_app.ui.canvas.machine_picture import draw_chain, draw_clamps, draw_uncertainty
from shapebm_app.ui.canvas.mask_picture import ADDED, REMOVED, MaskPicture
from shapebm_app.ui.canvas.paint_picture import paint_colours
from shapebm_app.ui.canvas.sheets import CachedImage, CurvePicture, Drawable, PaintPicture, Paper
from shapebm_app.ui.canvas.uncertainty import UncertaintySource
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import CanvasView
from shapebm_app.ui.widgets.painting import draw_shape, draw_silhouette, grid_to_canvas, polygon_of

_INK_OVER_PHOTO, _REFERENCE_PHOTO = 0.5, 0.7  # opacities
_HIDDEN_OPACITY = 0.12  # of a hidden layer while it is the active one
_INACTIVE_OPACITY = 0.4  # the other objects' opacity, relative to the active object's
_ONION_OPACITY = 0.22
_PAINT_OPACITY = 0.22  # of earlier strokes, so that the shape under them can be judged
_REACH_OPACITY = 0.55
_BEYOND_GRID = 4  # model pixels by which a region that touches the grid's edge is extended


class CanvasPicture:
    """Draws the document in canvas coordinates.

    Whatever is below or above the active layer is cached, as is the active layer's stored shape.
    """

    def __init__(self, services: Services) -> None:
        self._editor, self._toolbox = services.editor, services.toolbox
        self._sampling, self._player = services.sampling, services.player
        self._chain_player = services.chain_player
        self.uncertainty = UncertaintySource(services)
        self._below, self._active, self._above = CachedImage(), CachedImage(), CachedImage()

    @property
    def bounds(self) -> QRectF:
        return QRectF(0, 0, *self._editor.layer.canvas[::-1])

    def image(self) -> QImage:
        """The picture at one pixel for each pixel of the canvas."""
        image = QImage(self.bounds.size().toSize(), QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            self.draw(painter)
        return image

    def draw(self, painter: QPainter, sketch: Silhouette | None = None) -> None:
        """Draw everything. `sketch` is a gesture's preview of the active layer's shape."""
        toolbox, playing = self._toolbox, self._player.picture
        document = self._editor.document
        photo = document.photo if toolbox.show_photo else None
        strength = 1 if document.active_object else _REFERENCE_PHOTO
        paper = Paper(document.layer.canvas, toolbox.theme.paper, photo, strength)
        painter.save()
        painter.setClipRect(self.bounds, Qt.ClipOperation.IntersectClip)
        if playing or (document.active_object and not toolbox.show_masks):
            self._below.draw(painter, [paper], toolbox.theme.paper)
            if playing:
                painter.setOpacity(_INK_OVER_PHOTO if photo else 1)
                draw_silhouette(painter, playing, toolbox.theme.ink)
        else:
            below, above = self._other_layers()
            self._below.draw(painter, [paper, *below, *self._onion_skin()], toolbox.theme.paper)
            preview = self._editor.sketch
            is_posing = isinstance(preview, Silhouette)
            painter.setClipping(not is_posing)  # the canvas will grow to hold the pose
            self._draw_active(painter, sketch or preview)
            painter.setClipping(True)
            if not sketch:
                above += self._paint()
            self._above.draw(painter, above)
        painter.restore()

    def _draw_active(self, painter: QPainter, sketch: Silhouette | Raster | None) -> None:
        layer, streamed = self._editor.layer, self._sampling.shape
        painter.save()
        if self._toolbox.view is not CanvasView.SHAPE and not self._toolbox.show_original:
            self._draw_machine(painter)
        elif sketch is not None:
            self._picture_of(layer, sketch).draw(painter)
        elif self._editor.is_streaming and streamed:
            self._draw_streamed(painter, streamed)
        else:
            self._active.draw(painter, [self._picture_of(layer, layer.shape)])
        painter.restore()

    def _draw_machine(self, painter: QPainter) -> None:
        chain, streamed = self._sampling.chain, self._sampling.shape
        if not (chain and streamed):
            return
        painter.setOpacity(_INK_OVER_PHOTO if self._shows_photo else 1)
        toolbox, conditioned = self._toolbox, self._chain_player.conditioned
        if toolbox.view is CanvasView.UNCERTAINTY:
            if self.uncertainty.mean is not None:
                draw_uncertainty(painter, self.uncertainty.mean, streamed.frame)
            return
        evidence = self._sampling.conditioning.evidence
        if conditioned and self._chain_player.is_on_canvas:
            chain = conditioned.snapshot(as_drawn=toolbox.view is not CanvasView.PROBABILITY)
            evidence = conditioned.chain.evidence
        draw_chain(painter, toolbox, chain, streamed.frame)
        if conditioned and toolbox.show_paint:
            draw_clamps(painter, toolbox.theme, evidence.pixels, streamed.frame)

    def _draw_streamed(self, painter: QPainter, streamed: GridShape) -> None:
        """Draw the live chain's shape within the reach, and the stored shape outside it."""
        layer, preview = self._editor.layer, self._sampling.preview()
        assert preview
        to_view, border = painter.transform(), list[QPolygonF]()
        if preview.region is not None:
            border, cells = _reach_of(
                preview.region.tobytes(), preview.region.shape, streamed.frame
            )
            region = to_view.map(cells)
            paper = QRegion(to_view.mapRect(self.bounds).toAlignedRect())
            _clip_to(painter, paper.subtracted(region))
            self._active.draw(painter, [self._picture_of(layer, layer.shape)])
            _clip_to(painter, paper.intersected(region))
        colour, opacity = self._style_of(layer)
        planes = streamed.planes
        if not layer.has_model_parts and preview.region is not None:
            planes = planes.sum(axis=0, keepdims=True)
        painter.setOpacity(opacity)
        draw_shape(
            painter,
            planes,
            streamed.frame,
            colour,
            layer.parts,
            is_live=True,
            outline=preview.outline,
        )
        painter.setClipRect(self.bounds)
        painter.setOpacity(_REACH_OPACITY)
        painter.setPen(QPen(QColor(self._toolbox.theme.accent), 0))
        for polygon in border:
            painter.drawPolygon(polygon)

    @property
    def _shows_photo(self) -> bool:
        return self._editor.document.photo is not None and self._toolbox.show_photo

    def _style_of(self, layer: Layer) -> tuple[str, float]:
        """The layer's colour and opacity. Over a photo, shapes are translucent."""
        toolbox, document = self._toolbox, self._editor.document
        if not layer.is_visible:
            opacity = _HIDDEN_OPACITY
        elif not document.active_object:
            opacity = _INK_OVER_PHOTO if self._shows_photo else 1
        else:
            opacity = toolbox.overlay_opacity if self._shows_photo else 1
            opacity *= 1 if layer is document.layer else _INACTIVE_OPACITY
        return toolbox.colour_of(layer, document), opacity

    def _picture_of(self, layer: Layer, shape: Silhouette | Raster) -> Drawable:
        toolbox, document = self._toolbox, self._editor.document
        colour, opacity = self._style_of(layer)
        if isinstance(shape, Silhouette):
            return CurvePicture(shape, colour, opacity)
        active = document.active_object
        has_outline = toolbox.overlay_outline if self._shows_photo else layer is not active
        if layer is not active:
            return MaskPicture(shape, colour, opacity, has_outline)
        parts = active.parts if active.has_model_parts else ()
        picture = MaskPicture(shape, colour, opacity, has_outline, parts, toolbox.theme.accent)
        if toolbox.show_original:
            return replace(picture, labels=active.source.pixels)
        if toolbox.show_changes:
            return replace(picture, compared_with=active.source.pixels)
        if not toolbox.show_paint:
            return picture
        hiders = tuple(each.shape for each in active.hiders(document.surroundings().in_front))
        return replace(picture, guessed=(active.freed, active.covered), hiders=hiders)

    def _other_layers(self) -> tuple[list[Drawable], list[Drawable]]:
        """The layers below the active one, and those above. An active object is drawn on top."""
        document = self._editor.document
        below, above = list[Drawable](), list[Drawable]()
        for number, layer in enumerate(document.layers):
            if layer.is_visible and number != document.active:
                picture = self._picture_of(layer, layer.shape)
                if number < document.active or document.active_object:
                    below.append(picture)
                else:
                    above.append(picture)
        return below, above

    def _paint(self) -> list[Drawable]:
        layer, toolbox = self._editor.layer, self._toolbox
        if (
            not (layer.paint and toolbox.show_paint)
            or toolbox.show_original
            or toolbox.show_changes
        ):
            return []
        return [
            PaintPicture(layer.paint, paint_colours(toolbox.theme, layer.parts, _PAINT_OPACITY))
        ]

    def _onion_skin(self) -> list[Drawable]:
        layer, player = self._editor.document.active_artwork, self._player
        if not (layer and player.shows_onion_skin and player.key is not None):
            return []
        pictures: list[Drawable] = []
        for step, colour in (-1, REMOVED), (1, ADDED):
            keys = layer.clip.keys
            if rig := layer.rig_of(keys[(player.key + step) % len(keys)]):
                shape = _merged(rig.skin, rig.pose, layer.canvas)
                pictures.append(CurvePicture(shape, colour, _ONION_OPACITY))
        return pictures


def plain_picture(layer: Layer, colour: str) -> Drawable:
    """A picture of only the layer's shape, without paint or highlights."""
    if isinstance(layer.shape, Silhouette):
        return CurvePicture(layer.shape, colour)
    return MaskPicture(layer.shape, colour, parts=layer.parts if layer.has_model_parts else ())


def _clip_to(painter: QPainter, region: QRegion) -> None:
    """Clip to `region`, which is in view pixels."""
    to_view = painter.transform()
    painter.resetTransform()
    painter.setClipRegion(region)
    painter.setTransform(to_view)


@lru_cache(maxsize=2)
def _merged(skin: Skin, pose: Figure, canvas: tuple[int, int]) -> Silhouette:
    return merge_pieces(Rig(skin, pose).pieces, canvas[::-1], ONE_PART)


@lru_cache(maxsize=1)
def _reach_of(
    region: bytes, grid: tuple[int, ...], frame: Frame
) -> tuple[list[QPolygonF], QRegion]:
    """The smooth outlines and the square cells, on the canvas, of a region of the model's grid.

    `region` holds the bytes of a Boolean array, so that it can be a cache key. The cells are for
    clipping, which is slow along a curve.
    """
    pixels, to_canvas = np.frombuffer(region, bool).reshape(grid), grid_to_canvas(frame, grid)
    curves = Upsampler.on_grid(np.pad(pixels, 1, "edge").astype(np.float32)).grid_outlines(1)
    rows, ends = np.nonzero(np.diff(np.pad(pixels, _BEYOND_GRID, "edge"), prepend=0, append=0))
    cells = QRegion()
    for row, (start, stop) in zip(rows[::2].tolist(), ends.reshape(-1, 2).tolist(), strict=True):
        run = QRectF(start - _BEYOND_GRID, row - _BEYOND_GRID, stop - start, 1)
        cells = cells.united(to_canvas.mapRect(run).toAlignedRect())
    return [to_canvas.map(polygon_of(curve[::2] - 1)) for curve in curves], cells
