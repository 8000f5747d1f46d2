"""The base class of the inspector's views, and the widgets that they share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QMenu, QSizePolicy, QToolButton, QWidget

from shapebm.canvas.frame import Frame
from shapebm.inspection.inspected import InspectedModel
from shapebm.masks.writers import Table
from shapebm_app.document.edits import drawing
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import LayoutItem, menu_button, vbox
from shapebm_app.ui.widgets.painting import draw_grid_pixels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureMaker: TypeAlias = Callable[[], "Figure"]
"""Draws a figure. It must capture all its data, since a task calls it on another thread."""


class InspectorView(QWidget):
    """A view of the inspected model. It is refreshed only while it is visible."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__()
        self.inspection, self.toolbox = inspection, toolbox
        self._drawn: tuple[InspectedModel | None, Theme] | None = None
        inspection.subject_changed.connect(self._refresh_if_stale)
        toolbox.changed.connect(self._refresh_if_stale)

    @property
    def subject(self) -> InspectedModel | None:
        """The model that this view shows, or None while the view is hidden or out of date."""
        wanted = self.inspection.subject
        return wanted if self._drawn and self._drawn[0] is wanted and self.isVisible() else None

    def set_rows(self, *rows: LayoutItem) -> None:
        self.setLayout(vbox(*rows, margins=(4, 4, 4, 2), spacing=4))

    @abstractmethod
    def refresh(self) -> None:
        """Redraw the view for `subject`."""

    @abstractmethod
    def figure(self) -> FigureMaker | None:
        """A function that draws the view as it is now, for export. None if it is empty."""

    def table(self) -> Table | None:
        """The numbers that the view shows, for export."""
        return None

    def showEvent(self, event: QShowEvent) -> None:
        self._drawn = None
        self._refresh_if_stale()

    def _refresh_if_stale(self) -> None:
        wanted = self.inspection.subject, self.toolbox.theme
        if self.isVisible() and wanted != self._drawn:
            self._drawn = wanted
            self.refresh()
        elif self._drawn and self._drawn[0] is not self.inspection.subject:
            self._drawn = None
            self.refresh()  # with no subject, so that a hidden view releases the old model


class ColourBar(QWidget):
    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__()
        self.labels: tuple[str, ...] = ()
        self._colours, self._toolbox = [0], toolbox
        self.setFixedSize(170, 8 + self.fontMetrics().height())

    def show_scale(self, colours: list[int], *labels: str) -> None:
        """Show `colours`, with labels for its left end, its middle and its right end."""
        self._colours, self.labels = colours, labels
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        levels = np.arange(len(self._colours), dtype=np.uint8)[None]
        flag, room = Qt.AlignmentFlag, QRectF(2, 0, self.width() - 4, self.height())
        sides = flag.AlignLeft, flag.AlignHCenter, flag.AlignRight
        with QPainter(self) as painter:
            draw_grid_pixels(painter, levels, self._colours, Frame(2, 0, self.width() - 4, 8))
            painter.setPen(QColor(self._toolbox.theme.quiet_text))
            for label, side in zip(self.labels, sides, strict=False):
                painter.drawText(room, side | flag.AlignBottom, label)


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A plot without menus or mouse control, which never enlarges its parent."""

    def __init__(self, name: str, **options: object) -> None:
        super().__init__(enableMenu=False, **options)
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMouseEnabled(False, False)
        self.hideButtons()

    def set_font(self, font: QFont, **labels: str) -> None:
        """Set the axes' `labels`, given by side, and use `font` for them and for the ticks."""
        for side, text in labels.items():
            axis = self.getAxis(side)
            axis.setTickFont(font)
            axis.label.setFont(font)
            axis.setLabel(text)
            axis.enableAutoSIPrefix(False)

    def set_theme(self, theme: Theme) -> None:
        self.setBackground(theme.paper)
        for side in "left", "bottom":
            self.getAxis(side).setPen(theme.line)
            self.getAxis(side).setTextPen(theme.quiet_text)


def force_button(
    inspection: InspectorModel, tip: str, units: Callable[[], Iterable[int]]
) -> QToolButton:
    """A button with a menu that forces a group of `units` on or off, or frees them."""
    editor, menu = inspection.editor, QMenu()

    def force(on: bool | None) -> None:
        editor.apply(drawing.force_units, list(map(int, units())), on)

    for text, on in ("All O&ff", False), ("All O&n", True), ("F&ree Them", None):
        menu.addAction(text, partial(force, on))
    button = menu_button("Force", tip, menu)
    menu.setParent(button, menu.windowFlags())
    inspection.subject_changed.connect(lambda: button.setEnabled(inspection.is_editors_model))
    return button


def offer_classes(box: QComboBox, names: tuple[str, ...], chosen: int) -> None:
    """Fill `box` with `names` in alphabetical order, each with its row as its data."""
    rows = sorted(range(len(names)), key=lambda row: names[row].casefold())
    if [names[row] for row in rows] != [box.itemText(place) for place in range(box.count())]:
        box.clear()
        for row in rows:
            box.addItem(names[row], row)
    box.setCurrentIndex(box.findData(chosen))
