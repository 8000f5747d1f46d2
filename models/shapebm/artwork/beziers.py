"""Fitting a few cubic Bézier curves to an outline, smooth except at its corners.

Each curve is a least-squares fit with given end tangents (Schneider, Graphics Gems, 1990), and is
made as long as the tolerance allows.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Curve, Points

_STEP = 1.0  # the distance between samples of the outline, in tolerances
_CORNER_REACH = 4  # tracing rounds a corner off over fewer samples than this
_TANGENT_REACH = 5  # samples to each side of a point, over which its tangent is measured

_MIN_SAMPLES = 48
_MIN_CORNER = math.radians(50)
# At a corner, the turn within the reach is at least this share of the turn within twice the reach.
# On a circle it is one half.
_CORNER_FOCUS = 0.8
_MAX_TIP = 1.5  # how far a restored corner may stick out, in multiples of the reach
_REFINEMENTS = 3
_MAX_FITTED = 24  # this many samples are enough to fit one curve and to check it
_FIRST_SPAN = 32  # the samples that a curve first tries to cover
_FLAT_SIDE = 2.0  # pixels


def fit_beziers(curve: Curve, tolerance: float) -> Points:
    """A closed path within about `tolerance` of `curve`: [segments, 4 control points, 2]."""
    points = _evenly_spaced(curve, _STEP * tolerance)
    if spacing := abs(points[1] - points[0]):  # a tiny outline has closer samples, and a finer fit
        tolerance = min(tolerance, spacing / _STEP)
    segments = []
    for run, tangents in _smooth_runs(points):
        segments += _fit_run(run, tangents, tolerance)
    return np.array(segments, np.complex128).view(np.float64).reshape(-1, 4, 2)


def flatten_beziers(segments: Points) -> Curve:
    """A closed polygon along Bézier `segments`, with sides no longer than about `_FLAT_SIDE`."""
    longest = np.linalg.norm(np.diff(segments, axis=1), axis=2).sum(axis=1).max()
    t = np.linspace(0, 1, max(4, round(longest / _FLAT_SIDE)), endpoint=False)
    points = (_bernstein(t) @ segments).reshape(-1, 2)
    return np.vstack([points, points[:1]])


# Below, points and directions are complex numbers.
_Path = NDArray[np.complex128]


def _evenly_spaced(curve: Curve, step: float) -> _Path:
    points = curve[:, 0] + 1j * curve[:, 1]
    travelled = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    count = max(_MIN_SAMPLES, round(travelled[-1] / step))
    along = np.linspace(0, travelled[-1], count, endpoint=False)
    return np.asarray(np.interp(along, travelled, points), np.complex128)


def _smooth_runs(points: _Path) -> list[tuple[_Path, _Path]]:
    """Cut the closed `points` at their corners. Each run comes with its unit tangents."""
    reach, count = _CORNER_REACH, len(points)
    corners = _corners(points)
    if not corners:
        tangents = _unit(np.roll(points, -_TANGENT_REACH) - np.roll(points, _TANGENT_REACH))
        closed = np.arange(count + 1) % count
        return [(points[closed], tangents[closed])]
    runs, tips = [], {corner: _tip(points, corner) for corner in corners}
    for first, last in pairwise([*corners, corners[0] + count]):
        inner = points[np.arange(first + reach - 1, last - reach + 2) % count]
        run = np.concatenate([[tips[first]], inner, [tips[last % count]]])
        rows = np.arange(len(run))
        ahead, behind = (rows + _TANGENT_REACH).clip(max=rows[-1]), (rows - _TANGENT_REACH).clip(0)
        runs.append((run, _unit(run[ahead] - run[behind])))
    return runs


def _corners(points: _Path) -> list[int]:
    """The indices at which the outline turns sharply, and hardly more over a longer stretch."""

    def turn(reach: int) -> NDArray[np.float64]:
        before = np.roll(points, reach - 1) - np.roll(points, reach + 1)
        after = np.roll(points, -reach - 1) - np.roll(points, 1 - reach)
        return np.abs(np.angle(after * before.conj()))

    near, far = turn(_CORNER_REACH), turn(2 * _CORNER_REACH)
    is_corner = (near > _MIN_CORNER) & (near > _CORNER_FOCUS * far)
    # Several samples detect each corner. Keep the one that is furthest from its neighbours' chord.
    bulge = np.abs(2 * points - np.roll(points, _CORNER_REACH) - np.roll(points, -_CORNER_REACH))
    corners: list[int] = []
    for row in np.argsort(-bulge * is_corner)[: is_corner.sum()].tolist():
        apart = np.abs(np.array(corners) - row)
        if (np.minimum(apart, len(points) - apart) >= 2 * _CORNER_REACH).all():
            corners.append(row)
    return sorted(corners)


def _tip(points: _Path, corner: int) -> complex:
    """Where the two sides of a rounded corner would meet, unless that is far away."""
    reach = _CORNER_REACH
    rows = corner + np.array([-reach - 2, 1 - reach, 0, reach - 1, reach + 2])
    far_before, before, rounded, after, far_after = points[rows % len(points)].tolist()
    inward, outward = before - far_before, far_after - after
    if cross := (inward.conjugate() * outward).imag:
        tip = before + inward * ((after - before).conjugate() * outward).imag / cross
        if abs(tip - rounded) <= _MAX_TIP * abs(before - rounded):
            return complex(tip)
    return complex(rounded)


def _fit_run(points: _Path, tangents: _Path, tolerance: float) -> list[_Path]:
    segments, start, last = [], 0, len(points) - 1
    while start < last:
        # Double the span while it fits, and then narrow down on the longest that does.
        good, bad, best = start + 1, last + 1, None
        end = min(start + _FIRST_SPAN, last)
        while True:
            controls, error = _fit_curve(points[start : end + 1], tangents[start], tangents[end])
            if error <= tolerance or end == start + 1:
                good, best = end, controls
            else:
                bad = end
            if best is not None and bad - good <= max(1, (good - start) // 10):
                break
            end = min(2 * good - start, last) if bad > last else max((good + bad) // 2, start + 1)
        segments.append(best)
        start = good
    return segments


def _fit_curve(points: _Path, leaving: complex, arriving: complex) -> tuple[_Path, float]:
    """The control points of one curve through the ends of `points`, and its greatest error."""
    t = np.linspace(0, 1, min(len(points), _MAX_FITTED))
    length = float(np.abs(np.diff(points)).sum())
    points = points[np.rint(t * (len(points) - 1)).astype(np.intp)]
    ends, handles = points[[0, 0, -1, -1]], np.array([0, leaving, -arriving, 0])
    for _ in range(_REFINEMENTS):
        weights = _bernstein(t)
        basis = weights[:, 1:3] * handles[1:3]
        (a, b), (_, d) = (basis.conj().T @ basis).real.tolist()
        u, v = (basis.conj().T @ (points - weights @ ends)).real.tolist()
        determinant = a * d - b * b
        # Cramer's rule. The handles' lengths are these two divided by the determinant.
        first, second = (u * d - v * b, v * a - u * b) if determinant > 1e-9 else (0, 0)
        # Handles that point backwards, or reach further than the curve is long, make loops.
        shortest, longest = 0.02 * length * determinant, length * determinant
        if shortest < min(first, second) and max(first, second) < longest:
            controls = ends + handles * np.array([0, first, second, 0]) / determinant
        else:
            controls = ends + handles * length / 3
        misses = weights @ controls - points
        speed = 3 * (np.stack([(1 - t) ** 2, 2 * t * (1 - t), t * t], axis=1) @ np.diff(controls))
        slide = (misses * speed.conj()).real / (np.abs(speed) ** 2 + 1e-12)
        t = (t - slide).clip(0, 1)
    return controls, float(np.abs(_bernstein(t) @ controls - points).max())


def _bernstein(t: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights of a cubic's four control points at each `t`."""
    s = 1 - t
    return np.array([s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t]).T


def _unit(directions: _Path) -> _Path:
    return np.asarray(directions / np.abs(directions).clip(min=1e-12))
