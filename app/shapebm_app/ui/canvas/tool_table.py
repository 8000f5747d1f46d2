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
    Inking,
    PaintStroke,
    Press,
    Pushing,
    ToolContext,
)
from shapebm_app.ui.canvas.moving import TransformDrag, handles_of
from shapebm_app.ui.canvas.overlay import Hit, Overlay
from shapebm_app.ui.canvas.rig_gesture import RigDrag
from shapebm_app.ui.canvas.selecting import Lasso, PolygonClick, selection_corners, visible_rings
from shapebm_app.ui.canvas.stick_gestures import PoseDrag, Sketching, bones_of, delete_at, hit_at
from shapebm_app.ui.services.toolbox import Tool

_Keys = Qt.KeyboardModifier
_Pointer = CanvasPoint | None


def _no_marks(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    """The overlay of a tool that draws nothing at the pointer."""


def _brush_ring(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    if pointer:
        overlay.brush(context.toolbox.tool, pointer, context.toolbox.diameter)


def _brush_ring_and_reach(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    """Draw the brush and its reach. During a stroke, the picture shows the reach itself."""
    _brush_ring(overlay, context, pointer)
    reach, editor = context.toolbox.reach, context.editor
    if pointer and 0 < reach < WHOLE_SHAPE and not editor.is_editing:
        size = float(np.ptp(editor.layer.corners, axis=0).max())
        overlay.reach(pointer, reach * size + context.toolbox.diameter / 2)


def _joints(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    hit = hit_at(context, pointer) if pointer and not context.editor.is_dragging else Hit()
    context.last_bones = bones_of(context, hit) or context.last_bones
    overlay.figure(context.editor.layer.figure, hit)


def _rig(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    _joints(overlay, context, pointer)
    if layer := context.editor.document.active_artwork:
        for prop in props_of(layer):
            overlay.prop(prop)


def _lines(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    layer = context.editor.layer
    overlay.figure(layer.live_sketch or layer.figure, None)
    overlay.open_path(context.clicks, pointer)


def _corners(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    for ring in visible_rings(context):
        overlay.polygon(ring.vertices)
    if not context.clicks and len(corners := selection_corners(context)):
        overlay.polygon(corners)
    overlay.open_path(context.clicks, pointer)


def _handles(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    overlay.handles(handles_of(context.editor.layer.corners, context.pixel))


def _frame(overlay: Overlay, context: ToolContext, pointer: _Pointer) -> None:
    overlay.frame(context.editor.layer.frame)


def _use_sticks(context: ToolContext, press: Press) -> Gesture | None:
    # On macOS, Control-click is a right click, and Qt calls that key Meta.
    held = _Keys.MetaModifier if press.is_secondary else _Keys.MetaModifier | _Keys.ControlModifier
    if press.keys & held and TOOLS[Tool.MOVE].suits(context.editor.layer):
        return TransformDrag(context, press)
    if not press.is_secondary:
        return PoseDrag(context, press) if press.tool is Tool.POSE else Sketching(context, press)
    if context.clicks or delete_at(context, press.point):
        context.clicks.clear()
        return None
    return PaintStroke(context, press._replace(tool=Tool.OFF_BRUSH))


class ToolSpec(NamedTuple):
    name: str
    keys: str
    icon: str
    tip: str
    gesture: Callable[[ToolContext, Press], Gesture | None]
    overlay: Callable[[Overlay, ToolContext, _Pointer], None] = _no_marks
    kinds: tuple[type[Layer], ...] = (Artwork, MaskObject)
    secondary: Tool | None = None  # the right button's tool; None if the gesture handles it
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
        PaintStroke, _brush_ring_and_reach, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.OFF_BRUSH: ToolSpec(
        "Off Brush", "Shift+B", "brush-off",
        "Paint what must be background",
        PaintStroke, _brush_ring_and_reach, secondary=Tool.ON_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.FREE_BRUSH: ToolSpec(
        "Free Brush", "E", "eraser",
        "Erase paint, and let the model redraw that area",
        AreaStroke, _brush_ring, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.FREE_RECTANGLE: ToolSpec(
        "Free Rectangle", "R", "selection-remove",
        "Erase the paint in a box, and let the model redraw it",
        FreeRectangle, secondary=Tool.OFF_BRUSH, eraser=Tool.FREE_BRUSH,
    ),
    Tool.COVER: ToolSpec(
        "Cover Brush", "Shift+C", "layers-outline",
        "Paint over whatever is in front of the object",
        AreaStroke, _brush_ring, kinds=(MaskObject,),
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
        "Move joints, not the shape. Click a bone to add a joint, or a prop to make it trail.",
        RigDrag, _rig, kinds=(Artwork,),
    ),
    Tool.MOVE: ToolSpec(
        "Move", "Y", "cursor-move",
        "Drag a shape to move it, a corner to scale it, or the knob to rotate it.",
        TransformDrag, _handles, kinds=(Artwork,),
    ),
    Tool.FRAME: ToolSpec(
        "Frame", "Shift+F", "crop",
        "Move or resize the area of the mask that the model sees",
        FrameDrag, _frame, kinds=(MaskObject,), secondary=Tool.OFF_BRUSH,
    ),
    Tool.LASSO: ToolSpec(
        "Lasso", "L", "lasso",
        "Drag to select. Shift+drag fills, and right-drag cuts.",
        Lasso,
    ),
    Tool.POLYGON: ToolSpec(
        "Polygon", "Shift+L", "vector-polygon",
        "Click the corners, then the first again; or drag one. Shift fills; right-click cuts.",
        PolygonClick, _corners,
    ),
    Tool.PUSH: ToolSpec(
        "Push Brush", "Z", "gesture-swipe",
        "Drag the outline to reshape it",
        Pushing, _brush_ring,
    ),
    Tool.INK_PEN: ToolSpec(
        "Ink Pen", "I", "fountain-pen-tip",
        "Add exactly what you draw, without the model",
        Inking, _brush_ring, kinds=(Artwork,), secondary=Tool.INK_ERASER,
    ),
    Tool.INK_ERASER: ToolSpec(
        "Ink Eraser", "Shift+I", "eraser-variant",
        "Erase exactly what you draw over, without the model",
        Inking, _brush_ring, kinds=(Artwork,), secondary=Tool.INK_PEN, eraser=Tool.INK_ERASER,
    ),
    Tool.SMOOTH: ToolSpec(
        "Smooth Brush", "J", "water-outline",
        "Smooth the outline",
        Inking, _brush_ring, secondary=Tool.INK_ERASER,
    ),
}  # fmt: skip


def start_gesture(context: ToolContext, press: Press, is_eraser: bool) -> Gesture | None:
    """The gesture that `press` begins, if any. `is_eraser` is true for a pen's eraser end."""
    spec, tool = TOOLS[press.tool], press.tool
    if press.is_secondary and is_eraser and spec.eraser:
        tool = spec.eraser
    elif press.is_secondary and spec.secondary:
        tool = spec.secondary
    if not TOOLS[tool].suits(context.editor.layer):
        return None
    return TOOLS[tool].gesture(context, press._replace(tool=tool))
