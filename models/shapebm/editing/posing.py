"""Joining the pieces of a posed skin into one outline, with the seams between them smoothed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy  # which loads its submodules on first use
import shapely
from shapely import Geometry, MultiPolygon, Polygon

from shapebm.arrays import Curve, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.editing.outlines import merge_pieces
from shapebm.editing.polygons import area_inside, curves_around, polygons_in, simplify_curve
from shapebm.parts import ONE_PART, Part
from shapebm.rigging.figure import Figure, Role
from shapebm.rigging.skeleton import to_complex, to_points
from shapebm.rigging.skin import Piece, Skin

# Lengths, as shares of the square root of the shape's area.
_ON_OUTLINE = 0.02  # a seam within this distance of the outline is visible
_SMOOTHING = 0.06  # the blur along the outline at a visible seam
_DUST = 0.02  # the side of a piece that is too small to count
_STEP = 0.005  # between the points at which an outline is resampled
_THREAD = 0.004  # the width of a strip that is too thin to be drawn
_FRAGMENT = 0.2  # the side of the largest loose piece that is removed as an artefact of posing
_PINHOLE = 0.06  # the same for a hole


def posed_silhouette(
    skin: Skin,
    pose: Figure,
    size: tuple[float, float],
    parts: Sequence[Part] = ONE_PART,
    props: Sequence[Piece] = (),
    left_out: Sequence[int] = (),
) -> Silhouette:
    """The outline of `skin` in `pose`, on a canvas of this width and height.

    props: pieces that are added without smoothing.
    left_out: the numbers of limbs that are not drawn.
    """
    pieces = [piece for piece in skin.posed(pose) if piece.limb not in left_out]
    if not skin.figure:
        return merge_pieces([*pieces, *props], size, parts)
    merged = merge_pieces(pieces, size, parts)
    area = area_inside(merged.curves)
    scale = float(np.sqrt(area.area))
    seams = scipy.spatial.KDTree(
        np.vstack([skin.seams(pose), skin.creases(pose), _shoulders(skin, pose)])
    )
    curves = [_smoothed_at_seams(curve, seams, scale) for curve in merged.curves]
    area = _without_hanging_fragments(area_inside(curves), skin, scale)
    kept = _without_fragments(area, _count_pieces(skin), scale)
    area = MultiPolygon([_without_pinholes(each, seams, scale) for each in kept.geoms])
    area = polygons_in(shapely.union_all([area, *(area_inside(prop.curves) for prop in props)]))
    if props and merged.layers:
        merged = merge_pieces([*pieces, *props], size, parts)
    layers = tuple(
        (part, curves_around(area_inside(own).intersection(area))) for part, own in merged.layers
    )
    return replace(merged, curves=curves_around(area), layers=layers)


def _shoulders(skin: Skin, pose: Figure) -> Points:
    """The points of a person's neck and trunk from which the arms have been cut away."""
    found = [np.empty((0, 2))]
    for bone, role in zip(skin.figure.bones, skin.figure.bone_roles, strict=True):
        if role is not Role.COLLAR:
            continue
        neck, shoulder = skin.figure.points[list(bone)]
        for number, limb in enumerate(skin.limbs):
            if bone[0] in limb.joints:
                gaps = np.hypot(*(skin.posed_limb(number, skin.figure) - shoulder).T)
                found.append(skin.posed_limb(number, pose)[gaps < math.dist(neck, shoulder)])
    return np.vstack(found)


def _smoothed_at_seams(curve: Curve, seams: "scipy.spatial.KDTree", scale: float) -> Curve:
    """Blur `curve` along its length, but only near the points `seams`."""
    step = _STEP * scale
    points = to_complex(
        shapely.get_coordinates(shapely.segmentize(shapely.linestrings(curve), step))
    )
    travelled = np.r_[0, np.abs(np.diff(points)).cumsum()]
    even = np.linspace(0, travelled[-1], max(round(travelled[-1] / step), 8), endpoint=False)
    samples = np.interp(even, travelled, points)
    gaps = seams.query(to_points(samples), distance_upper_bound=_ON_OUTLINE * scale)[0]
    if np.isinf(gaps).all():
        return curve
    sigma = _SMOOTHING / _STEP
    near = scipy.ndimage.maximum_filter1d(
        np.isfinite(gaps).astype(float), int(2 * sigma), mode="wrap"
    )
    weights = scipy.ndimage.gaussian_filter1d(near, sigma / 2, mode="wrap", truncate=2.5)
    smooth = scipy.ndimage.gaussian_filter1d(samples, min(sigma, len(even) / 16), mode="wrap")
    weights = np.interp(travelled, even, weights, period=travelled[-1])
    points = points + weights * (np.interp(travelled, even, smooth, period=travelled[-1]) - points)
    return simplify_curve(to_points(np.r_[points[:-1], points[0]]))


def _without_fragments(area: Geometry, pieces: int, scale: float) -> MultiPolygon:
    """Keep the `pieces` largest polygons and any other large ones. Posing broke the rest off."""
    largest = sorted(polygons_in(area).geoms, key=lambda polygon: -polygon.area)
    large = [each for each in largest[pieces:] if each.area > (_FRAGMENT * scale) ** 2]
    return MultiPolygon(largest[:pieces] + large)


def _without_hanging_fragments(area: MultiPolygon, skin: Skin, scale: float) -> MultiPolygon:
    """Remove fragments that are attached only by a strip too thin to draw, and so look loose.

    A limb that folds over itself can leave such fragments.
    """
    radius = _THREAD * scale / 2
    cores = polygons_in(area.buffer(-radius, quad_segs=1))
    kept = _without_fragments(cores, _count_pieces(skin, _THREAD), scale)
    if len(kept.geoms) == len(cores.geoms):
        return area
    rest = polygons_in(area.difference(kept.buffer(2 * radius)))
    hanging = MultiPolygon([each for each in rest.geoms if each.intersects(cores)])
    return polygons_in(area.difference(hanging.buffer(radius / 4)))


def _without_pinholes(polygon: Polygon, seams: "scipy.spatial.KDTree", scale: float) -> Polygon:
    """Fill the small holes that lie on a seam. Other small holes, such as eyes, stay."""

    def is_pinhole(ring: shapely.LinearRing) -> bool:
        if Polygon(ring).area > (_PINHOLE * scale) ** 2:
            return False
        return bool(np.min(seams.query(shapely.get_coordinates(ring))[0]) < _ON_OUTLINE * scale)

    return Polygon(polygon.exterior, [hole for hole in polygon.interiors if not is_pinhole(hole)])


@lru_cache(maxsize=8)
def _count_pieces(skin: Skin, thread: float = 0) -> int:
    """The number of separate pieces in the shape as it was bound, apart from tiny ones.

    thread: a strip narrower than this share of the square root of the area is no connection.
    """
    whole = shapely.union_all([area_inside(piece.curves) for piece in skin.pieces])
    area = polygons_in(whole.buffer(-thread * math.sqrt(whole.area) / 2))
    return sum(polygon.area > _DUST**2 * area.area for polygon in area.geoms)
