"""Docking panels. A docked panel is shown only in the workspace that it belongs to."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow

from shapebm_app.ui.services.toolbox import Toolbox, Workspace


class Docks(QObject):
    def __init__(self, host: QMainWindow, toolbox: Toolbox) -> None:
        super().__init__(host)
        self._host, self._toolbox = host, toolbox
        self._workspaces: dict[QDockWidget, Workspace] = {}
        toolbox.workspace_changed.connect(self._hide_others)

    def add(self, dock: QDockWidget, workspace: Workspace) -> None:
        """Add `dock` to the window, hidden. Showing it switches to `workspace`."""
        host = self._host
        dock.setParent(host)
        dock.hide()
        if host.restoreDockWidget(dock):  # true if the saved layout has a place for it
            dock.hide()
        else:
            host.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
            # Stack them as tabs, since two workspaces' panels can briefly be visible together.
            for other in self._workspaces:
                if not other.isFloating():
                    host.tabifyDockWidget(other, dock)
        self._workspaces[dock] = workspace
        dock.installEventFilter(self)

    def set_width(self, dock: QDockWidget, width: int) -> None:
        self._host.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_toggled = event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent)
        if is_toggled and isinstance(watched, QDockWidget):
            toolbox, workspace = self._toolbox, self._workspaces[watched]
            if not all(dock.isHidden() for dock in self._docked(workspace)):
                toolbox.set_workspace(workspace)
            elif toolbox.workspace is workspace:
                toolbox.set_workspace(toolbox.canvas_workspace)
        return False

    def _docked(self, workspace: Workspace) -> list[QDockWidget]:
        return [
            dock
            for dock, dock_workspace in self._workspaces.items()
            if dock_workspace is workspace and not dock.isFloating()
        ]

    def _hide_others(self) -> None:
        for workspace in set(Workspace) - {self._toolbox.workspace}:
            for dock in self._docked(workspace):
                dock.hide()
