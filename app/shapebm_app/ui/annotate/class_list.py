"""The list of classes beside the canvas, and the commands that assign and edit them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, QSignalBlocker, QStringListModel, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QKeyEvent
from PySide6.QtWidgets import (
    QColorDialog,
    QFrame,
    QInputDialog,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm_app.document.edits import objects
from shapebm_app.document.review.classes import ObjectClass, check_name
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.widgets.actions import ActionMaker
from shapebm_app.ui.widgets.controls import name_completer, plain_label, swatch, vbox

_Command = Callable[[ObjectClass], object]

_KEYS = "1234567890"
_TIP = (
    "Click a class, or press its number, to give it to the selected object and the next ones.\n"
    "Right-click a class to rename or colour it. The subject button chooses its model."
)


class ClassPanel(QWidget):
    def __init__(self, services: Services, repair: RepairCommands, parent: QWidget) -> None:
        super().__init__(parent)
        self._services, self._editor, self._classes = services, services.editor, services.classes
        self._repair = repair
        self._keys: list[QAction] = []  # assign the first classes, with the number keys
        self._commands: list[QAction] = []
        self.list, self.field = QListWidget(self), QLineEdit(placeholderText="Type a class…")
        self.list.setAccessibleName("Classes")
        self.list.setToolTip(_TIP)
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.setMinimumHeight(48)
        self._names = QStringListModel(self)
        completer = name_completer([], self)
        self.field.setCompleter(completer)
        completer.setModel(self._names)
        self.field.setAccessibleName("Class of the object")
        rows = plain_label("Classes"), self.field, (self.list, 1)
        self.setLayout(vbox(*rows, margins=(8, 6, 8, 0), spacing=4))

        for signal in self.list.itemClicked, self.list.itemActivated:
            signal.connect(lambda item: self._assign(self.list.row(item)))
        self.list.customContextMenuRequested.connect(self._show_context_menu)
        # Queued, since the completer may still be filling the field.
        self.field.returnPressed.connect(self._assign_typed, Qt.ConnectionType.QueuedConnection)
        self._classes.changed.connect(self._fill)
        repair.session.changed.connect(self._fill)
        self._editor.history_changed.connect(self._show_active)
        services.toolbox.workspace_changed.connect(self._show_active)

    def fill_menu(self, menu: QMenu, maker: ActionMaker) -> None:
        self._commands.append(maker.add(menu, "&Type a Class", "/", self.field.setFocus))
        for text, command in self._class_commands():
            self._commands.append(maker.add(menu, text, "", partial(self._on_active, command)))
        menu.addSeparator()
        for row in range(len(_KEYS)):
            self._keys.append(maker.add(menu, "Class", "", partial(self._assign, row)))
        self._fill()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc returns the keyboard focus to the canvas."""
        if event.key() == Qt.Key.Key_Escape:
            self._leave_field()
        else:
            event.ignore()

    def rename(self, old: ObjectClass, new: str) -> None:
        """Rename a class, in every picture of a review. Using another class's name merges them."""
        check_name(new)
        other = self._classes.list.find_ignoring_case(new)
        if other and other is not old:
            new, question = other.name, f'Make every "{old.name}" a "{other.name}"?'
            if self._services.dialogs.ask(question, Answer.Yes | Answer.No) != Answer.Yes:
                return
        if self._repair.review.is_open:
            self._repair.review.rename_class(old.name, new)
        else:
            name = old.name
            self._classes.list.rename(name, new)
            self._editor.apply(objects.rename_class, name, new)
        self._classes.show_changes()

    def _class_commands(self) -> list[tuple[str, _Command]]:
        return [
            ("&Rename the Class…", self._ask_for_name),
            ("&Colour of the Class…", self._choose_colour),
            ("Train a &Model of the Class", self._repair.learning.train),
        ]

    def _on_active(self, command: _Command) -> None:
        if known := self._classes.list.named(self._editor.layer.name):
            self._attempt(command, known)
        else:
            self._services.notify("The selected object has no class yet.")

    def _attempt(self, command: _Command, chosen: ObjectClass, *_: object) -> None:
        self._services.dialogs.attempt(lambda: command(chosen))

    def _show_context_menu(self, place: QPoint) -> None:
        if not (item := self.list.itemAt(place)):
            return
        chosen, menu = list(self._classes.list)[self.list.row(item)], QMenu(self)
        for text, command in [*self._class_commands(), ("Remo&ve the Class", self.remove)]:
            menu.addAction(text).triggered.connect(partial(self._attempt, command, chosen))
        menu.exec(self.list.mapToGlobal(place))
        menu.deleteLater()
        self._show_active()

    def remove(self, chosen: ObjectClass) -> None:
        review = self._repair.review.state if self._repair.review.is_open else None
        is_here = any(each.name == chosen.name for each in self._editor.document.objects)
        if is_here or (review and review.has_class(chosen.name)):
            raise ShapeBMError(
                f"{chosen.name} has objects; to merge it into another class, rename it"
            )
        self._classes.list.remove(chosen.name)
        self._classes.mark_edited()

    def _ask_for_name(self, chosen: ObjectClass) -> None:
        name, is_given = QInputDialog.getText(self, "Rename the Class", "Name", text=chosen.name)
        if is_given and name.strip() != chosen.name:
            self.rename(chosen, name.strip())

    def _choose_colour(self, chosen: ObjectClass) -> None:
        if (colour := QColorDialog.getColor(QColor(chosen.colour), self)).isValid():
            chosen.colour = colour.name()
            self._classes.mark_edited()

    def _assign(self, row: int) -> None:
        names = self._classes.list.names
        if row < len(names) and self._editor.document.active_object:
            self._classes.assign(names[row])

    def _assign_typed(self) -> None:
        typed = self.field.text()
        self._leave_field()
        self._classes.assign_typed(typed)

    def _leave_field(self) -> None:
        self.field.setText("")  # `clear` would open the list of completions
        self._repair.session.canvas.setFocus()

    def _fill(self) -> None:
        review = self._repair.review.state if self._repair.review.is_open else None
        classes, texts = list(self._classes.list), []
        for row, each in enumerate(classes):
            count = review.accepted_count(each.name) if review else 0
            facts = [each.name, f"{count:,}" if count else "", Path(each.model).stem]
            key = _KEYS[row] if row < len(_KEYS) else "  "
            texts.append(f"{key}  " + " · ".join(fact for fact in facts if fact))
        # Items are reused, as this may be called while Qt reports a click on one of them.
        while self.list.count() > len(classes):
            self.list.takeItem(len(classes))
        for row, (each, text) in enumerate(zip(classes, texts, strict=True)):
            item = self.list.item(row) or QListWidgetItem(self.list)
            item.setText(text)
            item.setIcon(QIcon(swatch(each.colour).pixmap()))
        if self._names.stringList() != self._classes.list.names:
            self._names.setStringList(self._classes.list.names)
        self._show_active()

    def _show_active(self) -> None:
        names, layer = self._classes.list.names, self._editor.document.active_object
        with QSignalBlocker(self.list):
            self.list.setCurrentRow(
                names.index(layer.name) if layer and layer.name in names else -1
            )
        is_in_use = bool(layer) and self._services.toolbox.workspace is Workspace.ANNOTATE
        for action in self._commands:
            action.setEnabled(is_in_use)
        for row, action in enumerate(self._keys):
            action.setVisible(is_in_use and row < len(names))
            # in other workspaces it chooses a view
            action.setShortcut(_KEYS[row] if is_in_use else "")
            if row < len(names):
                action.setText(names[row].replace("&", "&&"))
