"""Keeping the active object's cutout up to date with its box, its strokes and its covers."""

from functools import partial
from threading import Lock

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.segmentation.segmenter import Request, Segmenter
from shapebm_app.document import objects
from shapebm_app.document.cutouts import KeptCutout
from shapebm_app.document.layer import Layer
from shapebm_app.tasks.task import Task
from shapebm_app.ui.repair.sam import SamSource
from shapebm_app.ui.services import Services

_SEGMENTER_IN_USE = Lock()


class PhotoFollower(QObject):
    """Cuts in the background: hurriedly while a stroke lasts, and properly when it ends."""

    changed = Signal()

    def __init__(self, services: Services) -> None:
        super().__init__(editor := services.editor)
        self._editor, self._tasks, self._dialogs = editor, services.tasks, services.dialogs
        self.sam = SamSource(services)
        self._seen: object = None  # the state that was last looked at
        self._fruitless = ""  # inputs for which the photo had nothing to say, or that failed
        self._is_forced = False
        self._segmenter: Segmenter | None = None
        for signal in editor.picture_changed, editor.history_changed, editor.document_replaced:
            signal.connect(self._follow)
        self.sam.changed.connect(self._cut_again)

    @property
    def is_done(self) -> bool:
        return not self._tasks.find(self) and self._seen == self._state()

    def finish(self) -> None:
        """Wait for the cutout of the layer as it now is, so that a save holds it."""
        self._editor.end_stroke()
        self._tasks.cancel(self)
        if due := self._due():
            work = partial(self._cut, self._editor.layer, *due)
            self._take(self._state(), due[1], self._dialogs.wait_for("Reading the photo", work))

    def _state(self) -> object:
        drawing, document = self._editor.drawing, self._editor.document
        layer, front = drawing.layer, document.layers[document.active + 1 :]
        way = layer.facing_is_chosen and layer.frame.mirrored
        marks = drawing.stroke_revision, layer.object_box, layer.shape_weight, len(layer.cover), way
        return drawing, layer.identity, layer.model, document.photo, front, drawing.in_stroke, marks

    def _due(self) -> tuple[Request, str] | None:
        """The request and its digest, unless the layer has its answer."""
        editor, layer = self._editor, self._editor.layer
        if editor.drawing.in_stroke and not (layer.object_box and layer.cutout):
            return None
        request = objects.photo_request(editor.document, editor.objects.in_front(editor.document))
        if request is None:
            if layer.cutout and not layer.object_box:
                editor.apply(objects.take_cutout(layer, None))
            return None
        if editor.drawing.in_stroke:
            return request, ""
        inputs = objects.digest_of(request, editor.document)
        is_known = inputs in (self._fruitless, layer.cutout and layer.cutout.inputs)
        if is_known and not self._is_forced:
            return None
        return request._replace(proposer=self.sam.proposer if request.box else None), inputs

    def _follow(self) -> None:
        if not self._editor.layer.mask or self._tasks.find(self) or self._seen == self._state():
            return
        state = self._seen = self._state()
        if due := self._due():
            is_live, self._is_forced = not due[1], False
            work = partial(self._cut, self._editor.layer, *due)

            def end() -> None:
                self._fruitless = due[1] if task.failure else self._fruitless
                self._follow()

            take = partial(self._take, state, due[1])
            task = Task(
                "Reading the photo", work, take, on_end=end, key=self, is_listed=not is_live
            )
            self._tasks.start(task)

    def _cut_again(self) -> None:
        if self.sam.proposer or not self.sam.is_on:
            self._seen, self._is_forced = None, self._editor.layer.object_box is not None
            self._follow()

    def _cut(self, layer: Layer, request: Request, inputs: str) -> KeptCutout | None:
        """A hurried cutout, if there are no `inputs`."""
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

    def _take(self, state: object, inputs: str, kept: KeptCutout | None) -> None:
        editor, layer = self._editor, self._editor.layer
        assert isinstance(state, tuple)
        if not inputs:
            if kept and editor.drawing.in_stroke and state[:2] == (editor.drawing, layer.identity):
                editor.show_cutout(kept)
        elif state == self._state():
            self._fruitless = "" if kept else inputs
            if kept or layer.cutout:
                editor.apply(objects.take_cutout(layer, kept))
                if not editor.drawing.history.modified:
                    editor.mark_modified()
            self.changed.emit()
