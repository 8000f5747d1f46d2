"""The inspector of one model: where it comes from, its views, and the chosen unit."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QMenu,
    QSlider,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from shapebm.machines.kinds import KINDS
from shapebm.masks import readers
from shapebm.masks.sources import ARCHIVE_SUFFIXES
from shapebm.training.runs.folder import Run
from shapebm_app.inspecting.sources import updates_of
from shapebm_app.ui.inspector.exports import ExportMenu
from shapebm_app.ui.inspector.filters import FiltersView
from shapebm_app.ui.inspector.heat_map import HeatMapView
from shapebm_app.ui.inspector.inspection import Inspection
from shapebm_app.ui.inspector.loader import Loader
from shapebm_app.ui.inspector.shape_map import MapView
from shapebm_app.ui.inspector.source_box import SourceBox
from shapebm_app.ui.inspector.two_classes import TwoClassesView
from shapebm_app.ui.inspector.unit import UnitView
from shapebm_app.ui.inspector.view import View
from shapebm_app.ui.labels import (
    ElidedLabel,
    menu_button,
    plain_label,
    plain_tool_tip,
    sentence,
    side_by_side,
)

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow


class Pane(QWidget):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self._dialogs, self._queue = window.dialogs, window.training.queue
        self.inspection = inspection = Inspection(window.editor, self)
        self.loader = Loader(inspection, window.jobs)
        self.source = SourceBox(self._queue, window.dialogs)
        self.checkpoints, self._updates = (
            QSlider(Qt.Orientation.Horizontal),
            plain_label(quiet=True),
        )
        self.status, self.tabs, self.heading = ElidedLabel(), QTabWidget(), QHBoxLayout()
        self.filters = FiltersView(inspection, window.toolbox)
        self.heat_map = HeatMapView(inspection, window.toolbox)
        self.two_classes = TwoClassesView(inspection, window.toolbox)
        self.map = MapView(inspection, window.toolbox)
        self.unit = UnitView(inspection, window.toolbox)
        self.exports = ExportMenu(self, window.dialogs, window.jobs)
        self._history = side_by_side(plain_label("Checkpoint"), self.checkpoints, self._updates)
        self._points_seen = 0
        self._lay_out()

        self.source.chosen.connect(self.loader.want_source)
        self.source.network_chosen.connect(window.inspecting.show_network)
        self.checkpoints.valueChanged.connect(self._choose_checkpoint)
        self.loader.changed.connect(self._show_loader)
        for signal in inspection.unit_changed, inspection.subject_changed:
            signal.connect(lambda: self.unit.setVisible(inspection.unit is not None))
        window.editor.document_replaced.connect(self._follow_editor)
        window.training.polled.connect(self._follow_run)

    @property
    def view(self) -> View:
        view = self.tabs.currentWidget()
        assert isinstance(view, View)
        return view

    def show_source(self, source: str | Run | None) -> None:
        self.source.show_source(source)
        self.loader.want_source(source)

    def set_awake(self, awake: bool) -> None:
        self.inspection.set_awake(awake)
        self.loader.set_awake(awake)

    def open_folder(self) -> None:
        if folder := self._dialogs.folder("Survey a Folder of Masks"):
            self.loader.want_data([folder])

    def open_files(self) -> None:
        suffixes = *readers.SUFFIXES, *ARCHIVE_SUFFIXES
        if files := self._dialogs.files_to_open("Survey Files", "Masks and archives", *suffixes):
            self.loader.want_data(files)

    def _follow_editor(self) -> None:
        if self.loader.wanted.source is None:
            self.loader.want_source(None)

    def _follow_run(self) -> None:
        """Each new point on a run's curves comes with a new checkpoint."""
        source = self.loader.wanted.source
        for job in self._queue.jobs:
            if job.run == source and job.standing and len(job.standing.points) != self._points_seen:
                self._points_seen = len(job.standing.points)
                self.loader.reload()

    def _choose_checkpoint(self, place: int) -> None:
        earlier = list(self.loader.lineage.earlier) if self.loader.lineage else []
        self.loader.want_updates(earlier[place] if place < len(earlier) else None)

    def _show_loader(self) -> None:
        loader, subject = self.loader, self.inspection.subject
        earlier = list(loader.lineage.earlier) if loader.lineage else []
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
            coming = Path(loader.wanted.data[0]).name if loader.wanted.data else "its samples"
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
            "Filters": self.filters,
            "Classes": self.heat_map,
            "Two Classes": self.two_classes,
            "Map": self.map,
        }
        for title, view in views.items():
            self.tabs.addTab(view, title)
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 0, 6, 2)
        column.setSpacing(3)
        column.addLayout(self.heading)
        column.addWidget(self.status)
        column.addWidget(self._history)
        column.addWidget(self.tabs, stretch=1)
        column.addWidget(self.unit)
        self._history.hide()
        self.unit.hide()
