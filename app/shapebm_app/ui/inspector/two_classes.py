"""The view of the units that two classes share, and of those that each has to itself."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtWidgets import QSizePolicy, QWidget

from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.classes import NO_CLASSES
from shapebm_app.ui.inspector.filter_grid import FilterGrid
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import (
    InspectorView,
    Plot,
    by_data_box,
    force_button,
    offer_classes,
)
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import hbox, narrow_combo_box, plain_label, vbox

_TINTS = "#8d4fd6", "#14a07a", "#d6339c"  # orange and blue are the shape and the ground


class TwoClassesView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.first, self.second = narrow_combo_box("First class"), narrow_combo_box("Second class")
        self.plot, self._dots = Plot("Each unit's use by the two"), pg.ScatterPlotItem(pen=None)
        self.titles = [plain_label() for _ in range(3)]
        self.grids = [FilterGrid(toolbox, partial(self._describe, place)) for place in range(3)]
        self._units: list[NDArray[np.intp]] = []
        self.forces = [
            force_button(inspection, "Force all these units", partial(self._group, place))
            for place in range(3)
        ]
        self.by_data = by_data_box()
        self._lay_out()
        self.by_data.toggled.connect(self._show_grids)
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
        self.by_data.setVisible(bool(subject and can_compare and subject.has_data_pictures))
        self._units = []
        if not (subject and sharing and can_compare):
            self.titles[0].setText(NO_CLASSES)
            return
        first, before = self.inspection.class_row, self.second.currentText()
        second = sharing.names.index(before) if before in sharing.names else first
        if second == first:
            second = int(np.abs(sharing.values - sharing.values[first]).sum(axis=1).argmax())
        offer_classes(self.first, sharing.names, first)
        offer_classes(self.second, sharing.names, second)

        groups = sharing.compare(first, second)
        whose = f"only {sharing.names[first]}", "shared", f"only {sharing.names[second]}"
        colours = np.full(len(subject.units), pg.mkBrush(theme.line), object)
        for place, units in enumerate(groups):
            colours[units] = pg.mkBrush(_TINTS[place])
            self._units.append(units)
            self.titles[place].setText(f"{len(units):,} {whose[place]}")
            self.titles[place].setStyleSheet(f"color: {_TINTS[place]}")
        self._dots.setData(sharing.values[first], sharing.values[second], brush=colours, size=5)
        self.plot.set_theme(theme)
        self.plot.setLabels(
            bottom=f"{sharing.measure}, first class", left=f"{sharing.measure}, second"
        )
        self._show_grids()
        self._mark()

    def table(self) -> Table | None:
        if not (self._units and self.subject and (sharing := self.subject.sharing)):
            return None
        rows = [self.first.currentData(), self.second.currentData()]
        names = [sharing.names[row] for row in rows]
        return Table(sharing.values[rows].T, names, {"unit": self.subject.names})

    def _group(self, place: int) -> NDArray[np.intp]:
        return self._units[place] if self._units else np.zeros(0, np.intp)

    def _show_grids(self) -> None:
        """Patches share their filters, so each filter is shown once."""
        if subject := self.subject:
            geometry, inspection = subject.model.geometry, self.inspection
            for grid, units in zip(self.grids, self._units, strict=False):
                filters = list(
                    dict.fromkeys(units[units < geometry.hidden_units] % geometry.filters)
                )
                grid.show_filters(
                    subject.first_layer(self.by_data.isChecked()),
                    np.array(filters, np.intp),
                    inspection.live,
                    subject.is_dead,
                    inspection.forced,
                )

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
            grid.reveal(
                subject.units.locate(unit)[1]
                if subject and unit is not None and unit in units
                else -1
            )

    def _lay_out(self) -> None:
        self.plot.addItem(self._dots)
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.04)
        self.plot.setToolTip("A dot for each unit. A class uses those above one half.")
        for side in "left", "bottom":
            self.plot.getAxis(side).setTicks([[(0, "0"), (0.5, "\u00bd"), (1, "1")]])
        groups = hbox(spacing=2)
        for title, grid, force in zip(self.titles, self.grids, self.forces, strict=True):
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            groups.addLayout(vbox(title, (grid, 1), force, spacing=1), stretch=1)
        self.set_rows(
            hbox((self.first, 1), (self.second, 1), self.by_data), (self.plot, 1), (groups, 3)
        )
