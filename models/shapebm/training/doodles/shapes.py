"""Shapely's geometric operations, for lines that are stored as arrays of complex numbers."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from shapebm.rigging.skeleton import Complex, to_complex, to_points


def as_line(line: Complex) -> shapely.LineString:
    return shapely.LineString(to_points(line))


def as_area(outline: Complex) -> BaseGeometry:
    return shapely.Polygon(to_points(outline)).buffer(0)


def tube(line: Complex, radius: float, is_round: bool = True) -> BaseGeometry:
    return as_line(line).buffer(radius, quad_segs=3, cap_style="round" if is_round else "flat")


def buffered(area: BaseGeometry, distance: float) -> BaseGeometry:
    """`area`, grown by `distance`, or shrunk if that is negative."""
    return area.buffer(distance, quad_segs=3)


def lines_of(geometry: BaseGeometry) -> list[Complex]:
    """The lines in `geometry`, or the outlines of its areas."""
    if shapely.get_dimensions(geometry) == 2:
        geometry = geometry.boundary
    lines = (to_complex(shapely.get_coordinates(part)) for part in shapely.get_parts(geometry))
    return [line for line in lines if len(line) > 1]


def outside(line: Complex, area: BaseGeometry) -> list[Complex]:
    """The stretches of `line` that `area` does not cover."""
    return lines_of(shapely.line_merge(as_line(line).difference(area)))


def largest(area: BaseGeometry) -> BaseGeometry:
    parts = shapely.get_parts(area)
    part: BaseGeometry = parts[np.argmax(shapely.area(parts))]
    return part


def middle_of(area: BaseGeometry) -> complex:
    return complex(area.centroid.x, area.centroid.y)
