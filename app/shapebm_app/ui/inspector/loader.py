"""Loading the inspector's model, checkpoint and data set in the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from shapebm.inspection.inspected import InspectedModel
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.training.runs.folder import ShapeRun
from shapebm_app.tasks.importing import ImportRequest
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.subject import ModelHistory, own_samples


@dataclass(frozen=True)
class LoadRequest:
    """The model, checkpoint and data set that a pane is to show."""

    source: str | ShapeRun | None = None  # None for the editor's model
    updates: int | None = None  # None for the newest
    data: tuple[Path, ...] = ()  # empty for the training shapes, or the model's samples
    revision: int = 0  # incremented when the same source has new contents


class InspectorLoader(QObject):
    """Loads the `wanted` request. One task runs at a time, and the next takes the newest."""

    changed = Signal()

    def __init__(self, inspection: InspectorModel, tasks: Tasks) -> None:
        super().__init__(inspection)
        self.wanted = LoadRequest()
        self.history: ModelHistory | None = None
        self.data_title = self.problem = ""
        self._inspection, self._tasks = inspection, tasks
        self._shown: LoadRequest | None = None
        self._shapes: tuple[object, ShapeSet] | None = None  # with their `_origin`
        self._is_active = False
        self._origin_of_reading: object = None

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks.find(self) or self._tasks.find((self, "read")))

    def want_source(self, source: str | ShapeRun | None) -> None:
        self.reload(source=source, updates=None)

    def want_updates(self, updates: int | None) -> None:
        self._want(replace(self.wanted, updates=updates))

    def want_data(self, paths: Sequence[Path]) -> None:
        self._shapes = None  # the same files may have changed
        self._tasks.cancel((self, "read"))
        self.reload(data=tuple(paths))

    def reload(self, **changes: Any) -> None:
        self._want(replace(self.wanted, revision=self.wanted.revision + 1, **changes))

    def set_active(self, is_active: bool) -> None:
        self._is_active = is_active
        self._load_if_needed()

    def _want(self, wanted: LoadRequest) -> None:
        self.wanted = wanted
        if not self._is_active:  # do not keep the old model in memory while inactive
            self._show_nothing()
        self._load_if_needed()

    def _load_if_needed(self) -> None:
        if self._is_active and not self._tasks.find(self) and self.wanted != self._shown:
            self._shown, editor = self.wanted, self._inspection.editor
            wanted, kept = self.wanted, self._shapes
            source = wanted.source or editor.layer.model_reference.source
            loaded = None if wanted.source else editor.model
            work = partial(_load, wanted, source, loaded, kept)
            self._start("Inspecting", work, lambda found: self._show(wanted, *found))
        self.changed.emit()

    def _start(self, title: str, work: Callable[[], Any], take: Callable[[Any], None]) -> None:
        self._tasks.start(
            Task(
                title,
                work,
                take,
                on_failure=self._show_nothing,
                on_end=self._load_if_needed,
                key=self,
            )
        )

    def _show(
        self,
        wanted: LoadRequest,
        history: ModelHistory,
        subject: InspectedModel,
        shapes: tuple[object, ShapeSet] | None,
    ) -> None:
        self.history, self._shapes, self.problem = history, shapes or self._shapes, ""
        what = "shapes of its run" if history.run else "of the model's samples"
        what = f"shapes of {wanted.data[0].name}" if wanted.data else what
        self.data_title = f"{len(subject.survey.shapes):,} {what}" if subject.survey else ""
        self._inspection.set_subject(subject)
        if shapes is None and wanted == self.wanted:
            self._fetch_shapes(_origin(wanted, history), history.model)

    def _fetch_shapes(self, origin: object, model: Model) -> None:
        def refuse(problem: str) -> None:
            self.problem = problem
            self.changed.emit()

        backends, take = (
            self._inspection.editor.sampling.link.backends,
            partial(self._set_shapes, origin),
        )
        if not self.wanted.data:
            self._start(
                "Sampling for the inspector",
                lambda: own_samples(model, backends.batch(model)),
                take,
            )
        else:
            key = self, "read"
            if self._tasks.find(key) and self._origin_of_reading == origin:
                return  # these files are being read already
            self._origin_of_reading = origin
            request = ImportRequest(
                self.wanted.data, model.size, model.card.is_padded, keep_parts=len(model.parts) > 1
            )
            task = Task(
                "Reading masks",
                request.read,
                lambda imported: take(imported.shapes),
                on_failure=refuse,
                key=key,
                process_threads=1,
                is_listed=False,
            )
            self._tasks.start(task)

    def _set_shapes(self, origin: object, shapes: ShapeSet) -> None:
        self._shapes = origin, shapes
        self.reload()

    def _show_nothing(self, problem: str = "") -> None:
        self.history, self.data_title, self.problem = None, "", problem
        self._inspection.set_subject(None)


def _load(
    wanted: LoadRequest,
    source: str | ShapeRun,
    loaded: Model | None,
    kept: tuple[object, ShapeSet] | None,
) -> tuple[ModelHistory, InspectedModel, tuple[object, ShapeSet] | None]:
    """Load the model, in a task. The `kept` shapes are reused if their origin is the same."""
    history = ModelHistory.of(source, loaded)
    origin = _origin(wanted, history)
    if kept and kept[0] != origin:
        kept = None
    if not kept and not wanted.data and history.run:
        kept = origin, history.run.shapes()
    return history, InspectedModel.of(history.at(wanted.updates), kept[1] if kept else None), kept


def _origin(wanted: LoadRequest, history: ModelHistory) -> object:
    """A cache key with everything that determines the shapes to survey."""
    model = history.model
    if wanted.data:
        return wanted.data, model.size, model.card.is_padded, model.geometry.parts
    return (history.run.folder, history.run.seed) if history.run else model.fingerprint
