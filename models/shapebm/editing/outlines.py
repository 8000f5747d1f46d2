"""The operations on a silhouette's curves that the editor's tools need. None uses a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import shapely
from shapely import Geometry, MultiPolygon, Polygon

from shapebm.arrays import Curve, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import widen_box
from shapebm.editing.coverage import coverage_of, labels_of, to_shares
from shapebm.editing.mask_tracing import trace_labels
from shapebm.editing.polygons import area_inside, curves_around, polygons_in
from shapebm.editing.pushing import push
from shapebm.editing.raster import Raster
from shapebm.editing.splicing import splice, traced_area
from shapebm.parts import ONE_PART, Part
from shapebm.rigging.skin import Piece

__all__ = [
    "coverage_of",
    "labels_of",
    "merge_pieces",
    "part_within",
    "push",
    "splice",
    "trace_labels",
    "transform",
]

_MAX_GAP = 1.0  # pixels; pieces are traced separately, which leaves cracks up to this wide


def merge_pieces(
    pieces: Sequence[Piece], size: tuple[float, float], parts: Sequence[Part] = ONE_PART
) -> Silhouette:
    """The union of a skin's pieces, on a canvas of this width and height.

    Where parts overlap, later limbs are on top.
    """
    pieces = sorted(pieces, key=lambda piece: piece.limb)
    areas = [area_inside(piece.curves) for piece in pieces]
    whole = shapely.union_all(areas)
    if len(parts) == 1:
        return Silhouette("", size, curves_around(_without_slits(whole)))
    layers = [MultiPolygon() for _ in parts]
    for piece, area in zip(pieces, areas, strict=True):
        own = min(piece.part, len(parts) - 1)
        layers = [
            polygons_in(layer.union(area) if number == own else layer.difference(area))
            for number, layer in enumerate(layers)
        ]
    dilated = whole.buffer(_MAX_GAP / 2, join_style="mitre")
    closed = dilated.buffer(-_MAX_GAP / 2, join_style="mitre")
    curves = curves_around(_without_slits(closed))
    return Silhouette("", size, curves, tuple(zip(parts, map(curves_around, layers), strict=True)))


def transform(
    silhouette: Silhouette,
    move: Callable[[Points], Points],
    size: tuple[float, float],
    flips: bool,
) -> Silhouette:
    """Apply `move` to every vertex, onto a canvas of `size`. `flips` says whether it mirrors."""

    def moved(curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        return tuple(move(curve[::-1] if flips else curve) for curve in curves)

    return replace(
        silhouette,
        size=size,
        curves=moved(silhouette.curves),
        layers=tuple((part, moved(curves)) for part, curves in silhouette.layers),
        members=tuple(transform(member, move, size, flips) for member in silhouette.members),
    )


def part_within(silhouette: Silhouette, area: Raster) -> Silhouette:
    """The part of the shape that lies in the selection `area`, a raster of coverage."""
    box = widen_box(area.box, 2, area.size)
    selection = traced_area(to_shares(area.array[box]), box)

    def selected(curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        return curves_around(area_inside(curves).intersection(selection))

    layers = tuple((part, selected(curves)) for part, curves in silhouette.layers)
    return replace(silhouette, curves=selected(silhouette.curves), layers=layers)


def _without_slits(area: Geometry) -> Geometry:
    """Fill the holes that are nowhere as wide as a crack between two pieces."""
    filled = []
    for polygon in polygons_in(area).geoms:
        holes = [h for h in polygon.interiors if not Polygon(h).buffer(-_MAX_GAP / 2).is_empty]
        filled.append(Polygon(polygon.exterior, holes))
    return MultiPolygon(filled)
