"""Opening the inspectors. They are built on first use, to keep start-up fast."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapebm_app.ui.canvas.view import Canvas
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.training.commands import TrainingCommands

if TYPE_CHECKING:
    from shapebm.training.runs.folder import Run
    from shapebm_app.ui.inspector.dock import InspectorDock
    from shapebm_app.ui.recognition.dock import PhotoDock


class InspectorCommands:
    def __init__(self, services: Services, canvas: Canvas, training: TrainingCommands) -> None:
        self._services, self._canvas, self._training = services, canvas, training
        self._dock: InspectorDock | None = None
        self._photo_dock: PhotoDock | None = None

    @property
    def dock(self) -> "InspectorDock":
        from shapebm_app.ui.inspector.dock import InspectorDock

        if self._dock is None:
            self._dock = InspectorDock(self._services, self._training.queue)
            self._dock.network_chosen.connect(self.show_network)
            self._dock.spotlight_changed.connect(self._canvas.set_spotlight)
            self._services.docks.add(self._dock, Workspace.INSPECT)
        return self._dock

    @property
    def photo_dock(self) -> "PhotoDock":
        from shapebm_app.ui.recognition.dock import PhotoDock

        if self._photo_dock is None:
            self._photo_dock = PhotoDock(self._services)
            self._services.docks.add(self._photo_dock, Workspace.INSPECT)
        return self._photo_dock

    def toggle(self) -> None:
        _toggle(self.dock)

    def toggle_photos(self) -> None:
        _toggle(self.photo_dock)

    def show_run(self, run: "Run") -> None:
        from shapebm.training.runs.folder import PhotoRun

        if isinstance(run, PhotoRun):
            self.show_network(run.checkpoint)
        else:
            self.dock.panes[0].show_source(run)
            self.dock.present()

    def show_network(self, path: Path) -> None:
        self.photo_dock.model.open(path)
        self.photo_dock.present()

    def close(self) -> None:
        if self._dock:
            # A floating dock would otherwise signal that it is hidden after the canvas is deleted.
            self._dock.blockSignals(True)
            # Hiding the views unregisters them from the chain player while it still exists.
            for pane in self._dock.panes:
                pane.hide()
        if self._photo_dock:
            self._photo_dock.model.close()


def _toggle(dock: "InspectorDock | PhotoDock") -> None:
    if dock.visibleRegion().isEmpty():
        dock.present()
    else:
        dock.hide()
