"""What the canvas draws over the picture at a fixed size on screen: sticks, frame and cursor."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen, QTransform

from shapebm.arrays import Points
from shapebm.canvas.frame import Frame
from shapebm.editing.strokes import CanvasPoint
from shapebm.rigging.figure import Figure
from shapebm.rigging.skin import Prop
from shapebm_app.ui.services.theme import Theme
from shapebm_app.ui.services.toolbox import Tool
from shapebm_app.ui.widgets.painting import polygon_of

_JOINT_RADIUS, _HIT_RADIUS, _CORNER_RADIUS = 4.5, 6.5, 2.8
_LARGEST_STAMP = 100  # the radius in screen pixels up to which the brush's ring is cached


class Hit(NamedTuple):
    """The joint or the bone under the pointer. A joint takes precedence over its bones."""

    joint: int | None = None
    bone: int | None = None


class Overlay:
    """Draws marks of a fixed size on screen, at places in canvas coordinates."""

    def __init__(self, painter: QPainter, to_view: QTransform, theme: Theme) -> None:
        self._painter, self._to_view, self._theme = painter, to_view, theme
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def frame(self, frame: Frame) -> None:
        """Draw the frame, with handles at its corners and at the middles of its sides."""
        self._painter.setPen(QPen(QColor(self._theme.stick), 0, Qt.PenStyle.DashLine))
        box = QRectF(frame.left, frame.top, frame.width, frame.height)
        self._painter.drawRect(self._to_view.mapRect(box))
        for across, down in product((0, 0.5, 1), repeat=2):
            if (across, down) != (0.5, 0.5):
                grip = QPointF(frame.left + across * frame.width, frame.top + down * frame.height)
                self._joint(self._to_view.map(grip), is_hit=False)

    def handles(self, points: Points) -> None:
        """Draw a box through the first four `points`, and the last as a knob above it."""
        *corners, knob = (self._to_view.map(QPointF(*point)) for point in points.tolist())
        self._painter.setPen(QPen(QColor(self._theme.stick), 1))
        self._painter.drawPolygon(corners)
        self._painter.drawLine(knob, (corners[0] + corners[1]) / 2)
        for each in *corners, knob:
            self._joint(each, is_hit=False)

    def object_box(self, box: Frame) -> None:
        self.rectangle(CanvasPoint(*box.corners[0]), CanvasPoint(*box.corners[1]), 0.6)

    def proposal(self, region: QRectF) -> None:
        self._painter.setPen(QPen(QColor(self._theme.on), 2, Qt.PenStyle.DashLine))
        self._painter.drawRect(self._to_view.mapRect(region))

    def figure(self, figure: Figure, hit: Hit | None) -> None:
        """Draw the bones. If `hit` is not None, also draw the joints and highlight the hit."""
        painter, theme = self._painter, self._theme
        joints = [self._to_view.map(QPointF(*joint)) for joint in figure.joints]
        bones = [QLineF(joints[start], joints[end]) for start, end in figure.bones]
        painter.setPen(QPen(QColor(theme.stick), 2.5))
        painter.drawLines(bones)
        if hit is None:
            return
        if hit.bone is not None:
            painter.setPen(QPen(QColor(theme.stick), 5.5))
            painter.drawLine(bones[hit.bone])
        for index, joint in enumerate(joints):
            self._joint(joint, is_hit=index == hit.joint)

    def prop(self, prop: Prop) -> None:
        """Outline a prop, dashed if it trails, and mark its anchor."""
        painter, colour = self._painter, QColor(self._theme.on)
        painter.setPen(
            QPen(colour, 1.5, Qt.PenStyle.DashLine if prop.trails else Qt.PenStyle.SolidLine)
        )
        for curve in prop.curves:
            painter.drawPolygon(self._to_view.map(polygon_of(curve)))
        corner = self._to_view.map(QPointF(*prop.anchor)) - QPointF(_HIT_RADIUS, _HIT_RADIUS) * 0.7
        painter.fillRect(QRectF(corner, corner + QPointF(_HIT_RADIUS, _HIT_RADIUS) * 1.4), colour)

    def open_path(self, clicks: Sequence[CanvasPoint], pointer: CanvasPoint | None) -> None:
        """Draw the clicked points, and the line that the next click would add."""
        places = [self._to_view.map(QPointF(*each)) for each in clicks]
        ahead = [self._to_view.map(QPointF(*pointer))] if pointer else []
        self._painter.setPen(QPen(QColor(self._theme.stick), 1.5, Qt.PenStyle.DashLine))
        self._painter.drawPolyline([*places, *ahead])
        for place in places:
            self._joint(place, is_hit=place is places[-1])

    def polygon(self, corners: Points) -> None:
        """Draw a closed polygon, with a small handle at each corner."""
        polygon = self._to_view.map(polygon_of(corners.astype(float)))
        self._painter.setPen(QPen(QColor(self._theme.paper), 1))
        self._painter.drawPolygon(polygon)
        ratio = self._painter.device().devicePixelRatioF()
        for number in range(polygon.count()):
            self._stamp(polygon.at(number), _handle(self._theme, _CORNER_RADIUS, ratio))

    def selection(self, outline: Points) -> None:
        polygon = self._to_view.map(polygon_of(outline.astype(float)))
        self._painter.setPen(QPen(QColor(self._theme.paper), 1))
        self._painter.drawPolygon(polygon)
        self._painter.setPen(QPen(QColor(self._theme.accent), 1, Qt.PenStyle.DashLine))
        self._painter.drawPolygon(polygon)

    def reach(self, centre: CanvasPoint, radius: float) -> None:
        colour, radius = QColor(self._theme.accent), radius * self._to_view.m11()
        colour.setAlphaF(0.4)
        self._painter.setPen(QPen(colour, 0, Qt.PenStyle.DashLine))
        self._painter.drawEllipse(self._to_view.map(QPointF(*centre)), radius, radius)

    def brush(self, tool: Tool, pointer: CanvasPoint, diameter: float) -> None:
        centre = QPointF(*pointer)
        radius = diameter / 2 * self._to_view.m11()
        if radius <= _LARGEST_STAMP:
            ratio = self._painter.device().devicePixelRatioF()
            self._stamp(self._to_view.map(centre), _brush_ring(self._theme, tool, radius, ratio))
            return
        for pen in _cursor_pens(self._theme, tool):
            self._painter.setPen(pen)
            self._painter.drawEllipse(self._to_view.map(centre), radius, radius)

    def rectangle(self, corner: CanvasPoint, opposite: CanvasPoint, width: float = 1) -> None:
        corners = QRectF(QPointF(*corner), QPointF(*opposite))
        for pen in _cursor_pens(self._theme, Tool.OBJECT_BOX):
            pen.setWidthF(width * pen.widthF())
            self._painter.setPen(pen)
            self._painter.drawRect(self._to_view.mapRect(corners.normalized()))

    def _joint(self, centre: QPointF, is_hit: bool) -> None:
        ratio = self._painter.device().devicePixelRatioF()
        self._stamp(centre, _handle(self._theme, _HIT_RADIUS if is_hit else _JOINT_RADIUS, ratio))

    def _stamp(self, centre: QPointF, image: QImage) -> None:
        reach = image.width() / image.devicePixelRatio() / 2
        self._painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        self._painter.drawImage(centre - QPointF(reach, reach), image)


def _cursor_pens(theme: Theme, tool: Tool) -> tuple[QPen, QPen]:
    """A light pen and a dark pen, so that the cursor is visible on any background."""
    colour = {Tool.ON_BRUSH: theme.on, Tool.OFF_BRUSH: theme.accent}.get(tool, theme.ink)
    return QPen(QColor(theme.paper), 3), QPen(QColor(colour), 1.5)


@lru_cache(maxsize=4)
def _brush_ring(theme: Theme, tool: Tool, radius: float, ratio: float) -> QImage:
    return _circle(radius, ratio, _cursor_pens(theme, tool), QBrush())


@lru_cache(maxsize=4)
def _handle(theme: Theme, radius: float, ratio: float) -> QImage:
    return _circle(radius, ratio, [QPen(QColor(theme.stick), 2.2)], QBrush(QColor(theme.paper)))


def _circle(radius: float, ratio: float, pens: Sequence[QPen], fill: QBrush) -> QImage:
    """An image of a circle. Copying it is faster than drawing each joint at each repaint."""
    side = math.ceil((2 * radius + 4) * ratio)
    image = QImage(side, side, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    image.setDevicePixelRatio(ratio)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(fill)
        for pen in pens:
            painter.setPen(pen)
            painter.drawEllipse(QPointF(side, side) / ratio / 2, radius, radius)
    return image
