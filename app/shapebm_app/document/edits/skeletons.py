"""Edits that add or correct a layer's skeleton. None of them changes the shape."""

from dataclasses import replace

from shapebm.animation.clips import Key
from shapebm.animation.skeletons import faces_right, likely_skeleton, plan_of_model, plans_for
from shapebm.editing.props import area_of
from shapebm.errors import ShapeBMError
from shapebm.rigging.anatomy import BodyPlan, anatomy_of
from shapebm.rigging.figure import Figure
from shapebm.rigging.fitting import skeleton_for
from shapebm.rigging.skeleton import carry_figure
from shapebm.rigging.skin import Piece, Prop
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import Artwork, require_artwork, to_artwork
from shapebm_app.document.layers.layer import Layer

# If the body is a smaller fraction of the shape than this, the shape itself was drawn in ink, so
# the ink strokes are not props.
_MIN_BODY_SHARE = 0.5


def add_skeleton(document: Document) -> Edit:
    """Put a new stick figure inside the shape. A mask becomes artwork."""
    layer = replace(to_artwork(document.layer), is_draft=False)
    body, props = _body_and_props(layer)
    plan = plans_for(layer.model, body, Figure())[0]
    to_right = _faces_right(document.layer, body, plan)
    figure = likely_skeleton(layer.model, body, plan, to_right)
    return Edit(
        "Add Skeleton", document.with_layer(_with_skeleton(layer, figure, body, props, to_right))
    )


def set_skeleton(document: Document, name: str, figure: Figure) -> Edit:
    """Replace the skeleton with `figure`. Keys are adapted to it, and motions are rebuilt."""
    layer = require_artwork(document.layer)
    if figure == layer.figure:
        return Edit("", document)
    body, props = layer.body_and_props()
    return Edit(
        name, document.with_layer(_with_skeleton(layer, figure, body, props, layer.faces_right))
    )


def swap_head_and_tail(document: Document) -> Edit:
    """Correct the guess of which way the creature faces, and give it a new skeleton."""
    layer = require_artwork(document.layer)
    if (anatomy := anatomy_of(layer.figure)) is None:
        raise ShapeBMError("choose a motion first, which finds the head and the tail")
    to_right = not layer.faces_right
    body, props = _body_and_props(layer)
    figure = skeleton_for(body, Figure(), anatomy.plan, to_right)
    layer = _with_skeleton(layer, figure, body, props, to_right)
    return Edit("Swap Head and Tail", document.with_layer(layer))


def plans_of(layer: Layer) -> list[BodyPlan]:
    """Return the body plans whose motions are offered for `layer`, the likeliest first."""
    needs_shape = layer.coverage and not (layer.figure.roles or plan_of_model(layer.model))
    body: list[Piece] = []
    if needs_shape:
        body, _ = _body_and_props(to_artwork(layer))
    return plans_for(layer.model, body, layer.figure)


def prepared_for_motions(layer: Layer, plan: BodyPlan) -> Artwork:
    """Return `layer` as artwork, with a rig and a rest pose for the motions of `plan`."""
    artwork = replace(to_artwork(layer), is_draft=False)
    anatomy = anatomy_of(artwork.figure)
    if anatomy and anatomy.plan is plan:
        artwork = artwork.rigged()
    else:
        body, props = _body_and_props(artwork)
        to_right = _faces_right(layer, body, plan)
        sticks = Figure() if anatomy else artwork.figure  # ignore a skeleton of another plan
        figure = skeleton_for(body, sticks, plan, to_right)
        artwork = _with_skeleton(artwork, figure, body, props, to_right)
    has_motions = artwork.rest and any(clip.recipe for clip in artwork.clips)
    return artwork if has_motions else replace(artwork, rest=artwork.figure)


def with_motions_refitted(layer: Artwork) -> Artwork:
    """Rebuild each motion for the layer's skeleton. Motions of another plan become plain keys."""
    anatomy, clips = anatomy_of(layer.figure), []
    for clip in layer.clips:
        if (
            clip.recipe
            and layer.rig
            and layer.rest
            and anatomy
            and anatomy.plan is clip.recipe.motion.plan
        ):
            clips.append(clip.made_from(clip.recipe, layer.rig, layer.rest))
        else:
            clips.append(replace(clip, recipe=None))
    return replace(layer, clips=tuple(clips))


def _body_and_props(layer: Artwork) -> tuple[list[Piece], list[Prop]]:
    """Split the shape into body and props. A shape that is mostly ink is all body."""
    body, props = layer.body_and_props()
    if props and not layer.figure:
        min_body_area = _MIN_BODY_SHARE * area_of(layer.pieces).area
        if area_of(body).area < min_body_area:
            return layer.pieces, []
    return body, props


def _faces_right(layer: Layer, body: list[Piece], plan: BodyPlan) -> bool:
    """Return whether the creature faces right, from its rig, its model, or else its outline."""
    anatomy = anatomy_of(layer.figure)
    if anatomy and anatomy.plan is plan:
        return to_artwork(layer).faces_right
    if plan_of_model(layer.model) and (layer.facing_is_known or layer.is_draft):
        return layer.frame.mirrored
    return faces_right(body, plan)


def _with_skeleton(
    layer: Artwork, figure: Figure, body: list[Piece], props: list[Prop], to_right: bool
) -> Artwork:
    """Bind the layer to the skeleton `figure`, and adapt its keys, rest pose and motions."""
    old = layer.figure
    if layer.clips and not (layer.rig and layer.rig.pose == old):
        layer = layer.rigged()  # so that the keys have the bones of the current sticks

    def carried(pose: Figure) -> Figure:
        if pose == old:
            return figure
        if old and figure and pose.bones == old.bones:
            return carry_figure(figure, old, pose)
        return pose

    def carried_key(key: Key) -> Key:
        return key if key.rig else Key(carried(key.figure))

    # With the same bones, `bound_to` would take moved joints for a new pose, and keep the keys.
    if figure.bones == old.bones:
        layer = replace(layer.with_each_key(carried_key), rest=carried(layer.rest))
    layer = replace(layer, is_draft=False, sketch=Figure()).bound_to(figure, body, props, to_right)
    return with_motions_refitted(layer)
