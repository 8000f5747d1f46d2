"""The list of a review's pictures, with their verdicts and scores, and its filter by class."""

from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QSignalBlocker,
    Qt,
)
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QWidget

from shapebm.repair.calibration import SUSPECT
from shapebm_app.document.review.progress import ACCEPTED, IN_PROGRESS, SKIPPED, ReviewItem
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import narrow_combo_box, plain_tool_tip, vbox

_MARKS = {ACCEPTED: "\u2713", SKIPPED: "\u2013", IN_PROGRESS: "\u2026"}
_EVERY_CLASS = "Every class"
_Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
_MARK_COLUMN, _NAME_COLUMN, _SCORE_COLUMN = range(3)


class _ReviewRows(QAbstractTableModel):
    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self.items: list[ReviewItem] = []
        self._toolbox = services.toolbox

    def rowCount(self, parent: _Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return 3

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item = self.items[index.row()]
        score = "" if item.score is None else f"{item.score:.1f}"
        if role == Qt.ItemDataRole.DisplayRole:
            cells = _MARKS.get(item.verdict, ""), item.picture or item.file, score
            return cells[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            facts = item.name, item.verdict, f"suspicion {score}" if score else ""
            return plain_tool_tip("\n".join(filter(None, facts)))
        is_suspect = (
            item.region and (item.score or 0) >= SUSPECT and index.column() == _SCORE_COLUMN
        )
        if role == Qt.ItemDataRole.ForegroundRole and is_suspect:
            return QColor(self._toolbox.theme.on)
        return None


class FileList(QWidget):
    def __init__(self, services: Services, repair: RepairCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self._review, self._rows = repair.review, _ReviewRows(services, self)
        self.classes = narrow_combo_box("Class")
        self.table = QTableView(showGrid=False, wordWrap=False)
        self.classes.setToolTip("Show only the pictures that have this class")
        table = self.table
        table.setAccessibleName("Pictures")
        table.setModel(self._rows)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setTabKeyNavigation(False)
        columns, rows = table.horizontalHeader(), table.verticalHeader()
        line = self.fontMetrics().height()
        for header in columns, rows:
            header.hide()
            header.setMinimumSectionSize(line)
        rows.setDefaultSectionSize(line + 4)
        columns.resizeSection(_MARK_COLUMN, line + 2)
        columns.setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        columns.resizeSection(_SCORE_COLUMN, self.fontMetrics().horizontalAdvance("-00.00"))
        for control in table, self.classes:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(vbox(self.classes, (table, 1), margins=(8, 6, 8, 6), spacing=4))

        for signal in table.clicked, table.activated:
            signal.connect(self._go)
        self.classes.activated.connect(
            lambda row: self._review.filter_by_class(self.classes.itemText(row) if row else None)
        )
        repair.session.changed.connect(self._refresh)

    def _go(self, index: QModelIndex) -> None:
        review, item = self._review.state, self._rows.items[index.row()]
        if review and item is not review.current:
            self._review.go(review.items.index(item), direction=0)
        self._refresh()

    def _refresh(self) -> None:
        review = self._review.state
        if not (review and self._review.is_open):
            return
        items = [each for each in review.items if review.is_wanted(each) or each is review.current]
        if items != self._rows.items:
            self._rows.beginResetModel()
            self._rows.items = items
            self._rows.endResetModel()
        self.table.setCurrentIndex(self._rows.index(items.index(review.current), _NAME_COLUMN))
        self.table.viewport().update()
        names = {name for names_in_picture in review.labels.values() for name in names_in_picture}
        if review.label:
            names.add(review.label)
        labels = sorted(names, key=str.casefold)
        with QSignalBlocker(self.classes):
            self.classes.clear()
            self.classes.addItems([_EVERY_CLASS, *labels])
            self.classes.setCurrentIndex(labels.index(review.label) + 1 if review.label else 0)
        self.classes.setVisible(len(labels) > 1 or bool(review.label))
