"""Bringing a model, a checkpoint and a data set together, off the window's thread."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.errors import ShapeBMError, first_line
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.training.runs.folder import Run
from shapebm_app.inspecting.sources import Lineage, own_samples
from shapebm_app.inspecting.subject import Subject
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.inspector.inspection import Inspection
from shapebm_app.workers.import_job import ImportJob, ImportRequest

_POLL_MS = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    source: str | Run | None = None  # None follows the editor
    updates: int | None = None  # None for the newest
    data: tuple[str, ...] = ()  # none for the training shapes, or else the model's samples
    revision: int = 0  # raised when the same source has new contents


class Loader(QObject):
    """One job runs at a time, and the next takes up whatever is wanted by then."""

    changed = Signal()

    def __init__(self, inspection: Inspection, jobs: BackgroundJobs) -> None:
        super().__init__(inspection)
        self.wanted = Wanted()
        self.lineage: Lineage | None = None
        self.data_title = self.problem = ""
        self._inspection, self._jobs = inspection, jobs
        self._shown: Wanted | None = None
        self._shapes: tuple[object, ShapeSet] | None = None  # with what they were made from
        self._is_awake = self._is_working = False
        self._reading: tuple[object, ImportJob] | None = None
        self._poller = QTimer(self, interval=_POLL_MS)
        self._poller.timeout.connect(self._poll)

    @property
    def is_busy(self) -> bool:
        return self._is_working or self._reading is not None

    def want_source(self, source: str | Run | None) -> None:
        self.reload(source=source, updates=None)

    def want_updates(self, updates: int | None) -> None:
        self._want(replace(self.wanted, updates=updates))

    def want_data(self, paths: Sequence[Path]) -> None:
        self._shapes = None  # the same files may have changed
        self.close()
        self.reload(data=tuple(map(str, paths)))

    def reload(self, **changes: Any) -> None:
        self._want(replace(self.wanted, revision=self.wanted.revision + 1, **changes))

    def set_awake(self, awake: bool) -> None:
        self._is_awake = awake
        self._go_on()

    def close(self) -> None:
        self._poller.stop()
        if self._reading:
            self._reading[1].close()
            self._reading = None

    def _want(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self._go_on()

    def _go_on(self) -> None:
        if self._is_awake and not self._is_working and self.wanted != self._shown:
            self._shown, editor = self.wanted, self._inspection.editor
            wanted, kept = self.wanted, self._shapes
            source = wanted.source or editor.document.model.source
            loaded = None if wanted.source else editor.model
            self._start("Inspecting", lambda: self._load(wanted, source, loaded, kept))
        self.changed.emit()

    def _start(self, activity: str, job: Callable[[], Callable[[], object]]) -> None:
        """`job` returns what is left to do on the window's thread."""

        def guarded() -> Callable[[], object]:
            try:
                return job()
            except Exception as error:  # the pane must live on, and say what went wrong
                if not isinstance(error, ShapeBMError):
                    _log.exception("%s failed", activity)
                problem = first_line(error)
                return lambda: self._fail(problem)

        def finish(rest: Callable[[], object]) -> None:
            self._is_working = False
            rest()
            self._go_on()

        self._is_working = True
        self._jobs.start(activity, guarded, finish)

    def _load(
        self,
        wanted: Wanted,
        source: str | Run,
        loaded: Model | None,
        kept: tuple[object, ShapeSet] | None,
    ) -> Callable[[], object]:
        lineage = Lineage.of(source, loaded)
        origin = _origin(wanted, lineage)
        if kept and kept[0] != origin:
            kept = None
        if not kept and not wanted.data and lineage.run:
            kept = origin, lineage.run.shapes()
        subject = Subject.of(lineage.at(wanted.updates), kept[1] if kept else None)
        return lambda: self._show(wanted, lineage, subject, kept)

    def _show(
        self,
        wanted: Wanted,
        lineage: Lineage,
        subject: Subject,
        shapes: tuple[object, ShapeSet] | None,
    ) -> None:
        self.lineage, self._shapes, self.problem = lineage, shapes or self._shapes, ""
        what = "shapes of its run" if lineage.run else "of the model's samples"
        what = f"shapes of {Path(wanted.data[0]).name}" if wanted.data else what
        self.data_title = f"{len(subject.survey.shapes):,} {what}" if subject.survey else ""
        self._inspection.set_subject(subject)
        if shapes is None and wanted == self.wanted:
            self._fetch_shapes(_origin(wanted, lineage), lineage.model)

    def _fetch_shapes(self, origin: object, model: Model) -> None:
        if not self.wanted.data:
            backends = self._inspection.editor.sampler.backends

            def sample() -> Callable[[], object]:
                shapes = own_samples(model, backends.batch(model), lambda: self._jobs.is_closing)
                return lambda: self._take(origin, shapes)

            self._start("Sampling for the inspector", sample)
        elif not self._reading or self._reading[0] != origin:
            self.close()
            try:
                request = ImportRequest(
                    self.wanted.data,
                    model.size,
                    model.card.is_padded,
                    keep_parts=len(model.parts) > 1,
                )
                self._reading = origin, ImportJob(request)
                self._poller.start()
            except ShapeBMError as error:
                self.problem = str(error)

    def _poll(self) -> None:
        assert self._reading
        origin, job = self._reading
        try:
            if imported := job.poll():
                self.close()
                self._take(origin, imported.shapes)
        except ShapeBMError as error:
            self.close()
            self.problem = str(error)
            self.changed.emit()

    def _take(self, origin: object, shapes: ShapeSet) -> None:
        self._shapes = origin, shapes
        self.reload()

    def _fail(self, problem: str) -> None:
        self.lineage, self.data_title, self.problem = None, "", problem
        self._inspection.set_subject(None)


def _origin(wanted: Wanted, lineage: Lineage) -> object:
    """Whatever decides the shapes to survey."""
    model = lineage.model
    if wanted.data:
        return wanted.data, model.size, model.card.is_padded, model.geometry.parts
    return (lineage.run.folder, lineage.run.seed) if lineage.run else model.fingerprint
