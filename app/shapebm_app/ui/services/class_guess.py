"""Classifying the current drawing with a BBP-RBM, in the background."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # loads its submodules on first use
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import is_on
from shapebm.completion.classifier import Classifier
from shapebm.model import Model
from shapebm.resampling import fit_to_size
from shapebm_app.document.layers.layer import Layer
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.scheduler import Job, Scheduler

_WORKING_SIDE = 400  # pixels; the paint of a larger canvas is subsampled to about this size
_MIN_SPAN = 0.3  # of the frame; smaller strokes are hints to the model, and not a drawing


class ClassGuess(NamedTuple):
    model: Model
    classifier: Classifier
    shape: Labels  # the classifier's input
    is_of_strokes: bool  # whether that input is the user's strokes, not the layer's shape
    probabilities: Floats  # [classes]

    def ranked(self, count: int) -> list[int]:
        """The indices of the `count` most probable classes, best first."""
        return [int(row) for row in np.argsort(-self.probabilities, kind="stable")[:count]]


class ClassGuesser(QObject):
    """Classifies the drawing after each edit, with the model that was passed to `use`."""

    changed = Signal()

    def __init__(self, editor: Editor, scheduler: Scheduler, parent: QObject) -> None:
        super().__init__(parent)
        self.guess: ClassGuess | None = None
        self._editor, self._scheduler = editor, scheduler
        self._model: Model | None = None
        editor.history_changed.connect(self._classify)

    def use(self, model: Model | None) -> None:
        if model and not model.classes:
            model = None
        if model is not self._model:
            self._model = model
            self._scheduler.cancel(self)
            self._set_guess(None)
            self._classify()

    def _classify(self) -> None:
        layer, classifier = self._editor.layer, self.guess.classifier if self.guess else None
        if self._model and layer.coverage:
            work = partial(_guess, self._model, classifier, layer)
            inputs = layer.coverage, layer.paint
            self._scheduler.submit(self, Job("Naming the shape", work, self._set_guess, inputs))

    def _set_guess(self, guess: ClassGuess | None) -> None:
        self.guess = guess
        self.changed.emit()


def _guess(model: Model, classifier: Classifier | None, layer: Layer) -> ClassGuess:
    """Classify the user's strokes if they are large enough, or else the layer's shape.

    The strokes are preferred because a completed shape is biased towards the chosen class.
    """
    step = max(max(layer.canvas) // _WORKING_SIDE, 1)
    drawn, frame = is_on(layer.paint.array[::step, ::step]), layer.frame
    spans = step * np.array([drawn.any(axis=axis).sum() for axis in (0, 1)])
    is_of_strokes = bool((spans > _MIN_SPAN * np.array([frame.width, frame.height])).any())
    mask = scipy.ndimage.binary_fill_holes(drawn) if is_of_strokes else layer.coverage.array > 0
    shape = fit_to_size(mask.astype(np.uint8), model.size, model.card.is_padded)
    classifier = classifier or Classifier(model)
    shape = classifier.turned(shape[None])[0]
    probabilities = classifier.probabilities(shape[None])[0]
    return ClassGuess(model, classifier, shape, is_of_strokes, probabilities)
