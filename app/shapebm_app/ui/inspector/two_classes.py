"""The view of what two classes share, and of what each has to itself."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.heat_map import NO_CLASSES
from shapebm_app.ui.inspector.inspection import Inspection
from shapebm_app.ui.inspector.view import Plot, View, offer_classes
from shapebm_app.ui.labels import narrow_combo_box, plain_label
from shapebm_app.ui.tiles import WeightTiles
from shapebm_app.ui.toolbox import Toolbox

_SHOWN = 10


class TwoClassesView(View):
    def __init__(self, inspection: Inspection, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.first, self.second = narrow_combo_box("First class"), narrow_combo_box("Second class")
        self.plot, self._dots = Plot("Each unit's use by the two"), pg.ScatterPlotItem(pen=None)
        self.titles = [plain_label() for _ in range(3)]
        self.strips = [
            WeightTiles(toolbox, name, can_choose=True)
            for name in ("Only the first class", "Both classes", "Only the second class")
        ]
        self._units: list[NDArray[np.intp]] = []
        self._lay_out()
        self.first.activated.connect(lambda: inspection.choose_class(self.first.currentData()))
        self.second.activated.connect(self.refresh)
        inspection.class_changed.connect(self.refresh)
        inspection.unit_changed.connect(self._mark)
        self._dots.sigClicked.connect(self._choose_dot)
        for place, strip in enumerate(self.strips):
            strip.chosen.connect(partial(self._choose_tile, place))

    def refresh(self) -> None:
        subject, theme = self.subject, self.toolbox.theme
        sharing = subject.sharing if subject else None
        can_compare = bool(sharing and len(sharing.names) > 1)
        widgets: list[QWidget] = [
            self.first,
            self.second,
            self.plot,
            *self.strips,
            *self.titles[1:],
        ]
        for widget in widgets:
            widget.setVisible(can_compare)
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

        groups, layer = sharing.compare(first, second), subject.units.layers[0]
        whose = f"only for {sharing.names[first]}", "for both", f"only for {sharing.names[second]}"
        colours = np.full(len(subject.units), pg.mkBrush(theme.line), object)
        tints = theme.on, theme.stick, theme.accent
        for place, units in enumerate(groups):
            colours[units] = pg.mkBrush(tints[place])
            self._units.append(units[units < subject.model.geometry.hidden_units][:_SHOWN])
            placed = [subject.units.placed(unit) for unit in self._units[-1]]
            self.strips[place].show_weights(
                np.reshape(placed, (-1, *subject.model.size)), layer.reach
            )
            self.titles[place].setText(f"{len(units):,} {whose[place]}")
            self.titles[place].setStyleSheet(f"color: {tints[place]}")
        self._dots.setData(sharing.values[first], sharing.values[second], brush=colours, size=5)
        self.plot.set_theme(theme)
        self.plot.setLabels(
            bottom=f"{sharing.measure}, first class", left=f"{sharing.measure}, second"
        )
        self._mark()

    def table(self) -> Table | None:
        if not (self._units and self.subject and (sharing := self.subject.sharing)):
            return None
        rows = [self.first.currentData(), self.second.currentData()]
        names = [sharing.names[row] for row in rows]
        return Table(sharing.values[rows].T, names, {"unit": self.subject.names})

    def _choose_tile(self, place: int, number: int) -> None:
        self.inspection.choose_unit(int(self._units[place][number]))

    def _choose_dot(self, _: object, dots: Any) -> None:
        self.inspection.choose_unit(int(dots[0].index()))

    def _mark(self) -> None:
        for strip, units in zip(self.strips, self._units, strict=False):
            strip.mark(next(iter(np.flatnonzero(units == self.inspection.unit).tolist()), -1))

    def _lay_out(self) -> None:
        self.plot.addItem(self._dots)
        self.plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.04)
        self.plot.setToolTip("A dot for each unit. A class uses those above one half.")
        for side in "left", "bottom":
            self.plot.getAxis(side).setTicks([[(0, "0"), (0.5, "\u00bd"), (1, "1")]])
        above, sides, groups = QHBoxLayout(), QHBoxLayout(), QVBoxLayout()
        above.addWidget(self.first)
        above.addWidget(self.second)
        groups.setSpacing(1)
        for title, strip in zip(self.titles, self.strips, strict=True):
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            groups.addWidget(title)
            groups.addWidget(strip, stretch=1)
        sides.addWidget(self.plot, stretch=4)
        sides.addLayout(groups, stretch=5)
        self.column.addLayout(above)
        self.column.addLayout(sides, stretch=1)
