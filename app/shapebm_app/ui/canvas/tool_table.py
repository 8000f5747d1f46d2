"""Each tool's name and key, its gesture, its overlay, and the kinds of layer that it works on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt

from shapebm.editing.request import WHOLE_SHAPE
from shapebm.editing.strokes import CanvasPoint
from shapebm_app.document.edits.props import props_of
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.ui.canvas.gestures import (
    AreaStroke,
    BoxDrag,
    FrameDrag,
    FreeRectangle,
    Gesture,
    Hand,
    Inking,
    PaintStroke,
    Press,
    Pushing,
)
from shapebm_app.ui.canvas.moving import TransformDrag, handles_of
from shapebm_app.ui.canvas.overlay import Hit, Overlay
from shapebm_app.ui.canvas.rig_gesture import RigDrag
from shapebm_app.ui.canvas.selecting import Lasso, PolygonClick, rings_on_show, selection_corners
from shapebm_app.ui.canvas.stick_gestures import PoseDrag, Sketching, bones_of, delete_at, hit_at
from shapebm_app.ui.services.toolbox import Tool

_Keys = Qt.KeyboardModifier
_Pointer = CanvasPoint | None


def _no_marks(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    pass


def _ring(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    if pointer:
        overlay.brush(hand.toolbox.tool, pointer, hand.toolbox.diameter)


def _ring_and_reach(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    """During a stroke, the picture shows the region itself."""
    _ring(overlay, hand, pointer)
    reach, editor = hand.toolbox.reach, hand.editor
    if pointer and 0 < reach < WHOLE_SHAPE and not editor.is_editing:
        size = float(np.ptp(editor.layer.corners, axis=0).max())
        overlay.reach(pointer, reach * size + hand.toolbox.diameter / 2)


def _joints(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    hit = hit_at(hand, pointer) if pointer and not hand.editor.is_dragging else Hit()
    hand.last_bones = bones_of(hand, hit) or hand.last_bones
    overlay.figure(hand.editor.layer.figure, hit)


def _rig(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    _joints(overlay, hand, pointer)
    if layer := hand.editor.document.active_artwork:
        for prop in props_of(layer):
            overlay.prop(prop)


def _lines(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    layer = hand.editor.layer
    overlay.figure(layer.live_sketch or layer.figure, None)
    overlay.open_path(hand.clicks, pointer)


def _corners(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    for ring in rings_on_show(hand):
        overlay.polygon(ring.vertices)
    if not hand.clicks and len(corners := selection_corners(hand)):
        overlay.polygon(corners)
    overlay.open_path(hand.clicks, pointer)


def _handles(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    overlay.handles(handles_of(hand.editor.layer.corners, hand.pixel))


def _frame(overlay: Overlay, hand: Hand, pointer: _Pointer) -> None:
    overlay.frame(hand.editor.layer.frame)


def _use_sticks(hand: Hand, press: Press) -> Gesture | None:
    # On macOS, Control-click is a right click, and Qt calls that key Meta.
    held = _Keys.MetaModifier if press.is_secondary else _Keys.MetaModifier | _Keys.ControlModifier
    if press.keys & held and TOOLS[Tool.MOVE].suits(hand.editor.layer):
        return TransformDrag(hand, press)
    if not press.is_secondary:
        return (PoseDrag if press.tool is Tool.POSE else Sketching)(hand, press)
    if hand.clicks or delete_at(hand, press.point):
        hand.clicks.clear()
        return None
    return PaintStroke(hand, press._replace(tool=Tool.OFF_BRUSH))


class ToolSpec(NamedTuple):
    name: str
    keys: str
    icon: str
    tip: str
    gesture: Callable[[Hand, Press], Gesture | None]
    overlay: Callable[[Overlay, Hand, _Pointer], None] = _no_marks
    kinds: tuple[type[Layer], ...] = (Artwork, MaskObject)
    secondary: Tool | None = None  # the tool on the right button; None if its gesture has a use
    eraser: Tool | None = None  # the tool of a pen's eraser, if that is not `secondary`

    def suits(self, layer: Layer) -> bool:
        return isinstance(layer, self.kinds)


TOOLS = {
    Tool.OBJECT_BOX: ToolSpec(
        "Object Box", "Shift+R", "selection-search",
        "Drag around an object; click to select one",
        BoxDrag, kinds=(MaskObject,), secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.ON_BRUSH: ToolSpec(
        "On Brush", "B", "brush",
        "Paint what must be part of the shape",
        PaintStroke, _ring_and_reach, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.OFF_BRUSH: ToolSpec(
        "Off Brush", "Shift+B", "brush-off",
        "Paint what must be background",
        PaintStroke, _ring_and_reach, secondary=Tool.ON_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.FREE_BRUSH: ToolSpec(
        "Free Brush", "E", "eraser",
        "Erase paint, and let the model redraw just there",
        AreaStroke, _ring, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.FREE_RECTANGLE: ToolSpec(
        "Free Rectangle", "R", "selection-remove",
        "Erase the paint in a box, and let the model redraw it",
        FreeRectangle, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.COVER: ToolSpec(
        "Cover Brush", "Shift+C", "layers-outline",
        "Paint over what hides the object",
        AreaStroke, _ring, kinds=(MaskObject,),
    ),
    Tool.STICKS: ToolSpec(
        "Sketch", "T", "draw",
        "Draw a stick figure or an outline. Right-click deletes a line.",
        _use_sticks, _lines,
    ),
    Tool.POSE: ToolSpec(
        "Pose", "Shift+Y", "vector-polyline",
        "Drag a joint. Right-click deletes a bone.",
        _use_sticks, _joints,
    ),
    Tool.RIG: ToolSpec(
        "Rig", "Shift+G", "bone",
        "Drag a joint; the shape stays. Click a bone to add a joint, or a prop to let it trail.",
        RigDrag, _rig, kinds=(Artwork,),
    ),
    Tool.MOVE: ToolSpec(
        "Move", "Y", "cursor-move",
        "Click a shape to select it. Drag it, a corner, or the knob.",
        TransformDrag, _handles, kinds=(Artwork,),
    ),
    Tool.FRAME: ToolSpec(
        "Frame", "Shift+F", "crop",
        "Drag the model's frame on a mask, or its sides",
        FrameDrag, _frame, kinds=(MaskObject,), secondary=Tool.OFF_BRUSH,
    ),
    Tool.LASSO: ToolSpec(
        "Lasso", "L", "lasso",
        "Drag to select. Shift+drag fills, and right-drag cuts.",
        Lasso,
    ),
    Tool.POLYGON: ToolSpec(
        "Polygon", "Shift+L", "vector-polygon",
        "Drag a corner, or click new ones and the first again. Shift fills; right-click cuts.",
        PolygonClick, _corners,
    ),
    Tool.PUSH: ToolSpec(
        "Push Brush", "Z", "gesture-swipe",
        "Drag the outline itself",
        Pushing, _ring,
    ),
    Tool.INK_PEN: ToolSpec(
        "Ink Pen", "I", "fountain-pen-tip",
        "Add to the shape exactly, by hand",
        Inking, _ring, kinds=(Artwork,), secondary=Tool.INK_ERASER,
    ),
    Tool.INK_ERASER: ToolSpec(
        "Ink Eraser", "Shift+I", "eraser-variant",
        "Cut into the shape exactly, by hand",
        Inking, _ring, kinds=(Artwork,), secondary=Tool.INK_PEN, eraser=Tool.INK_ERASER,
    ),
    Tool.SMOOTH: ToolSpec(
        "Smooth Brush", "J", "water-outline",
        "Smooth the outline",
        Inking, _ring, secondary=Tool.INK_ERASER,
    ),
}  # fmt: skip


def start_gesture(hand: Hand, press: Press, is_eraser: bool) -> Gesture | None:
    """The gesture that `press` begins. is_eraser: whether it is of a pen's eraser."""
    spec, tool = TOOLS[press.tool], press.tool
    if press.is_secondary:
        tool = (spec.eraser if is_eraser else None) or spec.secondary or tool
    if not TOOLS[tool].suits(hand.editor.layer):
        return None
    return TOOLS[tool].gesture(hand, press._replace(tool=tool))
