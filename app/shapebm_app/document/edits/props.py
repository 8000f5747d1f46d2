"""Edits of props: objects, such as a sword or a cape, that are attached to one bone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from shapebm.animation.body import anatomy_for
from shapebm.canvas.ink import InkStroke
from shapebm.editing import outlines, props
from shapebm.editing.exact import fill_area
from shapebm.editing.polygons import area_inside, curves_around, points_inside, polygons_in
from shapebm.editing.raster import Raster
from shapebm.editing.rig import Original
from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure, Place
from shapebm.rigging.skin import Piece, Prop
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.edits.skeletons import with_motions_refitted
from shapebm_app.document.layers.artwork import Artwork, require_artwork

# An ink stroke within either distance of the body only retouches the outline, and is no prop. The
# distances are in units of the pen's radius, and of the shape's longer side.
_NEAR_IN_RADII, _NEAR_IN_SIZES = 1.2, 0.025
_MAJORITY = 0.5
# The fractions of a bone's length at which to try a joint that must move back into the body.
_STEPS_BACK = np.linspace(0, 0.9, 19)


def with_stroke_as_prop(layer: Artwork, before: Artwork, stroke: InkStroke) -> Artwork:
    """Return `layer` with the ink `stroke` as a prop, if it leaves the body or touches a prop.

    `layer` already has the stroke in its shape, and `before` is the layer without it.
    """
    if not before.shape.curves:
        return layer
    body, held = before.body_and_props()
    flesh, path, area = props.area_of(body), stroke.discs[:, :2], _area_of(stroke)
    size = float(np.ptp(before.corners, axis=0).max())
    near = max(_NEAR_IN_RADII * stroke.discs[:, 2].max(), _NEAR_IN_SIZES * size)
    stands_out = shapely.distance(flesh, shapely.points(path)).max() > near
    if not (stands_out or area.difference(flesh).intersects(props.area_of(held))):
        return layer
    if len(held) == props.MAX_PROPS:
        return layer
    before, area = before.rigged(), polygons_in(area.intersection(props.area_of(layer.pieces)))
    assert before.rig
    if area.is_empty:
        return layer
    added = props.with_stroke_added(before.rig.props, area, path, flesh, before.figure)
    return _with_props(replace(before, shape=layer.shape, paint=layer.paint, is_draft=False), added)


def attach_selection(document: Document, selection: Raster, trails: bool = False) -> Edit:
    """Make a prop of the selected part of the shape, or set whether the props there trail."""
    layer = require_artwork(document.layer).rigged()
    assert layer.rig
    area = area_inside(outlines.part_within(layer.shape, selection).curves)
    name = "Trail" if trails else "Attach"
    body, held = layer.body_and_props()
    if chosen := _props_in(layer.rig.props, area):
        return set_trailing(document, chosen, trails)
    body, prop = props.cut_out(body, area.buffer(0.5))
    figure = _without_bones_in(layer.figure, props.area_of(body), area)
    prop = prop._replace(bone=props.holding_bone(figure, prop.anchor), trails=trails)
    layer = replace(layer, is_draft=False).bound_to(figure, body, [*held, prop])
    return Edit(name, document.with_layer(with_motions_refitted(layer)))


def attach_to_layer_below(document: Document, trails: bool = False) -> Edit:
    """Turn the active layer's shape into a prop of the layer below, without moving it."""
    if document.active == 0:
        raise ShapeBMError("select a part of the shape, or paste one as a layer above it")
    part, below = require_artwork(document.layer), document.layers[document.active - 1]
    layer = require_artwork(below).rigged()
    assert layer.rig
    area, body = props.area_of(part.pieces), props.area_of(layer.rig.skin.posed(layer.rig.pose))
    anchor = props.contact_of(area, body)
    prop = Prop(curves_around(area), props.holding_bone(layer.figure, anchor), anchor, trails)
    filled = layer.edited(fill_area(layer.coverage, part.coverage))
    layer = replace(layer, shape=filled.shape, paint=filled.paint, is_draft=False)
    layers = tuple(each for each in document.layers if each is not part)
    document = replace(document, layers=layers, active=document.active - 1)
    return Edit("Attach", document.with_layer(_with_props(layer, [*props_of(layer), prop])))


def set_trailing(document: Document, numbers: Sequence[int], trails: bool) -> Edit:
    layer = require_artwork(document.layer).with_current_rig()
    held = [
        prop._replace(trails=trails) if number in numbers else prop
        for number, prop in enumerate(props_of(layer))
    ]
    if [prop.trails for prop in held] == [prop.trails for prop in props_of(layer)]:
        return Edit("", document)
    return Edit("Trail" if trails else "Make Rigid", document.with_layer(_with_props(layer, held)))


def move_anchor(document: Document, number: int, place: Place) -> Edit:
    """Attach prop `number` to the bone at `place`, without moving the prop."""
    layer = require_artwork(document.layer).with_current_rig()
    held = list(props_of(layer))
    held[number] = held[number]._replace(anchor=place, bone=props.holding_bone(layer.figure, place))
    return Edit("Attach", document.with_layer(_with_props(layer, held)))


def merge_prop_into_body(document: Document, number: int) -> Edit:
    """Merge prop `number` into the body, so that it bends with the limbs."""
    layer = require_artwork(document.layer).with_current_rig()
    body, held = layer.body_and_props()
    body, held = props.split_off_props(layer.pieces, held[:number] + held[number + 1 :], body)
    layer = with_motions_refitted(layer.bound_to(layer.figure, body, held))
    return Edit("Detach", document.with_layer(layer))


def props_of(layer: Artwork) -> Sequence[Prop]:
    return layer.rig.props if layer.rig else ()


def _with_props(layer: Artwork, held: Sequence[Prop]) -> Artwork:
    """Return `layer` with `held` as the props of its rig. Its shape must already include them."""
    old = layer.rig
    assert old
    rig = replace(old, skin=props.with_props(old.skin, old.pose, held), is_stale=False)
    if old.original and old.original.pose == old.pose:
        rig = replace(rig, original=Original(layer.shape, old.pose))
    elif old.original:
        shape, pose = old.original
        own = [Piece(0, n, curves) for n, (_, curves) in enumerate(shape.layers)]
        pieces = [*(own or [Piece(0, 0, shape.curves)]), *rig.pieces_of(rig.in_pose(pose).props)]
        shape = outlines.merge_pieces(pieces, shape.size, layer.parts_of(rig))
        rig = replace(rig, original=Original(shape, pose))
    layer = replace(layer, rig=rig)
    # A person's motions depend on which hand holds a weapon: it attacks, and it swings less.
    anatomy = anatomy_for(rig.skin)
    is_person = anatomy and anatomy.fore and anatomy.fore[0].collar is not None
    return with_motions_refitted(layer) if is_person else layer


def _area_of(stroke: InkStroke) -> BaseGeometry:
    discs = shapely.buffer(shapely.points(stroke.discs[:, :2]), stroke.discs[:, 2])
    return shapely.union_all([one.union(other).convex_hull for one, other in pairwise(discs)])


def _props_in(held: Sequence[Prop], area: BaseGeometry) -> list[int]:
    """Return the indices of the props that make up most of `area`; none if it is mostly body."""
    overlaps = [area_inside(prop.curves).intersection(area).area for prop in held]
    if sum(overlaps) <= _MAJORITY * area.area:
        return []
    return [number for number, each in enumerate(overlaps) if each > _MAJORITY * max(overlaps)]


def _without_bones_in(figure: Figure, body: BaseGeometry, part: BaseGeometry) -> Figure:
    """Remove the bones of `figure` that lie in `part`, and shorten those that lead into it."""
    is_out = points_inside(part, figure.points)
    points = figure.points.copy()
    for bone in figure.bones:
        inner, outer = sorted(bone, key=lambda joint: is_out[joint])
        if is_out[outer] and not is_out[inner]:
            to_inner = points[inner] - figure.points[outer]
            candidates = figure.points[outer] + _STEPS_BACK[:, None] * to_inner
            is_in = points_inside(body, candidates)
            points[outer] = candidates[is_in.argmax() if is_in.any() else -1]
    gone = [row for row, bone in enumerate(figure.bones) if is_out[list(bone)].all()]
    return figure.at(points).without_bones(gone)
