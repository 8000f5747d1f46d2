"""Controls for a sketch: its proportions, and a button for the subject that it resembles."""

from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker, Qt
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
_MIN_PROBABILITY = 0.6  # for another subject to be offered
_OFFERS = {"figures": "A Person?", "mammals": "A Mammal?", "birds": "A Bird?", "fish": "A Fish?"}


class SketchControls(QObject):
    """Inserts the controls into `bar`, before the action `before`, and keeps them up to date."""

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
        self.offer.setToolTip("Switch to the subject that your sketch looks most like")
        self.offer.triggered.connect(lambda: services.files.use_model(self.offer.data()))
        bar.insertAction(before, self.offer)
        # It is in no menu, so the keyboard reaches it only by Tab.
        bar.widgetForAction(self.offer).setFocusPolicy(Qt.FocusPolicy.TabFocus)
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
            inputs = layer.sketch, layer.model
            scheduler.submit(self, Job("Reading the sketch", work, self._show_offer, inputs))

    def _show_offer(self, probabilities: dict[str, float]) -> None:
        likeliest = max(probabilities, key=lambda subject: probabilities[subject])
        model = self._editor.model
        is_other = model is not None and likeliest not in (GENERAL_MODEL, subject_of(model))
        self.offer.setVisible(is_other and probabilities[likeliest] >= _MIN_PROBABILITY)
        self.offer.setText(_OFFERS.get(likeliest, ""))
        self.offer.setData(likeliest)
