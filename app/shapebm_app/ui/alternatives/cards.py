"""Thumbnails of other shapes: the strip of alternatives, and the column of pins."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QContextMenuEvent, QHideEvent, QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QMenu, QScrollArea, QToolButton, QVBoxLayout, QWidget

from shapebm.arrays import Points
from shapebm.editing.proposer import ALTERNATIVES
from shapebm.live.variations import Likeness
from shapebm_app.document.edits import drawing
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.ui.canvas.picture import plain_picture
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.actions import native_keys
from shapebm_app.ui.widgets.controls import STRETCH, hbox, plain_label, vbox
from shapebm_app.ui.widgets.tiles import Card, centred_in


class LayerCard(Card):
    """A small picture of a layer's shape."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(services.toolbox, parent)
        self.layer: Layer | None = None
        self._corners: Points = np.zeros((2, 2))

    @property
    def is_empty(self) -> bool:
        return self.layer is None

    def show_layer(self, layer: Layer | None, corners: Points) -> None:
        """Show the part of `layer` that lies between `corners`."""
        if layer is not self.layer or not np.array_equal(corners, self._corners):
            self.layer, self._corners = layer, corners
            self.update()

    def _draw(self, painter: QPainter, card: QRectF) -> None:
        assert self.layer
        width, height = np.ptp(self._corners, axis=0).clip(min=1)
        place = centred_in(card, width / height)
        painter.setClipRect(card.adjusted(3, 3, -3, -3))
        painter.translate(place.left, place.top)
        painter.scale(place.width / width, place.width / width)
        painter.translate(*-self._corners[0])
        plain_picture(self.layer, self._toolbox.theme.ink).draw(painter)


class Thumbnail(LayerCard):
    """One alternative, which a click adopts."""

    def __init__(self, number: int, services: Services, parent: QWidget) -> None:
        super().__init__(services, parent)
        self.number, self._services = number, services
        self.setAccessibleName(f"Alternative {number + 1}")
        tip = f"Another result of your last edit. Click to use it (Alt+{number + 1})."
        self.setToolTip(native_keys(tip))
        self.clicked.connect(lambda: services.alternatives.adopt(number))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        services, layer = self._services, self.layer
        if layer is None:
            return

        def more_like_this() -> None:
            self.click()
            services.alternatives.suggest(Likeness.ALIKE)

        menu = QMenu(self)
        menu.addAction("&Adopt", self.click)
        menu.addAction("&Pin", lambda: services.editor.apply(drawing.pin, layer))
        menu.addAction("&More Like This", more_like_this)
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(event.globalPos())


class AlternativesStrip(QWidget):
    """The thumbnails of the last edit's alternatives."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._alternatives = services.alternatives
        self.thumbnails = [Thumbnail(number, services, self) for number in range(ALTERNATIVES)]
        cards = [(thumbnail, 1) for thumbnail in self.thumbnails]
        self.setLayout(hbox(*cards, margins=(10, 0, 10, 8), spacing=6))
        self.hint = plain_label("Alternatives appear here after a stroke or a shuffle.")
        self.hint.setParent(self)
        self.hint.setAutoFillBackground(True)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._alternatives.changed.connect(self._refresh)
        services.toolbox.changed.connect(self.update)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.hint.setGeometry(self.rect())

    def showEvent(self, event: QShowEvent) -> None:
        self._alternatives.set_wanted(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self._alternatives.set_wanted(False)

    def _refresh(self) -> None:
        """Show the same canvas area on every card, so that the differences stand out."""
        self.hint.setVisible(not self._alternatives.are_available)
        layers, corners = self._alternatives.layers, self._alternatives.corners
        for number, thumbnail in enumerate(self.thumbnails):
            thumbnail.show_layer(layers[number] if number < len(layers) else None, corners)


class PinCard(LayerCard):
    def __init__(self, pin: Artwork, services: Services, parent: QWidget) -> None:
        super().__init__(services, parent)
        editor = services.editor
        self.show_layer(pin, pin.corners)
        self.setAccessibleName("Pinned shape")
        self.setToolTip("Return to this shape, with its sticks and paint")
        self.clicked.connect(lambda: editor.apply(drawing.return_to_pin, pin))
        self.remove = QToolButton(self)
        self.remove.setText("\u00d7")
        self.remove.setAccessibleName("Remove pin")
        self.remove.setToolTip("Remove this pin")
        self.remove.setAutoRaise(True)
        self.remove.clicked.connect(lambda: editor.apply(drawing.unpin, pin))
        corner = QVBoxLayout(self)
        corner.setContentsMargins(2, 2, 2, 2)
        corner.addWidget(self.remove, 0, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight)
        self.setFixedHeight(super().sizeHint().height())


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
        toolbox.changed.connect(self._content.update)
        self._refresh()

    def _refresh(self) -> None:
        pins = self._editor.document.pins
        self.setVisible(bool(pins))
        if pins == tuple(card.layer for card in self.cards):
            self._content.update()
            return
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = [PinCard(pin, self._services, self._content) for pin in pins]
        for row, card in enumerate(self.cards, start=1):
            self._column.insertWidget(row, card)
