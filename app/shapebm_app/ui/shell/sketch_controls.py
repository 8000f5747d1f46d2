"""The controls that only a sketch has: its proportions, and the subject that it looks like."""

from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar

from shapebm.sketching.drawing import subject_of
from shapebm.sketching.lines import lines_of
from shapebm.sketching.reading import subject_probabilities
from shapebm.storage.model_file import GENERAL_MODEL
from shapebm_app.document.edits import sketching
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.scheduler import Job
from shapebm_app.ui.widgets.controls import plain_label, slider

_TICKS, _SLIDER_WIDTH = 10, 70
_SURE = 0.6  # the probability from which another subject is offered
_OFFERS = {"figures": "A Person?", "mammals": "A Mammal?", "birds": "A Bird?", "fish": "A Fish?"}


class SketchControls(QObject):
    """They go into `bar`, before the action `before`."""

    def __init__(self, services: Services, bar: QToolBar, before: QAction) -> None:
        super().__init__(bar)
        self._services, self._editor = services, services.editor
        self.proportions = slider("Proportions", 0, _TICKS)
        self.proportions.setFixedWidth(_SLIDER_WIDTH)
        self.proportions.setToolTip("The shape's proportions: as you drew them, or natural ones")
        self.proportions.valueChanged.connect(self._set_proportions)
        self.proportions.sliderReleased.connect(self._editor.end_drag)
        widgets = plain_label(" As drawn "), self.proportions, plain_label(" Natural ")
        self._shown = [bar.insertWidget(before, widget) for widget in widgets]
        self.offer = QAction(self, visible=False)
        self.offer.setToolTip("Draw it with the subject that the sketch looks most like")
        self.offer.triggered.connect(lambda: services.files.use_model(self.offer.data()))
        bar.insertAction(before, self.offer)
        self._editor.history_changed.connect(self._refresh)
        self._refresh()

    def _set_proportions(self, ticks: int) -> None:
        self._editor.apply(sketching.set_naturalness, ticks / _TICKS)
        if not self.proportions.isSliderDown():
            self._editor.end_drag()

    def _refresh(self) -> None:
        layer, scheduler = self._editor.layer, self._services.scheduler
        for action in self._shown:
            action.setVisible(bool(layer.live_sketch))
        with QSignalBlocker(self.proportions):
            self.proportions.setValue(round(layer.naturalness * _TICKS))
        if not (layer.live_sketch and layer.model):
            scheduler.cancel(self)
            self.offer.setVisible(False)
        elif not self._editor.is_editing:
            work = partial(subject_probabilities, lines_of(layer.sketch))
            question = layer.sketch, layer.model
            scheduler.submit(self, Job("Reading the sketch", work, self._show_offer, question))

    def _show_offer(self, probabilities: dict[str, float]) -> None:
        likeliest, model = max(probabilities, key=probabilities.__getitem__), self._editor.model
        is_other = model is not None and likeliest not in (GENERAL_MODEL, subject_of(model))
        self.offer.setVisible(is_other and probabilities[likeliest] >= _SURE)
        self.offer.setText(_OFFERS.get(likeliest, ""))
        self.offer.setData(likeliest)
