"""The stick tool: clicks add joints, drags draw or move, and the right button deletes."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt

from shapebm.rigging.figure import Figure, simplified
from shapebm_app.editing.tools import Point, Tool
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.gestures import Gesture

# In pixels of the screen.
_GRAB = 9
_SNAP = 14
_DRAG = 5
_FREEHAND_STEP = 2
_FREEHAND_TOLERANCE = 6

_Key = Qt.KeyboardModifier


class Hit(NamedTuple):
    """What is under the pointer. A joint hides its bones."""

    joint: int | None = None
    bone: int | None = None


class StickPen:
    """What lasts from one click to the next: the open end of the chain being clicked out."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._open: tuple[Point, Figure] | None = None

    @property
    def figure(self) -> Figure:
        return self.editor.document.figure

    @property
    def open_end(self) -> Point | None:
        """Any other change to the figure, such as undo, ends the chain."""
        return self._open[0] if self._open and self._open[1] is self.figure else None

    def lift(self) -> bool:
        """End the chain; returns whether there was one."""
        was_open, self._open = self.open_end is not None, None
        return was_open

    def hit(self, point: Point, pixel: float) -> Hit:
        """`pixel` is the size on the canvas of one pixel of the screen."""
        joint = self.figure.joint_near(point, _GRAB * pixel)
        return Hit(joint, self.figure.bone_near(point, _GRAB * pixel) if joint is None else None)

    def click(self, point: Point, pixel: float) -> None:
        end = self.open_end
        if end is not None and math.dist(point, end) <= _SNAP * pixel:
            self.lift()
            return
        point = self.on_paper(point)
        if (joint := self.figure.joint_near(point, _SNAP * pixel)) is not None:
            point = Point(*self.figure.joints[joint])
        if end is not None:
            self.editor.pose("Add Bone", self.figure.with_path([end, point], _SNAP * pixel))
        self._open = point, self.figure

    def delete(self, point: Point, pixel: float) -> bool:
        """Delete the bone at `point`, or all the bones of a joint; False if neither is there."""
        joint, bone = self.hit(point, pixel)
        bones = [] if bone is None else [bone]
        if joint is not None:
            bones = self.figure.bones_at(joint)
        if bones:
            self.editor.pose("Delete Bone", self.figure.without_bones(bones))
        return bool(bones)

    def on_paper(self, point: Point) -> Point:
        height, width = self.editor.document.clamps.shape
        return Point(min(max(point.x, 0), width), min(max(point.y, 0), height))


class StickGesture(Gesture):
    """A click, until the pointer has gone far enough to be a drag."""

    def __init__(self, pen: StickPen, start: Point, pixel: float, keys: _Key) -> None:
        super().__init__(pen.editor, Tool.STICKS, start)
        self._pen, self._pixel = pen, pixel
        self._figure = pen.figure
        self._moves_all = bool(keys & _Key.ControlModifier and self._figure)
        self._joint = None if keys & _Key.ShiftModifier else pen.hit(start, pixel).joint
        self._path = [pen.on_paper(start)]
        self._is_drag = False
        self.editor.end_stroke()

    def move(self, to: Point) -> None:
        self.last = to
        self._is_drag |= math.dist(self.start, to) > _DRAG * self._pixel
        if not self._is_drag:
            return
        self._pen.lift()
        figure, shift = self._figure, Point(to.x - self.start.x, to.y - self.start.y)
        if self._moves_all:
            room = np.array(self.editor.document.clamps.shape[::-1]) - figure.points.max(axis=0)
            moved = figure.at(figure.points + np.clip(shift, -figure.points.min(axis=0), room))
            self.editor.drag_pose("Move Figure", moved)
        elif self._joint is not None:
            x, y = figure.joints[self._joint]
            moved = figure.with_joint_at(self._joint, (x + shift.x, y + shift.y))
            self.editor.drag_pose("Move Joint", moved)
        elif math.dist(to, self._path[-1]) >= _FREEHAND_STEP * self._pixel:
            self._path.append(self._pen.on_paper(to))
            bones = simplified(self._path, _FREEHAND_TOLERANCE * self._pixel)
            self.editor.drag_pose("Draw Stick", figure.with_path(bones, _SNAP * self._pixel))

    def finish(self) -> None:
        if self._is_drag:
            self.editor.end_stroke(may_turn=True)
        else:
            self._pen.click(self.start, self._pixel)
