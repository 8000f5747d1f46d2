"""Opening the inspectors, which are built on first use so that they cost start-up nothing."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapebm.training.runs.folder import AnyRun
    from shapebm_app.ui.inspector.dock import InspectorDock
    from shapebm_app.ui.photos.dock import PhotoDock
    from shapebm_app.ui.window import MainWindow


class InspectorCommands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._dock: InspectorDock | None = None
        self._photo_dock: PhotoDock | None = None

    @property
    def dock(self) -> "InspectorDock":
        from shapebm_app.ui.inspector.dock import InspectorDock

        if self._dock is None:
            self._dock = InspectorDock(self._window)
            self._window.add_dock(self._dock)
        return self._dock

    @property
    def photo_dock(self) -> "PhotoDock":
        from shapebm_app.ui.photos.dock import PhotoDock

        if self._photo_dock is None:
            self._photo_dock = PhotoDock(self._window)
            self._window.add_dock(self._photo_dock)
        return self._photo_dock

    def toggle(self) -> None:
        _toggle(self.dock)

    def toggle_photos(self) -> None:
        _toggle(self.photo_dock)

    def show_run(self, run: "AnyRun") -> None:
        from shapebm.training.runs.folder import PhotoRun

        if isinstance(run, PhotoRun):
            self.show_network(run.checkpoint)
        else:
            self.dock.panes[0].show_source(run)
            self.dock.present()

    def show_network(self, path: Path) -> None:
        self.photo_dock.examination.open(path)
        self.photo_dock.present()

    def close(self) -> None:
        if self._dock:
            # One that floats would otherwise report that it is hidden once the canvas has gone.
            self._dock.blockSignals(True)
            for pane in self._dock.panes:
                pane.loader.close()
        if self._photo_dock:
            self._photo_dock.examination.close()


def _toggle(dock: "InspectorDock | PhotoDock") -> None:
    if dock.visibleRegion().isEmpty():
        dock.present()
    else:
        dock.hide()
