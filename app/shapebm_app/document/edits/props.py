"""The edits of props: things that a bone carries whole, rigidly or trailing."""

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
from shapebm_app.document.layers.artwork import Artwork, needed_artwork

# A stroke that stays as near to the body as either of these only touches up its outline.
_NEAR_IN_RADII, _NEAR_IN_SIZES = 1.2, 0.025
_SELECTED = 0.5  # of a prop's area
_STEPS_BACK = np.linspace(0, 0.9, 19)  # along a bone, for a joint to get back into the body


def with_stroke_held(layer: Artwork, before: Artwork, stroke: InkStroke) -> Artwork:
    """`layer`, on which `stroke` has been inked, with that as a prop if it stands out."""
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
    added = props.with_added(before.rig.props, area, path, flesh, before.figure)
    return _with_props(replace(before, shape=layer.shape, paint=layer.paint, is_draft=False), added)


def attach_selection(document: Document, selection: Raster, trails: bool = False) -> Edit:
    """Make a prop of the selected part of the shape, or set whether the props there trail."""
    layer = needed_artwork(document.layer).rigged()
    assert layer.rig
    area = area_inside(outlines.part_within(layer.shape, selection).curves)
    name, (body, held) = "Trail" if trails else "Attach", layer.body_and_props()
    if chosen := _props_in(layer.rig.props, area):
        return set_trailing(document, chosen, trails)
    body, prop = props.cut_out(body, area.buffer(0.5))
    figure = _within(layer.figure, props.area_of(body), area)
    prop = prop._replace(bone=props.holding_bone(figure, prop.anchor), trails=trails)
    layer = replace(layer, is_draft=False).bound_to(figure, body, [*held, prop])
    return Edit(name, document.with_layer(with_motions_refitted(layer)))


def attach_to_layer_below(document: Document, trails: bool = False) -> Edit:
    """Make the active layer's shape a prop of the layer below, exactly as it lies."""
    if document.active == 0:
        raise ShapeBMError("select a part of the shape, or paste one as a layer above it")
    part, below = needed_artwork(document.layer), document.layers[document.active - 1]
    layer = needed_artwork(below).rigged()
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
    layer = needed_artwork(document.layer).with_current_rig()
    held = [p._replace(trails=trails) if n in numbers else p for n, p in enumerate(props_of(layer))]
    if [p.trails for p in held] == [p.trails for p in props_of(layer)]:
        return Edit("", document)
    return Edit("Trail" if trails else "Make Rigid", document.with_layer(_with_props(layer, held)))


def move_anchor(document: Document, number: int, place: Place) -> Edit:
    """Let the bone at `place` hold a prop. The prop itself stays where it is."""
    layer = needed_artwork(document.layer).with_current_rig()
    held = list(props_of(layer))
    held[number] = held[number]._replace(anchor=place, bone=props.holding_bone(layer.figure, place))
    return Edit("Attach", document.with_layer(_with_props(layer, held)))


def make_flesh(document: Document, number: int) -> Edit:
    """Let a prop bend with the limbs that it lies on."""
    layer = needed_artwork(document.layer).with_current_rig()
    body, held = layer.body_and_props()
    body, held = props.split_off_props(layer.pieces, held[:number] + held[number + 1 :], body)
    layer = with_motions_refitted(layer.bound_to(layer.figure, body, held))
    return Edit("Detach", document.with_layer(layer))


def props_of(layer: Artwork) -> Sequence[Prop]:
    return layer.rig.props if layer.rig else ()


def _with_props(layer: Artwork, held: Sequence[Prop]) -> Artwork:
    """`layer`, whose shape already shows `held`, with those in its rig."""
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
    # A hand that now holds a weapon is the one to attack with, and swings less.
    is_person = (
        (anatomy := anatomy_for(rig.skin)) and anatomy.fore and anatomy.fore[0].collar is not None
    )
    return with_motions_refitted(layer) if is_person else layer


def _area_of(stroke: InkStroke) -> BaseGeometry:
    discs = shapely.buffer(shapely.points(stroke.discs[:, :2]), stroke.discs[:, 2])
    return shapely.union_all([one.union(other).convex_hull for one, other in pairwise(discs)])


def _props_in(held: Sequence[Prop], area: BaseGeometry) -> list[int]:
    """The props that `area` is mostly made of. Empty if it is mostly flesh."""
    shares = [area_inside(prop.curves).intersection(area).area for prop in held]
    if sum(shares) <= _SELECTED * area.area:
        return []
    return [number for number, share in enumerate(shares) if share > _SELECTED * max(shares)]


def _within(figure: Figure, body: BaseGeometry, part: BaseGeometry) -> Figure:
    """`figure` without the bones that lie in `part`, and with those into it shortened."""
    is_out = points_inside(part, figure.points)
    points = figure.points.copy()
    for bone in figure.bones:
        inner, outer = sorted(bone, key=lambda joint: is_out[joint])
        if is_out[outer] and not is_out[inner]:
            way = figure.points[outer] + _STEPS_BACK[:, None] * (
                points[inner] - figure.points[outer]
            )
            is_in = points_inside(body, way)
            points[outer] = way[is_in.argmax() if is_in.any() else -1]
    gone = [row for row, bone in enumerate(figure.bones) if is_out[list(bone)].all()]
    return figure.at(points).without_bones(gone)
