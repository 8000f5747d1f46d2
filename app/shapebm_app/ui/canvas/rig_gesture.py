"""The tool that sets up a rig. It moves, adds and deletes joints, and never changes the shape."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.editing.strokes import CanvasPoint
from shapebm.rasterising import inside_polygons
from shapebm.rigging.figure import Figure
from shapebm_app.document.edits import props, skeletons
from shapebm_app.document.layers.artwork import require_artwork
from shapebm_app.ui.canvas.gestures import GRAB_DISTANCE, Gesture, Press, ToolContext
from shapebm_app.ui.canvas.overlay import Hit, Overlay
from shapebm_app.ui.canvas.stick_gestures import hit_at


class RigDrag(Gesture):
    """Edits the rig. What it does depends on where the gesture starts.

    On a joint: a drag moves it, or with Shift draws a new bone. A right-click deletes it.
    On a bone: a click adds a joint, and a drag also moves that joint. A right-click deletes it.
    On a prop: a drag attaches it to the bone where the drag ends. A click switches trailing on or
    off. A right-click makes it part of the body.
    """

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._figure, self._hit = self.editor.layer.figure, hit_at(context, self.start)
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
            editor.apply(props.merge_prop_into_body, prop)
        elif self.is_drag:
            editor.apply(props.move_anchor, prop, self._place)
        else:
            trails = props.props_of(require_artwork(editor.layer))[prop].trails
            editor.apply(props.set_trailing, [prop], not trails)

    @property
    def _place(self) -> tuple[float, float]:
        x, y = np.clip(self.last, 0, self.editor.layer.canvas[::-1]).tolist()
        return float(x), float(y)

    def _edited(self) -> Figure:
        """The figure as this gesture would leave it."""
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
            return figure.with_path([self.start, self._place], GRAB_DISTANCE * self.context.pixel)
        return figure.with_joint_at(joint, self._place)

    def _prop_at(self, point: CanvasPoint) -> int | None:
        """The index of the prop at `point`, unless a joint is nearer or a bone is over it."""
        held = props.props_of(require_artwork(self.editor.layer))
        joint, reach = self._hit.joint, GRAB_DISTANCE * self.context.pixel
        if joint is not None:
            reach = math.dist(point, self._figure.joints[joint])
        for number, prop in reversed(list(enumerate(held))):
            is_inside = inside_polygons(prop.curves, np.array([point.y]), np.array([point.x]))
            if math.dist(point, prop.anchor) < reach or (is_inside and self._hit == Hit()):
                return number
        return None
