"""The view of which classes use which units."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QHBoxLayout

from shapebm.inspection.activations import Sharing
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.inspection import Inspection
from shapebm_app.ui.inspector.view import ColourBar, Plot, View
from shapebm_app.ui.labels import ElidedLabel
from shapebm_app.ui.picture import colour_table
from shapebm_app.ui.toolbox import Toolbox

NO_CLASSES = "This needs classes: a multi-task BBP-RBM, or a data set that has some."

_NAME_WIDTH, _LONGEST_NAME = 96, 13
_HELP = "Wheel zooms; a click chooses"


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


class HeatMapView(View):
    """Classes that use like units lie together, and so do the units that they share."""

    def __init__(self, inspection: Inspection, toolbox: Toolbox) -> None:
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
    def _sharing(self) -> Sharing | None:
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
        below = QHBoxLayout()
        below.addWidget(self._colour_bar)
        below.addWidget(self.reading)
        self.column.addWidget(self.plot, stretch=1)
        self.column.addLayout(below)
