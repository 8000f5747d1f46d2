"""The list of layers, with the frontmost at the top."""

from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QLineEdit, QListWidgetItem, QStyledItemDelegate, QToolBar, QWidget

from shapebm_app.document.edits import arranging
from shapebm_app.ui.layers.commands import LayerCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import name_completer, plain_label, swatch, vbox
from shapebm_app.ui.widgets.reorderable import ReorderableList


class _NameEditor(QStyledItemDelegate):
    """The field that renames a layer. For an object, it completes class names."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._services = services

    def createEditor(self, parent: QWidget, *_: Any) -> QWidget:  # noqa: N802
        field = QLineEdit(parent)
        if self._services.editor.document.is_of_masks:
            field.setCompleter(name_completer(self._services.classes.list.names, field))
        return field


class LayerPanel(QWidget):
    """The list and its buttons. `of_objects` are the buttons for masks instead of drawings."""

    def __init__(
        self,
        services: Services,
        commands: LayerCommands,
        of_objects: list[QAction],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._classes = services.classes
        self._for_drawings = [commands.add, commands.duplicate, commands.colour, commands.delete]
        self._for_objects = [commands.add, *of_objects, commands.delete]
        self._editor, self._toolbox = services.editor, services.toolbox
        self._shown: list[tuple[str, str, bool]] | None = (
            None  # None forces the list to be refilled
        )
        self._title = plain_label()
        self.list, buttons = ReorderableList("Layers", self), QToolBar(self)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setToolTip("Tick to show, double-click to rename, and drag to reorder")
        self.list.setMinimumHeight(48)
        buttons.setIconSize(QSize(16, 16))
        buttons.setStyleSheet("QToolBar { padding: 0 }")
        self._buttons = buttons
        self.list.setItemDelegate(_NameEditor(services, self.list))
        self.setLayout(vbox(self._title, (self.list, 1), buttons, margins=(8, 6, 8, 0), spacing=4))

        commands.rename = self.list.edit_current
        self.list.currentRowChanged.connect(self._select)
        self.list.itemChanged.connect(self._describe)
        self.list.reordered.connect(self._reorder)
        for signal in self._editor.history_changed, self._toolbox.changed:
            signal.connect(self._refresh)
        self._refresh()

    def _number(self, row: int) -> int:
        """The index of the layer in `row`, or the reverse: the list is in reverse order."""
        return len(self._editor.document.layers) - 1 - row

    def _select(self, row: int) -> None:
        if row >= 0:
            self._editor.apply(arranging.select_layer, self._number(row))

    def _describe(self, item: QListWidgetItem) -> None:
        document, number = self._editor.document, self._number(self.list.row(item))
        is_visible, name = item.checkState() == Qt.CheckState.Checked, item.text().strip()
        if name != document.layers[number].title and document.is_of_masks:
            # Deferred, since it may open a dialog while the name's field is still open.
            QTimer.singleShot(0, self, partial(self._give_class, name, number))
        elif name != document.layers[number].title:
            self._editor.apply(arranging.describe_layer, number, name=name)
        else:
            self._editor.apply(arranging.describe_layer, number, is_visible=is_visible)

    def _give_class(self, name: str, number: int) -> None:
        self._classes.assign_typed(name, number)
        self._shown = None
        self._refresh()

    def _reorder(self, row: int, place: int) -> None:
        self._shown = None
        self._editor.apply(arranging.move_layer, self._number(row), self._number(place))
        self._refresh()

    def _refresh(self) -> None:
        document, colour = self._editor.document, self._toolbox.colour_of
        self._title.setText("Objects" if document.is_of_masks else "Layers")
        commands = self._for_objects if document.is_of_masks else self._for_drawings
        if commands != self._buttons.actions():
            self._buttons.clear()
            self._buttons.addActions(commands)
            # Wrapped notices can leave the side less than its least height.
            self._buttons.setMinimumHeight(self._buttons.sizeHint().height())
        rows = [
            (layer.title, colour(layer, document), layer.is_visible)
            for layer in reversed(document.layers)
        ]
        with QSignalBlocker(self.list):
            if rows != self._shown:
                self._shown = rows
                self._fill(rows)
            self.list.setCurrentRow(self._number(document.active))

    def _fill(self, rows: list[tuple[str, str, bool]]) -> None:
        """Fill the list. Items are reused, as Qt may be reporting a change to one of them."""
        while self.list.count() > len(rows):
            self.list.takeItem(len(rows))
        for row, (title, colour, is_visible) in enumerate(rows):
            item = self.list.item(row) or QListWidgetItem(self.list)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setText(title)
            item.setIcon(QIcon(swatch(colour).pixmap()))
            item.setCheckState(Qt.CheckState.Checked if is_visible else Qt.CheckState.Unchecked)
