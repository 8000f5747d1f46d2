"""Giving a layer a skeleton, and correcting one. None of these edits changes the shape."""

from dataclasses import replace

from shapebm.animation.clips import Key
from shapebm.animation.motions import plan_of_model
from shapebm.animation.skeletons import faces_right, likely_skeleton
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
    if not (document.layer.is_draft or layer.figure):
        layer = _facing(layer, body, plan_of_model(layer.model))
    figure = likely_skeleton(layer.model, body, layer.frame.mirrored)
    return Edit("Add Skeleton", document.with_layer(_set_up(layer, figure, body, props)))


def set_skeleton(document: Document, name: str, figure: Figure) -> Edit:
    """Move, add or delete joints. Every key follows, and motions are fitted again."""
    layer = needed_artwork(document.layer)
    if figure == layer.figure:
        return Edit("", document)
    return Edit(name, document.with_layer(_set_up(layer, figure, *layer.body_and_props())))


def swap_head_and_tail(document: Document) -> Edit:
    """Correct the guess of which way the creature faces, and give it a new skeleton."""
    layer = needed_artwork(document.layer)
    if (anatomy := anatomy_of(layer.figure)) is None:
        raise ShapeBMError("choose a motion first, which finds the head and the tail")
    frame, (body, props) = replace(layer.frame, mirrored=not layer.frame.mirrored), _divided(layer)
    figure = skeleton_for(body, Figure(), anatomy.plan, frame.mirrored)
    layer = _set_up(replace(layer, frame=frame), figure, body, props)
    return Edit("Swap Head and Tail", document.with_layer(layer))


def ready_for(layer: Layer, plan: BodyPlan) -> Artwork:
    """`layer`, with a rig and a rest pose that the motions of `plan` can start from."""
    artwork = replace(to_artwork(layer), is_draft=False)
    anatomy = anatomy_of(artwork.figure)
    if anatomy and anatomy.plan is plan:
        artwork = artwork.rigged()
    else:
        body, props = _divided(artwork)
        if not (layer.is_draft or (artwork.figure and plan_of_model(artwork.model))):
            artwork = _facing(artwork, body, plan)
        sticks = Figure() if anatomy else artwork.figure  # another creature's bones are no guide
        figure = skeleton_for(body, sticks, plan, artwork.frame.mirrored)
        artwork = _set_up(artwork, figure, body, props)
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


def _facing(layer: Artwork, body: list[Piece], plan: BodyPlan | None) -> Artwork:
    """Guess which way it faces, unless that is settled. A general model never knows."""
    model = layer.model
    if model is None or layer.facing_is_chosen:
        return layer
    if layer.facing_is_known and not model.card.is_general:
        return layer
    return replace(layer, frame=replace(layer.frame, mirrored=faces_right(model, body, plan)))


def _set_up(layer: Artwork, figure: Figure, body: list[Piece], props: list[Prop]) -> Artwork:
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
    layer = replace(layer, is_draft=False, sketch=Figure()).bound_to(figure, body, props)
    # Later edits must not guess the facing anew, since the bones' roles depend on it.
    layer = replace(layer, facing_is_chosen=layer.facing_is_chosen or bool(figure.roles))
    return with_motions_refitted(layer)
