"""Finding any command of the menus by a few of its letters."""

from collections.abc import Iterator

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


class CommandSearch(QDialog):
    def __init__(self, bar: QMenuBar) -> None:
        super().__init__(bar.window())
        self._commands, self._found = list(_commands_in(bar, "")), list[QAction]()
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
        """Ask, and carry out the choice once this is out of its way."""
        is_accepted, row = self.exec(), self.list.currentIndex().row()
        self.deleteLater()
        if is_accepted and row >= 0:
            self._found[row].trigger()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_press = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress
        return is_press and event.key() in _LIST_KEYS and QApplication.sendEvent(self.list, event)  # type: ignore[attr-defined]

    def _search(self, text: str) -> None:
        """Those that can be used come first, and then those with the words in their own name."""
        words, ranked = text.casefold().split(), []
        for path, action in self._commands:
            name, _, gesture = _plain(action.text()).partition("\t")
            if all(word in f"{path} {name} {action.toolTip()}".casefold() for word in words):
                keys = gesture or action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                misses = sum(word not in name.casefold() for word in words)
                ranked.append(((not action.isEnabled(), misses), [name, path, keys], action))
        ranked.sort(key=lambda each: each[0])
        self._found = [action for *_, action in ranked]
        self.list.clear()
        for (is_disabled, _), cells, _ in ranked:
            QTreeWidgetItem(self.list, cells).setDisabled(is_disabled)
        if ranked and self._found[0].isEnabled():
            self.list.setCurrentIndex(self.list.model().index(0, 0))


def _commands_in(menu: QMenu | QMenuBar, path: str) -> Iterator[tuple[str, QAction]]:
    inner = {each.menuAction(): each for each in menu.findChildren(QMenu)}
    for action in menu.actions():
        if action in inner:
            yield from _commands_in(inner[action], f"{path} > {_plain(action.text())}".lstrip(" >"))
        elif not action.isSeparator():
            yield path, action


def _plain(text: str) -> str:
    return "&".join(piece.replace("&", "") for piece in text.split("&&"))
