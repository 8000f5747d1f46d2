"""The Sketch and Pose tools. With either, the right button deletes."""

import math
from bisect import bisect
from itertools import accumulate

import numpy as np
from PySide6.QtCore import Qt, QTimer

from shapebm.arrays import Points
from shapebm.editing.request import WHOLE_SHAPE
from shapebm.editing.strokes import CanvasPoint
from shapebm.rigging.figure import Figure, simplify_path
from shapebm.rigging.skeleton import pose_by_joint
from shapebm.sketching.lines import lines_of
from shapebm.sketching.retracing import new_stretches
from shapebm_app.document.edits import sketching, sticks
from shapebm_app.ui.canvas.gestures import Gesture, Press, ToolContext
from shapebm_app.ui.canvas.overlay import Hit
from shapebm_app.ui.services.toolbox import Tool

# These distances are in screen pixels.
_GRAB = 9
_SNAP = 14
_SAME_LINE = 7
_FREEHAND_STEP = 2
_LINE_TOLERANCE, _BONE_TOLERANCE = 1, 6

_MAX_GROWTH = 1  # how far past the edge one drag may take a joint, in canvas sizes

_Key = Qt.KeyboardModifier


def hit_at(context: ToolContext, point: CanvasPoint) -> Hit:
    figure, reach = context.editor.layer.figure, _GRAB * context.pixel
    joint = figure.joint_near(point, reach)
    return Hit(joint, figure.bone_near(point, reach) if joint is None else None)


def bones_of(context: ToolContext, hit: Hit) -> list[int]:
    """The bone that was hit, or all the bones of the joint."""
    if hit.joint is not None:
        return context.editor.layer.figure.bones_at(hit.joint)
    return [] if hit.bone is None else [hit.bone]


def delete_at(context: ToolContext, point: CanvasPoint) -> bool:
    """Delete the sketch's line at `point`, or else the bones. Returns whether it was handled."""
    editor = context.editor
    sketch = editor.layer.live_sketch
    if sketch and context.toolbox.tool is Tool.STICKS:
        if (bone := sketch.bone_near(point, _GRAB * context.pixel)) is None:
            return True  # otherwise a near miss would paint, which ends the sketch
        lines = lines_of(sketch)
        bones_up_to_line = list(accumulate(len(line) - 1 for line in lines))
        del lines[bisect(bones_up_to_line, bone)]
        _set_sketch(context, lines)
        return True
    if bones := bones_of(context, hit_at(context, point)):
        _set_figure(context, "Delete Bone", editor.layer.figure.without_bones(bones))
    return bool(bones)


def thicken(context: ToolContext, factor: float) -> None:
    """Scale the width of the bones that the pointer was last over, or else of all bones."""
    every = range(len(context.editor.layer.figure.bones))
    bones = [bone for bone in context.last_bones if bone in every] or list(every)
    context.editor.apply(sticks.thicken, bones, factor, context.toolbox.reach)


class Sketching(Gesture):
    """A drag draws a line, wherever it starts. Clicks add straight bones."""

    can_cancel = False

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        layer = self.editor.layer
        self._figure, self._canvas = layer.figure, layer.canvas
        self._lines = sketching.lines_so_far(layer) if sketching.accepts_sketch(layer) else None
        self._path = [_clamped_to_canvas(self.start, self._canvas)]
        self._has_dragged = False

    def move(self, to: CanvasPoint) -> None:
        self.last, pixel = to, self.context.pixel
        self._has_dragged |= self.is_drag
        if not self._has_dragged or math.dist(to, self._path[-1]) < _FREEHAND_STEP * pixel:
            return
        self.context.clicks.clear()
        self._path.append(_clamped_to_canvas(to, self._canvas))
        if self._lines is None:
            figure = self._with_new_bones()
            self.editor.apply(sticks.draw, "Draw Stick", figure, self.toolbox.reach, self._figure)
        else:
            guesses = not self.editor.subject_is_chosen
            self.editor.apply(sketching.draw, self._all_lines(), guesses, is_unfinished=True)

    def finish(self) -> None:
        if not self._has_dragged:
            self._click()
        elif self._lines is None:
            self.editor.end_drag()
        else:
            _set_sketch(self.context, self._all_lines())

    def _with_new_bones(self) -> Figure:
        figure, pixel = self._figure, self.context.pixel
        for line in new_stretches(np.array(self._path), figure.segments, _SAME_LINE * pixel):
            bones = simplify_path([(x, y) for x, y in line.tolist()], _BONE_TOLERANCE * pixel)
            figure = figure.with_path(bones, _SNAP * pixel)
        return figure

    def _all_lines(self) -> list[Points]:
        line = simplify_path(self._path, _LINE_TOLERANCE * self.context.pixel)
        return [*(self._lines or ()), np.array(line, float)]

    def _click(self) -> None:
        """Add a bone from the last click. A second click in the same place ends the chain."""
        context, snap, sketch = (
            self.context,
            _SNAP * self.context.pixel,
            self.editor.layer.live_sketch,
        )
        figure = sketch or self._figure
        ends, context.clicks = context.clicks, []
        if ends and math.dist(self.start, ends[-1]) <= snap:
            return
        point = self._path[0]
        if (joint := figure.joint_near(point, snap)) is not None:
            point = CanvasPoint(*figure.joints[joint])
        if ends and sketch:
            _set_sketch(context, [*lines_of(sketch), np.array([ends[-1], point], float)])
        elif ends:
            _set_figure(context, "Add Bone", figure.with_path([ends[-1], point], snap))
        context.clicks = [point]


class PoseDrag(Gesture):
    """Drags the joint that it starts on."""

    can_cancel = False

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._figure, self._canvas = self.editor.layer.figure, self.editor.layer.canvas
        is_inverted = bool(press.keys & _Key.AltModifier)  # Alt inverts the menu's setting
        self._keeps_lengths = self.toolbox.keeps_lengths != is_inverted
        self._joint = self._figure.joint_near(self.start, _SNAP * context.pixel)
        self._has_dragged = False
        self._posed_at = self.start
        # Of the pointer events that arrive together, only the first and the last are posed.
        self._pose_timer = QTimer(interval=0, singleShot=True)
        self._pose_timer.timeout.connect(self._pose)
        if not self._figure:
            self.editor.noticed.emit("There are no joints to pose. Shift+T adds a skeleton.")

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        self._has_dragged |= self.is_drag
        if self._has_dragged and not self._pose_timer.isActive():
            self._pose_timer.start()  # started first, so that it fires before the sampler's timer
            self._pose()

    def finish(self) -> None:
        if self._has_dragged:
            self._pose()
            self.editor.end_drag()

    def _pose(self) -> None:
        if self._joint is None or self.last == self._posed_at:
            return
        if self.editor.layer.canvas != self._canvas:
            return  # a command ended the drag and the canvas grew, so the joints have moved
        self._posed_at, (x, y) = self.last, self._figure.joints[self._joint]
        to = CanvasPoint(x + self.last.x - self.start.x, y + self.last.y - self.start.y)
        bends = self.editor.document.active_artwork and self.toolbox.reach < WHOLE_SHAPE
        target = _clamped_to_canvas(to, self._canvas, _MAX_GROWTH if bends else 0)
        move = pose_by_joint if self._keeps_lengths else Figure.with_joint_at
        moved = move(self._figure, self._joint, (float(target.x), float(target.y)))
        self.editor.apply(sticks.pose, "Move Joint", moved, self.toolbox.reach, self._figure)


def _clamped_to_canvas(
    point: CanvasPoint, canvas: tuple[int, int], margin: float = 0
) -> CanvasPoint:
    """The nearest point on the canvas, or within `margin` times its size around it."""
    height, width = canvas
    x = min(max(point.x, -margin * width), (1 + margin) * width)
    y = min(max(point.y, -margin * height), (1 + margin) * height)
    return CanvasPoint(x, y)


def _set_figure(context: ToolContext, name: str, figure: Figure) -> None:
    context.editor.apply(sticks.draw, name, figure, context.toolbox.reach)


def _set_sketch(context: ToolContext, lines: list[Points]) -> None:
    context.editor.apply(sketching.draw, lines, not context.editor.subject_is_chosen)
    context.editor.end_drag()
