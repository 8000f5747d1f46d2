"""The Two Classes view: the units that two classes share, and those that only one uses."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtWidgets import QSizePolicy, QWidget

from shapebm import plots
from shapebm.inspection.activations import USED
from shapebm.inspection.class_colours import GROUP_COLOURS
from shapebm.inspection.units import FilterSet
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.classes import NO_CLASSES
from shapebm_app.ui.inspector.filter_grid import FilterGrid
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import (
    FigureMaker,
    InspectorView,
    Plot,
    force_button,
    offer_classes,
)
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import hbox, narrow_combo_box, plain_label, vbox

_TILE_SIDE = 54


class TwoClassesView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.first, self.second = narrow_combo_box("First class"), narrow_combo_box("Second class")
        self.plot, self._dots = Plot("Each unit's use by the two"), pg.ScatterPlotItem(pen=None)
        self.titles = [plain_label() for _ in range(3)]
        self.grids = [
            FilterGrid(toolbox, partial(self._describe, place), _TILE_SIDE) for place in range(3)
        ]
        self._units: list[NDArray[np.intp]] = []
        self.forces = [
            force_button(inspection, "Force all these units", partial(self._group, place))
            for place in range(3)
        ]
        self._layers: list[FilterSet] = []
        self._lay_out()
        self.first.activated.connect(lambda: inspection.choose_class(self.first.currentData()))
        self.second.activated.connect(self.refresh)
        inspection.class_changed.connect(self.refresh)
        inspection.unit_changed.connect(self._mark)
        self._dots.sigClicked.connect(self._choose_dot)
        inspection.live_changed.connect(self._show_grids)
        for place, grid in enumerate(self.grids):
            grid.filter_chosen.connect(partial(self._choose_filter, place))

    def refresh(self) -> None:
        subject, theme = self.subject, self.toolbox.theme
        sharing = subject.sharing if subject else None
        can_compare = bool(sharing and len(sharing.names) > 1)
        widgets: list[QWidget] = [
            self.first,
            self.second,
            self.plot,
            *self.grids,
            *self.forces,
            *self.titles[1:],
        ]
        for widget in widgets:
            widget.setVisible(can_compare)
        self._units, self._layers = [], []
        if not (subject and sharing and can_compare):
            self.titles[0].setText(NO_CLASSES)
            return
        first, before = self.inspection.class_row, self.second.currentText()
        second = sharing.names.index(before) if before in sharing.names else first
        if second == first:
            distances = np.abs(sharing.values - sharing.values[first]).sum(axis=1)
            distances[first] = np.inf
            second = int(distances.argmin())  # the most similar class
        offer_classes(self.first, sharing.names, first)
        offer_classes(self.second, sharing.names, second)

        groups = sharing.compare(first, second)
        self._layers = [subject.over_class(subject.layers[0], n) for n in (first, first, second)]
        whose = f"only {sharing.names[first]}", "shared", f"only {sharing.names[second]}"
        colours = np.full(len(subject.units), pg.mkBrush(theme.line), object)
        for place, units in enumerate(groups):
            colours[units] = pg.mkBrush(GROUP_COLOURS[place])
            self._units.append(units)
            self.titles[place].setText(f"{len(units):,} {whose[place]}")
            self.titles[place].setStyleSheet(f"color: {GROUP_COLOURS[place]}")
        self._dots.setData(sharing.values[first], sharing.values[second], brush=colours, size=5)
        self.plot.set_theme(theme)
        self.plot.setLabels(
            bottom=f"{sharing.measure}, first class", left=f"{sharing.measure}, second"
        )
        self._show_grids()
        self._mark()

    def figure(self) -> FigureMaker | None:
        if not (self._units and (subject := self.subject)):
            return None
        first, second = self.first.currentData(), self.second.currentData()
        return lambda: plots.two_classes_figure(subject, first, second)

    def table(self) -> Table | None:
        if not (self._units and self.subject and (sharing := self.subject.sharing)):
            return None
        rows = [self.first.currentData(), self.second.currentData()]
        names = [sharing.names[row] for row in rows]
        return Table(sharing.values[rows].T, names, {"unit": self.subject.names})

    def _group(self, place: int) -> NDArray[np.intp]:
        return self._units[place] if self._units else np.zeros(0, np.intp)

    def _show_grids(self) -> None:
        if subject := self.subject:
            live, forced = self.inspection.live, self.inspection.forced
            for grid, units, layer in zip(self.grids, self._units, self._layers, strict=False):
                filters = subject.units.first_layer_filters(units)
                grid.show_filters(layer, filters, live, subject.is_dead, forced)

    def _unit_of(self, place: int, number: int) -> int:
        assert self.subject
        units = self._units[place]
        return int(units[np.isin(units, self.subject.units.layers[0].units[number])][0])

    def _describe(self, place: int, number: int) -> str:
        return self.subject.names[self._unit_of(place, number)] if self.subject else ""

    def _choose_filter(self, place: int, number: int) -> None:
        self.inspection.choose_unit(self._unit_of(place, number))

    def _choose_dot(self, _: object, dots: Any) -> None:
        self.inspection.choose_unit(int(dots[0].index()))

    def _mark(self) -> None:
        subject, unit = self.subject, self.inspection.unit
        for grid, units in zip(self.grids, self._units, strict=False):
            if subject and unit is not None and unit in units:
                grid.reveal(subject.units.locate(unit)[1])
            else:
                grid.reveal(-1)

    def _lay_out(self) -> None:
        self.plot.addItem(self._dots)
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.04)
        self.plot.setToolTip(f"A dot for each unit. A class uses those above {USED}.")
        for side in "left", "bottom":
            self.plot.getAxis(side).setTicks([[(0, "0"), (USED, str(USED)), (1, "1")]])
        groups = hbox(spacing=2)
        for title, grid, force in zip(self.titles, self.grids, self.forces, strict=True):
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            groups.addLayout(vbox(title, (grid, 1), force, spacing=1), stretch=1)
        self.set_rows(hbox((self.first, 1), (self.second, 1)), (self.plot, 1), (groups, 3))
