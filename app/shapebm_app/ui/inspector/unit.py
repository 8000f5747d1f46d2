"""The view of one hidden unit: its filter, examples, statistics and effect."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QTabWidget, QWidget

from shapebm import plots
from shapebm.arrays import Floats
from shapebm.weight_colours import colour_limit
from shapebm_app.document.edits import drawing
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import FigureMaker, InspectorView, Plot
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.class_bars import ClassBars
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    hbox,
    plain_label,
    side_by_side,
    tool_button,
    vbox,
)
from shapebm_app.ui.widgets.tiles import ShapeTiles, WeightTiles

_EXAMPLES, _BINS, _HEIGHT, _FILTER_WIDTH = 10, 25, 210, 116
_STATES = {"Off": False, "Free": None, "On": True}
_ONLY_IN_EDITOR = "Only units of the editor's own model can be forced"


class UnitView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.title, self.facts = plain_label(), ElidedLabel()
        self.effect_size = plain_label(quiet=True)
        self.meaning = ElidedLabel(Qt.AlignmentFlag.AlignLeft)
        self.filter, self.effect = WeightTiles(toolbox, "Filter"), WeightTiles(toolbox, "Effect")
        self.places = WeightTiles(toolbox, "The filter's places", can_choose=True)
        self.examples = ShapeTiles(toolbox, "Strongest examples", can_choose=True)
        self.histograms = {name: Plot(name) for name in ("Weights", "Activations")}
        self.classes, self.tabs = ClassBars(), QTabWidget()
        self.on_canvas = QCheckBox("On canvas")
        self.dismiss = tool_button("\u00d7", "Close the unit")
        self.force = {
            on: tool_button(text, checkable=True, flat=False) for text, on in _STATES.items()
        }
        self._example_rows: list[int] = []
        self._lay_out()

        inspection.unit_changed.connect(self.refresh)
        inspection.live_changed.connect(self._on_drawing_changed)
        self.tabs.currentChanged.connect(self._on_drawing_changed)
        self.on_canvas.toggled.connect(inspection.set_shows_on_canvas)
        self.dismiss.clicked.connect(lambda: inspection.choose_unit(None))
        self.places.chosen.connect(self._choose_place)
        self.examples.chosen.connect(self._load_example)
        for on, button in self.force.items():
            button.clicked.connect(partial(self._force, on))

    def refresh(self) -> None:
        subject, unit = self.subject, self.inspection.unit
        if subject is None or unit is None:
            return
        layer, number, place = subject.units.locate(unit)
        survey = subject.survey
        name = subject.names[unit]
        self.title.setText(f"{name}, dead" if subject.is_dead[unit] else name)
        self.filter.show_pictures(layer.coloured(np.array([number])))
        self.meaning.setText(layer.meaning)
        places = np.stack([subject.units.picture_on_grid(each) for each in layer.units[number]])
        self.places.show_weights(places, layer.reach, place)
        self.tabs.setTabVisible(self.tabs.indexOf(self.places), len(places) > 1)

        self._example_rows = survey.strongest_examples(unit, _EXAMPLES).tolist() if survey else []
        shapes = survey.shapes[self._example_rows] if survey else np.zeros((0, 1, 1), np.uint8)
        self.examples.show_shapes(shapes, subject.model)
        weights = layer.weights[number]
        widest = float(np.abs(weights).max()) or 1
        self._plot("Weights", weights, -widest, widest)
        self._plot("Activations", survey.activations[:, unit] if survey else weights[:0], 0, 1)
        columns = subject.use_by_class(unit)
        self.classes.show_columns(columns)
        self.tabs.setTabVisible(self.tabs.indexOf(self.classes), bool(columns))
        self._on_drawing_changed()

    def figure(self) -> FigureMaker | None:
        subject, unit = self.subject, self.inspection.unit
        if subject is None or unit is None:
            return None
        return lambda: plots.unit_figure(subject, unit)

    def _on_drawing_changed(self) -> None:
        subject, inspection, unit = self.subject, self.inspection, self.inspection.unit
        if subject is None or unit is None:
            return
        usage = f", usage {subject.survey.usage[unit]:.2f}" if subject.survey else ""
        self.facts.setText(f"Activation {inspection.live[unit]:.2f}{usage}")
        self.force[inspection.forced.get(unit)].setChecked(True)
        for text, on in _STATES.items():
            self.force[on].setEnabled(inspection.is_editors_model)
            tip = "Do not force the unit" if on is None else f"Force the unit {text.lower()}"
            self.force[on].setToolTip(tip if inspection.is_editors_model else _ONLY_IN_EDITOR)
        if self.effect.isVisible() and (effect := inspection.effect()) is not None:
            self.effect.show_weights(effect[None], colour_limit(effect))
            gained, lost = effect.clip(min=0).sum(), abs(effect.clip(max=0).sum())
            self.effect_size.setText(
                f"On, rather than off, it adds {gained:.1f} pixels (orange) to this shape, "
                f"and takes {lost:.1f} (blue) from it."
            )

    def _plot(self, name: str, values: Floats, least: float, most: float) -> None:
        plot, theme = self.histograms[name], self.toolbox.theme
        counts, edges = np.histogram(values, _BINS, (least, most))
        plot.clear()
        plot.set_theme(theme)
        plot.addItem(
            pg.BarGraphItem(
                x0=edges[:-1], x1=edges[1:], height=counts, brush=theme.quiet_text, pen=theme.paper
            )
        )
        plot.setTitle(name, color=theme.quiet_text, size="9pt")
        plot.setRange(xRange=(least, most), yRange=(0, max(counts.max(), 1)), padding=0.05)
        ticks = np.linspace(least, most, 5)[1:4] if least else (least, most / 2, most)
        plot.getAxis("bottom").setTicks([[(tick, f"{tick:.2g}") for tick in ticks]])

    def _force(self, on: bool | None, *_: object) -> None:
        if self.inspection.unit is not None:
            self.inspection.editor.apply(drawing.force_units, [self.inspection.unit], on)

    def _choose_place(self, place: int) -> None:
        if self.subject and self.inspection.unit is not None:
            layer, number, _ = self.subject.units.locate(self.inspection.unit)
            self.inspection.choose_unit(int(layer.units[number, place]))

    def _load_example(self, number: int) -> None:
        self.examples.mark(number)
        self.inspection.load_example(self._example_rows[number])

    def _lay_out(self) -> None:
        self.setFixedHeight(_HEIGHT)
        self.on_canvas.setChecked(True)
        self.on_canvas.setToolTip(
            "Draw its filter over the shape, or while it is forced, its effect"
        )
        self.examples.setToolTip("The shapes that turn it on most. A click loads one.")
        self.places.setToolTip("The patches share this filter; each has a unit of its own")
        self.filter.setFixedWidth(_FILTER_WIDTH)
        self.effect_size.setWordWrap(True)
        for plot in self.histograms.values():
            plot.hideAxis("left")
        pages: dict[str, QWidget] = {
            "Shapes": self.examples,
            "Spread": side_by_side(*self.histograms.values(), stretch=1),
            "Classes": self.classes,
            "Places": self.places,
            "Effect": side_by_side(self.effect, self.effect_size, stretch=1),
        }
        for title, page in pages.items():
            self.tabs.addTab(page, title)
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        group = QButtonGroup(self)
        for button in self.force.values():
            group.addButton(button)
        left = vbox((self.filter, 1), hbox(*self.force.values(), spacing=0))
        heading = hbox(self.title, self.facts, self.on_canvas, self.dismiss)
        self.set_rows(heading, (hbox(left, (self.tabs, 1)), 1), self.meaning)
