"""What a BBP-RBM takes the drawing for."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use
from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.canvas.frame import is_on
from shapebm.inspection.classification import Classifier
from shapebm.live.snapshot import resize_probabilities
from shapebm.model import Model
from shapebm.resampling import fit_to_size
from shapebm_app.document.layer import Layer
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.editor import Editor

_LIVE_MS = 120  # and not each update, so that painting keeps its speed
_WORKING_SIDE = 400
_LEAST_SPAN = 0.3  # of the frame; smaller strokes are hints to the model, and not a drawing


class ClassGuess(NamedTuple):
    model: Model
    classifier: Classifier
    shape: Labels  # as the model saw it
    is_of_strokes: bool
    probabilities: Floats  # [classes]

    def ranked(self, count: int) -> list[int]:
        return [int(row) for row in np.argsort(-self.probabilities, kind="stable")[:count]]


class ClassGuesser(QObject):
    """Follows the drawing with one model, for as long as it has been given one."""

    changed = Signal()

    def __init__(self, editor: Editor, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self.guess: ClassGuess | None = None
        self._editor, self._tasks, self._seen = editor, tasks, object()
        self._model: Model | None = None
        self._timer = QTimer(self, interval=_LIVE_MS, singleShot=True)
        self._timer.timeout.connect(self._start)
        for signal in editor.update_arrived, editor.picture_changed:
            signal.connect(self._follow_soon)

    @property
    def is_done(self) -> bool:
        return not (self._timer.isActive() or self._tasks.find(self))

    def use(self, model: Model | None) -> None:
        if (model := model if model and model.classes else None) is not self._model:
            self._model, self._seen = model, object()
            self._tasks.cancel(self)
            self._take(None)
            self._follow_soon()

    def _follow_soon(self) -> None:
        if self._model and not self._timer.isActive():
            self._timer.start()

    def _start(self) -> None:
        editor, shape = self._editor, self._editor.layer.shape
        state = editor.drawing.surroundings, shape and likeliest(shape.probabilities).tobytes()
        if self._tasks.find(self):
            self._follow_soon()
        elif self._model and shape and state != self._seen:
            self._seen, work = state, partial(_guess, self._model, editor.document.detached_layer())
            self._tasks.start(Task("Naming the shape", work, self._take, key=self, is_listed=False))

    def _take(self, guess: ClassGuess | None) -> None:
        self.guess = guess
        self.changed.emit()


def _guess(model: Model, layer: Layer) -> ClassGuess:
    """Of the user's own strokes if they make a drawing, since a completion leans to its class."""
    assert layer.shape
    step = 1 if layer.mask else max(max(layer.canvas) // _WORKING_SIDE, 1)
    drawn, frame = is_on(layer.held[::step, ::step]), layer.frame
    spans = step * np.array([drawn.any(axis=axis).sum() for axis in (0, 1)])
    if is_of_strokes := bool((spans > _LEAST_SPAN * np.array([frame.width, frame.height])).any()):
        filled = drawn if layer.mask else scipy.ndimage.binary_fill_holes(drawn)  # an outline
        shape = fit_to_size(filled.astype(np.uint8), model.size, model.card.is_padded)
    else:
        shape = likeliest(resize_probabilities(layer.shape.probabilities, model.geometry)[0])
    classifier = _classifier(model)
    return ClassGuess(
        model, classifier, shape, is_of_strokes, classifier.probabilities(shape[None])[0]
    )


_classifier = lru_cache(maxsize=3)(Classifier)
