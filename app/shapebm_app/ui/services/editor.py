"""The editor, which applies every edit and notifies the sampler and the widgets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, Box
from shapebm.editing.raster import Raster
from shapebm.editing.request import WHOLE_SHAPE, GridShape, Start
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.segmentation.segmenter import Proposer
from shapebm_app.document.document import Document
from shapebm_app.document.edits import drawing
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.growing import with_room_for_redraw
from shapebm_app.document.history import History
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Answer, Redraw, Solver
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.services.sampling import Sampling
from shapebm_app.ui.services.scheduler import Job, Scheduler

_Arguments = ParamSpec("_Arguments")
_REDRAW, _PREVIEW = "redraw", "preview"  # the scheduler's channels


class Selection(NamedTuple):
    outline: Points
    area: Raster


class Outcome(NamedTuple):
    """A finished redraw, with the layer before and after it."""

    before: Layer
    answer: Answer
    after: Layer


class Editor(QObject):
    """The open document, its undo history, and the redraw that is in progress.

    An edit changes the document at once. Its redraw runs in the background and completes the same
    undo step. The next edit first waits for that redraw, so a result is always applied to the layer
    that requested it.
    """

    document_replaced = Signal()  # also when the active layer's model changes
    history_changed = Signal()  # after any change to the document, except in mid-drag
    picture_changed = Signal()
    selection_changed = Signal()
    stroke_began = Signal()
    redrawn = Signal(Outcome)
    noticed = Signal(str)

    def __init__(
        self,
        opened: OpenedDocument,
        sampling: Sampling,
        scheduler: Scheduler,
        seed: int | None,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self.sampling, self._scheduler = sampling, scheduler
        self.solver = Solver(None)
        self.sam: Proposer | None = None
        """SAM's proposer for the current photo, or None if SAM is not in use."""
        self.selection: Selection | None = None
        self.is_dragging = False
        """Whether edits are being added to the newest undo step."""
        self.is_streaming = False
        """Whether the canvas shows the live chain as a preview of the edit's result."""
        self._redraw: Redraw | None = None  # waiting for the drag to end, or running
        self._rough_shape: Silhouette | Raster | None = None  # the newest rough result
        self._rng, self._has_started = np.random.default_rng(seed), False
        self.subject_is_chosen = opened.subject_is_chosen
        """Whether the user has chosen a model. Until then, opened art uses the general model."""
        self.open(opened)

    @property
    def document(self) -> Document:
        return self.history.document

    @property
    def layer(self) -> Layer:
        return self.document.layer

    @property
    def model(self) -> Model | None:
        return self.layer.model

    @property
    def name(self) -> str:
        return self.path.stem if self.path else self.layer.file_name or "Untitled"

    @property
    def selected_area(self) -> Raster | None:
        return self.selection.area if self.selection else None

    @property
    def is_editing(self) -> bool:
        """Whether a drag, or the redraw of an edit, is in progress."""
        return self.is_dragging or self._redraw is not None

    @property
    def sketch(self) -> Silhouette | Raster | None:
        """A preview of the active layer's shape, for a redraw that the live chain cannot show."""
        return self._rough_shape or (self._redraw.sketch() if self._redraw else None)

    def apply(
        self,
        make: Callable[Concatenate[Document, _Arguments], Edit],
        /,
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> bool:
        """Apply the edit `make(document, ...)`. If it fails, show why and return False."""
        self._scheduler.wait(_REDRAW)
        try:
            edit = make(self.document, *arguments, **keywords)
            if self.is_dragging and not edit.in_stroke:
                self.finish()
                edit = make(self.document, *arguments, **keywords)
        except ShapeBMError as error:
            self.noticed.emit(f"That did not work: {error}.")
            edit = None
        if edit and (edit.redraw or edit.document != self.document):
            self._record(edit)
        elif not self.is_dragging:
            self._end_preview()
        return edit is not None

    def command(
        self,
        make: Callable[Concatenate[Document, _Arguments], Edit],
        /,
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> Callable[[], bool]:
        """A function that calls `apply` with these arguments, for use as a menu command."""
        return lambda: self.apply(make, *arguments, **keywords)

    def begin_stroke(self, reach: float) -> None:
        """Start previewing a brush stroke. The stroke is applied only when it ends."""
        self.finish()
        self.stroke_began.emit()
        self._start_preview(self.layer.redraw(self.document.surroundings(), reach=reach))

    def follow_stroke(self, paint: Labels, box: Box) -> None:
        """Update the preview. `paint` is the layer's paint plus the stroke, changed in `box`."""
        if self._redraw is None or self._scheduler.is_busy(_REDRAW):
            return
        if self.is_streaming:
            self.sampling.follow_paint(paint, box)
        elif not self._scheduler.is_busy(_PREVIEW) and (rough := self._redraw.rough_preview()):
            request = replace(rough.request, paint=Raster.of(paint, FREE))
            self._submit_rough_redraw(replace(rough, request=request))

    def cancel_stroke(self) -> None:
        self._scheduler.wait(_REDRAW)
        self._end_preview()

    def end_drag(self) -> None:
        """Close the undo step of a drag, and start its redraw."""
        if self.is_dragging:
            self.is_dragging = False
            self._finish_change(self._redraw)

    def finish(self) -> None:
        """End any drag, and wait until the document holds the result of every edit."""
        self.end_drag()
        self._scheduler.wait(_REDRAW)

    def undo(self) -> None:
        self.finish()
        self.history.undo()
        self._finish_change(None)

    def redo(self) -> None:
        self.finish()
        self.history.redo()
        self._finish_change(None)

    def select(self, selection: Selection | None) -> None:
        self.selection = selection
        self.selection_changed.emit()

    def open(self, opened: OpenedDocument) -> None:
        self._scheduler.cancel(_REDRAW)
        self.history, self.path = History(opened.document), opened.path
        self.digest = opened.digest  # of the file, as this window last read or wrote it
        self.subject_is_chosen |= opened.path is not None
        self.is_dragging = False
        self.select(None)
        self._finish_change(None, is_new=True)
        if opened.notice:
            self.noticed.emit(opened.notice)

    def start(self) -> None:
        """Start sampling. A new document opens with the first shape that the chain draws."""
        if self._has_started:
            return
        self._has_started = True
        self.sampling.start(wait_for_shape=self._lacks_shape)
        if self._lacks_shape and self.layer.sketch:
            self._finish_change(None)
        elif self._lacks_shape:
            seen = self.sampling.shape
            self.is_streaming = seen is not None
            self._finish_change(drawing.whole_redraw(self.layer, seen))

    def mark_saved_as(self, path: Path, digest: str) -> None:
        self.path, self.digest = path, digest
        self.mark_saved()

    def mark_saved(self) -> None:
        self.history.mark_saved()
        self.history_changed.emit()

    def mark_modified(self) -> None:
        self.history.mark_modified()
        self.history_changed.emit()

    @property
    def _lacks_shape(self) -> bool:
        return bool(self.layer.is_draft and self.model and not self.layer.coverage)

    def _record(self, edit: Edit) -> None:
        is_first = not self.is_dragging
        if is_first and edit.name:
            self.history.begin_step(edit.name)
        self.history.change(edit.document, undoes_settings=edit.guesses_model)
        if not edit.in_stroke:
            self._finish_change(edit.redraw)
            return
        self.is_dragging = True
        self._start_preview(edit.redraw)
        if edit.redraw and (rough := edit.redraw.rough_preview()):
            self._submit_rough_redraw(rough)
        if is_first:
            self.history_changed.emit()
        if not self.sampling.update_is_imminent:
            self.picture_changed.emit()

    def _start_preview(self, redraw: Redraw | None) -> None:
        self._redraw = redraw
        self.is_streaming = bool(redraw and redraw.streams and redraw.request.reach and self.model)
        if redraw and self.is_streaming:
            self.sampling.follow(redraw.request)

    def _finish_change(self, redraw: Redraw | None, is_new: bool = False) -> None:
        """Start the `redraw` of a finished change to the document, and emit the signals."""
        redraw = self._make_room(redraw)
        has_new_model = self.model is not self.solver.model
        if has_new_model:
            backend = self.sampling.link.backends.cpu(self.model) if self.model else None
            self.solver = Solver(self.model, backend)
        if self.selection and self.selection.area.size != self.layer.canvas:
            self.select(None)
        if redraw is None and self._has_started and self._lacks_shape:
            redraw = drawing.whole_redraw(self.layer)
        if redraw is None or has_new_model:
            self._end_preview()
        if redraw:
            self._submit(redraw)
        if is_new or has_new_model:
            self.document_replaced.emit()
        self.history_changed.emit()
        self.picture_changed.emit()

    def _make_room(self, redraw: Redraw | None) -> Redraw | None:
        """Grow the canvas to fit a pose. Never during a drag, as it would shift the picture."""
        try:
            document, redraw = with_room_for_redraw(self.document, redraw)
        except ShapeBMError as error:
            self.noticed.emit(f"The canvas cannot grow: {error}.")
            return redraw
        if document is not self.document:
            self.history.change(document)
            self._end_preview()  # the live chain's shape is placed on the old canvas
        return redraw

    def _submit(self, redraw: Redraw) -> None:
        seen: GridShape | None = redraw.request.seen
        if seen is None and self.is_streaming:
            seen = self.sampling.shape
            self.sampling.end_stroke()
        request = replace(redraw.request, seen=seen, seed=int(self._rng.integers(2**32)))
        self._redraw = redraw = replace(redraw, request=request)
        self._scheduler.cancel(_PREVIEW)
        work = partial(_run, redraw, self.layer, self.solver)
        job = Job(redraw.title, work, self._commit, on_failure=self._end_preview, is_listed=True)
        self._scheduler.submit(_REDRAW, job)

    def _commit(self, outcome: Outcome) -> None:
        self.history.change(self.document.with_layer(outcome.after))
        self._end_preview()
        self.redrawn.emit(outcome)
        self.history_changed.emit()

    def _submit_rough_redraw(self, rough: Redraw) -> None:
        work = partial(_run, rough, self.layer, self.solver)
        self._scheduler.submit(_PREVIEW, Job(rough.title, work, self._show_rough_shape))

    def _show_rough_shape(self, outcome: Outcome) -> None:
        self._rough_shape = outcome.after.shape
        self.picture_changed.emit()

    def _end_preview(self) -> None:
        """End any preview, and reset the live chain to the stored shape."""
        self._redraw, self._rough_shape, self.is_streaming = None, None, False
        self._scheduler.cancel(_PREVIEW)
        self.sampling.hold_stored_shape(
            self.model, self.layer.request(reach=WHOLE_SHAPE, start=Start.NOISE)
        )
        self.picture_changed.emit()


def _run(redraw: Redraw, layer: Layer, solver: Solver) -> Outcome:
    answer = redraw.answer(solver)
    return Outcome(layer, answer, layer.taking(answer))
