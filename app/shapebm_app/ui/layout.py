"""The window's place on the screen and its panels, which are remembered between runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QMargins, QSize
from PySide6.QtWidgets import QDockWidget

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow

_USUAL_SIZE = QSize(1280, 800)
_FRAME = QMargins(0, 32, 0, 8)  # for the title bar, whose height is unknown until the window shows


def place(window: "MainWindow") -> None:
    """Where it was last time. Qt moves it back into sight if that screen has gone."""
    if window.restoreGeometry(_decoded(window.settings.geometry)):
        return
    room = window.screen().availableSize().shrunkBy(_FRAME)
    window.resize(_USUAL_SIZE.boundedTo(room))


def reopen_panels(window: "MainWindow") -> None:
    openers: dict[str, Callable[[], object]] = {
        "training": window.training.show_panel,
        "inspector": lambda: window.inspecting.dock.present(),
        "photo inspector": lambda: window.inspecting.photo_dock.present(),
    }
    if names := [name for name in openers if name in window.settings.panels.split(",")]:
        for name in names:
            openers[name]()
        window.restoreState(_decoded(window.settings.arrangement))


def remember(window: "MainWindow") -> None:
    settings, docks = window.settings, window.findChildren(QDockWidget)
    settings.geometry = _encoded(window.saveGeometry())
    settings.panels = ",".join(dock.objectName() for dock in docks if not dock.isHidden())
    settings.arrangement = _encoded(window.saveState())


def _encoded(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def _decoded(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
