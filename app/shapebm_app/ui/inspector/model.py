"""The state that one pane's views share: the model, the chosen unit and class, and activations."""

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.inspection.inspected import InspectedModel
from shapebm.live.snapshot import resize_probabilities
from shapebm.sampling.evidence import Evidence
from shapebm.weight_colours import colour_limit, weight_levels
from shapebm_app.document.edits import drawing
from shapebm_app.ui.services import Services

_LIVE_MS = 120  # between updates of the activations; more of them would slow the painting


class InspectorModel(QObject):
    subject_changed = Signal()
    unit_changed = Signal()
    class_changed = Signal()
    live_changed = Signal()
    spotlight_changed = Signal()

    def __init__(self, services: Services, parent: QObject) -> None:
        super().__init__(parent)
        self.editor = editor = services.editor
        self._player = services.chain_player
        self.subject: InspectedModel | None = None
        self.unit: int | None = None
        self.class_row = 0  # a row of the subject's `sharing`
        self.live: Floats = np.zeros(0, np.float32)  # each unit's activation by the drawing
        self.spotlight: Labels | None = None
        self._shape: Labels | None = None  # the drawing, on the subject's grid
        self._effect: Floats | None = None
        self._is_active, self._shows_on_canvas = False, True
        self._editor_class: str | None = None
        self._timer = QTimer(self, interval=_LIVE_MS, singleShot=True)
        self._timer.timeout.connect(self._on_drawing_changed)
        for signal in editor.sampling.update_arrived, editor.picture_changed, self._player.moved:
            signal.connect(self._schedule_update)
        for signal in editor.history_changed, editor.document_replaced:
            signal.connect(self._on_constraints_changed)

    @property
    def is_editors_model(self) -> bool:
        """Whether the inspected model is the one that the editor draws with."""
        model, subject = self.editor.model, self.subject
        return bool(model and subject and model.fingerprint == subject.model.fingerprint)

    @property
    def forced(self) -> dict[int, bool]:
        model = self.editor.model if self.is_editors_model else None
        return dict(self.editor.layer.constraints.forced_units(model))

    def set_subject(self, subject: InspectedModel | None) -> None:
        """Show another model. The chosen unit and class are kept if the new model has them."""
        before, self.subject = self.subject, subject
        if not (before and subject and before.model.geometry == subject.model.geometry):
            self.unit = None
        name = before.sharing.names[self.class_row] if before and before.sharing else None
        rows = (self._row_of(each) for each in (name, self.editor.layer.constraints.class_name))
        self.class_row = next((row for row in rows if row is not None), 0)
        self._shape = self._effect = None
        self.live = np.zeros(len(subject.units) if subject else 0, np.float32)
        self._read_drawing()
        self.subject_changed.emit()
        self._update_spotlight()

    def choose_unit(self, unit: int | None) -> None:
        self.unit, self._effect = unit, None
        self.unit_changed.emit()
        self._update_spotlight()

    def choose_class(self, row: int) -> None:
        self.class_row = row
        self.class_changed.emit()

    def load_example(self, row: int) -> None:
        """Put the surveyed shape number `row` on the canvas."""
        if self.subject and (survey := self.subject.survey):
            editor, name = self.editor, survey.class_names[survey.classes[row]]
            editor.apply(drawing.load_shape, survey.shapes[row], name)

    def set_active(self, is_active: bool) -> None:
        self._is_active = is_active
        self._schedule_update()
        self._update_spotlight()

    def set_shows_on_canvas(self, shows: bool) -> None:
        self._shows_on_canvas = shows
        self._update_spotlight()

    def effect(self) -> Floats | None:
        """The effect of the chosen unit on the drawing, as `forcing_effect` gives it."""
        from shapebm.inspection.units import forcing_effect

        subject, shape, unit = self.subject, self._shape, self.unit
        if self._effect is None and subject and shape is not None and unit is not None:
            evidence = (
                self.editor.sampling.conditioning.evidence if self.is_editors_model else Evidence()
            )
            self._effect = forcing_effect(subject.machine, shape, evidence, unit)
        return self._effect

    def _row_of(self, name: str | None) -> int | None:
        names = self.subject.sharing.names if self.subject and self.subject.sharing else ()
        own = self.subject.model.find_class(name) if self.subject else None
        own = own or name
        return names.index(own) if own in names else None

    def _schedule_update(self) -> None:
        if self._is_active and not self._timer.isActive():
            self._timer.start()

    def _on_drawing_changed(self) -> None:
        if self._read_drawing():
            self.live_changed.emit()
            if self.unit in self.forced:
                self._update_spotlight()

    def _on_constraints_changed(self) -> None:
        name = self.editor.layer.constraints.class_name
        if name != self._editor_class and (row := self._row_of(name)) is not None:
            self.choose_class(row)
        self._editor_class, self._effect = name, None
        if self._is_active:
            self.live_changed.emit()
            self._update_spotlight()

    def _read_drawing(self) -> bool:
        """Compute the activations for the shape on the canvas. Returns whether it changed."""
        subject, shown = self.subject, self.editor.sampling.chain
        conditioned = self._player.conditioned
        if conditioned and conditioned.has_run:
            shown = conditioned.snapshot(as_drawn=True)
        if subject is None or shown is None:
            return False
        shape = likeliest(resize_probabilities(shown.probabilities, subject.model.geometry)[0])
        if self._shape is not None and np.array_equal(shape, self._shape):
            return False
        self._shape, self._effect, self.live = shape, None, subject.encode(shape[None])[0]
        return True

    def _update_spotlight(self) -> None:
        """Update the canvas overlay: the chosen unit's filter, or its effect while forced."""
        self.spotlight, subject, unit = None, self.subject, self.unit
        if subject and unit is not None and self._is_active and self._shows_on_canvas:
            if unit in self.forced and (effect := self.effect()) is not None:
                signed = effect if self.forced[unit] else -effect
                self.spotlight = weight_levels(signed, colour_limit(effect))
            else:
                reach = subject.units.locate(unit)[0].reach
                self.spotlight = weight_levels(subject.units.picture_on_grid(unit), reach)
        self.spotlight_changed.emit()
