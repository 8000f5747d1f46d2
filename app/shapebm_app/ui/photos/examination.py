"""What the inspector knows of one photo network, and the work that fetches it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PIL import Image
from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.errors import ShapeBMError
from shapebm.recognition.attributes import Match
from shapebm.recognition.localisation import PhotoSurvey, Scan, open_scene
from shapebm.recognition.network import PhotoNetwork
from shapebm_app.inspecting.networks import Gallery, OpenedNetwork
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.workers.photo_jobs import ScanJob, SurveyJob, SurveyRequest
from shapebm_app.workers.scratch_job import ScratchJob

Result = TypeVar("Result")
Job = TypeVar("Job", bound=ScratchJob)

_POLL_MS = 100


class Examination(QObject):
    network_changed = Signal()
    survey_changed = Signal()
    scene_changed = Signal()
    feature_changed = Signal()
    crops_changed = Signal()
    progressed = Signal()
    noticed = Signal(str)

    def __init__(self, jobs: BackgroundJobs, parent: QObject) -> None:
        super().__init__(parent)
        self.opened: OpenedNetwork | None = None
        self.request = SurveyRequest()
        self.survey: PhotoSurvey | None = None
        self.matches: list[Match] = []
        self.scene: Image.Image | None = None
        self.scan: Scan | None = None
        self.feature = 0
        self.crops: dict[str, Image.Image] = {}
        self.surveying: SurveyJob | None = None
        self.scanning: ScanJob | None = None
        self._jobs, self._gallery = jobs, Gallery()
        self._asked = self.request
        self._scene_path: Path | None = None
        self._newest: dict[str, object] = {}  # by activity: the only job whose answer is wanted
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def network(self) -> PhotoNetwork | None:
        return self.opened.network if self.opened else None

    def open(self, path: Path) -> None:
        self._start("Opening the network", partial(OpenedNetwork.at, path), self._take_network)

    def want_survey(self, request: SurveyRequest) -> None:
        """The one on show stays until this is done, or for good if this is refused."""
        self.surveying, self._asked = _ended(self.surveying), request
        if self.opened and request.sources:
            self.surveying = self._launched(partial(SurveyJob, self.opened.path, request))

    def want_tables(self, tables: list[Path]) -> None:
        request = (self._asked if self.surveying else self.request)._replace(tables=tuple(tables))
        if not request.sources:
            self.noticed.emit("choose the photos first, and then their attribute tables")
        # With a second table, the test split comes along to score the matches on.
        self.want_survey(request._replace(split="all") if len(tables) > 1 else request)

    def want_scene(self, path: Path) -> None:
        self._start("Opening the photo", partial(open_scene, path), partial(self._take_scene, path))

    def choose_feature(self, feature: int) -> None:
        self.feature = feature
        self.feature_changed.emit()
        survey = self.survey
        names = [survey.names[row] for row in survey.strongest[feature]] if survey else []
        fetch = partial(self._gallery.crops, self.request.sources, names) if names else dict
        self._start("Reading photos", fetch, self._take_crops)

    def close(self) -> None:
        self._newest.clear()
        self.surveying, self.scanning = _ended(self.surveying), _ended(self.scanning)
        self._timer.stop()
        self._gallery.close()

    def _take_network(self, opened: OpenedNetwork) -> None:
        self.opened, self.survey, self.matches, self.feature = opened, None, [], 0
        run, earlier = opened.run, self.request
        if run and all(source.exists() for source in run.sources):
            own = SurveyRequest(run.sources, run.split, run.classes)
            self.request = earlier if earlier.sources == run.sources else own
        self.want_survey(self.request)
        self.network_changed.emit()
        self.survey_changed.emit()
        if self.scene and self._scene_path:
            self._take_scene(self._scene_path, self.scene)

    def _take_scene(self, path: Path, scene: Image.Image) -> None:
        self._scene_path, self.scene, self.scan = path, scene, None
        self.scanning = _ended(self.scanning)
        if self.opened:
            self.scanning = self._launched(partial(ScanJob, self.opened.path, path))
        self.scene_changed.emit()

    def _take_crops(self, crops: dict[str, Image.Image]) -> None:
        self.crops = crops
        self.crops_changed.emit()

    def _poll(self) -> None:
        if job := self.surveying:
            try:
                if found := job.poll():
                    (self.survey, self.matches), self.request = found, self._asked
                    self.surveying = _ended(job)
                    self.survey_changed.emit()
                    for notice in job.notices[-3:]:
                        self.noticed.emit(notice)
            except ShapeBMError as error:
                self.surveying = _ended(job)
                self.noticed.emit(str(error))
        if self.scanning:
            try:
                self.scan = self.scanning.poll()
            except ShapeBMError as error:
                self.scanning = _ended(self.scanning)
                self.noticed.emit(str(error))
            if self.scan:
                self.scanning = _ended(self.scanning)
                self.scene_changed.emit()
        if not (self.surveying or self.scanning):
            self._timer.stop()
        self.progressed.emit()

    def _launched(self, make: Callable[[], Result]) -> Result | None:
        self._timer.start()
        try:
            return make()
        except ShapeBMError as error:
            self.noticed.emit(str(error))
            return None

    def _start(
        self, activity: str, job: Callable[[], Result], then: Callable[[Result], None]
    ) -> None:
        self._newest[activity] = job
        self._jobs.start(
            activity, job, lambda found: then(found) if self._newest.get(activity) is job else None
        )


def _ended(job: Job | None) -> Job | None:
    """Close it, and give what is to stand in its place."""
    if job:
        job.close()
    return None
