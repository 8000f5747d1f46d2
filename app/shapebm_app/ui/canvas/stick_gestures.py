"""The tools that sketch and pose. With either, the right button deletes."""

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
from shapebm_app.ui.canvas.gestures import Gesture, Hand, Press
from shapebm_app.ui.canvas.overlay import Hit
from shapebm_app.ui.services.toolbox import Tool

# In pixels of the screen.
_GRAB = 9
_SNAP = 14
_SAME_LINE = 7
_FREEHAND_STEP = 2
_LINE_TOLERANCE, _BONE_TOLERANCE = 1, 6

_MAX_GROWTH = 1  # canvases, by which one drag may take a joint past the edge

_Key = Qt.KeyboardModifier


def hit_at(hand: Hand, point: CanvasPoint) -> Hit:
    figure, reach = hand.editor.layer.figure, _GRAB * hand.pixel
    joint = figure.joint_near(point, reach)
    return Hit(joint, figure.bone_near(point, reach) if joint is None else None)


def bones_of(hand: Hand, hit: Hit) -> list[int]:
    """The bone that was hit, or all the bones of the joint."""
    if hit.joint is not None:
        return hand.editor.layer.figure.bones_at(hit.joint)
    return [] if hit.bone is None else [hit.bone]


def delete_at(hand: Hand, point: CanvasPoint) -> bool:
    """Delete the line of the sketch there, or else the bones. Returns whether there were any."""
    editor = hand.editor
    sketch = editor.layer.live_sketch
    if sketch and hand.toolbox.tool is Tool.STICKS:
        if (bone := sketch.bone_near(point, _GRAB * hand.pixel)) is None:
            return True  # or a near miss would paint, and end the sketch
        lines = lines_of(sketch)
        del lines[bisect(list(accumulate(len(line) - 1 for line in lines)), bone)]
        _set_sketch(hand, lines)
        return True
    if bones := bones_of(hand, hit_at(hand, point)):
        _set_figure(hand, "Delete Bone", editor.layer.figure.without_bones(bones))
    return bool(bones)


def thicken(hand: Hand, factor: float) -> None:
    """Change the width of the bones that the pointer was last over, or else of all."""
    every = range(len(hand.editor.layer.figure.bones))
    bones = [bone for bone in hand.last_bones if bone in every] or list(every)
    hand.editor.apply(sticks.thicken, bones, factor, hand.toolbox.reach)


class Sketching(Gesture):
    """A drag draws a line, wherever it starts. Clicks add straight bones."""

    can_cancel = False

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        layer = self.editor.layer
        self._figure, self._canvas = layer.figure, layer.canvas
        self._lines = sketching.lines_so_far(layer) if sketching.takes_sketch(layer) else None
        self._path = [_on_paper(self.start, self._canvas)]
        self._has_dragged = False

    def move(self, to: CanvasPoint) -> None:
        self.last, pixel = to, self.hand.pixel
        self._has_dragged |= self.is_drag
        if not self._has_dragged or math.dist(to, self._path[-1]) < _FREEHAND_STEP * pixel:
            return
        self.hand.clicks.clear()
        self._path.append(_on_paper(to, self._canvas))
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
            _set_sketch(self.hand, self._all_lines())

    def _with_new_bones(self) -> Figure:
        figure, pixel = self._figure, self.hand.pixel
        for line in new_stretches(np.array(self._path), figure.segments, _SAME_LINE * pixel):
            bones = simplify_path([(x, y) for x, y in line.tolist()], _BONE_TOLERANCE * pixel)
            figure = figure.with_path(bones, _SNAP * pixel)
        return figure

    def _all_lines(self) -> list[Points]:
        line = simplify_path(self._path, _LINE_TOLERANCE * self.hand.pixel)
        return [*(self._lines or ()), np.array(line, float)]

    def _click(self) -> None:
        """Add a bone from the last click. A second click in the same place ends the chain."""
        hand, snap, sketch = self.hand, _SNAP * self.hand.pixel, self.editor.layer.live_sketch
        figure = sketch or self._figure
        ends, hand.clicks = hand.clicks, []
        if ends and math.dist(self.start, ends[-1]) <= snap:
            return
        point = self._path[0]
        if (joint := figure.joint_near(point, snap)) is not None:
            point = CanvasPoint(*figure.joints[joint])
        if ends and sketch:
            _set_sketch(hand, [*lines_of(sketch), np.array([ends[-1], point], float)])
        elif ends:
            _set_figure(hand, "Add Bone", figure.with_path([ends[-1], point], snap))
        hand.clicks = [point]


class PoseDrag(Gesture):
    """Drags the joint that it starts on."""

    can_cancel = False

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._figure, self._canvas = self.editor.layer.figure, self.editor.layer.canvas
        self._keeps_lengths = self.toolbox.keeps_lengths != bool(press.keys & _Key.AltModifier)
        self._joint = self._figure.joint_near(self.start, _SNAP * hand.pixel)
        self._has_dragged = False
        self._posed_at = self.start
        # Of the pointer events that arrive together, only the first and the last are posed.
        self._catching_up = QTimer(interval=0, singleShot=True)
        self._catching_up.timeout.connect(self._pose)
        if not self._figure:
            self.editor.noticed.emit("There are no joints to pose. Shift+T adds a skeleton.")

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        self._has_dragged |= self.is_drag
        if self._has_dragged and not self._catching_up.isActive():
            self._catching_up.start()  # first, so that it fires before the editor sends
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
        target = _on_paper(to, self._canvas, _MAX_GROWTH if bends else 0)
        move = pose_by_joint if self._keeps_lengths else Figure.with_joint_at
        moved = move(self._figure, self._joint, (float(target.x), float(target.y)))
        self.editor.apply(sticks.pose, "Move Joint", moved, self.toolbox.reach, self._figure)


def _on_paper(point: CanvasPoint, canvas: tuple[int, int], margin: float = 0) -> CanvasPoint:
    """The nearest point on the canvas, or within `margin` times its size around it."""
    height, width = canvas
    x = min(max(point.x, -margin * width), (1 + margin) * width)
    y = min(max(point.y, -margin * height), (1 + margin) * height)
    return CanvasPoint(x, y)


def _set_figure(hand: Hand, name: str, figure: Figure) -> None:
    hand.editor.apply(sticks.draw, name, figure, hand.toolbox.reach)


def _set_sketch(hand: Hand, lines: list[Points]) -> None:
    hand.editor.apply(sketching.draw, lines, not hand.editor.subject_is_chosen)
    hand.editor.end_drag()
