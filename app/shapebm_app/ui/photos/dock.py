"""The dock in which a photo network is inspected."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDockWidget, QHBoxLayout, QMenu, QTabWidget, QVBoxLayout, QWidget

from shapebm.masks.sources import ARCHIVE_SUFFIXES
from shapebm.recognition import photo_files
from shapebm.recognition.photo_set import SUFFIX as HISTOGRAMS
from shapebm.storage import model_file
from shapebm_app import library
from shapebm_app.ui.drops import take_paths
from shapebm_app.ui.inspector.class_bars import ClassBars
from shapebm_app.ui.labels import ElidedLabel, menu_button, plain_label, sentence, side_by_side
from shapebm_app.ui.photos.examination import Examination
from shapebm_app.ui.photos.lists import AttributeList, FeatureList
from shapebm_app.ui.photos.pictures import Pictures
from shapebm_app.workers.photo_jobs import SurveyRequest

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow

_WIDTH = 520
_TABLES = ".csv", ".tsv"
_NO_NETWORK = "Choose a network, or make one with Train > On a Folder of Photos."
_NO_PHOTOS = "Drop a folder of photos here to see which excite each feature most."
_NO_SCENE = "Drop a photo here to see where the chosen feature responds."


class PhotoDock(QDockWidget):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__("Photo Inspector", window)
        self._window, self._dialogs = window, window.dialogs
        self.examination = examination = Examination(window.jobs, self)
        self.feature_list, self.attribute_list = (
            FeatureList(examination),
            AttributeList(examination),
        )
        self.scene = Pictures(window.toolbox, "The photo, with the feature's boxes")
        self.crops, self.bars = Pictures(window.toolbox, "Strongest crops"), ClassBars()
        self.status, self.title, self.tabs = ElidedLabel(), plain_label(), QTabWidget()
        self.networks = QMenu(self)
        self._lay_out()

        self.networks.aboutToShow.connect(self._list_networks)
        for signal in examination.network_changed, examination.progressed:
            signal.connect(self._show_status)
        examination.feature_changed.connect(self._show_feature)
        examination.scene_changed.connect(self._show_scene)
        examination.crops_changed.connect(self._show_crops)
        examination.noticed.connect(lambda text: window.notices.add(sentence(text)))
        for show in self._show_status, self._show_scene, self._show_crops:
            show()

    def present(self) -> None:
        is_opening = self.isHidden()
        self.show()
        if is_opening and not self.isFloating():
            self._window.resizeDocks([self], [_WIDTH], Qt.Orientation.Horizontal)
        self.raise_()

    def take(self, paths: list[Path]) -> None:
        """A network, attribute tables, one photo to search, or many to survey."""
        first, examination = paths[0], self.examination
        if first.suffix.lower() == model_file.SUFFIX:
            examination.open(first)
        elif first.suffix.lower() in _TABLES:
            self.tabs.setCurrentWidget(self.attribute_list)
            examination.want_tables(paths)
        elif len(paths) == 1 and first.suffix.lower() in photo_files.SUFFIXES:
            self.tabs.setCurrentWidget(self.scene)
            examination.want_scene(first)
        else:
            examination.want_survey(SurveyRequest(tuple(paths)))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        take_paths(event, self, self.take)

    def dropEvent(self, event: QDropEvent) -> None:
        take_paths(event, self, self.take)

    def _choose_files(self, title: str, kind: str, *suffixes: str) -> None:
        if paths := self._dialogs.files_to_open(title, kind, *suffixes):
            self.take(paths)

    def _choose_folder(self) -> None:
        if folder := self._dialogs.folder("Survey a Folder of Photos"):
            self.take([folder])

    def _list_networks(self) -> None:
        self.networks.clear()
        for path in library.own_networks():
            self.networks.addAction(path.stem.replace("&", "&&"), partial(self.take, [path]))
        self.networks.addAction(
            "A &File\u2026",
            lambda: self._choose_files("Inspect a Network", "Photo networks", model_file.SUFFIX),
        )

    def _show_status(self) -> None:
        examination, network = self.examination, self.examination.network
        text = _NO_NETWORK
        if job := examination.scanning or examination.surveying:
            what = "window" if job is examination.scanning else "photo"
            text = f"Describing {what} {job.done:,} of {job.total:,}" if job.total else "Starting"
            text += "\u2026"
        elif network:
            surveyed = f"; {len(examination.survey.names):,} photos" if examination.survey else ""
            text = f"{network.card.name}: {sum(network.layer_sizes):,} features{surveyed}"
        self.status.setText(text)

    def _show_feature(self) -> None:
        examination, feature = self.examination, self.examination.feature
        network, survey, columns = examination.network, examination.survey, {}
        assert network
        if survey and survey.classes:
            columns["Active"] = dict(
                zip(survey.classes, survey.activity[:, feature].tolist(), strict=True)
            )
        if network.pi is not None:
            names = network.classes if len(network.pi) > 1 else ("every class",)
            columns = {
                "pi": dict(zip(names, network.pi[:, feature].tolist(), strict=True))
            } | columns
        self.bars.show_columns(columns)
        matched = [match.attribute for match in examination.matches if match.feature == feature]
        meaning = f": {', '.join(matched)}" if matched else ""
        self.title.setText(f"Strongest crops of {network.feature_names[feature]}{meaning}")
        self.scene.show_boxes(examination.scan.boxes(feature) if examination.scan else [])

    def _show_scene(self) -> None:
        examination = self.examination
        self.scene.show_pictures({"": examination.scene} if examination.scene else {}, _NO_SCENE)
        if examination.scan:
            self.scene.show_boxes(examination.scan.boxes(examination.feature))

    def _show_crops(self) -> None:
        waiting = "Describing the photos\u2026" if self.examination.surveying else _NO_PHOTOS
        self.crops.show_pictures(self.examination.crops, waiting)

    def _lay_out(self) -> None:
        data, choose = QMenu(self), self._choose_files
        data.addAction("A &Folder of Photos\u2026", self._choose_folder)
        data.addAction(
            "An Arch&ive\u2026",
            lambda: choose(
                "Survey Photos", "Archives and histograms", *ARCHIVE_SUFFIXES, HISTOGRAMS
            ),
        )
        data.addAction("Attribute &Tables\u2026", lambda: choose("Attributes", "Tables", *_TABLES))
        data.addAction(
            "A &Photo to Search\u2026",
            lambda: choose("Search a Photo", "Photos", *photo_files.SUFFIXES),
        )
        heading = QHBoxLayout()
        heading.addWidget(menu_button("Network", "The network to inspect", self.networks))
        heading.addWidget(menu_button("Data", "Photos, and their attributes", data))
        heading.addWidget(self.status, stretch=1)
        self.tabs.addTab(self.feature_list, "Features")
        self.tabs.addTab(self.attribute_list, "Attributes")
        self.tabs.addTab(self.scene, "Photo")
        self.title.setMinimumWidth(1)
        self.bars.setFixedWidth(210)
        body = QWidget()
        column = QVBoxLayout(body)
        column.setContentsMargins(4, 0, 6, 4)
        column.setSpacing(4)
        column.addLayout(heading)
        column.addWidget(self.tabs, stretch=3)
        column.addWidget(self.title)
        column.addWidget(side_by_side(self.crops, self.bars, stretch=1), stretch=2)
        self.setWidget(body)
        self.setObjectName("photo inspector")
        self.setAcceptDrops(True)
        features = QDockWidget.DockWidgetFeature
        self.setFeatures(features.DockWidgetClosable | features.DockWidgetFloatable)
