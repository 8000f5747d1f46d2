"""The Classes view: a heat map of which classes use which hidden units."""

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QScrollArea

from shapebm import plots
from shapebm.inspection.activations import USED, UnitSharing
from shapebm.inspection.class_colours import USE_COLOURS
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import (
    ColourBar,
    FigureMaker,
    InspectorView,
    Plot,
    force_button,
)
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.actions import native_keys
from shapebm_app.ui.widgets.controls import ElidedLabel, hbox
from shapebm_app.ui.widgets.painting import colour_table

NO_CLASSES = "This needs classes: a multi-task BBP-RBM, or a data set that has some."

_ROW_HEIGHT, _MAX_NAME_WIDTH = 15, 220  # pixels
_HELP = "Ctrl+wheel zooms; a click selects a class and a unit"


class _ScrollingPlot(Plot):
    """The wheel scrolls its rows, and with Ctrl zooms its columns."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
        else:
            event.ignore()


class HeatMapView(InspectorView):
    """Classes by units, ordered so that similar classes and the units they share are adjacent."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.plot, self.rows = _ScrollingPlot("Classes by units"), QScrollArea(widgetResizable=True)
        self.force = force_button(
            inspection, "Force all the units that the chosen class uses", self._units_of_class
        )
        self.image = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
        self.reading, self._colour_bar = ElidedLabel(), ColourBar(toolbox)
        self._unit_line, self._class_line = pg.InfiniteLine(angle=90), pg.InfiniteLine(angle=0)
        self._lay_out()
        self.plot.scene().sigMouseMoved.connect(self._show_reading)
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
        names = [sharing.names[row] for row in sharing.class_order] if sharing else []
        metrics, axis = self.fontMetrics(), self.plot.getAxis("left")
        names = [
            metrics.elidedText(n, Qt.TextElideMode.ElideMiddle, _MAX_NAME_WIDTH) for n in names
        ]
        axis.setTicks([[(row + 0.5, name) for row, name in enumerate(names)]])
        axis.setWidth(max(map(metrics.horizontalAdvance, names), default=0) + 12)
        self.plot.setMinimumHeight(_ROW_HEIGHT * (len(names) + 1))
        self.force.setVisible(sharing is not None)
        self.reading.setText(native_keys(_HELP) if sharing else NO_CLASSES)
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

    def figure(self) -> FigureMaker | None:
        if not ((subject := self.subject) and subject.sharing):
            return None
        return lambda: plots.heat_map_figure(subject)

    def _units_of_class(self) -> NDArray[np.intp]:
        values = self._sharing.values[self.inspection.class_row] if self._sharing else np.zeros(0)
        return np.flatnonzero(values > USED)

    def choose_at(self, position: QPointF) -> None:
        if cell := self._cell_at(position):
            self.inspection.choose_class(cell[0])
            self.inspection.choose_unit(cell[1])

    def _cell_at(self, position: QPointF) -> tuple[int, int] | None:
        """The class and the unit at a scene position, or None outside the plot."""
        sharing, box = self._sharing, self.plot.getViewBox()
        point = box.mapSceneToView(position)
        if not (sharing and box.sceneBoundingRect().contains(position)):
            return None
        row = sharing.class_order.take(int(point.y()), mode="clip")
        return int(row), int(sharing.unit_order.take(int(point.x()), mode="clip"))

    def _show_reading(self, position: QPointF) -> None:
        if (subject := self.subject) and (sharing := self._sharing):
            text = native_keys(_HELP)
            if cell := self._cell_at(position):
                where = f"{sharing.names[cell[0]]}, {subject.names[cell[1]]}"
                text = f"{where}: {sharing.values[cell]:.2f}"
            self.reading.setText(text)

    def _mark(self) -> None:
        sharing, inspection = self._sharing, self.inspection
        self._unit_line.setVisible(sharing is not None and inspection.unit is not None)
        self._class_line.setVisible(sharing is not None)
        if sharing:
            self._unit_line.setValue((sharing.unit_order == inspection.unit).argmax() + 0.5)
            self._class_line.setValue((sharing.class_order == inspection.class_row).argmax() + 0.5)

    def _lay_out(self) -> None:
        self.image.setColorMap(pg.ColorMap([0, 1], USE_COLOURS))
        self.plot.addItem(self.image)
        for line in self._unit_line, self._class_line:
            line.setPen("#d6339c", style=Qt.PenStyle.SolidLine)
            self.plot.addItem(line, ignoreBounds=True)
        self.plot.invertY()
        self.plot.getPlotItem().setContentsMargins(0, 6, 2, 6)
        self.plot.setMouseEnabled(True, False)
        self.plot.hideAxis("bottom")
        self.plot.getAxis("left").setStyle(
            tickLength=3, textFillLimits=[(0, 9)], hideOverlappingLabels=False
        )
        self.rows.setWidget(self.plot)
        self.set_rows((self.rows, 1), hbox(self._colour_bar, self.reading, self.force))
