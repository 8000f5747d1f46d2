"""Creating menu actions, and accepting files that are dropped on a widget."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QAction, QActionGroup, QDropEvent, QKeySequence, QPixmap
from PySide6.QtWidgets import QMenu

from shapebm_app.ui.services.theme import Theme

_Standard = QKeySequence.StandardKey
_STANDARD_KEYS = {
    "Ctrl+N": _Standard.New,
    "Ctrl+O": _Standard.Open,
    "Ctrl+S": _Standard.Save,
    "Ctrl+Shift+S": _Standard.SaveAs,
    "Ctrl+Q": _Standard.Quit,
    "Ctrl+Z": _Standard.Undo,
    "Ctrl+Shift+Z": _Standard.Redo,
    "Ctrl+C": _Standard.Copy,
    "Ctrl+V": _Standard.Paste,
    "Ctrl+=": _Standard.ZoomIn,
    "Ctrl+-": _Standard.ZoomOut,
    "F1": _Standard.HelpContents,
}
"""Shortcuts that also get the platform's standard keys for the same command."""

_ON_MACOS = {"Ctrl+M": "Ctrl+Alt+O"}
"""Replacements for the keys that macOS reserves. There, Qt's Ctrl is Command."""

# On Windows Qt also binds these keys to Undo, and then neither command would work.
_FILL_KEYS = "Alt+Backspace"


class ActionMaker:
    """Creates menu actions. Their icons are loaded later, as they would delay start-up."""

    def __init__(self, owner: QObject) -> None:
        self._owner = owner
        self._icons: dict[QAction, str] = {}
        self._blank = QPixmap(24, 24)  # reserves each icon's space until `colour_icons`
        self._blank.fill(Qt.GlobalColor.transparent)

    def add(
        self,
        menu: QMenu,
        text: str,
        keys: str,
        command: Callable[[], object] | None,
        icon: str | None = None,
        group: QActionGroup | None = None,
    ) -> QAction:
        action = QAction(text, self._owner)
        menu.addAction(action)
        if text.endswith("…"):  # before version 6.10, Qt would show this in toolbars too
            action.setIconText(action.iconText().removesuffix("…"))
        if keys:
            action.setShortcuts(_key_sequences(keys))
            shown = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            action.setToolTip(f"{action.toolTip()} ({shown})")
        if command:
            # Qt would pass `checked` to a command that has an optional argument.
            action.triggered.connect(lambda: command())
        if icon:
            self.set_icon(action, icon)
        if group:
            action.setCheckable(True)
            group.addAction(action)
        return action

    def set_icon(self, action: QAction, name: str) -> None:
        """Give `action` the Material Design icon of that `name`, in toolbars only."""
        self._icons[action] = name
        action.setIcon(self._blank)
        action.setIconVisibleInMenu(False)

    def colour_icons(self, theme: Theme, tints: Mapping[QAction, str]) -> None:
        import qtawesome  # imported late, as it and its fonts would delay start-up

        for action, name in self._icons.items():
            colour = tints.get(action, theme.text)
            action.setIcon(qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=theme.line))


def add_gesture_entry(menu: QMenu, what: str, how: str) -> None:
    """Add a disabled menu entry that documents a mouse gesture."""
    menu.addAction(f"{what}\t{native_keys(how)}").setEnabled(False)


def native_keys(text: str) -> str:
    """`text` with its modifiers as this platform names them. On macOS, Qt's Ctrl is Command."""

    def native(modifier: re.Match[str]) -> str:
        sequence = QKeySequence(f"{modifier[0]}A")
        return sequence.toString(QKeySequence.SequenceFormat.NativeText).removesuffix("A")

    return re.sub(r"(Ctrl|Alt|Shift)\+", native, text)


def _key_sequences(keys: str) -> list[QKeySequence]:
    """The key sequences of a shortcut. The first is the platform's preferred one, if it has any."""
    own = QKeySequence(_ON_MACOS.get(keys, keys) if sys.platform == "darwin" else keys)
    standard = QKeySequence.keyBindings(_STANDARD_KEYS[keys]) if keys in _STANDARD_KEYS else []
    standard = [each for each in standard if each.toString() != _FILL_KEYS]
    return standard if own in standard else [*standard[:1], own, *standard[1:]]


def accept_dropped_paths(
    event: QDropEvent, target: QObject, then: Callable[[list[Path]], None]
) -> None:
    """Accept dragged files over `target`, and on the drop call `then` with their paths."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    if not paths:
        event.ignore()
        return
    # Always copy: after a move, a file manager would delete the originals.
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
    if event.type() == QEvent.Type.Drop:
        # Deferred, as a dialog opened during the drop would freeze the source application.
        QTimer.singleShot(0, target, partial(then, paths))
