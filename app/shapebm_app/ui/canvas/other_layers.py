"""The layers that are not being edited, and the onion skin, as pictures that are drawn once."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QTransform

from shapebm.artwork.silhouette import Silhouette
from shapebm.rasterising import inside_polygons
from shapebm_app.document.freezing import base_of_key
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import quick_silhouette, skin_outline
from shapebm_app.document.tools import CanvasPoint
from shapebm_app.ui.canvas.mask_picture import ADDED, REMOVED, ObjectSheet, mask_style
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.renderer import Rendering
from shapebm_app.ui.widgets.painting import draw_silhouette

_ONION_OPACITY = 0.22
_Drawn = tuple[Silhouette, str]  # with its colour


class _LayerView:
    """One layer for the renderer, which finishes it while it is not the active one."""

    wants_silhouette = True

    def __init__(self, layer: Layer, owner: "OtherLayers") -> None:
        self.rendering: Rendering | None = None
        self.current, self.is_wanted, self._owner = layer, False, owner
        self._sketch: tuple[object, Silhouette] | None = None

    def state(self) -> object:
        layer = self.current
        if not (self.is_wanted and layer.shape):
            return None
        drawn = id(layer.clamps), layer.figure, layer.ink, layer.base, layer.frame
        return layer.shape, layer.model, layer.detail, layer.detail_seed, *drawn

    def layer(self) -> Layer:
        return self.current

    def update(self) -> None:
        self._owner.changed.emit()

    def silhouette(self) -> Silhouette:
        if self.rendering and self.rendering.silhouette and self.rendering.state == self.state():
            return self.rendering.silhouette
        if not (self._sketch and self._sketch[0] is self.current):
            self._sketch = self.current, quick_silhouette(self.current)
        return self._sketch[1]


class _Sheet:
    """Shapes in the pixels of a view, so that twenty cost as much to show as one."""

    def __init__(self, opacity: float = 1) -> None:
        self.shapes: list[_Drawn] = []
        self._opacity, self._image, self._corner = opacity, QImage(), QPointF()
        self._look: object = None

    def draw(self, painter: QPainter) -> None:
        if not self.shapes:
            return
        device = painter.device()
        ratio = device.devicePixelRatioF()
        to_image = painter.transform() * QTransform.fromScale(ratio, ratio)
        room = QRectF(0, 0, math.ceil(ratio * device.width()), math.ceil(ratio * device.height()))
        if (look := (to_image, room, self.shapes)) != self._look:
            self._look = look
            self._redraw(to_image, room)
        painter.save()
        painter.setTransform(QTransform.fromScale(1 / ratio, 1 / ratio))
        painter.setOpacity(painter.opacity() * self._opacity)
        painter.drawImage(self._corner, self._image)
        painter.restore()

    def _redraw(self, to_image: QTransform, room: QRectF) -> None:
        corners = np.vstack([shape.corners for shape, _ in self.shapes])
        box = QRectF(QPointF(*corners.min(axis=0)), QPointF(*corners.max(axis=0)))
        box = to_image.mapRect(box).adjusted(-2, -2, 2, 2) & room
        self._corner, size = box.toAlignedRect().topLeft().toPointF(), box.toAlignedRect().size()
        self._image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
        if not self._image.isNull():
            self._image.fill(Qt.GlobalColor.transparent)
            with QPainter(self._image) as painter:
                painter.translate(-self._corner)
                painter.setTransform(to_image, combine=True)
                for shape, colour in self.shapes:
                    draw_silhouette(painter, shape, colour)


class OtherLayers(QObject):
    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(editor := services.editor)
        self._services, self._views = services, dict[object, _LayerView]()
        self._below, self._above, self._onion = _Sheet(), _Sheet(), _Sheet(_ONION_OPACITY)
        self._objects = ObjectSheet()
        self.changed.connect(self._gather)
        for signal in editor.history_changed, editor.document_replaced:
            signal.connect(self._follow)
        for signal in services.player.changed, services.toolbox.changed:
            signal.connect(self.changed)
        self._follow()

    def draw_below(self, painter: QPainter) -> None:
        self._below.draw(painter)
        self._onion.draw(painter)

    def draw_objects(self, painter: QPainter) -> None:
        """Draw the other masks of the picture. They all lie under the one that is being edited."""
        self._objects.draw(painter, self._services.editor.layer.canvas)

    def draw_above(self, painter: QPainter) -> None:
        self._above.draw(painter)

    def layer_at(self, point: CanvasPoint) -> int | None:
        """The foremost visible layer whose shape covers `point`."""
        editor = self._services.editor
        if editor.layer.mask:  # the smallest, as objects often lie within each other
            under = [
                e
                for e in editor.objects.beside(editor.document)
                if e[0].is_visible and e[1].covers(point)
            ]
            smallest = min(under, key=lambda each: np.count_nonzero(each[1].labels), default=None)
            return editor.document.layers.index(smallest[0]) if smallest else None
        rows, columns = np.array([point.y]), np.array([point.x])
        for number, layer in reversed(list(enumerate(self._services.editor.document.layers))):
            view = self._views[layer.identity]
            shape = view.silhouette() if view.is_wanted else quick_silhouette(layer)
            pieces = (each.curves for each in shape.members or [shape])
            if layer.is_visible and any(inside_polygons(c, rows, columns).item() for c in pieces):
                return number
        return None

    def _follow(self) -> None:
        renderer, document = self._services.renderer, self._services.editor.document
        for identity in self._views.keys() - {layer.identity for layer in document.layers}:
            renderer.remove_viewer(self._views.pop(identity))
        for layer in document.layers:
            if layer.identity not in self._views:
                self._views[layer.identity] = _LayerView(layer, self)
                renderer.add_viewer(self._views[layer.identity], first=True)
            view = self._views[layer.identity]
            view.current = layer
            view.is_wanted = layer.is_visible and not layer.mask and layer is not document.layer
            if layer is document.layer:  # whose paint may change in place
                view.rendering = None
        self.changed.emit()

    def _gather(self) -> None:
        document, theme = self._services.editor.document, self._services.toolbox.theme

        def drawn(layers: Sequence[Layer]) -> list[_Drawn]:
            shown = (layer for layer in layers if layer.is_visible and not layer.mask)
            return [(self._views[e.identity].silhouette(), e.colour or theme.ink) for e in shown]

        self._below.shapes = drawn(document.layers[: document.active])
        self._above.shapes = drawn(document.layers[document.active + 1 :])
        self._objects.objects = [
            (pixels, mask_style(self._services.toolbox, layer, document))
            for layer, pixels in self._services.editor.objects.beside(document)
            if layer.is_visible
        ]
        self._onion.shapes = []
        layer, player = document.layer, self._services.player
        if player.shows_onion_skin and player.key is not None:
            for step, colour in (-1, REMOVED), (1, ADDED):
                base = base_of_key(layer, layer.keys[(player.key + step) % len(layer.keys)])
                if base and base.skin:
                    self._onion.shapes.append(
                        (skin_outline(layer, base.skin.posed(base.pose)), colour)
                    )
