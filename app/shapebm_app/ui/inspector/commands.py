"""Opening the inspector, which is built on first use so that it costs start-up nothing."""

from typing import TYPE_CHECKING

from shapebm.runs.folder import Run

if TYPE_CHECKING:
    from shapebm_app.ui.inspector.dock import InspectorDock
    from shapebm_app.ui.window import MainWindow


class InspectorCommands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._dock: InspectorDock | None = None

    @property
    def dock(self) -> "InspectorDock":
        from shapebm_app.ui.inspector.dock import InspectorDock

        if self._dock is None:
            self._dock = InspectorDock(self._window)
            self._dock.hide()
            self._window.add_dock(self._dock)
        return self._dock

    def toggle(self) -> None:
        if self.dock.visibleRegion().isEmpty():
            self.dock.present()
        else:
            self.dock.hide()

    def show_run(self, run: Run) -> None:
        self.dock.panes[0].show_source(run)
        self.dock.present()

    def close(self) -> None:
        for pane in self._dock.panes if self._dock else ():
            pane.loader.close()
