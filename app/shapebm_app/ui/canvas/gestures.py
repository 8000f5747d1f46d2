"""Gestures: what a tool does between the press of a button on the canvas and its release."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter

from shapebm.arrays import Flags
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing import outlines, strokes
from shapebm.editing.raster import Raster
from shapebm.editing.strokes import PIXELS, CanvasPoint, Snap
from shapebm.editing.vertices import Ring
from shapebm_app.document.edits import arranging, drawing, exact, objects
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.canvas.paint_picture import MARKED, StrokePicture, paint_colours
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import CanvasView, Tool, Toolbox
from shapebm_app.ui.widgets.painting import draw_ink

GRAB_DISTANCE = 10  # screen pixels within which the pointer grabs a handle
DRAG_DISTANCE = 5  # screen pixels that the pointer must move for a click to become a drag
_MIN_SIDE = 4  # of the model's frame, in canvas pixels
_STROKE_OPACITY = 0.8
_INK_KINDS = {
    Tool.INK_PEN: InkKind.PEN,
    Tool.INK_ERASER: InkKind.ERASER,
    Tool.SMOOTH: InkKind.SMOOTH,
}


@dataclass
class ToolContext:
    """The objects that gestures work with, and the state that tools keep between clicks."""

    editor: Editor
    toolbox: Toolbox
    pixel: float = 1  # the size of one screen pixel, in canvas pixels
    # of an unfinished polygon or bone chain
    clicks: list[CanvasPoint] = field(default_factory=list)
    last_bones: list[int] = field(default_factory=list)  # that the pointer last hovered over
    rings: list[Ring] = field(default_factory=list)  # the outline of a mask, as polygons
    rings_source: object = None  # the mask and the tolerance that `rings` was traced from


class Press(NamedTuple):
    tool: Tool
    point: CanvasPoint
    keys: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier
    is_secondary: bool = False  # the right button, or a pen's eraser
    pressure: float = 1


class Gesture(ABC):
    """A use of a tool, from the press of a button to its release."""

    can_cancel = True  # whether Esc can cancel it, since it changes nothing until it ends

    def __init__(self, context: ToolContext, press: Press) -> None:
        self.context, self.press = context, press
        self.editor, self.toolbox = context.editor, context.toolbox
        self.start = self.last = press.point
        self.pressure = press.pressure  # of a pen, from 0 to 1
        self.sketch: Silhouette | None = None  # a preview to show in place of the layer's shape
        self.editor.finish()

    @property
    def is_drag(self) -> bool:
        return math.dist(self.start, self.last) > DRAG_DISTANCE * self.context.pixel

    def move(self, to: CanvasPoint) -> None:
        self.last = to

    @abstractmethod
    def finish(self) -> None: ...

    def draw(self, painter: QPainter) -> None:  # noqa: B027
        """Draw the gesture's marks, in canvas coordinates. They stay until its edit is done."""

    def draw_overlay(self, overlay: Overlay) -> None:  # noqa: B027
        """Draw the gesture's marks that have a fixed size on screen."""


class _Stroke(Gesture):
    """A brush stroke. It joins each point to the next, so that a fast pointer leaves no gaps."""

    def __init__(self, context: ToolContext, press: Press, code: int) -> None:
        super().__init__(context, press)
        self._code, self._picture = code, StrokePicture(self.editor.layer.canvas)

    @property
    def stroke(self) -> Raster:
        return Raster.of(self._picture.codes, FREE)

    @property
    def area(self) -> Raster:
        return Raster.of(self._picture.codes != FREE)

    def move(self, to: CanvasPoint) -> None:
        canvas, diameter = self._picture.codes.shape, self.toolbox.diameter
        box, where = strokes.stroke(self.last, to, diameter, canvas, self._snap())
        self._picture.add(box, where, self._code)
        self._on_painted(box, where)
        self.last = to

    def draw(self, painter: QPainter) -> None:
        colours = paint_colours(self.toolbox.theme, self.toolbox.parts, _STROKE_OPACITY)
        self._picture.draw(painter, colours)

    def _on_painted(self, box: Box, where: Flags) -> None:
        """Called with the pixels that the stroke has just covered: `where`, within `box`."""

    def _snap(self) -> Snap:
        """The grid that the brush snaps to: the model's pixels in the Pixel Grid view."""
        if self.toolbox.view is not CanvasView.GRID or not (shape := self.editor.sampling.shape):
            return PIXELS
        frame, (height, width) = shape.frame, shape.planes.shape[1:]
        return Snap(frame.left, frame.top, frame.width / width, frame.height / height)


class PaintStroke(_Stroke):
    """The on or the off brush. The live chain previews the result during the stroke."""

    def __init__(self, context: ToolContext, press: Press) -> None:
        code = ON + context.toolbox.part if press.tool is Tool.ON_BRUSH else OFF
        super().__init__(context, press, code)
        self._paint = self.editor.layer.paint.array.copy()
        self.editor.begin_stroke(self.toolbox.reach)
        self.move(self.start)

    def _on_painted(self, box: Box, where: Flags) -> None:
        changed = where & (self._paint[box] != self._code)
        if changed.any():
            self._paint[box][changed] = self._code
            self.editor.follow_stroke(self._paint, box)

    def finish(self) -> None:
        self.editor.apply(drawing.paint, self.stroke, self.toolbox.reach, self.editor.sam)


class AreaStroke(_Stroke):
    """The free brush or the cover brush, which mark an area for the model to fill."""

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press, MARKED)
        self.move(self.start)

    def finish(self) -> None:
        if self.press.tool is Tool.FREE_BRUSH:
            self.editor.apply(drawing.free, self.area)
        elif self.press.is_secondary:
            self.editor.apply(objects.uncover, self.area)
        else:
            self.editor.apply(objects.cover, self.area)


class Inking(Gesture):
    """Draws one ink stroke, whose width follows a pen's pressure."""

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        kind = _INK_KINDS[press.tool]
        self._stroke = InkStroke(kind, (), self.toolbox.tapers and kind is not InkKind.SMOOTH)
        self.move(self.start)

    def move(self, to: CanvasPoint) -> None:
        share = 1 if self._stroke.kind is InkKind.SMOOTH else self.pressure
        self._stroke = self._stroke.extended(*to, share * self.toolbox.diameter / 2)

    def draw(self, painter: QPainter) -> None:
        theme, document = self.toolbox.theme, self.editor.document
        colours = {
            InkKind.PEN: QColor(self.toolbox.colour_of(document.layer, document)),
            InkKind.ERASER: QColor(theme.paper),
            InkKind.SMOOTH: QColor("#30" + theme.accent[1:]),  # #aarrggbb: translucent
        }
        draw_ink(painter, self._stroke, colours[self._stroke.kind])

    def finish(self) -> None:
        self.editor.apply(exact.ink, self._stroke)


class Pushing(Gesture):
    """Drags the outline along with the pointer."""

    def move(self, to: CanvasPoint) -> None:
        if to != self.last:
            shape = self.sketch or self.editor.layer.silhouette
            self.sketch = outlines.push(shape, self.last, to, self.toolbox.diameter / 2)
        self.last = to

    def finish(self) -> None:
        if self.sketch:
            self.editor.apply(exact.push, self.sketch)


class FreeRectangle(Gesture):
    def draw_overlay(self, overlay: Overlay) -> None:
        overlay.rectangle(self.start, self.last)

    def finish(self) -> None:
        if self.last != self.start:
            area = strokes.rectangle_area(self.start, self.last, self.editor.layer.canvas)
            self.editor.apply(drawing.free, area)


class BoxDrag(FreeRectangle):
    """A drag boxes a new object, or with Shift the active one. A click selects an object."""

    def finish(self) -> None:
        if self.is_drag:
            again = bool(self.press.keys & Qt.KeyboardModifier.ShiftModifier)
            self.editor.apply(objects.box_object, self.start, self.last, again, self.editor.sam)
        else:
            self.editor.apply(arranging.select_layer_at, self.start)


class FrameDrag(Gesture):
    """Moves the frame's sides that the drag starts on, or else the whole frame."""

    can_cancel = False

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._frame = self.editor.layer.frame
        # Which sides move: [[left, top], [right, bottom]]. Of two opposite sides, only one.
        self._grips = abs(self._frame.corners - self.start) <= GRAB_DISTANCE * context.pixel
        self._grips[0] &= ~self._grips[1]
        if not self._grips.any():
            self._grips[:] = True

    def move(self, to: CanvasPoint) -> None:
        shift = to.x - self.start.x, to.y - self.start.y
        least, greatest = self._frame.corners + np.where(self._grips, shift, 0)
        (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
        if any(shift) and min(width, height) >= _MIN_SIDE:
            frame = Frame(left, top, width, height, self._frame.mirrored)
            self.editor.apply(objects.drag_frame, frame)

    def finish(self) -> None:
        self.editor.end_drag()
