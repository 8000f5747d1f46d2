"""The Map view: the data set, placed by the principal components of the model's top layer."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from shapebm import plots
from shapebm.inspection.class_colours import class_colour
from shapebm.inspection.inspected import InspectedModel
from shapebm.masks.writers import Table
from shapebm_app.ui.inspector.model import InspectorModel
from shapebm_app.ui.inspector.view import FigureMaker, InspectorView
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import ElidedLabel, hbox, plain_tool_tip, swatch
from shapebm_app.ui.widgets.painting import draw_labels
from shapebm_app.ui.widgets.tiles import centred_in

_THUMBNAIL, _PREVIEW, _HOVER_DISTANCE = 38, 76, 30  # pixels
_LEGEND_WIDTH = 112
_HELP = "The top layer's two principal components. A click loads a shape."


class ShapeMap(QWidget):
    """A dot for each shape, coloured by class, and a thumbnail wherever there is room for one."""

    pointed = Signal()
    chosen = Signal(int)

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__()
        self.row: int | None = None  # the shape under the pointer
        self.only: int | None = None  # the highlighted class
        self._toolbox = toolbox
        self._subject: InspectedModel | None = None
        self._background = QImage()  # a cache of the dots and the thumbnails
        self.setAccessibleName("Map of the shapes")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def show_subject(self, subject: InspectedModel | None, only: int | None = None) -> None:
        self.only = only
        self._subject, self.row, self._background = subject, None, QImage()
        self.update()

    def points(self) -> NDArray[np.float64]:
        """The shapes' positions in this widget: [n, 2]."""
        if not self._subject or self._subject.places is None:
            return np.zeros((0, 2))
        room = np.array([self.width(), self.height()], np.float64) - _THUMBNAIL
        return np.asarray(_THUMBNAIL / 2 + self._subject.places * room)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio, theme = self.devicePixelRatioF(), self._toolbox.theme
        if self._background.size() != self.size() * ratio:
            self._background = QImage(self.size() * ratio, QImage.Format.Format_RGB32)
            self._background.setDevicePixelRatio(ratio)
            self._background.fill(QColor(theme.paper))
            with QPainter(self._background) as painter:
                self._draw_background(painter)
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._background)
            if self.row is not None:
                limit = np.array([self.width(), self.height()]) - _PREVIEW / 2
                card = _square(self.points()[self.row].clip(_PREVIEW / 2, limit), _PREVIEW)
                painter.setPen(QPen(QColor(theme.text), 2))
                painter.setBrush(QColor(theme.paper))
                painter.drawRoundedRect(card, 5, 5)
                self._draw_shape(painter, self.row, card)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pointer = event.position().x(), event.position().y()
        distances = np.linalg.norm(self.points() - pointer, axis=1)
        self._point(
            int(distances.argmin()) if distances.min(initial=np.inf) < _HOVER_DISTANCE else None
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self.row is not None:
            self.chosen.emit(self.row)

    def leaveEvent(self, event: QEvent) -> None:
        self._point(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Left and Right step through the shapes from left to right. Return loads one."""
        key, across = Qt.Key(event.key()), np.argsort(self.points()[:, 0]).tolist()
        if (step := {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(key)) and across:
            place = 0 if self.row is None else across.index(self.row) + step
            self._point(across[place % len(across)])
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.row is not None:
            self.chosen.emit(self.row)
        else:
            event.ignore()

    def _point(self, row: int | None) -> None:
        if row != self.row:
            self.row = row
            self.pointed.emit()
            self.update()

    def _draw_background(self, painter: QPainter) -> None:
        if not (self._subject and (survey := self._subject.survey)):
            return
        points = self.points()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for number in range(len(survey.class_names)):
            colour = QColor(class_colour(number))
            colour.setAlphaF(0.75 if self.only in (None, number) else 0.1)
            painter.setPen(QPen(colour, 5, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPoints([QPointF(*point) for point in points[survey.classes == number]])
        room = (np.array([self.width(), self.height()], np.float64) - _THUMBNAIL).clip(min=1)
        for row in self._subject.spaced_examples(1.15 * _THUMBNAIL / room, self.only):
            self._draw_shape(painter, row, _square(points[row], _THUMBNAIL + 8))

    def _draw_shape(self, painter: QPainter, row: int, room: QRectF) -> None:
        assert self._subject
        assert self._subject.survey
        shape, model = self._subject.survey.shapes[row], self._subject.model
        frame = centred_in(room, model.card.aspect_ratio, padding=5)
        draw_labels(painter, shape, frame, self._toolbox.theme.ink, model.parts)


class MapView(InspectorView):
    def __init__(self, inspection: InspectorModel, toolbox: Toolbox) -> None:
        super().__init__(inspection, toolbox)
        self.map, self.reading = ShapeMap(toolbox), ElidedLabel()
        self.legend = QListWidget()
        self.legend.setAccessibleName("Legend")
        self.legend.setToolTip("Click a class to highlight it")
        self.legend.setFixedWidth(_LEGEND_WIDTH)
        self.legend.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.legend.currentRowChanged.connect(
            lambda row: self.map.show_subject(self.subject, row - 1 if row > 0 else None)
        )
        self.set_rows((hbox((self.map, 1), self.legend), 1), self.reading)
        self.map.chosen.connect(inspection.load_example)
        self.map.pointed.connect(self._show_reading)

    def refresh(self) -> None:
        names = self.subject.survey.class_names if self.subject and self.subject.survey else ()
        self.legend.clear()
        self.legend.addItem("Every class")
        for number, name in enumerate(names):
            item = QListWidgetItem(QIcon(swatch(class_colour(number)).pixmap()), name, self.legend)
            item.setToolTip(plain_tool_tip(name))
        self.legend.setVisible(len(names) > 1)
        self.map.show_subject(self.subject)
        self._show_reading()

    def figure(self) -> FigureMaker | None:
        subject, only = self.subject, self.map.only
        if not (subject and subject.survey):
            return None
        return lambda: plots.map_figure(subject, only)

    def table(self) -> Table | None:
        subject = self.subject
        features = subject.features_table() if subject else None
        if not (subject and features) or subject.places is None:
            return None
        return Table(subject.places, ["x", "y"], features.labels)

    def _show_reading(self) -> None:
        survey, row = self.subject.survey if self.subject else None, self.map.row
        if survey and row is not None:
            self.reading.setText(f"Shape {row:,}, {survey.class_names[survey.classes[row]]}")
        else:
            self.reading.setText(_HELP if survey else "")


def _square(centre: NDArray[np.float64], side: float) -> QRectF:
    return QRectF(centre[0] - side / 2, centre[1] - side / 2, side, side)
