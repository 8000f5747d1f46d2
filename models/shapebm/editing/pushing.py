"""The push brush, which drags an outline along with the pointer. Points are complex numbers."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Curve, Flags
from shapebm.artwork.silhouette import Silhouette

_MAX_STEP = 0.3  # in radii; from 0.65 on, one step would carry points past those ahead of them
_SIDES_PER_RADIUS = 16
_SIDE_LIMITS = 0.25, 2.0  # bounds, in pixels, on the longest side allowed under the brush
_CROWDED = 0.5  # a vertex may be dropped if its neighbours are closer than this share of that side
_MAX_DEVIATION = 0.002  # pixels by which dropping such a vertex may move the outline

_Path = NDArray[np.complex128]


def push(
    silhouette: Silhouette, start: tuple[float, float], end: tuple[float, float], radius: float
) -> Silhouette:
    """Drag the outline within `radius` of the pointer, which moves from `start` to `end`."""
    if start == end or radius <= 0:
        return silhouette

    def pushed(curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
        return tuple(_push_curve(curve, complex(*start), complex(*end), radius) for curve in curves)

    layers = tuple((part, pushed(curves)) for part, curves in silhouette.layers)
    return replace(silhouette, curves=pushed(silhouette.curves), layers=layers)


def _push_curve(curve: Curve, start: complex, end: complex, radius: float) -> Curve:
    points = np.ascontiguousarray(curve, np.float64).view(np.complex128)[:, 0]
    near = np.flatnonzero(_sides_near(points, (start + end) / 2, radius + abs(end - start) / 2))
    if not len(near):
        return curve
    first, last = near[0], near[-1] + 2
    stretch = points[first:last]
    longest = float(np.clip(radius / _SIDES_PER_RADIUS, *_SIDE_LIMITS))
    count = math.ceil(abs(end - start) / (_MAX_STEP * radius))
    step = (end - start) / count
    has_moved = False
    for centre in start + step * np.arange(count):
        stretch = _subdivide(stretch, centre, radius, longest)
        closeness = (1 - (np.abs(stretch - centre) / radius) ** 2).clip(min=0)
        stretch = _thin_out(stretch + step * closeness**2, closeness > 0, longest)
        has_moved = has_moved or bool(closeness.any())
    if not has_moved:
        return curve
    return np.concatenate([points[:first], stretch, points[last:]]).view(np.float64).reshape(-1, 2)


def _sides_near(points: _Path, centre: complex, radius: float) -> Flags:
    """Which sides of the path may come within `radius` of `centre`."""
    middles, lengths = (points[:-1] + points[1:]) / 2, np.abs(np.diff(points))
    return np.asarray(np.abs(middles - centre) < radius + lengths / 2)


def _subdivide(points: _Path, centre: complex, radius: float, longest: float) -> _Path:
    """Halve the sides under the brush until none is longer than `longest`."""
    while True:
        is_long = np.abs(np.diff(points)) > longest
        sides = np.flatnonzero(is_long & _sides_near(points, centre, radius))
        if not len(sides):
            return points
        points = np.insert(points, sides + 1, (points[sides] + points[sides + 1]) / 2)


def _thin_out(points: _Path, moved: Flags, longest: float) -> _Path:
    """Drop moved vertices that the brush has crowded together on a straight line."""
    before, middle, after = points[:-2:2], points[1:-1:2], points[2::2]  # never two neighbours
    chord = after - before
    is_straight = np.abs(((middle - before) * chord.conj()).imag) < _MAX_DEVIATION * np.abs(chord)
    is_spare = moved[1:-1:2] & is_straight & (np.abs(chord) < _CROWDED * longest)
    return np.delete(points, 1 + 2 * np.flatnonzero(is_spare))
