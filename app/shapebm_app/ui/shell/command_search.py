"""The dialog that finds a menu command from a few typed letters."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHeaderView,
    QLineEdit,
    QMenu,
    QMenuBar,
    QTreeWidget,
    QTreeWidgetItem,
)

from shapebm_app.ui.widgets.controls import vbox

_LIST_KEYS = Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown


class _Match(NamedTuple):
    action: QAction
    cells: list[str]  # the name, the menu path and the shortcut
    words_not_in_name: int


class CommandSearch(QDialog):
    def __init__(self, bar: QMenuBar) -> None:
        super().__init__(bar.window())
        self._commands = list(_commands_in(bar, ""))
        self._found: list[QAction] = []
        self.words = QLineEdit(placeholderText="Type what you want to do")
        self.words.setAccessibleName("Command")
        self.list = QTreeWidget(columnCount=3)
        self.list.setRootIsDecorated(False)
        self.list.setHeaderHidden(True)
        self.list.setAccessibleName("Commands")
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.setWindowTitle("Find a Command")
        self.setLayout(vbox(self.words, self.list))
        self.resize(600, 380)
        self.words.installEventFilter(self)
        self.words.textChanged.connect(self._search)
        self.words.returnPressed.connect(self.accept)
        self.list.itemClicked.connect(self.accept)
        self._search("")

    def run(self) -> None:
        """Show the dialog, and trigger the chosen command after the dialog has closed."""
        is_accepted, row = self.exec(), self.list.currentIndex().row()
        self.deleteLater()
        if is_accepted and row >= 0:
            self._found[row].trigger()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Send the arrow and page keys from the text field to the list."""
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.KeyPress
            and event.key() in _LIST_KEYS
        ):
            return QApplication.sendEvent(self.list, event)
        return False

    def _search(self, text: str) -> None:
        """List the matches: enabled commands first, then by how well their own name matches."""
        words = text.casefold().split()
        matches: list[_Match] = []
        for path, action in self._commands:
            name, _, gesture = _plain(action.text()).partition("\t")
            if all(word in f"{path} {name} {action.toolTip()}".casefold() for word in words):
                keys = gesture or action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                misses = sum(word not in name.casefold() for word in words)
                matches.append(_Match(action, [name, path, keys], misses))
        matches.sort(key=lambda match: (not match.action.isEnabled(), match.words_not_in_name))
        self._found = [match.action for match in matches]
        self.list.clear()
        for match in matches:
            QTreeWidgetItem(self.list, match.cells).setDisabled(not match.action.isEnabled())
        if matches and self._found[0].isEnabled():
            self.list.setCurrentIndex(self.list.model().index(0, 0))


def _commands_in(menu: QMenu | QMenuBar, path: str) -> Iterator[tuple[str, QAction]]:
    """Every action in `menu` and its submenus, with its path through the menus."""
    inner = {each.menuAction(): each for each in menu.findChildren(QMenu)}
    for action in menu.actions():
        if action in inner:
            yield from _commands_in(inner[action], f"{path} > {_plain(action.text())}".lstrip(" >"))
        elif not action.isSeparator():
            yield path, action


def _plain(text: str) -> str:
    """A menu text without the ampersands that mark its mnemonic."""
    return "&".join(piece.replace("&", "") for piece in text.split("&&"))
