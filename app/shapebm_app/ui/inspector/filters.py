"""The Filters view: a layer's filters in a grid, sorted and filtered by a measure."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from shapebm import plots
from shapebm.arrays import Floats
from shapebm.inspection.inspected import UnitMeasure, rank_filters
from shapebm.inspection.units import FilterSet
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.filter_grid import FilterGrid
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import (
    ColourBar,
    FigureMaker,
    InspectorView,
    force_button,
    offer_classes,
)
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    hbox,
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    tool_button,
)
from shapebm_app.ui.widgets.painting import weight_colours

_TICKS, _TILE_SIDE = 100, 70
_OF_ONE_CLASS = UnitMeasure.CLASS, UnitMeasure.PARTS
_WHICH = ("All", "Living", "Dead")


class FiltersView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.grid = FilterGrid(toolbox, self._describe, _TILE_SIDE)
        self.colour_bar = ColourBar(toolbox)
        self.layers = narrow_combo_box("Layer", letters=6)
        self.measures = narrow_combo_box("Sort by", letters=9)
        self.classes = narrow_combo_box("Class", letters=6)
        self.which = narrow_combo_box("Dead units", letters=3)
        self.reverse = tool_button("\u21c5", "Least first", checkable=True)
        self.resort = tool_button("\u21bb", "Sort again, for the shape that is on the canvas now")
        self.force = force_button(inspection, "Force all the listed units", self._listed_units)
        # a snapshot, so that the order stays fixed while painting
        self._sorted_by = inspection.live
        self.least = QSlider(Qt.Orientation.Horizontal)
        self._layer: FilterSet | None = None
        self._is_order_chosen = False  # by the user
        self.meaning = ElidedLabel(Qt.AlignmentFlag.AlignLeft)
        self.threshold, self.count = plain_label(quiet=True), ElidedLabel()
        self._lay_out()

        self.grid.filter_chosen.connect(self._choose)
        self.classes.activated.connect(lambda: inspection.choose_class(self.classes.currentData()))
        for signal in self.layers.activated, self.measures.activated, self.reverse.toggled:
            signal.connect(self._start_over)
        for signal in self.which.activated, self.least.valueChanged, inspection.live_changed:
            signal.connect(self._arrange)
        self.measures.activated.connect(self._keep_order)
        self.resort.clicked.connect(self._sort_again)
        inspection.class_changed.connect(self.refresh)
        inspection.unit_changed.connect(self._reveal)

    @property
    def layer(self) -> FilterSet | None:
        return self._layer if self.subject else None

    def refresh(self) -> None:
        if subject := self.subject:
            place = max(self.layers.currentIndex(), 0) % len(subject.layers)
            self.layers.clear()
            self.layers.addItems([layer.title for layer in subject.layers])
            self.layers.setCurrentIndex(place)
            self.layers.setVisible(len(subject.layers) > 1)
            names = subject.sharing.names if subject.sharing else ()
            offer_classes(self.classes, names, self.inspection.class_row)
            if not self._is_order_chosen:
                usual = UnitMeasure.PARTS if subject.model.classes else UnitMeasure.NORM
                self.measures.setCurrentIndex(self.measures.findData(usual))
        self._sort_again()
        self._reveal()

    def figure(self) -> FigureMaker | None:
        """A figure of every listed filter, including those that are scrolled out of view."""
        subject, layer, order = self.subject, self.layer, self.grid.order
        if not (subject and layer):
            return None
        return lambda: plots.filters_figure(subject, layer, order)

    def table(self) -> Table | None:
        if not ((subject := self.subject) and self.layer):
            return None
        columns = {self._title(measure): values for measure, values in self._values().items()}
        columns["Dead"] = subject.is_dead.astype(np.float32)
        units = self._listed_units()
        values = np.stack(list(columns.values()), axis=1)[units]
        return Table(values, list(columns), {"unit": [subject.names[unit] for unit in units]})

    def _values(self) -> dict[UnitMeasure, Floats]:
        subject, inspection = self.subject, self.inspection
        return subject.measures(inspection.live, inspection.class_row) if subject else {}

    def _title(self, measure: UnitMeasure) -> str:
        if measure is UnitMeasure.CLASS and self.subject and (sharing := self.subject.sharing):
            return f"{sharing.measure} for {sharing.names[self.inspection.class_row]}"
        return measure.title

    def _keep_order(self) -> None:
        self._is_order_chosen = True

    def _start_over(self) -> None:
        self.least.setValue(0)
        self.grid.verticalScrollBar().setValue(0)
        self._sort_again()
        self._mark()

    def _sort_again(self) -> None:
        self._sorted_by = self.inspection.live
        self._choose_layer()
        self._arrange()

    def _choose_layer(self) -> None:
        """Set the layer to show. When sorted by a class, filters are drawn over its mean shape."""
        self._layer = None
        if subject := self.subject:
            self._layer = subject.layers[self.layers.currentIndex()]
            if self.measures.currentData() in _OF_ONE_CLASS:
                self._layer = subject.over_class(self._layer, self.inspection.class_row)
        self.meaning.setText(self._layer.meaning if self._layer else "")

    def _listed_units(self) -> NDArray[np.intp]:
        return self.layer.units[self.grid.order].ravel() if self.layer else np.zeros(0, np.intp)

    def _arrange(self) -> None:
        subject, layer, live = self.subject, self.layer, self.inspection.live
        if not (subject and layer):
            self.grid.show_filters(None, np.zeros(0, np.intp), live, np.zeros(0, bool), {})
            self.count.clear()
            return
        measure, is_dead = self.measures.currentData(), subject.is_dead
        is_live = measure is UnitMeasure.ACTIVATION
        values = self._sorted_by if is_live else self._values().get(measure)
        self.resort.setVisible(is_live)
        self.classes.setVisible(measure in _OF_ONE_CLASS and values is not None)
        remark = "" if values is not None else "; unsorted, as this needs classes or data"
        values = np.zeros_like(live) if values is None else values
        greatest = values[layer.units].max() if measure is UnitMeasure.NORM else 1
        least = greatest * self.least.value() / _TICKS
        wholly_dead = np.zeros_like(is_dead)
        wholly_dead[layer.units] = is_dead[layer.units].all(axis=1, keepdims=True)
        masks = {"All": np.ones_like(is_dead), "Living": ~wholly_dead, "Dead": wholly_dead}
        is_wanted = masks[self.which.currentText()]
        is_descending = not self.reverse.isChecked()
        order = rank_filters(layer, values, least, is_wanted, is_descending, is_dead & is_live)
        self.grid.show_filters(layer, order, live, is_dead, self.inspection.forced)
        self.threshold.setText(f"\u2265 {least:.2f}")
        dead = wholly_dead[layer.units[:, 0]].sum()
        counted = f"{dead:,} dead" if subject.survey else "counting the dead\u2026"
        self.count.setText(f"{len(order):,} of {len(layer.units):,}; {counted}{remark}")
        reach = f"{layer.reach:.2g}"
        self.colour_bar.show_scale(weight_colours()[:-1], f"\u2212{reach}", "0", f"+{reach}")

    def _best_unit(self, number: int) -> int:
        """The unit that scores highest among those that share the filter `number`."""
        assert self.layer
        units = self.layer.units[number]
        measure = self.measures.currentData()
        # The units of a shared filter all have the same norm, so use their activations.
        values = None if measure is UnitMeasure.NORM else self._values().get(measure)
        if values is None:
            values = self.inspection.live
        return int(units[values[units].argmax()])

    def _choose(self, number: int) -> None:
        self.inspection.choose_unit(self._best_unit(number))

    def _describe(self, number: int) -> str:
        assert self.subject
        unit = self._best_unit(number)
        lines = [
            f"{self._title(each)}: {values[unit]:.2f}" for each, values in self._values().items()
        ]
        return plain_tool_tip("\n".join([self.subject.names[unit], *lines]))

    def _reveal(self) -> None:
        subject, layer, unit = self.subject, self.layer, self.inspection.unit
        if subject and layer and unit is not None and unit not in layer.units:
            self.layers.setCurrentIndex(subject.layers.index(subject.units.locate(unit)[0]))
            self._sort_again()
        self._mark()
        self.grid.reveal(self.grid.chosen)

    def _mark(self) -> None:
        units = self.layer.units if self.layer else np.zeros((0, 1))
        holds_it = (units == self.inspection.unit).any(axis=1)
        self.grid.chosen = int(holds_it.argmax()) if holds_it.any() else -1

    def _lay_out(self) -> None:
        for place, measure in enumerate(UnitMeasure):
            self.measures.addItem(f"By {measure.title.lower()}", measure)
            self.measures.setItemData(place, measure.meaning, Qt.ItemDataRole.ToolTipRole)
        self.which.addItems(_WHICH)
        self.which.setToolTip("A dead unit responds in the same way to every shape of the data set")
        self.least.setMaximum(_TICKS)
        self.least.setToolTip("Hide the filters whose measure is below this")
        self.least.setAccessibleName("Least value")
        self.threshold.setMinimumWidth(self.fontMetrics().horizontalAdvance("\u2265 00.00"))
        self.colour_bar.setToolTip("Orange favours the shape, and blue the background")
        choices = [(control, 2) for control in (self.layers, self.measures, self.classes)]
        above = hbox(*choices, self.resort, self.reverse)
        thinning = hbox(self.which, (self.least, 1), self.threshold, self.force)
        self.set_rows(
            above, thinning, (self.grid, 1), self.meaning, hbox(self.colour_bar, self.count)
        )
