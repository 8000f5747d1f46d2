"""The stick tool: clicks add joints, a drag draws or poses, and the right button deletes."""

import math

from PySide6.QtCore import Qt, QTimer

from shapebm.editing.request import WHOLE_SHAPE
from shapebm.editing.strokes import CanvasPoint
from shapebm.rigging.figure import Figure, simplify_path
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document.edits import sticks
from shapebm_app.ui.canvas.gestures import Gesture, Hand, Press
from shapebm_app.ui.canvas.overlay import Hit

# In pixels of the screen.
_GRAB = 9
_SNAP = 14
_FREEHAND_STEP = 2
_FREEHAND_TOLERANCE = 6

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


def delete_bones_at(hand: Hand, point: CanvasPoint) -> bool:
    """Returns whether there were any."""
    if bones := bones_of(hand, hit_at(hand, point)):
        _set_figure(hand, "Delete Bone", hand.editor.layer.figure.without_bones(bones))
    return bool(bones)


def thicken(hand: Hand, factor: float) -> None:
    """Change the width of the bones that the pointer was last over, or else of all."""
    every = range(len(hand.editor.layer.figure.bones))
    bones = [bone for bone in hand.last_bones if bone in every] or list(every)
    hand.editor.apply(sticks.thicken, bones, factor, hand.toolbox.reach)


class StickGesture(Gesture):
    """A click, until the pointer has gone far enough to be a drag."""

    can_cancel = False

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._figure, self._canvas = self.editor.layer.figure, self.editor.layer.canvas
        self._keeps_lengths = self.toolbox.keeps_lengths != bool(press.keys & _Key.AltModifier)
        self._joint = None if press.keys & _Key.ShiftModifier else hit_at(hand, self.start).joint
        self._path = [self._on_paper(self.start)]
        self._has_dragged = False
        self._posed_at = self.start
        # Of the pointer events that arrive together, only the first and the last are posed.
        self._catching_up = QTimer(interval=0, singleShot=True)
        self._catching_up.timeout.connect(self._pose)

    def move(self, to: CanvasPoint) -> None:
        self.last, pixel = to, self.hand.pixel
        self._has_dragged |= self.is_drag
        if not self._has_dragged:
            return
        self.hand.clicks.clear()
        if self._joint is not None:
            if not self._catching_up.isActive():
                self._catching_up.start()  # first, so that it fires before the editor sends
                self._pose()
        elif math.dist(to, self._path[-1]) >= _FREEHAND_STEP * pixel:
            self._path.append(self._on_paper(to))
            bones = simplify_path(self._path, _FREEHAND_TOLERANCE * pixel)
            figure = self._figure.with_path(bones, _SNAP * pixel)
            self.editor.apply(sticks.draw, "Draw Stick", figure, self.toolbox.reach, self._figure)

    def finish(self) -> None:
        if self._has_dragged:
            self._pose()
            self.editor.end_drag()
        else:
            self._click()

    def _click(self) -> None:
        """Add a bone from the last click. A second click in the same place ends the chain."""
        hand, figure, snap = self.hand, self._figure, _SNAP * self.hand.pixel
        ends, hand.clicks = hand.clicks, []
        if ends and math.dist(self.start, ends[-1]) <= snap:
            return
        point = self._on_paper(self.start)
        if (joint := figure.joint_near(point, snap)) is not None:
            point = CanvasPoint(*figure.joints[joint])
        if ends:
            _set_figure(hand, "Add Bone", figure.with_path([ends[-1], point], snap))
        hand.clicks = [point]

    def _pose(self) -> None:
        if self._joint is None or self.last == self._posed_at:
            return
        if self.editor.layer.canvas != self._canvas:
            return  # a command ended the drag and the canvas grew, so the joints have moved
        self._posed_at, (x, y) = self.last, self._figure.joints[self._joint]
        to = CanvasPoint(x + self.last.x - self.start.x, y + self.last.y - self.start.y)
        bends = self.editor.document.active_artwork and self.toolbox.reach < WHOLE_SHAPE
        target = self._on_paper(to, _MAX_GROWTH if bends else 0)
        move = pose_by_joint if self._keeps_lengths else Figure.with_joint_at
        moved = move(self._figure, self._joint, (float(target.x), float(target.y)))
        self.editor.apply(sticks.pose, "Move Joint", moved, self.toolbox.reach, self._figure)

    def _on_paper(self, point: CanvasPoint, margin: float = 0) -> CanvasPoint:
        """The nearest point on the canvas, or within `margin` times its size around it."""
        height, width = self._canvas
        x = min(max(point.x, -margin * width), (1 + margin) * width)
        y = min(max(point.y, -margin * height), (1 + margin) * height)
        return CanvasPoint(x, y)


def _set_figure(hand: Hand, name: str, figure: Figure) -> None:
    hand.editor.apply(sticks.draw, name, figure, hand.toolbox.reach)
