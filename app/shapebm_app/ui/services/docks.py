"""The place for panels. A docked one belongs to a workspace, and comes and goes with it."""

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
        """Take `dock` in. It starts hidden, and showing it opens its `workspace`."""
        host = self._host
        dock.setParent(host)
        dock.hide()
        if host.restoreDockWidget(dock):  # to the place that the remembered layout kept for it
            dock.hide()
        else:
            host.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
            # As tabs, since for a moment two workspaces' panels may both be there.
            for other in (each for each in self._workspaces if not each.isFloating()):
                host.tabifyDockWidget(other, dock)
        self._workspaces[dock] = workspace
        dock.installEventFilter(self)

    def set_width(self, dock: QDockWidget, width: int) -> None:
        self._host.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent) and isinstance(
            watched, QDockWidget
        ):
            toolbox, workspace = self._toolbox, self._workspaces[watched]
            if not all(dock.isHidden() for dock in self._docked(workspace)):
                toolbox.set_workspace(workspace)
            elif toolbox.workspace is workspace:
                toolbox.set_workspace(toolbox.canvas_workspace)
        return False

    def _docked(self, workspace: Workspace) -> list[QDockWidget]:
        return [d for d, own in self._workspaces.items() if own is workspace and not d.isFloating()]

    def _hide_others(self) -> None:
        for workspace in set(Workspace) - {self._toolbox.workspace}:
            for dock in self._docked(workspace):
                dock.hide()
