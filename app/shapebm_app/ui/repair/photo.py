"""Keeping the active object's cutout up to date with its box, its strokes and its covers."""

from dataclasses import replace
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.segmentation.segmenter import Request, Segmenter
from shapebm_app.document import objects
from shapebm_app.document.cutouts import KeptCutout
from shapebm_app.document.document import Document
from shapebm_app.document.layer import Layer
from shapebm_app.tasks.task import Task
from shapebm_app.ui.repair.sam import SamSource
from shapebm_app.ui.services import Services

_SEGMENTER_IN_USE = Lock()


class _Job(NamedTuple):
    number: int  # of the layer
    layer: Layer
    request: Request
    inputs: str  # empty for a hurried cutout


class PhotoFollower(QObject):
    """Cuts in the background: hurriedly while a stroke lasts, and properly when it ends."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(editor := services.editor)
        self._editor, self._tasks, self._dialogs = editor, services.tasks, services.dialogs
        self.sam = SamSource(services)
        self._seen: object = None  # the state that was last looked at
        self._fruitless: set[str] = set()  # inputs for which the photo told nothing
        self._is_forced = self._is_finishing = False
        self._segmenter: Segmenter | None = None
        for signal in editor.picture_changed, editor.history_changed, editor.document_replaced:
            signal.connect(self._follow)
        self.sam.changed.connect(self._cut_again)

    @property
    def is_done(self) -> bool:
        return not self._tasks.find(self) and self._seen == self._state()

    def finish(self) -> None:
        """Wait for the cutouts of the layers as they now are, so that a save holds them."""
        self._editor.end_stroke()
        self._is_finishing = True
        try:
            self._tasks.cancel(self)
            while job := self._due():
                kept = self._dialogs.wait_for("Reading the photo", partial(self._cut, job))
                self._take(self._state(), job, kept)
        finally:
            self._is_finishing = False

    def _state(self) -> tuple[object, ...]:
        drawing, document = self._editor.drawing, self._editor.document
        layer, others = (
            drawing.layer,
            [each for each in document.layers if each is not drawing.layer],
        )
        way = layer.facing_is_chosen and layer.frame.mirrored
        marks = drawing.stroke_revision, layer.object_box, layer.shape_weight, len(layer.cover), way
        place = document.active, others, document.photo
        return drawing, layer.identity, layer.model, place, drawing.in_stroke, marks

    def _due(self) -> _Job | None:
        """The active layer's job; or else that of one which was left before its cutout came."""
        editor, layer = self._editor, self._editor.layer
        if editor.drawing.in_stroke and not (layer.object_box and layer.cutout):
            return None
        document, is_forced, self._is_forced = editor.document, self._is_forced, False
        if request := objects.photo_request(document, editor.objects.in_front(document)):
            if editor.drawing.in_stroke:
                return _Job(document.active, layer, request, "")
            job = self._job(document, request)
            is_known = job.inputs in self._fruitless or (
                layer.cutout and layer.cutout.inputs == job.inputs
            )
            if is_forced or not is_known:
                return job
        elif layer.cutout and not layer.object_box:
            editor.apply(objects.take_cutout(document, document.active, None))
        left = (
            n for n, e in enumerate(document.layers) if e is not layer and objects.awaits_cutout(e)
        )
        for other in (replace(document, active=number) for number in left):
            request = objects.photo_request(other, [])  # it is not sampled, so nothing may hide it
            if request and (job := self._job(other, request)).inputs not in self._fruitless:
                return job
        return None

    def _job(self, document: Document, request: Request) -> _Job:
        inputs, proposer = (
            objects.digest_of(request, document),
            self.sam.proposer if request.box else None,
        )
        return _Job(document.active, document.layer, request._replace(proposer=proposer), inputs)

    def _follow(self) -> None:
        is_busy = self._is_finishing or self._tasks.find(self)
        if is_busy or not self._editor.layer.mask or self._seen == self._state():
            return
        self._seen = self._state()
        if job := self._due():

            def end() -> None:
                self._fruitless.update([job.inputs] if task.failure else [])
                self._follow()

            work, take = partial(self._cut, job), partial(self._take, self._state(), job)
            task = Task(
                "Reading the photo", work, take, on_end=end, key=self, is_listed=bool(job.inputs)
            )
            self._tasks.start(task)

    def _cut_again(self) -> None:
        if self.sam.proposer or not self.sam.is_on:
            self._seen, self._is_forced = None, self._editor.layer.object_box is not None
            self._follow()

    def _cut(self, job: _Job) -> KeptCutout | None:
        _, layer, request, inputs = job
        with _SEGMENTER_IN_USE:
            if not (self._segmenter and self._segmenter.model is layer.model):
                backend = self._editor.sampler.backends.cpu(layer.model) if layer.model else None
                self._segmenter = Segmenter(layer.model, backend)
            if not (request.box or self._segmenter.is_telling(request)):
                return None
            # Only after strokes does it go on, which skips the search for the way that it faces.
            kept, rng = layer.cutout, np.random.default_rng(0)
            goes_on = kept and request.box and (not inputs or inputs.startswith(kept.setting))
            earlier = kept.cutout if kept and goes_on else None
            cutout = self._segmenter.cut(request, rng, earlier, is_live=not inputs)
        return KeptCutout.of(cutout, request.hidden, inputs or (kept.setting if kept else ""))

    def _take(self, state: tuple[object, ...], job: _Job, kept: KeptCutout | None) -> None:
        editor, now = self._editor, self._state()
        if not job.inputs:
            if kept and editor.drawing.in_stroke and state[:2] == now[:2]:
                editor.show_cutout(kept)
        elif state == now:
            self._fruitless.update([] if kept else [job.inputs])
            self._seen = None  # another layer may be waiting
            if kept or job.layer.cutout:
                editor.apply(objects.take_cutout(editor.document, job.number, kept))
                if not editor.drawing.history.modified:
                    editor.mark_modified()
            self.changed.emit()
