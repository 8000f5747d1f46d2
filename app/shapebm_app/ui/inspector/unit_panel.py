"""One layer of a machine as a grid of units, which reports the unit under the pointer."""

import math

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from shapebm.inspection.layer_panels import NO_UNIT, unit_layout
from shapebm_app.ui.services.toolbox import Toolbox


class UnitPanel(QWidget):
    pointed = Signal(int)  # a unit, or NO_UNIT
    chosen = Signal(int)

    def __init__(self, toolbox: Toolbox, name: str) -> None:
        super().__init__()
        self.cells = unit_layout(0)
        self.colours: NDArray[np.uint32] = np.zeros(0, np.uint32)
        """The ARGB colour of each unit."""
        self._toolbox, self._marked = toolbox, QRectF()
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumSize(40, 60)

    def show_units(
        self, cells: NDArray[np.intp], colours: NDArray[np.uint32], marked: NDArray[np.intp]
    ) -> None:
        """Show the units, with a box around the `marked` ones. `cells` holds each cell's unit."""
        self.cells, self.colours, self._marked = cells, colours, QRectF()
        rows, columns = np.nonzero(np.isin(cells, marked))
        if len(rows):
            self._marked = QRectF(
                QPointF(columns.min(), rows.min()), QPointF(columns.max() + 1, rows.max() + 1)
            )
        self.update()

    def centre_of(self, unit: int) -> QPointF:
        row, column = np.argwhere(self.cells == unit)[0]
        corner, side = self._placement()
        return corner + QPointF(column + 0.5, row + 0.5) * side

    def paintEvent(self, event: QPaintEvent) -> None:
        corner, side = self._placement()
        height, width = self.cells.shape
        # NO_UNIT is -1, so empty cells get the transparent colour at the end.
        pixels = np.append(self.colours, np.uint32(0))[self.cells]
        with QPainter(self) as painter:
            painter.translate(corner)
            painter.scale(side, side)
            painter.drawImage(0, 0, QImage(pixels.data, width, height, QImage.Format.Format_ARGB32))
            pen = QPen(QColor(self._toolbox.theme.text), 2, j=Qt.PenJoinStyle.MiterJoin)
            pen.setCosmetic(True)
            painter.setPen(pen)
            if not self._marked.isEmpty():
                painter.drawRect(self._marked.adjusted(-0.3, -0.3, 0.3, 0.3))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointed.emit(self._unit_at(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (unit := self._unit_at(event.position())) != NO_UNIT:
            self.chosen.emit(unit)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(NO_UNIT)

    def _placement(self) -> tuple[QPointF, float]:
        """The grid's corner and a cell's side, which is whole screen pixels if there is room."""
        (height, width), ratio = self.cells.shape, self.devicePixelRatioF()
        side = ratio * min((self.width() - 4) / width, (self.height() - 4) / height)
        side = (math.floor(side) if side > 3 else side) / ratio
        return QPointF(round((self.width() - side * width) / 2), 2), side

    def _unit_at(self, position: QPointF) -> int:
        corner, side = self._placement()
        offset = position - corner
        column, row = math.floor(offset.x() / side), math.floor(offset.y() / side)
        height, width = self.cells.shape
        if 0 <= row < height and 0 <= column < width:
            return int(self.cells[row, column])
        return NO_UNIT
