"""The tool that sets up a rig. It moves, adds and deletes joints, and never changes the shape."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.editing.strokes import CanvasPoint
from shapebm.rasterising import inside_polygons
from shapebm.rigging.figure import Figure
from shapebm_app.document.edits import props, skeletons
from shapebm_app.document.layers.artwork import needed_artwork
from shapebm_app.ui.canvas.gestures import GRIP, Gesture, Hand, Press
from shapebm_app.ui.canvas.overlay import Hit, Overlay
from shapebm_app.ui.canvas.stick_gestures import hit_at


class RigDrag(Gesture):
    """What it does depends on where it starts.

    | On      | A drag                             | A click         | A right-click  |
    | A joint | moves it; with Shift, draws a bone |                 | deletes it     |
    | A bone  | adds a joint, and moves that       | adds a joint    | deletes it     |
    | A prop  | lets the bone where it ends hold it | trails, or not | makes it flesh |
    """

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._figure, self._hit = self.editor.layer.figure, hit_at(hand, self.start)
        self._prop = self._prop_at(self.start)
        self._adds_bone = bool(press.keys & Qt.KeyboardModifier.ShiftModifier)

    def draw_overlay(self, overlay: Overlay) -> None:
        if self.is_drag and not self.press.is_secondary:
            if self._prop is None:
                overlay.figure(self._edited(), Hit())
            else:
                overlay.open_path([self.start], self.last)

    def finish(self) -> None:
        editor, prop = self.editor, self._prop
        if prop is None and not self._figure:
            editor.apply(skeletons.add_skeleton)
        elif prop is None:
            editor.apply(skeletons.set_skeleton, "Set Up Rig", self._edited())
        elif self.press.is_secondary:
            editor.apply(props.make_flesh, prop)
        elif self.is_drag:
            editor.apply(props.move_anchor, prop, self._place)
        else:
            trails = props.props_of(needed_artwork(editor.layer))[prop].trails
            editor.apply(props.set_trailing, [prop], not trails)

    @property
    def _place(self) -> tuple[float, float]:
        x, y = np.clip(self.last, 0, self.editor.layer.canvas[::-1]).tolist()
        return float(x), float(y)

    def _edited(self) -> Figure:
        figure, (joint, bone) = self._figure, self._hit
        if self.press.is_secondary:
            if joint is not None:
                return figure.without_joint(joint)
            return figure if bone is None else figure.without_bones([bone])
        if bone is not None and not self._adds_bone:
            return figure.split(bone, np.array(self._place))
        if not self.is_drag or (joint is None and bone is None):
            return figure
        if self._adds_bone or joint is None:
            return figure.with_path([self.start, self._place], GRIP * self.hand.pixel)
        return figure.with_joint_at(joint, self._place)

    def _prop_at(self, point: CanvasPoint) -> int | None:
        """The prop whose anchor is nearer than any joint, or else one with no bone over it."""
        held = props.props_of(needed_artwork(self.editor.layer))
        joint, reach = self._hit.joint, GRIP * self.hand.pixel
        if joint is not None:
            reach = math.dist(point, self._figure.joints[joint])
        for number, prop in reversed(list(enumerate(held))):
            is_inside = inside_polygons(prop.curves, np.array([point.y]), np.array([point.x]))
            if math.dist(point, prop.anchor) < reach or (is_inside and self._hit == Hit()):
                return number
        return None
