"""The view of all of a layer's filters in a scrolling grid, sorted and thinned by a measure."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QSlider, QToolTip

from shapebm.arrays import Flags, Floats
from shapebm.inspection.units import FilterSet
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.subject import UnitMeasure, rank_filters
from shapebm_app.ui.inspector.view import ColourBar, InspectorView, blank_picture, offer_classes
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import (
    ElidedLabel,
    hbox,
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    tool_button,
)
from shapebm_app.ui.widgets.painting import indexed_image, weight_colours, weight_levels

_SIDE, _GAP, _LAMP = 54, 6, 5

_TICKS = 100
_WHICH = ("All", "Living", "Dead")


class FilterGrid(QAbstractScrollArea):
    """A scrolling grid of filters, which draws only the rows in sight.

    Under each filter is a lamp for each of its places, as long as that unit is active.
    """

    filter_chosen = Signal(int)

    def __init__(self, toolbox: Toolbox, describe: Callable[[int], str]) -> None:
        super().__init__()
        self.order: NDArray[np.intp] = np.zeros(0, np.intp)
        """The filter in each cell."""
        self.chosen = -1
        self._toolbox, self._describe = toolbox, describe
        self._layer: FilterSet | None = None
        self._images: dict[int, QImage] = {}
        self._tile = QSize(_SIDE, _SIDE)
        self._live: Floats = np.zeros(0, np.float32)
        self._is_dead: Flags = np.zeros(0, bool)
        self._forced: Mapping[int, bool] = {}
        self._follows_chosen = False  # until the user scrolls
        self.verticalScrollBar().actionTriggered.connect(self._stop_following)
        self.setAccessibleName("Filters")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def cell(self) -> QSize:
        return self._tile + QSize(_GAP, _GAP + _LAMP)

    @property
    def columns(self) -> int:
        return max((self.viewport().width() - _GAP) // self.cell.width(), 1)

    def show_filters(
        self,
        layer: FilterSet | None,
        order: NDArray[np.intp],
        live: Floats,
        is_dead: Flags,
        forced: Mapping[int, bool],
    ) -> None:
        """Show the filters of `layer` in `order`. The last three arguments are by unit."""
        if layer is not self._layer and layer:
            height, width = layer.pictures.shape[1:]
            # Whole screen pixels to a weight, so that all look alike.
            scale = round(_SIDE / max(height, width)) or _SIDE / max(height, width)
            self._tile = QSize(math.ceil(scale * width), math.ceil(scale * height))
            self._images = {}
        self._layer, self.order = layer, order
        self._live, self._is_dead, self._forced = live, is_dead, forced
        self._fit_scroll_bar()
        self.viewport().update()

    def reveal(self, number: int) -> None:
        """Mark a filter as chosen, and scroll to it."""
        self.chosen, self._follows_chosen = number, True
        for place in np.flatnonzero(self.order == number):
            box, bar = self.box_of(int(place), self.columns), self.verticalScrollBar()
            lowest = box.top() + self.cell.height() - self.viewport().height()
            bar.setValue(min(max(bar.value(), lowest), box.top() - _GAP))
        self.viewport().update()

    def box_of(self, place: int, columns: int) -> QRect:
        """Where the cell of that `place` lies, before scrolling."""
        row, column = divmod(place, columns)
        corner = QPoint(_GAP + column * self.cell.width(), _GAP + row * self.cell.height())
        return QRect(corner, self._tile)

    def extent(self, columns: int) -> QSize:
        rows = math.ceil(len(self.order) / columns)
        return QSize(_GAP + columns * self.cell.width(), _GAP + rows * self.cell.height())

    def draw(self, painter: QPainter, places: range, columns: int) -> None:
        if not (layer := self._layer):
            return
        theme = self._toolbox.theme
        unlit, lit, held = QColor(theme.desk), QColor(theme.stick), QColor(theme.on)
        for place in places:
            number, box = int(self.order[place]), self.box_of(place, columns)
            painter.drawImage(box, self._image(layer, number))
            units = layer.units[number].tolist()
            for slot, unit in enumerate(units):
                left, right = (
                    box.x() + (box.width() + 1) * n // len(units) for n in (slot, slot + 1)
                )
                lamp = QRect(left, box.bottom() + 2, right - left - 1, _LAMP - 1)
                painter.fillRect(lamp, unlit)
                lamp.setWidth(round(lamp.width() * float(self._live[unit])))
                painter.fillRect(lamp, lit)
                if unit in self._forced:
                    self._stamp(painter, box, "on" if self._forced[unit] else "off", held)
            if self._is_dead[units].all():
                self._stamp(painter, box.translated(0, box.height() - 15), "dead", QColor("#555"))
            if number == self.chosen:
                painter.setPen(QPen(QColor(theme.accent), 2))
                painter.drawRect(box.adjusted(-2, -2, 2, _LAMP + 2))

    def paintEvent(self, event: QPaintEvent) -> None:
        top, columns, down = self.verticalScrollBar().value(), self.columns, self.cell.height()
        first, last = max(top // down - 1, 0), (top + self.viewport().height()) // down + 1
        with QPainter(self.viewport()) as painter:
            painter.translate(0, -top)
            self.draw(painter, range(len(self.order))[first * columns : last * columns], columns)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()
        if self._follows_chosen:  # whose details may have just opened, and taken its room
            self.reveal(self.chosen)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (number := self._filter_at(event.position().toPoint())) is not None:
            self.filter_chosen.emit(number)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, columns = Qt.Key, self.columns
        steps = {key.Key_Left: -1, key.Key_Right: 1, key.Key_Up: -columns, key.Key_Down: columns}
        if (step := steps.get(key(event.key()))) and len(self.order):
            places = np.flatnonzero(self.order == self.chosen)
            place = min(max(places[0] + step, 0), len(self.order) - 1) if len(places) else 0
            self.filter_chosen.emit(int(self.order[place]))
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            number = self._filter_at(event.pos())
            QToolTip.showText(event.globalPos(), "" if number is None else self._describe(number))
            return True
        return super().viewportEvent(event)

    def _filter_at(self, point: QPoint) -> int | None:
        row = (point.y() + self.verticalScrollBar().value() - _GAP // 2) // self.cell.height()
        column = (point.x() - _GAP // 2) // self.cell.width()
        place = row * self.columns + column
        is_filter = 0 <= column < self.columns and 0 <= place < len(self.order)
        return int(self.order[place]) if is_filter else None

    def _image(self, layer: FilterSet, number: int) -> QImage:
        if number not in self._images:
            levels = weight_levels(layer.pictures[number], layer.reach)
            self._images[number] = indexed_image(levels, weight_colours())
        return self._images[number]

    def _stamp(self, painter: QPainter, box: QRect, text: str, colour: QColor) -> None:
        badge = QRect(box.topLeft(), QSize(painter.fontMetrics().horizontalAdvance(text) + 6, 15))
        painter.fillRect(badge, colour)
        painter.setPen(QColor("white"))
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)

    def _stop_following(self) -> None:
        self._follows_chosen = False

    def _fit_scroll_bar(self) -> None:
        bar, room = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(self.extent(self.columns).height() - room, 0))
        bar.setPageStep(room)
        bar.setSingleStep(self.cell.height() // 3)


class FiltersView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.grid, self.colour_bar = FilterGrid(toolbox, self._describe), ColourBar(toolbox)
        self.layers, self.measures, self.classes, self.which = (
            narrow_combo_box(*each)
            for each in [("Layer", 6), ("Sort by", 9), ("Class", 6), ("Dead units", 3)]
        )
        self.reverse = tool_button("\u21c5", "Least first", checkable=True)
        self.least = QSlider(Qt.Orientation.Horizontal)
        self.threshold, self.count = plain_label(quiet=True), ElidedLabel()
        self._lay_out()

        self.grid.filter_chosen.connect(self._choose)
        self.classes.activated.connect(lambda: inspection.choose_class(self.classes.currentData()))
        for signal in self.layers.activated, self.measures.activated, self.reverse.toggled:
            signal.connect(self._start_over)
        for signal in self.which.activated, self.least.valueChanged, inspection.live_changed:
            signal.connect(self._arrange)
        inspection.class_changed.connect(self.refresh)
        inspection.unit_changed.connect(self._reveal)

    @property
    def layer(self) -> FilterSet | None:
        return self.subject.layers[self.layers.currentIndex()] if self.subject else None

    def refresh(self) -> None:
        if subject := self.subject:
            place = max(self.layers.currentIndex(), 0) % len(subject.layers)
            self.layers.clear()
            self.layers.addItems([layer.title for layer in subject.layers])
            self.layers.setCurrentIndex(place)
            self.layers.setVisible(len(subject.layers) > 1)
            names = subject.sharing.names if subject.sharing else ()
            offer_classes(self.classes, names, self.inspection.class_row)
        self._arrange()
        self._reveal()

    def picture(self) -> QImage:
        """A picture of every filter that passes, and not only of those in sight."""
        grid, columns = self.grid, max(math.ceil(math.sqrt(len(self.grid.order))), 4)
        extent = grid.extent(columns)
        size = extent + QSize(0, self.colour_bar.height())
        image = blank_picture(size, self.toolbox.theme.paper)
        with QPainter(image) as painter:
            grid.draw(painter, range(len(grid.order)), columns)
            self.colour_bar.draw(painter, extent.height())
        return image

    def table(self) -> Table | None:
        if not ((subject := self.subject) and (layer := self.layer)):
            return None
        columns = {self._title(measure): values for measure, values in self._values().items()}
        columns["Dead"] = subject.is_dead.astype(np.float32)
        units = layer.units[self.grid.order].ravel()
        values = np.stack(list(columns.values()), axis=1)[units]
        return Table(values, list(columns), {"unit": [subject.names[unit] for unit in units]})

    def _values(self) -> dict[UnitMeasure, Floats]:
        subject, inspection = self.subject, self.inspection
        return subject.measures(inspection.live, inspection.class_row) if subject else {}

    def _title(self, measure: UnitMeasure) -> str:
        if measure is UnitMeasure.CLASS and self.subject and (sharing := self.subject.sharing):
            return f"{sharing.measure} for {sharing.names[self.inspection.class_row]}"
        return measure.title

    def _start_over(self) -> None:
        self.least.setValue(0)
        self.grid.verticalScrollBar().setValue(0)
        self._arrange()
        self._mark()

    def _arrange(self) -> None:
        subject, layer, live = self.subject, self.layer, self.inspection.live
        if not (subject and layer):
            self.grid.show_filters(None, np.zeros(0, np.intp), live, np.zeros(0, bool), {})
            self.count.clear()
            return
        measure, is_dead = self.measures.currentData(), subject.is_dead
        values = self._values().get(measure)
        self.classes.setVisible(measure is UnitMeasure.CLASS and values is not None)
        remark = "" if values is not None else "; unsorted, for want of classes or data"
        values = np.zeros_like(live) if values is None else values
        greatest = values[layer.units].max() if measure is UnitMeasure.NORM else 1
        least = greatest * self.least.value() / _TICKS
        wholly_dead = np.zeros_like(is_dead)
        wholly_dead[layer.units] = is_dead[layer.units].all(axis=1, keepdims=True)
        is_wanted = [np.ones_like(is_dead), ~wholly_dead, wholly_dead][self.which.currentIndex()]
        order = rank_filters(layer, values, least, is_wanted, not self.reverse.isChecked())
        self.grid.show_filters(layer, order, live, is_dead, self.inspection.forced)
        self.threshold.setText(f"\u2265 {least:.2f}")
        dead = wholly_dead[layer.units[:, 0]].sum()
        self.count.setText(f"{len(order):,} of {len(layer.units):,}; {dead:,} dead{remark}")
        reach = f"{layer.reach:.2g}"
        self.colour_bar.show_scale(weight_colours()[:-1], f"\u2212{reach}", "0", f"+{reach}")

    def _best_unit(self, number: int) -> int:
        assert self.layer
        units = self.layer.units[number]
        measure = self.measures.currentData()
        # A shared filter has one norm, so its most active place stands for it.
        values = None if measure is UnitMeasure.NORM else self._values().get(measure)
        return int(units[(self.inspection.live if values is None else values)[units].argmax()])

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
            self._arrange()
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
        self.which.setToolTip("A dead unit answers alike to every shape of the data set")
        self.least.setMaximum(_TICKS)
        self.least.setToolTip("Hide the filters whose measure is below this")
        self.least.setAccessibleName("Least value")
        self.threshold.setMinimumWidth(self.fontMetrics().horizontalAdvance("\u2265 00.00"))
        self.colour_bar.setToolTip("Orange wants the shape, and blue the ground")
        choices = [(control, 2) for control in (self.layers, self.measures, self.classes)]
        above = hbox(*choices, self.reverse, (self.least, 1), self.threshold)
        self.set_rows(above, (self.grid, 1), hbox(self.colour_bar, self.count, self.which))
