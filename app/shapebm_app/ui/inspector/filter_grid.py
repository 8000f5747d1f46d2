"""A scrolling grid of filters, each with bars that show its units' activations."""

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
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from shapebm.arrays import Flags, Floats
from shapebm.inspection.units import FilterSet
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.painting import rgb_image

_GAP, _BAR_HEIGHT, _BADGE_HEIGHT = 6, 5, 15  # pixels
_FORCED_COLOUR = "#7a3fc4"


class FilterGrid(QAbstractScrollArea):
    """A scrolling grid of filters, which draws only the visible rows.

    Under each filter is a bar for each unit that shares it. Its length shows the activation.
    """

    filter_chosen = Signal(int)

    def __init__(self, toolbox: Toolbox, describe: Callable[[int], str], side: int) -> None:
        """`describe` gives a filter's tool tip. `side` is a picture's rough size in pixels."""
        super().__init__()
        self.order: NDArray[np.intp] = np.zeros(0, np.intp)
        """The index of the filter in each cell."""
        self.chosen = -1
        self._toolbox, self._describe = toolbox, describe
        self._layer: FilterSet | None = None
        self._images: dict[int, QImage] = {}
        self._tile = QSize(side, side)
        self._side = side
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
        return self._tile + QSize(_GAP, _GAP + _BAR_HEIGHT)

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
        """Show the filters of `layer` in `order`. The other arguments are indexed by unit."""
        if layer is not self._layer and layer:
            height, width = layer.pictures.shape[1:]
            # Use a whole number of pixels for each weight if possible, so that all are equal.
            scale = round(self._side / max(height, width)) or self._side / max(height, width)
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
            box, bar = self.box_of(int(place)), self.verticalScrollBar()
            lowest = box.top() + self.cell.height() - self.viewport().height()
            bar.setValue(min(max(bar.value(), lowest), box.top() - _GAP))
        self.viewport().update()

    def box_of(self, place: int) -> QRect:
        """The rectangle of the picture in cell number `place`, before scrolling."""
        row, column = divmod(place, self.columns)
        corner = QPoint(_GAP + column * self.cell.width(), _GAP + row * self.cell.height())
        return QRect(corner, self._tile)

    def _draw(self, painter: QPainter, places: range) -> None:
        if not (layer := self._layer):
            return
        theme = self._toolbox.theme
        track, fill, forced = QColor(theme.desk), QColor(theme.stick), QColor(_FORCED_COLOUR)
        for place in places:
            number, box = int(self.order[place]), self.box_of(place)
            painter.drawImage(box, self._image(layer, number))
            units = layer.units[number].tolist()
            for slot, unit in enumerate(units):
                left = box.x() + (box.width() + 1) * slot // len(units)
                right = box.x() + (box.width() + 1) * (slot + 1) // len(units)
                bar = QRect(left, box.bottom() + 2, right - left - 1, _BAR_HEIGHT - 1)
                painter.fillRect(bar, track)
                bar.setWidth(round(bar.width() * float(self._live[unit])))
                painter.fillRect(bar, fill)
                if unit in self._forced:
                    self._draw_badge(painter, box, "on" if self._forced[unit] else "off", forced)
            if self._is_dead[units].all():
                bottom = box.translated(0, box.height() - _BADGE_HEIGHT)
                self._draw_badge(painter, bottom, "dead", QColor("#555"))
            if number == self.chosen:
                painter.setPen(QPen(QColor(theme.text), 2))
                painter.drawRect(box.adjusted(-2, -2, 2, _BAR_HEIGHT + 2))

    def paintEvent(self, event: QPaintEvent) -> None:
        top, columns, down = self.verticalScrollBar().value(), self.columns, self.cell.height()
        first, last = max(top // down - 1, 0), (top + self.viewport().height()) // down + 1
        with QPainter(self.viewport()) as painter:
            painter.translate(0, -top)
            self._draw(painter, range(len(self.order))[first * columns : last * columns])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()
        if self._follows_chosen:  # the unit view may just have opened and covered it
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
            self._images[number] = rgb_image(layer.coloured(np.array([number]))[0])
        return self._images[number]

    def _draw_badge(self, painter: QPainter, box: QRect, text: str, colour: QColor) -> None:
        width = painter.fontMetrics().horizontalAdvance(text) + 6
        badge = QRect(box.topLeft(), QSize(width, _BADGE_HEIGHT))
        painter.fillRect(badge, colour)
        painter.setPen(QColor("white"))
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)

    def _stop_following(self) -> None:
        self._follows_chosen = False

    def _fit_scroll_bar(self) -> None:
        bar, room = self.verticalScrollBar(), self.viewport().height()
        rows = math.ceil(len(self.order) / self.columns)
        bar.setRange(0, max(_GAP + rows * self.cell.height() - room, 0))
        bar.setPageStep(room)
        bar.setSingleStep(self.cell.height() // 3)
