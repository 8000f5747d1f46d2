"""What the inspector's views have in common."""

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
"""It holds all that it needs, since a task calls it later, on another thread."""


class InspectorView(QWidget):
    """A view of the inspected model. It follows a new subject or theme only while it is on show."""

    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__()
        self.inspection, self.toolbox = inspection, toolbox
        self._drawn: tuple[InspectedModel | None, Theme] | None = None
        inspection.subject_changed.connect(self._catch_up)
        toolbox.changed.connect(self._catch_up)

    @property
    def subject(self) -> InspectedModel | None:
        """The one on show, which is none while this view lags behind."""
        wanted = self.inspection.subject
        return wanted if self._drawn and self._drawn[0] is wanted and self.isVisible() else None

    def set_rows(self, *rows: LayoutItem) -> None:
        self.setLayout(vbox(*rows, margins=(4, 4, 4, 2), spacing=4))

    @abstractmethod
    def refresh(self) -> None:
        """Show `subject` afresh."""

    @abstractmethod
    def figure(self) -> FigureMaker | None:
        """What draws the view as it is now, for a file; None if it shows nothing."""

    def table(self) -> Table | None:
        """The numbers behind the picture."""
        return None

    def showEvent(self, event: QShowEvent) -> None:
        self._drawn = None
        self._catch_up()

    def _catch_up(self) -> None:
        wanted = self.inspection.subject, self.toolbox.theme
        if self.isVisible() and wanted != self._drawn:
            self._drawn = wanted
            self.refresh()
        elif self._drawn and self._drawn[0] is not self.inspection.subject:
            self._drawn = None
            self.refresh()  # with no subject, so that a hidden view keeps no replaced model alive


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
    """A plain plot that asks for no more room than it is given."""

    def __init__(self, name: str, **options: object) -> None:
        super().__init__(enableMenu=False, **options)
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMouseEnabled(False, False)
        self.hideButtons()

    def set_font(self, font: QFont, **labels: str) -> None:
        """Use `font` for the ticks, and for `labels` of the axes, by their sides."""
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
    """A button with a menu that forces, or frees, a whole group of `units`."""
    editor, menu = inspection.editor, QMenu()

    def force(on: bool | None) -> None:
        editor.apply(drawing.force_units, list(map(int, units())), on)

    for text, on in ("All O&ff", False), ("All O&n", True), ("F&ree Them", None):
        menu.addAction(text, partial(force, on))
    button = menu_button("Force", tip, menu)
    menu.setParent(button, menu.windowFlags())
    inspection.subject_changed.connect(lambda: button.setEnabled(inspection.is_of_the_editor))
    return button


def offer_classes(box: QComboBox, names: tuple[str, ...], chosen: int) -> None:
    """Fill `box` with `names` in alphabetical order, each with its row as its data."""
    rows = sorted(range(len(names)), key=lambda row: names[row].casefold())
    if [names[row] for row in rows] != [box.itemText(place) for place in range(box.count())]:
        box.clear()
        for row in rows:
            box.addItem(names[row], row)
    box.setCurrentIndex(box.findData(chosen))
