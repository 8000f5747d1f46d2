"""A grid of the imported shapes as the model will see them. A click leaves one out."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from shapebm.masks.importing import ImportedShapes
from shapebm.masks.splits import SplitPlan
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import plain_tool_tip
from shapebm_app.ui.widgets.painting import draw_grid_pixels
from shapebm_app.ui.widgets.tiles import centred_in

_Index: TypeAlias = QModelIndex | QPersistentModelIndex
_CELL, _BADGE = 84, 16
_FADED = 0.18


class ContactSheet(QListView):
    """The grid. Left-out and mirrored shapes are remembered by name, to survive a re-read."""

    changed = Signal()

    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self.imported: ImportedShapes | None = None
        self.split_plan: SplitPlan | None = None
        self.rows = np.zeros(0, int)
        """The index of the imported shape in each cell."""
        self._left_out: set[str] = set()
        self._mirrored: set[str] = set()
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setItemDelegate(_CellPainter(self, toolbox))
        self.setAccessibleName("Imported shapes")
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setLayoutMode(QListView.LayoutMode.Batched)
        self.setBatchSize(1000)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)

    def show_shapes(self, imported: ImportedShapes | None, split_plan: SplitPlan | None) -> None:
        self._cells.beginResetModel()
        self.imported, self.split_plan = imported, None
        self.rows = np.flatnonzero(split_plan.is_included if split_plan else [])
        if imported and split_plan:
            left_out = np.array([name in self._left_out for name in imported.names])
            mirrored = np.array([name in self._mirrored for name in imported.names])
            self.split_plan = replace(
                split_plan,
                is_included=split_plan.is_included & ~left_out,
                is_mirrored=split_plan.is_mirrored ^ mirrored,
            )
        self._cells.endResetModel()
        self.changed.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton):
            mirror = event.button() == Qt.MouseButton.RightButton
            self._toggle(self.indexAt(event.position().toPoint()), mirror)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_M):
            self._toggle(self.currentIndex(), mirror=event.key() == Qt.Key.Key_M)
        else:
            super().keyPressEvent(event)

    def _toggle(self, index: QModelIndex, mirror: bool) -> None:
        if not (index.isValid() and self.imported and self.split_plan):
            return
        row = self.rows[index.row()]
        name = self.imported.names[row]
        if mirror:
            self.split_plan.is_mirrored[row] ^= True
            self._mirrored ^= {name}
        else:
            self.split_plan.is_included[row] ^= True
            self._left_out ^= {name}
        self.update(index)
        self.changed.emit()


class _Cells(QAbstractListModel):
    def __init__(self, sheet: ContactSheet) -> None:
        super().__init__(sheet)
        self._sheet = sheet

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self._sheet.rows)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        imported = self._sheet.imported
        name = imported.names[self._sheet.rows[index.row()]] if imported else ""
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tool_tip(name)
        return name if role == Qt.ItemDataRole.AccessibleTextRole else None


class _CellPainter(QStyledItemDelegate):
    def __init__(self, sheet: ContactSheet, toolbox: Toolbox) -> None:
        super().__init__(sheet)
        self._sheet, self._toolbox = sheet, toolbox

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(_CELL, _CELL)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        imported, split_plan = self._sheet.imported, self._sheet.split_plan
        theme = self._toolbox.theme
        if not (imported and split_plan):
            return
        row = self._sheet.rows[index.row()]
        shape, is_included = imported.shapes.shapes[row], split_plan.is_included[row]
        cell = QRectF(option.rect).adjusted(2, 2, -2, -2)
        grid = centred_in(cell, shape.shape[1] / shape.shape[0], bool(split_plan.is_mirrored[row]))
        ink = QColor(theme.accent if split_plan.is_held_out[row] else theme.ink)
        painter.save()
        painter.setOpacity(1 if is_included else _FADED)
        colours = [QColor(theme.window), ink]
        parts = imported.shapes.parts
        if len(parts) > 1:
            ground = theme.off if split_plan.is_held_out[row] else theme.window
            colours = [QColor(ground), *(QColor(part.colour) for part in parts)]
        draw_grid_pixels(painter, shape, [colour.rgba() for colour in colours], grid)
        painter.setOpacity(1)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if not is_included:
            cross = cell.adjusted(26, 26, -26, -26)
            painter.setPen(QPen(QColor(theme.on), 3))
            painter.drawLine(cross.topLeft(), cross.bottomRight())
            painter.drawLine(cross.topRight(), cross.bottomLeft())
        if split_plan.is_mirrored[row]:
            badge = QRectF(cell.right() - _BADGE, cell.top(), _BADGE, _BADGE)
            painter.fillRect(badge, QColor(theme.highlight))
            painter.setPen(QColor(theme.text))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, "M")
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QPen(QColor(theme.accent), 2))
            painter.drawRoundedRect(cell, 5, 5)
        painter.restore()
