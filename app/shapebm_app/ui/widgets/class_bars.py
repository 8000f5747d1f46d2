"""A table of classes with a bar for each value, such as how much a class uses a hidden unit."""

from collections.abc import Mapping

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

_SHARE = Qt.ItemDataRole.UserRole
_BAR_WIDTH = 60


class ClassBars(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setStretchLastSection(False)
        self.setAccessibleName("Use by class")
        self.setItemDelegate(_Bar(self))
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.header().setMinimumSectionSize(30)
        self.setHeaderLabels(["Class"])
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)

    def show_columns(self, columns: Mapping[str, Mapping[str, float]]) -> None:
        """Show `columns[measure][class name]`. Rows are sorted by the first measure."""
        self.setColumnCount(1 + len(columns))
        self.setHeaderLabels(["Class", *columns])
        for place in range(1, 1 + len(columns)):  # the names take the remaining width
            self.header().setSectionResizeMode(place, QHeaderView.ResizeMode.Fixed)
            self.setColumnWidth(place, _BAR_WIDTH)
        first = next(iter(columns.values()), {})
        names = dict.fromkeys(name for column in columns.values() for name in column)
        # Reuse the existing rows, as a click on one of them may be in progress.
        while self.topLevelItemCount() > len(names):
            self.takeTopLevelItem(len(names))
        for row, name in enumerate(sorted(names, key=lambda name: -first.get(name, -1))):
            item = self.topLevelItem(row) or QTreeWidgetItem(self)
            item.setText(0, name)
            for place, column in enumerate(columns.values(), start=1):
                item.setText(place, f"{column[name]:.2f}" if name in column else "")
                item.setData(place, _SHARE, column.get(name))


class _Bar(QStyledItemDelegate):
    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        bar, colour = option.rect.adjusted(0, 2, -4, -2), option.palette.text().color()
        bar.setWidth(round(bar.width() * (index.data(_SHARE) or 0)))
        colour.setAlphaF(0.2)
        painter.fillRect(bar, colour)
        super().paint(painter, option, index)
