"""The photo inspector's state, and the background tasks that load it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image
from PySide6.QtCore import QObject, Signal

from shapebm.recognition.attributes import AttributeMatch
from shapebm.recognition.localisation import PhotoSurvey, Scan, open_scene
from shapebm.recognition.network import PhotoNetwork
from shapebm_app.tasks.process import spare_cores
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.recognition.networks import (
    Gallery,
    OpenedNetwork,
    SurveyRequest,
    scan_scene,
    survey_photos,
)

_SURVEY, _SCAN = "Describing photos", "Searching the photo"
_MAX_NOTICES = 3


class PhotoInspectorModel(QObject):
    network_changed = Signal()
    survey_changed = Signal()
    scene_changed = Signal()
    feature_changed = Signal()
    crops_changed = Signal()
    progressed = Signal()
    noticed = Signal(str)

    def __init__(self, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self.opened: OpenedNetwork | None = None
        self.request = SurveyRequest()
        self.survey: PhotoSurvey | None = None
        self.matches: list[AttributeMatch] = []
        self.scene: Image.Image | None = None
        self.scan: Scan | None = None
        self.feature = 0
        self.crops: dict[str, Image.Image] = {}
        self._tasks, self._gallery = tasks, Gallery()
        self._asked = self.request
        self._scene_path: Path | None = None

    @property
    def network(self) -> PhotoNetwork | None:
        return self.opened.network if self.opened else None

    @property
    def surveying(self) -> Task[Any] | None:
        return self._tasks.find((self, _SURVEY))

    @property
    def scanning(self) -> Task[Any] | None:
        return self._tasks.find((self, _SCAN))

    def open(self, path: Path) -> None:
        self._start("Opening the network", partial(OpenedNetwork.at, path), self._set_network)

    def want_survey(self, request: SurveyRequest) -> None:
        """Survey other photos. The current ones stay until the new survey has succeeded."""

        def take(found: tuple[PhotoSurvey, list[AttributeMatch]]) -> None:
            self.survey, self.matches = found
            self.request = request
            self.survey_changed.emit()
            for notice in notices[-_MAX_NOTICES:]:
                self.noticed.emit(notice)

        self._asked = request
        notices: list[str] = []
        self._tasks.cancel((self, _SURVEY))
        if self.opened and request.sources:
            work = partial(survey_photos, self.opened.path, request)
            self._start_process(_SURVEY, work, take, notices.append)

    def want_tables(self, tables: list[Path]) -> None:
        request = (self._asked if self.surveying else self.request)._replace(tables=tuple(tables))
        if not request.sources:
            self.noticed.emit("choose the photos first, and then their attribute tables")
        # A second table is for the test split, on which the matches are scored.
        self.want_survey(request._replace(split="all") if len(tables) > 1 else request)

    def want_scene(self, path: Path) -> None:
        self._start("Opening the photo", partial(open_scene, path), partial(self._set_scene, path))

    def choose_feature(self, feature: int) -> None:
        self.feature = feature
        self.feature_changed.emit()
        survey = self.survey
        names = [survey.names[row] for row in survey.strongest[feature]] if survey else []
        sources = self.request.sources

        def fetch() -> dict[str, Image.Image]:
            return self._gallery.crops(sources, names) if names else {}

        self._start("Reading photos", fetch, self._set_crops)

    def close(self) -> None:
        self._gallery.close()

    def _set_network(self, opened: OpenedNetwork) -> None:
        self.opened, self.survey, self.matches, self.feature = opened, None, [], 0
        run, earlier = opened.run, self.request
        if run and all(source.exists() for source in run.sources):
            own = SurveyRequest(run.sources, run.split, run.classes)
            self.request = earlier if earlier.sources == run.sources else own
        self.want_survey(self.request)
        self.network_changed.emit()
        self.survey_changed.emit()
        if self.scene and self._scene_path:
            self._set_scene(self._scene_path, self.scene)

    def _set_scene(self, path: Path, scene: Image.Image) -> None:
        self._scene_path, self.scene, self.scan = path, scene, None
        if self.opened:
            self._start_process(_SCAN, partial(scan_scene, self.opened.path, path), self._set_scan)
        self.scene_changed.emit()

    def _set_scan(self, scan: Scan) -> None:
        self.scan = scan
        self.scene_changed.emit()

    def _set_crops(self, crops: dict[str, Image.Image]) -> None:
        self.crops = crops
        self.crops_changed.emit()

    def _start(self, title: str, work: Callable[[], Any], take: Callable[[Any], None]) -> None:
        self._tasks.start(Task(title, work, take, key=(self, title)))

    def _start_process(
        self,
        title: str,
        work: Callable[[], Any],
        take: Callable[[Any], None],
        on_notice: Callable[[str], None] | None = None,
    ) -> None:
        task = Task(
            title,
            work,
            take,
            on_failure=self.noticed.emit,
            on_progress=lambda _: self.progressed.emit(),
            on_notice=on_notice,
            on_end=self.progressed.emit,
            key=(self, title),
            process_threads=spare_cores(),
            is_listed=False,
        )
        self._tasks.start(task)
        self.progressed.emit()
