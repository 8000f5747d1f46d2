"""Small pictures of shapes and filters: one on a card, or several in a grid."""

import math
from abc import abstractmethod

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import Frame
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.weight_colours import weight_pictures
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.painting import draw_grid_image, draw_labels, rgb_image

_CARD_PADDING = 8

_TILE_PADDING = 3


class Card(QAbstractButton):
    """A small picture that can be clicked. Subclasses draw it."""

    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self._toolbox = toolbox
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    @abstractmethod
    def is_empty(self) -> bool: ...

    def sizeHint(self) -> QSize:
        return QSize(130, 104)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._toolbox.theme
        active = not self.is_empty and (self.underMouse() or self.hasFocus())
        card = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.accent), 2) if active else QPen(QColor(theme.line)))
            painter.setBrush(QColor(theme.paper))
            painter.drawRoundedRect(card, 7, 7)
            if not self.is_empty:
                self._draw(painter, card)

    @abstractmethod
    def _draw(self, painter: QPainter, card: QRectF) -> None: ...


def shrunk_into(card: QRectF, frame: Frame) -> Frame:
    """`frame`, scaled and centred in `card`. It keeps its aspect ratio and its mirroring."""
    return centred_in(card, frame.width / frame.height, frame.mirrored)


def centred_in(
    card: QRectF, aspect_ratio: float, mirrored: bool = False, padding: float = _CARD_PADDING
) -> Frame:
    scale = min((card.width() - 2 * padding) / aspect_ratio, card.height() - 2 * padding)
    width, height = max(scale * aspect_ratio, 1), max(scale, 1)
    left, top = card.center().x() - width / 2, card.center().y() - height / 2
    return Frame(left, top, width, height, mirrored)


class Tiles(QWidget):
    """A grid of small pictures that fills the widget. One of them can be marked."""

    chosen = Signal(int)

    def __init__(self, toolbox: Toolbox, name: str, can_choose: bool = False) -> None:
        super().__init__()
        self.tiles: Labels = np.zeros((0, 1, 1), np.uint8)
        self.marked = -1
        self._aspect_ratio, self._toolbox = 1.0, toolbox
        self.setAccessibleName(name)
        self.setMinimumHeight(30)
        if can_choose:
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def cells(self) -> list[QRectF]:
        return grid_cells(len(self.tiles), self.size(), self._aspect_ratio)

    def mark(self, number: int) -> None:
        self.marked = number
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._toolbox.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.paper))
            for number, cell in enumerate(self.cells()):
                frame = centred_in(cell, self._aspect_ratio, padding=_TILE_PADDING)
                self._draw(painter, self.tiles[number], frame)
                if number == self.marked:
                    painter.setPen(QPen(QColor(theme.text), 2))
                    painter.drawRect(box_of(frame).adjusted(-2, -2, 2, 2))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for number, cell in enumerate(self.cells()):
            if cell.contains(event.position()):
                self.chosen.emit(number)
                return

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(Qt.Key(event.key()))
        if step and len(self.tiles):
            self.chosen.emit((self.marked + step) % len(self.tiles))
        else:
            event.ignore()

    @abstractmethod
    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None: ...


class ShapeTiles(Tiles):
    _parts: tuple[Part, ...] = ONE_PART

    def show_shapes(self, shapes: Labels, model: Model | None) -> None:
        self.tiles = shapes
        if model:
            self._aspect_ratio, self._parts = model.card.aspect_ratio, model.parts
        self.mark(-1)

    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None:
        draw_labels(painter, tile, frame, self._toolbox.theme.ink, self._parts)


class WeightTiles(Tiles):
    def show_weights(self, weights: Floats, reach: float, marked: int = -1) -> None:
        """Show `weights`, [n, height, width], on one colour scale."""
        self.show_pictures(weight_pictures(weights, reach), marked)

    def show_pictures(self, pictures: Labels, marked: int = -1) -> None:
        """Show weights that are already coloured: [n, height, width, 3]."""
        self.tiles, self._aspect_ratio = pictures, pictures.shape[2] / pictures.shape[1]
        self.mark(marked)

    def _draw(self, painter: QPainter, tile: Labels, frame: Frame) -> None:
        draw_grid_image(painter, rgb_image(tile), frame)


def grid_cells(count: int, room: QSize, aspect_ratio: float) -> list[QRectF]:
    """Divide `room` into `count` cells, with the number of columns that gives the largest tiles."""
    width, height = room.width(), room.height()

    def tile_height(columns: int) -> float:
        return min(width / columns / aspect_ratio, height / math.ceil(count / columns))

    columns = max(range(1, count + 1), key=tile_height, default=1)
    across, down = width / columns, height / max(math.ceil(count / columns), 1)
    return [QRectF(n % columns * across, n // columns * down, across, down) for n in range(count)]


def box_of(frame: Frame) -> QRectF:
    return QRectF(frame.left, frame.top, frame.width, frame.height)
