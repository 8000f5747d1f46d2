"""Edits of a stick figure: drawing it, posing it, and setting the thickness of its limbs."""

from collections.abc import Sequence
from dataclasses import replace

from shapebm.canvas.frame import frame_around, frame_for
from shapebm.editing.request import PLAIN_PAINT, WHOLE_SHAPE
from shapebm.rigging.figure import Figure
from shapebm_app.document.document import Document
from shapebm_app.document.edits.drawing import whole_redraw
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import require_artwork
from shapebm_app.document.layers.redraw import Redraw, WholePose

_BUILD_WIDTH = 1.35  # the factor by which one unit of build widens a posed shape's limbs


def draw(
    document: Document, name: str, figure: Figure, reach: float, earlier: Figure | None = None
) -> Edit:
    """Replace the stick figure.

    A draft is redrawn entirely, and any other shape only near the changed bones. If this edit is
    part of a stroke, `earlier` is the figure from before the stroke.
    """
    layer = document.layer
    if figure == layer.figure:
        return Edit("", document, in_stroke=earlier is not None)
    after = replace(
        layer,
        figure=figure,
        sketch=Figure(),
        facing_is_chosen=layer.facing_is_chosen and bool(figure),
    )
    if not (figure and layer.model):
        redraw = None
    elif layer.is_draft or reach >= WHOLE_SHAPE:
        redraw = whole_redraw(after)
    elif reach <= PLAIN_PAINT and len(figure.bones) < len(layer.figure.bones) and earlier is None:
        redraw = None  # so that a skeleton can be corrected without losing a limb
    else:
        before = layer.figure if earlier is None else earlier
        redraw = Redraw(after.request(reach=reach, earlier_figure=before))
    return Edit(name, document.with_layer(after), redraw, in_stroke=earlier is not None)


def pose(document: Document, name: str, figure: Figure, reach: float, earlier: Figure) -> Edit:
    """Bend the shape to a new pose of its bones, as part of a stroke.

    At the greatest reach, or if the shape cannot be bent, the model redraws it around the pose.
    """
    if figure == document.layer.figure or reach >= WHOLE_SHAPE:
        edit = draw(document, name, figure, reach, earlier)
        if edit.redraw and document.active_artwork:
            return edit._replace(redraw=WholePose(edit.redraw.request))
        return edit
    if (posed := document.layer.posed(figure)) is None:
        return draw(document, name, figure, reach, earlier)
    layer, redraw = posed
    return Edit(name, document.with_layer(layer), redraw, in_stroke=True)


def thicken(document: Document, bones: Sequence[int], factor: float, reach: float) -> Edit:
    figure = document.layer.figure
    widths = figure.bone_widths.copy()
    widths[list(bones)] *= factor
    edit = pose(document, "Bone Width", figure.with_widths(widths), reach, figure)
    return edit._replace(in_stroke=False)


def set_build(document: Document, build: float) -> Edit:
    """Make the shape slimmer or heavier. One drag of the slider is one undo step."""
    layer = document.layer
    if build == layer.build or not layer.figure:
        return Edit("Build", document.updated(build=build), in_stroke=True)
    document = document.updated(build=build)
    if layer.is_draft and layer.model:
        return Edit("Build", document, whole_redraw(document.layer), in_stroke=True)
    widths = layer.figure.bone_widths * _BUILD_WIDTH ** (build - layer.build)
    edit = pose(document, "Build", layer.figure.with_widths(widths), reach=0, earlier=layer.figure)
    return edit._replace(name="Build")


def set_clamp_only(document: Document, clamp_only: bool) -> Edit:
    document = document.updated(clamp_only=clamp_only)
    layer = document.layer
    redraw = whole_redraw(layer) if layer.is_draft and layer.figure and layer.model else None
    return Edit("Stick Mode", document, redraw)


def start_from_pose(
    document: Document, figure: Figure, name: str = "", is_new: bool = False
) -> Edit:
    """Start again from a ready-made pose, unmirrored.

    If the pose `name` has a stored shape, that is used, unless `is_new` is set. Otherwise the model
    draws a shape, of the class `name` if it has such a class.
    """
    layer = require_artwork(document.layer).with_independent_keys().cleared()
    layer = replace(
        layer, figure=figure, frame=replace(layer.frame, mirrored=False), rig=None, is_draft=False
    )
    if not is_new and (shape := layer.starting_shape(name)):
        frame = frame_for(layer.require_model(), frame_around([shape.corners], layer.canvas, False))
        layer = replace(layer, shape=shape, frame=frame, facing_is_known=True)
        return Edit("Starting Pose", document.with_layer(layer))
    if name in layer.require_model().classes:
        layer = replace(layer, constraints=replace(layer.constraints, class_name=name))
    return Edit("Starting Pose", document.with_layer(layer), whole_redraw(layer))
