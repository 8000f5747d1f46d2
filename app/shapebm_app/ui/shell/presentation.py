"""Presentation mode: the canvas and the Machine view fill the screen, in large type."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QWidget

from shapebm_app.ui.services.toolbox import CanvasView, Toolbox, Workspace
from shapebm_app.ui.shell.inspectors import InspectorCommands

_SCREEN_LINES = 42  # the font is sized so that this many lines fill the screen's height
_MIN_FONT_PIXELS = 18
_INSPECTOR_SHARE = 0.58  # of the screen's width
_NO_LIMIT = 2**24 - 1  # Qt's largest height of a widget


class Presentation(QObject):
    """Starts and ends presentation mode. Esc, or leaving Inspect, restores the window."""

    changed = Signal(bool)

    def __init__(
        self, window: QMainWindow, toolbox: Toolbox, inspecting: InspectorCommands
    ) -> None:
        super().__init__(window)
        self.is_on = False
        self.widgets_to_hide: Sequence[QWidget] = ()
        """The widgets to hide while presenting."""
        self._window, self._toolbox, self._inspecting = window, toolbox, inspecting
        self._hidden: list[QWidget] = []
        self._window_state = Qt.WindowState.WindowNoState
        self._dock_width, self._was_floating = 0, False
        self._escape = QShortcut(QKeySequence("Esc"), window)
        self._escape.setEnabled(False)
        self._escape.activated.connect(self.end)
        toolbox.workspace_changed.connect(self.end)

    @property
    def style_sheet(self) -> str:
        """The rules to add to the window's style sheet: large type while presenting."""
        pixels = max(self._window.screen().size().height() // _SCREEN_LINES, _MIN_FONT_PIXELS)
        return f"QWidget {{ font-size: {pixels}px; }}" if self.is_on else ""

    def toggle(self) -> None:
        if self.is_on:
            self.end()
        else:
            self._begin()

    def end(self) -> None:
        if not self.is_on:
            return
        window, dock = self._window, self._inspecting.dock
        self._switch(False)
        for widget in self._hidden:
            widget.show()
        window.setWindowState(self._window_state)
        window.resizeDocks([dock], [self._dock_width], Qt.Orientation.Horizontal)
        if self._was_floating:
            dock.setFloating(True)

    def _begin(self) -> None:
        window, dock = self._window, self._inspecting.dock
        self._was_floating = dock.isFloating()
        if self._was_floating:  # calling this on a docked one would close and reopen Inspect
            dock.setFloating(False)
        dock.present()
        self._toolbox.set_workspace(Workspace.INSPECT)
        self._toolbox.set_view(CanvasView.RAW)
        self._window_state, self._dock_width = window.windowState(), dock.width()
        self._hidden = [widget for widget in self.widgets_to_hide if not widget.isHidden()]
        for widget in self._hidden:
            widget.hide()
        self._switch(True)
        window.showFullScreen()
        width = round(_INSPECTOR_SHARE * window.screen().size().width())
        window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def _switch(self, is_on: bool) -> None:
        self.is_on = is_on
        self._escape.setEnabled(is_on)
        # Collapse the menu bar, as hiding it would disable its shortcuts.
        self._window.menuBar().setMaximumHeight(0 if is_on else _NO_LIMIT)
        self._inspecting.dock.set_presenting(is_on)
        self.changed.emit(is_on)
