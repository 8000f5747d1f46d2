"""The dock in which a photo network is inspected."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDockWidget, QMenu, QTabWidget, QWidget

from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.sources import ARCHIVE_SUFFIXES
from shapebm.recognition.photo_set import SUFFIX as HISTOGRAMS
from shapebm.storage import model_file
from shapebm_app import library
from shapebm_app.ui.recognition.model import PhotoInspectorModel
from shapebm_app.ui.recognition.networks import SurveyRequest
from shapebm_app.ui.recognition.views import AttributeList, FeatureList, PhotoGrid
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.actions import accept_dropped_paths
from shapebm_app.ui.widgets.class_bars import ClassBars
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    hbox,
    menu_button,
    plain_label,
    sentence,
    side_by_side,
    vbox,
)

_WIDTH = 520
_TABLES = ".csv", ".tsv"
_NO_NETWORK = "Choose a network, or make one with Train > On a Folder of Photos."
_NO_PHOTOS = "Drop a folder of photos here to see which excite each feature most."
_NO_SCENE = "Drop a photo here to see where the chosen feature responds."


class PhotoDock(QDockWidget):
    def __init__(self, services: Services) -> None:
        super().__init__("Photo Inspector")
        self._docks, self._dialogs = services.docks, services.dialogs
        self.model = model = PhotoInspectorModel(services.tasks, self)
        self.feature_list, self.attribute_list = FeatureList(model), AttributeList(model)
        self.scene = PhotoGrid(services.toolbox, "The photo, with the feature's boxes")
        self.crops, self.bars = PhotoGrid(services.toolbox, "Strongest crops"), ClassBars()
        self.status, self.title, self.tabs = ElidedLabel(), plain_label(), QTabWidget()
        self.networks = QMenu(self)
        self._lay_out()

        self.networks.aboutToShow.connect(self._list_networks)
        for signal in model.network_changed, model.progressed:
            signal.connect(self._show_status)
        model.feature_changed.connect(self._show_feature)
        model.scene_changed.connect(self._show_scene)
        model.crops_changed.connect(self._show_crops)
        model.noticed.connect(lambda text: services.notify(sentence(text)))
        self._show_status()
        self._show_scene()
        self._show_crops()

    def present(self) -> None:
        is_opening = self.isHidden()
        self.show()
        if is_opening and not self.isFloating():
            self._docks.set_width(self, _WIDTH)
        self.raise_()

    def take(self, paths: list[Path]) -> None:
        """Open a network, attribute tables, one photo to search, or many to survey."""
        first, model = paths[0], self.model
        if first.suffix.lower() == model_file.SUFFIX:
            model.open(first)
        elif first.suffix.lower() in _TABLES:
            self.tabs.setCurrentWidget(self.attribute_list)
            model.want_tables(paths)
        elif len(paths) == 1 and first.suffix.lower() in PHOTO_SUFFIXES:
            self.tabs.setCurrentWidget(self.scene)
            model.want_scene(first)
        else:
            model.want_survey(SurveyRequest(tuple(paths)))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_dropped_paths(event, self, self.take)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_dropped_paths(event, self, self.take)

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
        model, network = self.model, self.model.network
        text = _NO_NETWORK
        if task := model.scanning or model.surveying:
            what = "window" if task is model.scanning else "photo"
            done, total, _ = task.progress
            text = f"Describing {what} {done:,} of {total:,}\u2026" if total else "Starting\u2026"
        elif network:
            surveyed = f"; {len(model.survey.names):,} photos" if model.survey else ""
            text = f"{network.card.name}: {sum(network.layer_sizes):,} features{surveyed}"
        self.status.setText(text)

    def _show_feature(self) -> None:
        model, feature = self.model, self.model.feature
        network, survey, columns = model.network, model.survey, {}
        assert network
        if network.pi is not None:
            names = network.classes if len(network.pi) > 1 else ("every class",)
            columns["pi"] = dict(zip(names, network.pi[:, feature].tolist(), strict=True))
        if survey and survey.classes:
            activity = survey.activity[:, feature].tolist()
            columns["Active"] = dict(zip(survey.classes, activity, strict=True))
        self.bars.show_columns(columns)
        matched = [match.attribute for match in model.matches if match.feature == feature]
        meaning = f": {', '.join(matched)}" if matched else ""
        self.title.setText(f"Strongest crops of {network.feature_names[feature]}{meaning}")
        self.scene.show_boxes(model.scan.boxes(feature) if model.scan else [])

    def _show_scene(self) -> None:
        model = self.model
        self.scene.show_pictures({"": model.scene} if model.scene else {}, _NO_SCENE)
        if model.scan:
            self.scene.show_boxes(model.scan.boxes(model.feature))

    def _show_crops(self) -> None:
        waiting = "Describing the photos\u2026" if self.model.surveying else _NO_PHOTOS
        self.crops.show_pictures(self.model.crops, waiting)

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
            lambda: choose("Search a Photo", "Photos", *PHOTO_SUFFIXES),
        )
        networks = menu_button("Network", "The network to inspect", self.networks)
        photos = menu_button("Data", "Photos, and their attributes", data)
        self.tabs.addTab(self.feature_list, "Features")
        self.tabs.addTab(self.attribute_list, "Attributes")
        self.tabs.addTab(self.scene, "Photo")
        self.title.setMinimumWidth(1)
        self.bars.setFixedWidth(210)
        body = QWidget()
        heading = hbox(networks, photos, (self.status, 1))
        rows = (self.tabs, 3), self.title, (side_by_side(self.crops, self.bars, stretch=1), 2)
        body.setLayout(vbox(heading, *rows, margins=(4, 0, 6, 4), spacing=4))
        self.setWidget(body)
        self.setObjectName("photo inspector")
        self.setAcceptDrops(True)
        features = QDockWidget.DockWidgetFeature
        self.setFeatures(features.DockWidgetClosable | features.DockWidgetFloatable)
