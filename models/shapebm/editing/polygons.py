"""Converting between closed curves and shapely's polygons, on which set operations work."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry, MultiPolygon, Polygon

from shapebm.arrays import Curve, Flags, Points
from shapebm.canvas.frame import Box

_MAX_DEVIATION = 0.015  # pixels by which dropping a vertex may move an outline


def area_inside(curves: Sequence[Curve]) -> MultiPolygon:
    """What `curves` enclose by the nonzero winding rule. They may cross and overlap."""
    curves = [curve for curve in curves if len(curve) > 3]
    if not curves:
        return MultiPolygon()
    lines = shapely.MultiLineString(curves)
    curves_cross = not lines.is_simple
    edges = shapely.union_all(lines) if curves_cross else lines
    faces = shapely.get_parts(shapely.polygonize([edges]))
    probes = shapely.get_coordinates(shapely.point_on_surface(faces))
    faces = faces[_winding_numbers(curves, probes) != 0]
    area = MultiPolygon(list(faces))
    # Faces that share a side, as those of overlapping curves do, have to be joined.
    return area if len(faces) < 2 else polygons_in(shapely.union_all(faces))


def polygons_in(geometry: Geometry) -> MultiPolygon:
    """Drop the lines and points that a set operation leaves where two areas only touch."""
    return MultiPolygon([part for part in shapely.get_parts(geometry) if isinstance(part, Polygon)])


def curves_around(area: Geometry) -> tuple[Curve, ...]:
    """The outlines of `area`, with a positive `signed_area`, and its holes, with a negative one."""
    polygons = shapely.get_parts(shapely.orient_polygons(polygons_in(area)))
    return tuple(shapely.get_coordinates(ring) for ring in shapely.get_rings(polygons))


def points_inside(area: Geometry, points: Points) -> Flags:
    return np.asarray(shapely.contains_xy(area, points[:, 0], points[:, 1]))


def rectangle_of(box: Box) -> Polygon:
    rows, columns = box
    return shapely.box(columns.start, rows.start, columns.stop, rows.stop)


def simplify_curve(curve: Curve) -> Curve:
    """Drop the vertices that make no visible difference."""
    line = shapely.simplify(shapely.linestrings(curve), _MAX_DEVIATION, preserve_topology=False)
    return shapely.get_coordinates(line)


def _winding_numbers(curves: Sequence[Curve], points: Points) -> NDArray[np.intp]:
    """How often the curves run around each point: the signed crossings of a ray to its right."""
    x0, y0 = np.concatenate([curve[:-1] for curve in curves]).T
    x1, y1 = np.concatenate([curve[1:] for curve in curves]).T
    numbers = np.zeros(len(points), np.intp)
    for row, (x, y) in enumerate(points):
        at = np.flatnonzero((y0 <= y) != (y1 <= y))
        rise = y1[at] - y0[at]
        crossings = x0[at] + (y - y0[at]) / rise * (x1[at] - x0[at])
        numbers[row] = np.sign(rise[crossings > x]).sum()
    return numbers
