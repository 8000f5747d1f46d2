"""The views of which classes use which units: all in a heat map, or two side by side."""

import math
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from shapebm.inspection.activations import UnitSharing
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import ColourBar, InspectorView, Plot, offer_classes
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import ElidedLabel, hbox, narrow_combo_box, plain_label, vbox
from shapebm_app.ui.widgets.painting import colour_table
from shapebm_app.ui.widgets.tiles import WeightTiles

NO_CLASSES = "This needs classes: a multi-task BBP-RBM, or a data set that has some."

_NAME_WIDTH, _LONGEST_NAME = 96, 13
_HELP = "Wheel zooms; a click chooses"

_SHOWN = 10


class _ClassAxis(pg.AxisItem):  # type: ignore[misc]
    """Names as many rows as there is room for."""

    names: tuple[str, ...] = ()

    def tickValues(self, minVal: float, maxVal: float, size: float) -> Any:  # noqa: N802, N803
        low, high = sorted((minVal, maxVal))
        step = max(math.ceil((high - low) * 14 / max(size, 1)), 1)
        return [
            (step, [row + 0.5 for row in range(0, len(self.names), step) if low < row + 0.5 < high])
        ]

    def tickStrings(self, values: list[float], *_: object) -> list[str]:  # noqa: N802
        return [self.names[int(value)][:_LONGEST_NAME] for value in values]


class HeatMapView(InspectorView):
    """Classes by units. Those that use like units lie together, as do the units that they share."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self._axis = _ClassAxis("left")
        self.plot = Plot("Classes by units", axisItems={"left": self._axis})
        self.image = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
        self.reading, self._colour_bar = ElidedLabel(), ColourBar(toolbox)
        self._lines = pg.InfiniteLine(angle=90), pg.InfiniteLine(angle=0)
        self._lay_out()
        self.plot.scene().sigMouseMoved.connect(self._read)
        self.plot.scene().sigMouseClicked.connect(lambda event: self.choose_at(event.scenePos()))
        for signal in inspection.unit_changed, inspection.class_changed:
            signal.connect(self._mark)

    @property
    def _sharing(self) -> UnitSharing | None:
        return self.subject.sharing if self.subject else None

    def refresh(self) -> None:
        sharing, box = self._sharing, self.plot.getViewBox()
        self.plot.set_theme(self.toolbox.theme)
        self.image.setVisible(sharing is not None)
        self._colour_bar.setVisible(sharing is not None)
        self._axis.names = tuple(sharing.names[r] for r in sharing.class_order) if sharing else ()
        self._axis.picture = None
        self.reading.setText(_HELP if sharing else NO_CLASSES)
        if sharing:
            ordered = sharing.values[np.ix_(sharing.class_order, sharing.unit_order)]
            is_resized = self.image.image is None or self.image.image.shape != ordered.shape
            self.image.setImage(ordered, levels=(0, 1))
            if is_resized:
                box.setLimits(xMin=0, yMin=0, xMax=ordered.shape[1], yMax=len(ordered), minYRange=1)
                box.setRange(QRectF(0, 0, *ordered.shape[::-1]), padding=0)
            colours = colour_table(self.image.getColorMap())
            self._colour_bar.show_scale(colours, "0", sharing.measure, "1")
        self._mark()

    def table(self) -> Table | None:
        subject, sharing = self.subject, self._sharing
        if not (subject and sharing):
            return None
        return Table(sharing.values, subject.names, {"class": sharing.names})

    def choose_at(self, position: QPointF) -> None:
        if cell := self._cell_at(position):
            self.inspection.choose_class(cell[0])
            self.inspection.choose_unit(cell[1])

    def _cell_at(self, position: QPointF) -> tuple[int, int] | None:
        """The class and the unit."""
        sharing, box = self._sharing, self.plot.getViewBox()
        point = box.mapSceneToView(position)
        if not (sharing and box.sceneBoundingRect().contains(position)):
            return None
        row = sharing.class_order.take(int(point.y()), mode="clip")
        return int(row), int(sharing.unit_order.take(int(point.x()), mode="clip"))

    def _read(self, position: QPointF) -> None:
        if (subject := self.subject) and (sharing := self._sharing):
            text = _HELP
            if cell := self._cell_at(position):
                where = f"{sharing.names[cell[0]]}, {subject.names[cell[1]]}"
                text = f"{where}: {sharing.values[cell]:.2f}"
            self.reading.setText(text)

    def _mark(self) -> None:
        sharing, inspection = self._sharing, self.inspection
        for line in self._lines:
            line.setVisible(sharing is not None and inspection.unit is not None)
        if sharing and inspection.unit is not None:
            self._lines[0].setValue((sharing.unit_order == inspection.unit).argmax() + 0.5)
            self._lines[1].setValue((sharing.class_order == inspection.class_row).argmax() + 0.5)

    def _lay_out(self) -> None:
        self.image.setColorMap("viridis")
        self.plot.addItem(self.image)
        for line in self._lines:
            line.setPen("#ff4d6d", style=Qt.PenStyle.SolidLine)
            self.plot.addItem(line, ignoreBounds=True)
        self.plot.invertY()
        self.plot.getPlotItem().setContentsMargins(0, 6, 2, 6)
        self.plot.setMouseEnabled(True, True)
        self.plot.hideAxis("bottom")
        self._axis.setWidth(_NAME_WIDTH)
        self._axis.setStyle(tickLength=3, textFillLimits=[(0, 2)])
        self.set_rows((self.plot, 1), hbox(self._colour_bar, self.reading))


class TwoClassesView(InspectorView):
    """The units that two classes share, and those that each has to itself."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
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
            placed = [subject.units.picture_on_grid(unit) for unit in self._units[-1]]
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
        groups = vbox(spacing=1)
        for title, strip in zip(self.titles, self.strips, strict=True):
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            groups.addWidget(title)
            groups.addWidget(strip, stretch=1)
        self.set_rows(hbox(self.first, self.second), (hbox((self.plot, 4), (groups, 5)), 1))
