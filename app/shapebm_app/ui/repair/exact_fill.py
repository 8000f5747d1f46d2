"""The fill of a mask's holes as it would be saved. It is too slow for every frame."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE
from shapebm_app.editing.masks import repaired
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.editor import Editor

_REST_MS = 120


class ExactFill(QObject):
    """It is worked out on another thread whenever the shape has come to rest."""

    ready = Signal()

    def __init__(self, editor: Editor, jobs: BackgroundJobs) -> None:
        super().__init__(editor)
        self._editor, self._jobs = editor, jobs
        self._made: tuple[object, Labels] | None = None
        self._seen: object = None
        self._timer = QTimer(self, interval=_REST_MS, singleShot=True)
        self._timer.timeout.connect(self._start)
        editor.frame_arrived.connect(self._wait_for_rest)
        editor.picture_changed.connect(self._wait_for_rest)

    @property
    def current(self) -> Labels | None:
        """None if the drawing or the shape has changed since."""
        return self._made[1] if self._made and self._made[0] == self._state() else None

    def now(self) -> Labels:
        current = self.current
        return repaired(self._editor.document) if current is None else current

    def _state(self) -> object:
        drawing, shape = self._editor.drawing, self._editor.document.shape
        return drawing, drawing.edits, shape and shape.probabilities.tobytes()

    def _wait_for_rest(self) -> None:
        if self._editor.document.mask and (state := self._state()) != self._seen:
            self._seen = state
            self._timer.start()

    def _start(self) -> None:
        document = self._editor.document
        if document.mask and document.shape and document.clamps.max() == FREE:
            work = partial(repaired, replace(document, clamps=document.clamps.copy()))
            self._jobs.start("Joining the outlines", work, partial(self._take, self._state()))

    def _take(self, state: object, fill: Labels) -> None:
        if state == self._state():
            self._made = state, fill
            self.ready.emit()
