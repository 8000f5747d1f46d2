"""The inspector of one model: its source, its views, and the chosen unit."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QMenu, QSlider, QTabWidget, QWidget

from shapebm.inspection.units import FilterSet
from shapebm.machines.kinds import KINDS
from shapebm.masks import readers
from shapebm.masks.sources import ARCHIVE_SUFFIXES
from shapebm.storage.model_file import SUFFIX, bundled_models, is_photo_network
from shapebm.training.runs.folder import ShapeRun
from shapebm_app import library
from shapebm_app.tasks.training import TrainingQueue
from shapebm_app.ui.inspector.classes import HeatMapView
from shapebm_app.ui.inspector.exports import ExportMenu
from shapebm_app.ui.inspector.filters import FiltersView
from shapebm_app.ui.inspector.loader import InspectorLoader
from shapebm_app.ui.inspector.machine import MachineView
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.naming import NamingView
from shapebm_app.ui.inspector.shape_map import MapView
from shapebm_app.ui.inspector.subject import updates_of
from shapebm_app.ui.inspector.two_classes import TwoClassesView
from shapebm_app.ui.inspector.unit import UnitView
from shapebm_app.ui.inspector.view import InspectorView
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Dialogs
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    menu_button,
    plain_label,
    plain_tool_tip,
    sentence,
    side_by_side,
    vbox,
)


class SourceBox(QComboBox):
    """Chooses the model to inspect. The list is refreshed each time that it opens."""

    chosen = Signal(object)
    network_chosen = Signal(object)  # the path of a photo network, which has its own inspector

    def __init__(self, queue: TrainingQueue, dialogs: Dialogs) -> None:
        super().__init__()
        self._queue, self._dialogs = queue, dialogs
        self._sources: list[str | ShapeRun | None] = []
        self._source: str | ShapeRun | None = None
        self.setAccessibleName("Model to inspect")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.activated.connect(self._choose)
        self.show_source(None)

    def show_source(self, source: str | ShapeRun | None) -> None:
        runs = [job.run for job in reversed(self._queue.jobs) if isinstance(job.run, ShapeRun)]
        self._sources = [None, *runs, *bundled_models(), *map(str, library.own_models())]
        if source not in self._sources:
            self._sources.append(source)
        self._source = source
        self.clear()
        self.addItems([*map(_title, self._sources), "A model file\u2026"])
        self.setCurrentIndex(self._sources.index(source))

    def showPopup(self) -> None:  # noqa: N802
        self.show_source(self._source)
        super().showPopup()

    def _choose(self, place: int) -> None:
        source = self._source
        if place < len(self._sources):
            source = self._sources[place]
        elif path := self._dialogs.file_to_open("Inspect a Model", "ShapeBM models", SUFFIX):
            if is_photo_network(str(path)):
                self.network_chosen.emit(path)
            else:
                source = str(path)
        self.show_source(source)
        self.chosen.emit(source)


def _title(source: str | ShapeRun | None) -> str:
    if source is None:
        return "The editor's model"
    if isinstance(source, ShapeRun):
        return f"The run {source.name}"
    return Path(source).name.removesuffix(SUFFIX)


class InspectorPane(QWidget):
    def __init__(self, services: Services, queue: TrainingQueue) -> None:
        super().__init__()
        self._dialogs, self._queue = services.dialogs, queue
        self.inspection = inspection = InspectorModel(services, self)
        self.loader = InspectorLoader(inspection, services.tasks)
        self.source = SourceBox(self._queue, services.dialogs)
        self.checkpoints = QSlider(Qt.Orientation.Horizontal)
        self._updates = plain_label(quiet=True)
        self.status, self.tabs, self.heading = ElidedLabel(), QTabWidget(), QHBoxLayout()
        self.machine = MachineView(inspection, services)
        self.naming = NamingView(inspection, services)
        self.filters = FiltersView(inspection, services.toolbox)
        self.heat_map = HeatMapView(inspection, services.toolbox)
        self.two_classes = TwoClassesView(inspection, services.toolbox)
        self.map = MapView(inspection, services.toolbox)
        self.unit = UnitView(inspection, services.toolbox)
        self.exports = ExportMenu(self, services, self)
        self._history = side_by_side(plain_label("Checkpoint"), self.checkpoints, self._updates)
        self._points_seen, self._is_presenting = 0, False
        self._top = QWidget()
        self._lay_out()

        self.source.chosen.connect(self.loader.want_source)
        self.checkpoints.valueChanged.connect(self._choose_checkpoint)
        self.loader.changed.connect(self._show_loader)
        for signal in inspection.unit_changed, inspection.subject_changed:
            signal.connect(self._show_unit)
        services.editor.document_replaced.connect(self._on_document_replaced)
        queue.listeners.append(self._on_training_progress)

    @property
    def view(self) -> InspectorView:
        view = self.tabs.currentWidget()
        assert isinstance(view, InspectorView)
        return view

    @property
    def view_title(self) -> str:
        return self.tabs.tabText(self.tabs.currentIndex())

    @property
    def filter_layer(self) -> FilterSet | None:
        return self.filters.layer

    @property
    def model_source(self) -> str:
        """The bundled name or the path of the shown model, as `load_model` takes it."""
        wanted, history = self.loader.wanted, self.loader.history
        if history and wanted.updates in history.earlier:
            return str(history.earlier[wanted.updates])
        source = wanted.source or self.inspection.editor.layer.model_reference.source
        return str(source.checkpoint) if isinstance(source, ShapeRun) else source

    def set_presenting(self, is_presenting: bool) -> None:
        """While presenting, show only the Machine view of the editor's model."""
        self._is_presenting = is_presenting
        if is_presenting:
            self.tabs.setCurrentWidget(self.machine)
            if self.loader.wanted.source is not None:
                self.show_source(None)
        for widget in self._top, self.tabs.tabBar():
            widget.setVisible(not is_presenting)
        self._show_unit()

    def show_source(self, source: str | ShapeRun | None) -> None:
        self.source.show_source(source)
        self.loader.want_source(source)

    def set_active(self, is_active: bool) -> None:
        self.inspection.set_active(is_active)
        self.loader.set_active(is_active)

    def open_folder(self) -> None:
        if folder := self._dialogs.folder("Survey a Folder of Masks"):
            self.loader.want_data([folder])

    def open_files(self) -> None:
        suffixes = *readers.READABLE_SUFFIXES, *ARCHIVE_SUFFIXES
        if files := self._dialogs.files_to_open("Survey Files", "Masks and archives", *suffixes):
            self.loader.want_data(files)

    def _show_unit(self) -> None:
        self.unit.setVisible(self.inspection.unit is not None and not self._is_presenting)

    def _on_document_replaced(self) -> None:
        if self.loader.wanted.source is None:
            self.loader.want_source(None)

    def _on_training_progress(self) -> None:
        """Reload when the run has a new point on its curves, and so a new checkpoint."""
        source = self.loader.wanted.source
        for job in self._queue.jobs:
            if job.run == source and job.progress and len(job.progress.points) != self._points_seen:
                self._points_seen = len(job.progress.points)
                self.loader.reload()

    def _choose_checkpoint(self, place: int) -> None:
        earlier = list(self.loader.history.earlier) if self.loader.history else []
        self.loader.want_updates(earlier[place] if place < len(earlier) else None)

    def _show_loader(self) -> None:
        loader, subject = self.loader, self.inspection.subject
        earlier = list(loader.history.earlier) if loader.history else []
        self._history.setVisible(bool(earlier))
        with QSignalBlocker(self.checkpoints):
            self.checkpoints.setMaximum(len(earlier))
            updates = loader.wanted.updates
            self.checkpoints.setValue(
                earlier.index(updates) if updates in earlier else len(earlier)
            )
        self._updates.setText(f"{updates_of(subject.model):,} updates" if subject else "")
        text = "Loading\u2026"
        if loader.problem:
            text = sentence(loader.problem)
        elif subject:
            coming = loader.wanted.data[0].name if loader.wanted.data else "its samples"
            data = loader.data_title or f"waiting for {coming}\u2026"
            text = f"{KINDS[subject.model.kind]} of {len(subject.units):,} units; {data}"
        self.status.setText(text)
        self.status.setToolTip(plain_tool_tip(text))

    def _lay_out(self) -> None:
        data = QMenu(self)
        data.addAction("A &Folder of Masks\u2026", self.open_folder)
        data.addAction("F&iles or an Archive\u2026", self.open_files)
        data.addAction("Its &Training Shapes, or Its Samples", lambda: self.loader.want_data([]))
        self.heading.addWidget(self.source, stretch=1)
        tip = "The shapes that usage, examples and the map come from"
        self.heading.addWidget(menu_button("Data", tip, data))
        self.heading.addWidget(menu_button("Export", "Pictures and numbers", self.exports))
        self.checkpoints.setAccessibleName("Checkpoint")
        self.checkpoints.setPageStep(1)
        self._updates.setMinimumWidth(self.fontMetrics().horizontalAdvance("00,000 updates"))
        views = {
            "Machine": self.machine,
            "Filters": self.filters,
            "Guess": self.naming,
            "Classes": self.heat_map,
            "Two Classes": self.two_classes,
            "Map": self.map,
        }
        for title, view in views.items():
            self.tabs.addTab(view, title)
        self.tabs.setTabToolTip(self.tabs.indexOf(self.naming), "What am I drawing?")
        above = self.heading, self.status, self._history
        self._top.setLayout(vbox(*above, margins=(0, 0, 0, 0), spacing=3))
        rows = self._top, (self.tabs, 1), self.unit
        self.setLayout(vbox(*rows, margins=(4, 0, 6, 2), spacing=3))
        self._history.hide()
        self.unit.hide()
