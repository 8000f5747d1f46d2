"""The pictures of a review, with their verdicts and scores, and the class that it keeps to."""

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
            return (_MARKS.get(item.verdict, ""), item.picture or item.file, score)[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            facts = item.name, item.verdict, score and f"suspicion {score}"
            return plain_tool_tip("\n".join(filter(None, facts)))
        is_suspect = item.region and (item.score or 0) >= SUSPECT and index.column() == 2
        if role == Qt.ItemDataRole.ForegroundRole and is_suspect:
            return QColor(self._toolbox.theme.on)
        return None


class FileList(QWidget):
    def __init__(self, services: Services, repair: RepairCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self._review, self._rows = repair.review, _ReviewRows(services, self)
        self.classes, self.table = (
            narrow_combo_box("Class"),
            QTableView(showGrid=False, wordWrap=False),
        )
        self.classes.setToolTip("Keep to the pictures that have this class")
        table = self.table
        table.setAccessibleName("Pictures")
        table.setModel(self._rows)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setTabKeyNavigation(False)
        columns, rows, line = (
            table.horizontalHeader(),
            table.verticalHeader(),
            self.fontMetrics().height(),
        )
        for header in columns, rows:
            header.hide()
            header.setMinimumSectionSize(line)
        rows.setDefaultSectionSize(line + 4)
        columns.resizeSection(0, line + 2)
        columns.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        columns.resizeSection(2, self.fontMetrics().horizontalAdvance("-00.00"))
        for control in table, self.classes:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(vbox(self.classes, (table, 1), margins=(8, 6, 8, 6), spacing=4))

        for signal in table.clicked, table.activated:
            signal.connect(self._go)
        self.classes.activated.connect(
            lambda row: self._review.keep_to(self.classes.itemText(row) if row else None)
        )
        repair.session.changed.connect(self._refresh)

    def _go(self, index: QModelIndex) -> None:
        review, item = self._review.state, self._rows.items[index.row()]
        if review and item is not review.current:
            self._review.go(review.items.index(item), way=0)
        self._refresh()

    def _refresh(self) -> None:
        if not ((review := self._review.state) and self._review.is_open):
            return
        items = [each for each in review.items if review.is_wanted(each) or each is review.current]
        if items != self._rows.items:
            self._rows.beginResetModel()
            self._rows.items = items
            self._rows.endResetModel()
        self.table.setCurrentIndex(self._rows.index(items.index(review.current), 1))
        self.table.viewport().update()
        labels = sorted(
            {*filter(None, [review.label])}.union(*review.labels.values()), key=str.casefold
        )
        with QSignalBlocker(self.classes):
            self.classes.clear()
            self.classes.addItems([_EVERY_CLASS, *labels])
            self.classes.setCurrentIndex(labels.index(review.label) + 1 if review.label else 0)
        self.classes.setVisible(len(labels) > 1 or bool(review.label))
