"""What happens between pressing a button on the canvas and letting it go."""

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

GRIP, DRAG = 10, 5  # pixels of the screen: near enough to take hold, and far enough to be a drag
_MIN_SIDE = 4  # of a frame
_STROKE_OPACITY = 0.8
_INK_KINDS = {
    Tool.INK_PEN: InkKind.PEN,
    Tool.INK_ERASER: InkKind.ERASER,
    Tool.SMOOTH: InkKind.SMOOTH,
}


@dataclass
class Hand:
    """What gestures work with, and what a tool remembers from one click to the next."""

    editor: Editor
    toolbox: Toolbox
    pixel: float = 1  # the size on the canvas of one pixel of the screen
    clicks: list[CanvasPoint] = field(default_factory=list)  # of a polygon, or a chain of bones
    last_bones: list[int] = field(default_factory=list)  # that the pointer was over
    rings: list[Ring] = field(default_factory=list)  # the outline of a mask, as polygons
    rings_are_of: object = None  # the pixels and the tolerance that those stand for


class Press(NamedTuple):
    tool: Tool
    point: CanvasPoint
    keys: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier
    is_secondary: bool = False  # the right button, or a pen's eraser
    pressure: float = 1


class Gesture(ABC):
    """A use of a tool, from the press of a button to its release."""

    can_cancel = True  # whether it changes nothing until it ends, so that Esc can drop it

    def __init__(self, hand: Hand, press: Press) -> None:
        self.hand, self.press = hand, press
        self.editor, self.toolbox = hand.editor, hand.toolbox
        self.start = self.last = press.point
        self.pressure = press.pressure  # of a pen, from 0 to 1
        self.sketch: Silhouette | None = None  # to show in place of the layer's shape
        self.editor.finish()

    @property
    def is_drag(self) -> bool:
        return math.dist(self.start, self.last) > DRAG * self.hand.pixel

    def move(self, to: CanvasPoint) -> None:
        self.last = to

    @abstractmethod
    def finish(self) -> None: ...

    def draw(self, painter: QPainter) -> None:  # noqa: B027
        """Draw its marks in canvas coordinates. They stay until its edit is complete."""

    def draw_overlay(self, overlay: Overlay) -> None:  # noqa: B027
        """Draw its marks that have a fixed size on screen."""


class _Stroke(Gesture):
    """Marks the pixels from each point to the next, so that a fast pointer leaves no gaps."""

    def __init__(self, hand: Hand, press: Press, code: int) -> None:
        super().__init__(hand, press)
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
        self._marked(box, where)
        self.last = to

    def draw(self, painter: QPainter) -> None:
        colours = paint_colours(self.toolbox.theme, self.toolbox.parts, _STROKE_OPACITY)
        self._picture.draw(painter, colours)

    def _marked(self, box: Box, where: Flags) -> None:
        """Follow the pixels that the stroke has just passed over."""

    def _snap(self) -> Snap:
        """In the view of the grid, brushes paint whole model pixels."""
        if self.toolbox.view is not CanvasView.GRID or not (shape := self.editor.sampling.shape):
            return PIXELS
        frame, (height, width) = shape.frame, shape.planes.shape[1:]
        return Snap(frame.left, frame.top, frame.width / width, frame.height / height)


class PaintStroke(_Stroke):
    """The on or the off brush. Completions stream while it lasts."""

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(
            hand, press, ON + hand.toolbox.part if press.tool is Tool.ON_BRUSH else OFF
        )
        self._paint = self.editor.layer.paint.array.copy()
        self.editor.begin_stroke(self.toolbox.reach)
        self.move(self.start)

    def _marked(self, box: Box, where: Flags) -> None:
        if (where := where & (self._paint[box] != self._code)).any():
            self._paint[box][where] = self._code
            self.editor.follow_stroke(self._paint, box)

    def finish(self) -> None:
        self.editor.apply(drawing.paint, self.stroke, self.toolbox.reach, self.editor.sam)


class AreaStroke(_Stroke):
    """The free brush or the cover brush, which hand an area to the model."""

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press, MARKED)
        self.move(self.start)

    def finish(self) -> None:
        if self.press.tool is Tool.FREE_BRUSH:
            self.editor.apply(drawing.free, self.area)
        else:
            self.editor.apply(
                objects.uncover if self.press.is_secondary else objects.cover, self.area
            )


class Inking(Gesture):
    """Draws one ink stroke, whose width follows a pen's pressure."""

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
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
            InkKind.SMOOTH: QColor("#30" + theme.accent[1:]),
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
    """A drag boxes a new object, or with Shift the active one again. A click selects one."""

    def finish(self) -> None:
        if self.is_drag:
            again = bool(self.press.keys & Qt.KeyboardModifier.ShiftModifier)
            self.editor.apply(objects.box_object, self.start, self.last, again, self.editor.sam)
        else:
            self.editor.apply(arranging.select_layer_at, self.start)


class FrameDrag(Gesture):
    """Moves the sides of the frame that it starts on, or else the whole frame."""

    can_cancel = False

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._frame = self.editor.layer.frame
        self._grips = abs(self._frame.corners - self.start) <= GRIP * hand.pixel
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
