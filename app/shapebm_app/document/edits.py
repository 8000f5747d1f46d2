"""Every way to change a document, each as an `Edit` that `Drawing.apply` carries out."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame, labels_to_paint
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.resampling import fit_to_size
from shapebm.rigging.figure import Figure
from shapebm_app.document import tools
from shapebm_app.document.constraints import HiddenConstraints
from shapebm_app.document.document import MAX_PINS, Document, Pin
from shapebm_app.document.freezing import keys_apart
from shapebm_app.document.layer import Layer
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.rendering import drawn_shape, repaired_mask
from shapebm_app.document.tools import PIXELS, CanvasPoint, Snap, Tool

_STROKE_NAMES = {ON: "On Stroke", OFF: "Off Stroke", FREE: "Free Stroke"}
_INK_NAMES = {InkKind.PEN: "Ink Stroke", InkKind.ERASER: "Erase", InkKind.SMOOTH: "Smooth"}


class Patch(NamedTuple):
    """Paint for a box of the canvas, or for those of its pixels that `mask` marks."""

    box: Box
    paint: Labels | int
    mask: Flags | bool = True


class Reaction(Enum):
    """What the chains do after an edit."""

    FOLLOW = auto()  # carry on, under the new evidence
    HOLD = auto()  # show the layer's shape, and keep it until the next edit
    RESTART = auto()  # start from noise
    RESTART_ON_MASK = auto()  # where they would keep the damage just freed, or another frame's pose
    STEP = auto()  # make one sweep


class Refit(Enum):
    """Whether the frame is fitted again after an edit."""

    NO = auto()
    YES = auto()
    MAY_TURN = auto()  # and the shape may come to face the other way


class Edit(NamedTuple):
    """A change to a document. One that changes nothing leaves no undo step."""

    name: str  # for the Undo menu; without one, it adds no step
    values: Mapping[str, Any] = MappingProxyType({})  # for fields of the document or its layer
    patch: Patch | None = None
    refit: Refit = Refit.NO
    reaction: Reaction = Reaction.FOLLOW
    in_stroke: bool = False  # whether it shares its step with the others until `end_stroke`


SHUFFLE = Edit("Shuffle", reaction=Reaction.RESTART)
STEP = Edit("Step", reaction=Reaction.STEP)
RELEASE_FRAME = Edit(
    "Place Frame", {"frame_is_chosen": False, "facing_is_chosen": False}, refit=Refit.YES
)
REMOVE_INK = Edit("Remove Ink", {"ink": ()})
_NOTHING = Edit("")


def paint(
    layer: Layer,
    tool: Tool,
    start: CanvasPoint,
    end: CanvasPoint,
    diameter: float,
    snap: bool = False,
    part: int = 0,
) -> Edit:
    """One segment of a brush stroke.

    snap: paint whole model pixels; part: what the on brush paints, or 0 for the model's choice.
    """
    code = tools.BRUSH_PAINT[tool]
    grid = Snap(layer.frame.left, layer.frame.top, *layer.cell) if snap else PIXELS
    box, mask = tools.stroke(start, end, diameter, layer.clamps.shape, grid)
    patch = Patch(box, code + part * (code == ON), mask)
    reaction = Reaction.RESTART_ON_MASK if code == FREE else Reaction.FOLLOW
    return Edit(_STROKE_NAMES[code], patch=patch, reaction=reaction, in_stroke=True)


def ink(earlier: tuple[InkStroke, ...], stroke: InkStroke) -> Edit:
    """An ink stroke as far as it has come, on top of the `earlier` ones."""
    return Edit(_INK_NAMES[stroke.kind], {"ink": (*earlier, stroke)}, in_stroke=True)


def free_rectangle(layer: Layer, corner: CanvasPoint, opposite: CanvasPoint) -> Edit:
    patch = Patch(tools.rectangle(corner, opposite, layer.clamps.shape), FREE)
    return Edit("Free Rectangle", patch=patch, refit=Refit.YES, reaction=Reaction.RESTART_ON_MASK)


def lock_rectangle(layer: Layer, corner: CanvasPoint, opposite: CanvasPoint) -> Edit:
    """Clamp a rectangle to what it shows: its paint, and elsewhere the shape."""
    if layer.shape is None:
        return _NOTHING
    box = tools.rectangle(corner, opposite, layer.clamps.shape)
    if layer.cutout or layer.is_found:
        shown = labels_to_paint(repaired_mask(layer)[box], 1 + layer.is_part_map)
    else:
        shape = drawn_shape(layer)
        shown = shape.silhouette(box).astype(np.uint8)
        if len(shape.planes) > 1:
            shown *= ON + shape.likeliest_parts(box)
    return Edit(
        "Lock Rectangle", patch=Patch(box, shown, layer.clamps[box] == FREE), refit=Refit.YES
    )


def clear(layer: Layer) -> Edit:
    """Remove all paint, sticks and ink. A mask goes back to how it came."""
    if not (layer.has_paint or layer.figure or layer.ink or layer.cover):
        return _NOTHING
    patch = Patch(layer.box, layer.mask.clamps() if layer.mask else FREE)
    values = {"figure": Figure(), "facing_is_chosen": False, "ink": (), "cover": ()}
    if layer.mask and not layer.mask.is_new:
        values |= {"object_box": None, "cutout": None}
    return Edit("Clear", values, patch, Refit.YES)


def drag_frame(frame: Frame) -> Edit:
    """Put the frame on a mask by hand."""
    values = {"frame": frame, "frame_is_chosen": True}
    return Edit("Move Frame", values, reaction=Reaction.RESTART_ON_MASK, in_stroke=True)


def drag_figure(layer: Layer, name: str, figure: Figure) -> Edit:
    """Replace the stick figure within a stroke. The shape does not turn round under the pointer."""
    if figure == layer.figure:
        return _NOTHING
    values = {"figure": figure, "facing_is_chosen": layer.facing_is_chosen and bool(figure)}
    return Edit(name, values, refit=Refit.NO if layer.mask else Refit.YES, in_stroke=True)


def set_figure(layer: Layer, name: str, figure: Figure) -> Edit:
    """Replace the stick figure, as one step."""
    return drag_figure(layer, name, figure)._replace(refit=Refit.MAY_TURN, in_stroke=False)


def start_from_pose(layer: Layer, figure: Figure, name: str = "") -> Edit:
    """Take a ready-made pose, which faces the model's own way. A base would overrule it.

    A pose that has the `name` of one of the model's classes brings that class along.
    """
    values = _fresh_start(layer, figure)
    if layer.model and name in layer.model.classes:
        values["constraints"] = replace(layer.constraints, class_name=name)
    return Edit("Starting Pose", values, refit=Refit.YES)


def turn_around(layer: Layer) -> Edit:
    """Let the model take a mask as facing the other way."""
    frame = replace(layer.frame, mirrored=not layer.frame.mirrored)
    values = {"frame": frame, "facing_is_chosen": bool(layer.figure or layer.mask)}
    return Edit("Turn Around", values, refit=Refit.YES)


def choose_class(layer: Layer, name: str | None) -> Edit:
    """Draw another class. Every chain starts again, since one would seldom leave its old class."""
    if name == layer.constraints.class_name and not layer.constraints.blend:
        return _NOTHING
    values = {"constraints": replace(layer.constraints, class_name=name, blend=0)}
    return Edit("Choose Class", values, reaction=Reaction.RESTART)


def blend_classes(layer: Layer, second: str | None, share: float) -> Edit:
    """Move pi that `share` of the way to a `second` class's. Chains restart at the end."""
    values = {"constraints": replace(layer.constraints, second_class=second, blend=share)}
    return Edit("Blend Classes", values, reaction=Reaction.RESTART, in_stroke=True)


def force_units(layer: Layer, units: Collection[int], on: bool | None) -> Edit:
    """Hold hidden units of the model on or off, or for None free them."""
    if layer.model is None:
        return _NOTHING
    values = {"constraints": layer.constraints.forcing(layer.model, units, on)}
    return Edit("Force Unit" if len(units) == 1 else "Force Units", values)


def free_units(layer: Layer) -> Edit:
    return Edit("Free Units", {"constraints": replace(layer.constraints, forced=(), forced_in="")})


def load_shape(layer: Layer, mask: Labels, class_name: str) -> Edit:
    """Show a mask of any size, with nothing to pull it elsewhere, and under its class if known."""
    if (model := layer.model) is None:
        return _NOTHING
    mask = mask if mask.max() < model.geometry.labels else np.sign(mask)
    shape = ChainSnapshot.of_shape(
        fit_to_size(mask, model.size, model.card.is_padded), model.geometry
    )
    known = class_name if class_name in model.classes else layer.constraints.class_name
    values = _fresh_start(layer, Figure()) | {
        "shape": shape,
        "ink": (),
        "constraints": HiddenConstraints(known),
    }
    return Edit("Load Shape", values, Patch(layer.box, FREE), Refit.YES, Reaction.HOLD)


def adopt(shape: ChainSnapshot) -> Edit:
    return Edit("Adopt Alternative", {"shape": shape}, reaction=Reaction.HOLD)


def replace_layer(document: Document, name: str, layer: Layer) -> Edit:
    """Put `layer`, with its own array of paint, in the place of the active one."""
    return Edit(name, {"layers": document.with_layer(layer).layers}, reaction=Reaction.HOLD)


def pin(document: Document, shape: ChainSnapshot | None = None) -> Edit:
    """Keep `shape`, or the one on show, with the drawing that led to it."""
    if (shape := shape or document.layer.shape) is None:
        return _NOTHING
    if len(document.pins) == MAX_PINS:
        raise ShapeBMError(f"a document holds up to {MAX_PINS} pins; remove one first")
    return Edit("Pin", {"pins": (*document.pins, Pin.of(replace(document.layer, shape=shape)))})


def unpin(document: Document, removed: Pin) -> Edit:
    return Edit(
        "Remove Pin", {"pins": tuple(each for each in document.pins if each is not removed)}
    )


def return_to_pin(layer: Layer, kept: Pin) -> Edit:
    """Go back to a pin, with the base that it had."""
    base = kept.values["base"]
    is_same = base and layer.base and base.pose.bones == layer.base.pose.bones
    keys = layer.keys if is_same else keys_apart(layer)
    patch = Patch(layer.box, kept.clamps)
    return Edit("Return to Pin", {**kept.values, "keys": keys}, patch, reaction=Reaction.HOLD)


def set_photo(photo: ReferencePhoto | None) -> Edit:
    return Edit("Reference Photo", {"photo": photo})


def set_clamp_only(clamp_only: bool) -> Edit:
    return Edit("Stick Mode", {"clamp_only": clamp_only})


def set_detail(detail: bool) -> Edit:
    return Edit("Detail", {"detail": detail})


def new_details(layer: Layer) -> Edit:
    """Let the detail network draw the same shape from other noise."""
    return Edit("New Details", {"detail": True, "detail_seed": layer.detail_seed + 1})


def adjust(**values: Any) -> Edit:
    """Set fields without an undo step, as sliders do."""
    return Edit("", values)


def change_model(layer: Layer, model: Model, source: str) -> Edit:
    """Keep the drawing, and let another model complete it."""
    values = dict(vars(layer.with_model(model, source)))
    if layer.shape and not layer.shape.fits(model.geometry):
        values["shape"] = None  # it would only lead the new chain astray
    if layer.constraints.class_in(model) is None:
        usual = HiddenConstraints.usual(model).class_name
        values["constraints"] = replace(layer.constraints, class_name=usual)
    return Edit("", values, refit=Refit.MAY_TURN)


def _fresh_start(layer: Layer, figure: Figure) -> dict[str, Any]:
    frame = replace(layer.frame, mirrored=False)
    values = {"figure": figure, "facing_is_chosen": False, "base": None, "frame": frame}
    return values | {"keys": keys_apart(layer)}
