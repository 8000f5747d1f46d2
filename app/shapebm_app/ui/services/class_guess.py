"""What a BBP-RBM takes the drawing for."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import is_on
from shapebm.completion.classifier import Classifier
from shapebm.model import Model
from shapebm.resampling import fit_to_size
from shapebm_app.document.layers.layer import Layer
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.scheduler import Job, Scheduler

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

    def __init__(self, editor: Editor, scheduler: Scheduler, parent: QObject) -> None:
        super().__init__(parent)
        self.guess: ClassGuess | None = None
        self._editor, self._scheduler = editor, scheduler
        self._model: Model | None = None
        editor.history_changed.connect(self._follow)

    def use(self, model: Model | None) -> None:
        if (model := model if model and model.classes else None) is not self._model:
            self._model = model
            self._scheduler.cancel(self)
            self._take(None)
            self._follow()

    def _follow(self) -> None:
        layer, classifier = self._editor.layer, self.guess.classifier if self.guess else None
        if self._model and layer.coverage:
            work = partial(_guess, self._model, classifier, layer)
            question = layer.coverage, layer.paint
            self._scheduler.submit(self, Job("Naming the shape", work, self._take, question))

    def _take(self, guess: ClassGuess | None) -> None:
        self.guess = guess
        self.changed.emit()


def _guess(model: Model, classifier: Classifier | None, layer: Layer) -> ClassGuess:
    """Of the user's own strokes if they make a drawing, since a completion leans to its class."""
    step = max(max(layer.canvas) // _WORKING_SIDE, 1)
    drawn, frame = is_on(layer.paint.array[::step, ::step]), layer.frame
    spans = step * np.array([drawn.any(axis=axis).sum() for axis in (0, 1)])
    is_of_strokes = bool((spans > _LEAST_SPAN * np.array([frame.width, frame.height])).any())
    mask = scipy.ndimage.binary_fill_holes(drawn) if is_of_strokes else layer.coverage.array > 0
    shape = fit_to_size(mask.astype(np.uint8), model.size, model.card.is_padded)
    classifier = classifier or Classifier(model)
    shape = classifier.turned(shape[None])[0]
    probabilities = classifier.probabilities(shape[None])[0]
    return ClassGuess(model, classifier, shape, is_of_strokes, probabilities)
