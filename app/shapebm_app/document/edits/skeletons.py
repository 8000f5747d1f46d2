"""Giving a layer a skeleton, and correcting one. None of these edits changes the shape."""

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
from shapebm_app.document.layers.artwork import Artwork, needed_artwork, to_artwork
from shapebm_app.document.layers.layer import Layer

_LEAST_BODY = 0.5  # of a shape's area; with less, it was drawn in ink, and that is no prop


def add_skeleton(document: Document) -> Edit:
    """Put a new stick figure inside the shape. A mask becomes artwork."""
    layer = replace(to_artwork(document.layer), is_draft=False)
    body, props = _divided(layer)
    plan = plans_for(layer.model, body, Figure())[0]
    to_right = _faces_right(document.layer, body, plan)
    figure = likely_skeleton(layer.model, body, plan, to_right)
    return Edit("Add Skeleton", document.with_layer(_set_up(layer, figure, body, props, to_right)))


def set_skeleton(document: Document, name: str, figure: Figure) -> Edit:
    """Move, add or delete joints. Every key follows, and motions are fitted again."""
    layer = needed_artwork(document.layer)
    if figure == layer.figure:
        return Edit("", document)
    return Edit(
        name,
        document.with_layer(_set_up(layer, figure, *layer.body_and_props(), layer.faces_right)),
    )


def swap_head_and_tail(document: Document) -> Edit:
    """Correct the guess of which way the creature faces, and give it a new skeleton."""
    layer = needed_artwork(document.layer)
    if (anatomy := anatomy_of(layer.figure)) is None:
        raise ShapeBMError("choose a motion first, which finds the head and the tail")
    to_right, (body, props) = not layer.faces_right, _divided(layer)
    figure = skeleton_for(body, Figure(), anatomy.plan, to_right)
    layer = _set_up(layer, figure, body, props, to_right)
    return Edit("Swap Head and Tail", document.with_layer(layer))


def plans_of(layer: Layer) -> list[BodyPlan]:
    """The body plans whose motions it is offered, likeliest first."""
    needs_shape = layer.coverage and not (layer.figure.roles or plan_of_model(layer.model))
    return plans_for(
        layer.model, _divided(to_artwork(layer))[0] if needs_shape else (), layer.figure
    )


def ready_for(layer: Layer, plan: BodyPlan) -> Artwork:
    """`layer`, with a rig and a rest pose that the motions of `plan` can start from."""
    artwork = replace(to_artwork(layer), is_draft=False)
    anatomy = anatomy_of(artwork.figure)
    if anatomy and anatomy.plan is plan:
        artwork = artwork.rigged()
    else:
        body, props = _divided(artwork)
        to_right = _faces_right(layer, body, plan)
        sticks = Figure() if anatomy else artwork.figure  # another creature's bones are no guide
        figure = skeleton_for(body, sticks, plan, to_right)
        artwork = _set_up(artwork, figure, body, props, to_right)
    has_motions = artwork.rest and any(clip.recipe for clip in artwork.clips)
    return artwork if has_motions else replace(artwork, rest=artwork.figure)


def with_motions_refitted(layer: Artwork) -> Artwork:
    """A motion that its skeleton no longer allows keeps the keys that it has."""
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


def _divided(layer: Artwork) -> tuple[list[Piece], list[Prop]]:
    body, props = layer.body_and_props()
    is_ink = (
        props and not layer.figure and area_of(body).area < _LEAST_BODY * area_of(layer.pieces).area
    )
    return (layer.pieces, []) if is_ink else (body, props)


def _faces_right(layer: Layer, body: list[Piece], plan: BodyPlan) -> bool:
    """A model of such creatures knows that of a shape that it drew. Otherwise it is a guess."""
    anatomy = anatomy_of(layer.figure)
    if anatomy and anatomy.plan is plan:
        return to_artwork(layer).faces_right
    if plan_of_model(layer.model) and (layer.facing_is_known or layer.is_draft):
        return layer.frame.mirrored
    return faces_right(body, plan)


def _set_up(
    layer: Artwork, figure: Figure, body: list[Piece], props: list[Prop], to_right: bool
) -> Artwork:
    old = layer.figure
    if layer.clips and not (layer.rig and layer.rig.pose == old):
        layer = layer.rigged()  # so that its keys have the bones of its present sticks

    def carried(pose: Figure) -> Figure:
        if pose == old:
            return figure
        return (
            carry_figure(figure, old, pose) if old and figure and pose.bones == old.bones else pose
        )

    def carried_key(key: Key) -> Key:
        return key if key.rig else Key(carried(key.figure))

    if figure.bones == old.bones:  # which binding alone would take for another pose
        layer = replace(layer.with_each_key(carried_key), rest=carried(layer.rest))
    layer = replace(layer, is_draft=False, sketch=Figure()).bound_to(figure, body, props, to_right)
    return with_motions_refitted(layer)
