"""Other shapes on offer: the strip of alternatives, and the column of pins."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent, QPainter
from PySide6.QtWidgets import QFrame, QMenu, QScrollArea, QToolButton, QVBoxLayout, QWidget

from shapebm.canvas.detail import detail_frame
from shapebm.canvas.frame import Frame
from shapebm.live.chains import ALTERNATIVES
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import Likeness
from shapebm_app.document import edits
from shapebm_app.document.document import Pin
from shapebm_app.document.layer import Layer
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.renderer import Rendering
from shapebm_app.ui.widgets.actions import native_keys
from shapebm_app.ui.widgets.controls import STRETCH, hbox, plain_label, vbox
from shapebm_app.ui.widgets.painting import draw_ink, draw_shape, grid_to_canvas
from shapebm_app.ui.widgets.tiles import ShapeCard

# While updates come, thumbnails take turns, which leaves the time to the main shape.
_PER_BUSY_UPDATE = 1
_PER_IDLE_UPDATE = 4
_TURN_SECONDS = 1 / 30  # at least, while a stroke makes updates come faster than displays show them


class DetailedCard(ShapeCard):
    """A card that shows the machine's shape until the renderer has drawn its detail."""

    wants_silhouette = False

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(services.toolbox, parent)
        self.rendering: Rendering | None = None
        self._editor = services.editor
        services.renderer.add_viewer(self)

    @abstractmethod
    def state(self) -> object: ...

    @abstractmethod
    def layer(self) -> Layer: ...

    def _draw(self, painter: QPainter, shape: ChainSnapshot, frame: Frame) -> None:
        planes, rendering = shape.planes, self.rendering
        if rendering and rendering.state == self.state():
            planes, frame = rendering.shape.planes, detail_frame(frame, rendering.drawn_from.shape)
        draw_shape(painter, planes, frame, self._toolbox.theme.ink, self._toolbox.parts)


class Thumbnail(DetailedCard):
    """One alternative. A click adopts the shape that it shows, and not a newer one."""

    def __init__(self, chain: int, services: Services, parent: QWidget) -> None:
        super().__init__(services, parent)
        self.chain = chain
        self.setAccessibleName(f"Alternative {chain}")
        self.setToolTip(
            native_keys(f"Adopt this alternative (Alt+{chain}), or right-click to pin it")
        )
        self.clicked.connect(self._adopt)

    def state(self) -> object:
        if self.shape is None or not self._editor.layer.shows_detail:
            return None
        return self._editor.drawing.surroundings, self.shape.probabilities.tobytes()

    def layer(self) -> Layer:
        return replace(self._editor.document.detached_layer(), shape=self.shape)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        editor, shape = self._editor, self.shape
        if shape is None:
            return

        def more_like_this() -> None:
            editor.adopt(self.chain, shape)
            editor.suggest(Likeness.ALIKE)

        menu = QMenu(self)
        menu.addAction("&Adopt", partial(editor.adopt, self.chain, shape))
        menu.addAction("&Pin", partial(editor.pin, shape))
        menu.addAction("&More Like This", more_like_this)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(event.globalPos())

    def _adopt(self) -> None:
        if self.shape is not None:
            self._editor.adopt(self.chain, self.shape)


class AlternativesStrip(QWidget):
    """The other shapes that fit the same drawing."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor = services.editor
        self._turn, self._next_turn = 0, 0.0
        self.thumbnails = [Thumbnail(chain, services, self) for chain in range(1, ALTERNATIVES + 1)]
        cards = [(thumbnail, 1) for thumbnail in self.thumbnails]
        self.setLayout(hbox(*cards, margins=(10, 0, 10, 8), spacing=6))
        editor.update_arrived.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        editor.history_changed.connect(self.update)  # such as when detail is switched off
        services.toolbox.changed.connect(self.update)

    def _refresh(self) -> None:
        update, due = self._editor.last_update, self.thumbnails
        if update and not self._editor.paused and all(thumbnail.shape for thumbnail in due):
            count = 0 if update.main_only else _PER_BUSY_UPDATE if update.busy else _PER_IDLE_UPDATE
            if (now := self._editor.sampler.clock()) >= self._next_turn:
                self._next_turn = max(self._next_turn, now - _TURN_SECONDS) + _TURN_SECONDS
            elif self._editor.drawing.in_stroke:
                count = 0
            due = (due * 2)[self._turn : self._turn + count]
            self._turn = (self._turn + count) % ALTERNATIVES
        for thumbnail in due:
            shape = update.shapes.select(thumbnail.chain) if update else None
            thumbnail.show_shape(shape, self._editor.layer.frame)


class PinCard(DetailedCard):
    def __init__(self, pin: Pin, services: Services, parent: QWidget) -> None:
        super().__init__(services, parent)
        self.pin, editor = pin, services.editor
        self.show_shape(pin.values["shape"], pin.values["frame"])
        self.setAccessibleName("Pinned shape")
        self.setToolTip("Return to this shape, with its sticks, paint and ink")
        self.clicked.connect(lambda: editor.apply(edits.return_to_pin(editor.layer, pin)))
        self.remove = QToolButton(self)
        self.remove.setText("\u00d7")
        self.remove.setAccessibleName("Remove pin")
        self.remove.setToolTip("Remove this pin")
        self.remove.setAutoRaise(True)
        self.remove.clicked.connect(lambda: editor.apply(edits.unpin(editor.document, pin)))
        corner = QVBoxLayout(self)
        corner.setContentsMargins(2, 2, 2, 2)
        corner.addWidget(self.remove, 0, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight)
        self.setFixedHeight(super().sizeHint().height())

    def state(self) -> object:
        layer = replace(self._editor.layer, shape=self.shape)
        return layer.model if layer.shows_detail else None

    def layer(self) -> Layer:
        return self.pin.applied_to(self._editor.layer)

    def _draw(self, painter: QPainter, shape: ChainSnapshot, frame: Frame) -> None:
        super()._draw(painter, shape, frame)
        on_canvas, on_card = (grid_to_canvas(each, (1, 1)) for each in (self.frame, frame))
        painter.setClipRect(self.rect().adjusted(3, 3, -3, -3))
        painter.setTransform(on_canvas.inverted()[0] * on_card)
        draw_ink(
            painter, self.pin.values["ink"], self._toolbox.theme.ink, self._toolbox.theme.paper
        )


class PinColumn(QScrollArea):
    """The pinned shapes. It is hidden while there are none."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        editor, toolbox = services.editor, services.toolbox
        self.cards: list[PinCard] = []
        self._editor, self._services = editor, services
        self._content = QWidget(self)
        self._column = vbox(plain_label("Pinned"), STRETCH)
        self._content.setLayout(self._column)
        self.setWidget(self._content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        editor.history_changed.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        toolbox.changed.connect(self._content.update)
        self._refresh()

    def _refresh(self) -> None:
        pins = self._editor.document.pins
        self.setVisible(bool(pins))
        if pins == tuple(card.pin for card in self.cards):
            self._content.update()
            return
        for card in self.cards:
            self._services.renderer.remove_viewer(card)
            card.hide()
            card.deleteLater()
        self.cards = [PinCard(pin, self._services, self._content) for pin in pins]
        for row, card in enumerate(self.cards, start=1):
            self._column.insertWidget(row, card)
