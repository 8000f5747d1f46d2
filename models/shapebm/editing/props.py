"""Separating a shape's props from its body, and choosing the bone that each is attached to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely import Point
from shapely.geometry.base import BaseGeometry

from shapebm.arrays import Points
from shapebm.editing.polygons import area_inside, curves_around, points_inside, polygons_in
from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import Figure, Place, Role
from shapebm.rigging.skeleton import bone_vectors, limbs_of, to_complex, to_points, unit
from shapebm.rigging.skin import Piece, Prop, Skin
from shapebm.segments import squared_distances

MAX_PROPS = 200

_SLACK = 1.0  # pixels by which a prop and the traced shape may differ
_LEAST_AREA = 4.0  # square pixels
_LEAST_LEFT = 0.15  # a prop is deleted if an edit leaves less than this share of it
_OVERLAP = 3.0  # pixels by which a part that is cut out overlaps the body
# This share of a limb's first bone is ignored, so that a prop near its root attaches to the trunk.
_IGNORED_LIMB_ROOT = 0.35


def area_of(pieces: Sequence[Piece] | Sequence[Prop]) -> BaseGeometry:
    return shapely.union_all([area_inside(each.curves) for each in pieces])


def split_off_props(
    shape: Sequence[Piece], props: Sequence[Prop], body_before: Sequence[Piece]
) -> tuple[list[Piece], list[Prop]]:
    """Split `shape` into its body and its props.

    The shape may have been edited since it consisted of `body_before` and `props`.
    """
    if not props:
        return list(shape), []
    whole, under = area_of(shape), area_of(body_before)
    reach, areas = whole.buffer(_SLACK), []
    for prop in props:
        own = area_inside(prop.curves)
        left = own if reach.contains(own) else polygons_in(own.intersection(whole))
        areas.append(left if left.area > max(_LEAST_LEFT * own.area, _LEAST_AREA) else None)
    taken = shapely.union_all([area.buffer(_SLACK) for area in areas if area is not None])
    taken = taken.difference(under)
    # What has been added to a prop, and not to the body, belongs to that prop.
    for added in polygons_in(whole.difference(taken)).geoms:
        gaps = [np.inf if area is None else area.distance(added) for area in areas]
        if min(gaps) < 2 * _SLACK and added.intersection(under).area < _LEAST_AREA:
            row, grown = int(np.argmin(gaps)), added.buffer(2 * _SLACK).intersection(whole)
            areas[row] = polygons_in(shapely.union_all([grown, areas[row]]))
            taken = taken.union(grown)
    if not (body := _without(shape, taken)):
        return list(shape), []
    pairs = zip(props, areas, strict=True)
    return body, [p._replace(curves=curves_around(area)) for p, area in pairs if area is not None]


def cut_out(shape: Sequence[Piece], selection: BaseGeometry) -> tuple[list[Piece], Prop]:
    """Split `shape` into the body outside `selection`, and a prop inside it with no bone yet."""
    part, body = area_of(shape).intersection(selection), _without(shape, selection)
    if part.area < _LEAST_AREA or not body:
        raise ShapeBMError("select a part of the shape, and leave the body outside the selection")
    part = polygons_in(part.buffer(_OVERLAP).intersection(area_of(shape)))
    return body, Prop(curves_around(part), 0, contact_of(part, area_of(body)))


def contact_of(part: BaseGeometry, body: BaseGeometry) -> Place:
    """The point at which `part` is attached to `body`.

    That is the middle of their overlap, or its top if the overlap is tall, as with a cape.
    """
    shared = polygons_in(part.intersection(body))
    if shared.is_empty:
        x, y = shapely.shortest_line(body, part).coords[0]
        return x, y
    points = shapely.get_coordinates(shared)
    _, top, _, bottom = part.bounds
    half_height = (bottom - top) / 2
    part_is_tall = half_height > 0.15 * np.sqrt(body.area)
    is_long = part_is_tall and np.ptp(points[:, 1]) > half_height
    aim = points[points[:, 1].argmin()] if is_long else shapely.get_coordinates(shared.centroid)[0]
    inner = shared.buffer(-_SLACK)
    x, y = shapely.shortest_line(shared if inner.is_empty else inner, Point(aim)).coords[0]
    return x, y


def with_stroke_added(
    props: Sequence[Prop], area: BaseGeometry, path: Points, body: BaseGeometry, figure: Figure
) -> list[Prop]:
    """Add the `area` of a stroke along `path` to `props`.

    The stroke extends a prop that it touches before it reaches the body, or a prop that it touches
    on the same bone. Otherwise it becomes a new prop, attached where it first touches the body.
    """
    on_body = points_inside(body, path)
    areas = [area_inside(prop.curves) for prop in props]
    first = int(on_body.argmax()) if on_body.any() else len(path)
    before_body = area if first == len(path) else shapely.multipoints(path[:first])

    def with_extended(row: int) -> list[Prop]:
        extended = props[row]._replace(curves=curves_around(areas[row].union(area)))
        return [*props[:row], extended, *props[row + 1 :]]

    for row in reversed(range(len(props))):
        if areas[row].intersects(before_body):
            return with_extended(row)
    if on_body.any():
        anchor = _holding_place(path[first:], on_body[first:], body)
    else:
        anchor = contact_of(area, body)
    bone, outside = holding_bone(figure, anchor), area.difference(body)
    for row, prop in enumerate(props):
        if figure and prop.bone == bone and areas[row].intersects(outside):
            return with_extended(row)
    return [*props, Prop(curves_around(area), bone, anchor)]


def _holding_place(path: Points, on_body: np.ndarray, body: BaseGeometry) -> Place:
    """Of the first few points of `path` that lie on the body, the one furthest inside it."""
    leading_on_body = int(np.r_[on_body, False].argmin())
    stretch = path[: min(leading_on_body, 4)]
    x, y = stretch[shapely.distance(body.boundary, shapely.points(stretch)).argmax()].tolist()
    return x, y


def holding_bone(figure: Figure, place: Place) -> int:
    """The bone to attach a prop at `place` to: the nearest, but the trunk near a limb's root."""
    if not figure:
        return 0
    segments, roles = figure.segments.copy(), np.array(figure.bone_roles)
    is_collar = roles == Role.COLLAR
    for limb in limbs_of(figure):
        starts_with_collar = is_collar[limb.bones[0]] and len(limb.bones) > 1
        place_in_limb = 1 if starts_with_collar else 0
        if limb.is_leaf and limb.parent is not None:
            root, end = figure.points[list(limb.joints[place_in_limb : place_in_limb + 2])]
            segments[limb.bones[place_in_limb]] = root + _IGNORED_LIMB_ROOT * (end - root), end
    distances = np.sqrt(squared_distances(segments, np.array([place]))[:, 0])
    # An upper arm lies on the trunk in a side view, and seldom holds anything.
    shoulders = [end for (_, end), collar in zip(figure.bones, is_collar, strict=True) if collar]
    is_upper_arm = np.isin([start for start, _ in figure.bones], shoulders)
    distances = np.where(
        is_upper_arm, 2 * distances + 0.1 * np.abs(bone_vectors(figure)), distances
    )
    return int(np.where(is_collar, np.inf, distances).argmin())


def props_without_joints(props: Sequence[Prop], figure: Figure, body: BaseGeometry) -> list[Prop]:
    """Drop the props that contain a joint well outside the body, since those are now limbs."""
    distances = shapely.distance(body, shapely.points(figure.points))
    outside = figure.points[distances > 0.05 * np.sqrt(body.area)]
    return [p for p in props if not points_inside(area_inside(p.curves), outside).any()]


def attached_to_bones(props: Sequence[Prop], figure: Figure) -> list[Prop]:
    return [prop._replace(bone=holding_bone(figure, prop.anchor)) for prop in props]


def with_props(skin: Skin, pose: Figure, props: Sequence[Prop]) -> Skin:
    """Replace the props of `skin` with `props`, whose coordinates are given in `pose`."""
    if len(props) > MAX_PROPS:
        raise ShapeBMError(f"a layer holds up to {MAX_PROPS} props")
    if pose == skin.figure:
        return replace(skin, props=tuple(props))
    # Move the props to the bound pose by inverting the posing. The inverse is only approximate
    # where limbs bend, so the remaining error is then corrected.
    posed = replace(skin, figure=pose, pieces=skin.posed(pose), props=tuple(props))
    back = replace(skin, props=tuple(posed.posed_props(skin.figure)))
    turns, exact = unit(bone_vectors(skin.figure)) / unit(bone_vectors(pose)), []
    for prop, bound, again in zip(props, back.props, back.posed_props(pose), strict=True):
        error = to_points(turns[prop.bone] * to_complex(np.subtract(prop.anchor, again.anchor)))
        exact.append(bound._replace(curves=tuple(curve + error for curve in bound.curves)))
    return replace(skin, props=tuple(exact))


def _without(shape: Sequence[Piece], area: BaseGeometry) -> list[Piece]:
    left = [
        each._replace(curves=curves_around(area_inside(each.curves).difference(area)))
        for each in shape
    ]
    return [piece for piece in left if piece.curves]
