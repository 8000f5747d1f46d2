"""Tracing antialiased coverage to a small fraction of a pixel, with its sharp corners."""

import math
from typing import NamedTuple, cast

import contourpy
import numpy as np

from shapebm.arrays import Curve, Flags, Floats, Points
from shapebm.canvas.upsampler import oriented
from shapebm.editing.polygons import simplify_curve
from shapebm.rasterising import polygon_coverage

_LEVEL = 0.4999  # just under one half, so that pixels which touch at a corner are joined
_MAX_LEFTOVER = 0.03  # a pixel whose coverage is this near to 0 or 1 is wholly outside or inside

# Distances in pixels along an outline, to each side of a corner.
_ROUNDED_LENGTH = 2.0  # within this distance, rasterising has rounded the corner off
_SIDE_LENGTH = 4.5  # up to this distance, the outline is used to measure the side's direction

_MIN_CORNER = math.radians(30)
_MAX_SIDE_BEND = 0.08  # pixels by which the middle of a side may stray from a straight line
_MAX_TIP = 4.0  # pixels by which a restored corner may stick out
_MAX_LOSS = 0.25  # by which restoring a corner may make any one pixel's coverage worse


class _Corner(NamedTuple):
    along: float  # the distance from the start of its curve
    tip: Points  # where its two sides meet


def trace_edges(coverage: Floats) -> list[Curve]:
    """Closed curves around the pixels that are mostly covered. Beyond the array is background."""
    padded = np.pad(coverage, 2)
    curves = [_refine_crossings(curve, padded) - 2 for curve in half_level_curves(padded)]
    return [simplify_curve(curve) for curve in _restore_corners(curves, coverage)]


def half_level_curves(plane: Floats) -> tuple[Curve, ...]:
    """Marching squares at one half. The curves are closed if the border of `plane` is zero."""
    tracer = contourpy.contour_generator(z=plane, line_type="Separate")
    return oriented([curve + 0.5 for curve in cast("list[Curve]", tracer.lines(_LEVEL))])


def edge_steps(coverage: Floats, within: Flags | None = None) -> Floats:
    """The difference in coverage between each two neighbouring pixels that the outline separates.

    within: if given, only pairs with a pixel in this mask count.
    """
    within = np.ones(coverage.shape, bool) if within is None else within
    inside, steps = coverage > 0.5, []
    for one, other in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        separated = (inside[one] != inside[other]) & (within[one] | within[other])
        steps.append(np.abs(coverage[one][separated] - coverage[other][separated]))
    return np.concatenate(steps)


def _refine_crossings(curve: Curve, coverage: Floats) -> Curve:
    """Place each vertex by the area that is covered in its row or column of pixels.

    A vertex lies between the centres of two pixels. Marching squares interpolates between them,
    which is up to 0.09 pixels off at a sharp edge and makes a gentle slope wavy.
    """
    centred = curve - 0.5
    axis = np.abs(centred - np.rint(centred)).argmax(axis=1)
    step = np.eye(2, dtype=np.intp)[axis]
    first_pixel = np.rint(centred - step / 2).astype(np.intp)
    pixels = first_pixel + np.arange(-1, 3)[:, None, None] * step
    values = coverage[pixels[..., 1], pixels[..., 0]]
    # Where the shape lies after the crossing, measure the background instead.
    before, first, second, after = np.where(values[1] > values[2], values, 1 - values)
    is_sharp = (before > 1 - _MAX_LEFTOVER) & (after < _MAX_LEFTOVER)
    offsets = (first + second - 0.5).clip(0.01, 0.99)
    return np.where(is_sharp[:, None], first_pixel + 0.5 + offsets[:, None] * step, curve)


def _restore_corners(curves: list[Curve], coverage: Floats) -> list[Curve]:
    """Sharpen each corner for which that reproduces `coverage` better. The others stay round."""
    candidates = [_find_corners(curve) for curve in curves]
    if not any(candidates):
        return curves
    size = coverage.shape[0], coverage.shape[1]
    sharpened = list(map(_with_corners, curves, candidates))
    gain = np.abs(polygon_coverage(curves, size) - coverage)
    gain -= np.abs(polygon_coverage(sharpened, size) - coverage)

    def is_better(corner: _Corner) -> bool:
        left, top = np.rint(corner.tip - 3).clip(min=0).astype(int)
        around = gain[top : top + 6, left : left + 6]
        return bool(around.sum() > 0 and around.min() > -_MAX_LOSS)

    return [
        _with_corners(curve, list(filter(is_better, corners)))
        for curve, corners in zip(curves, candidates, strict=True)
    ]


def _find_corners(curve: Curve) -> list[_Corner]:
    """Where the curve turns sharply between two straight sides. Points are complex numbers here."""
    points, along = curve[:, 0] + 1j * curve[:, 1], _distances_along(curve)
    length = along[-1]
    if length < 4 * _SIDE_LENGTH:
        return []
    reaches = np.linspace(_ROUNDED_LENGTH, _SIDE_LENGTH, 3)[:, None]
    before = np.interp((along - reaches) % length, along, points)
    after = np.interp((along + reaches) % length, along, points)
    inward, outward = before[0] - before[2], after[2] - after[0]
    turn = outward * inward.conj()
    bend_before = np.abs((before[0] + before[2]) / 2 - before[1])
    bend_after = np.abs((after[0] + after[2]) / 2 - after[1])
    bend = np.maximum(bend_before, bend_after)
    is_corner = (np.abs(np.angle(turn)) > _MIN_CORNER) & (bend < _MAX_SIDE_BEND) & (turn.imag != 0)

    # Several vertices detect each corner. The one furthest from the chord is nearest to it.
    bulge = np.abs((before[0] + after[0]) / 2 - points)
    corners: list[_Corner] = []
    for row in sorted(np.flatnonzero(is_corner), key=lambda row: -bulge[row]):
        chord = after[0, row] - before[0, row]
        tip = before[0, row] + inward[row] * (chord.conj() * outward[row]).imag / turn[row].imag
        apart = np.abs([corner.along - along[row] for corner in corners])
        is_new = (np.minimum(apart, length - apart) > 2 * _ROUNDED_LENGTH).all()
        if is_new and abs(tip - points[row]) < _MAX_TIP:
            corners.append(_Corner(along[row], np.array([tip.real, tip.imag])))
    return corners


def _with_corners(curve: Curve, corners: list[_Corner]) -> Curve:
    """Replace the vertices around each corner with its tip."""
    if not corners:
        return curve
    along = _distances_along(curve)
    places = np.array([corner.along for corner in corners])
    apart = np.abs(along[:-1, None] - places)
    is_kept = (np.minimum(apart, along[-1] - apart) >= _ROUNDED_LENGTH).all(axis=1)
    points = np.vstack([curve[:-1][is_kept], *(corner.tip for corner in corners)])
    order = np.argsort(np.concatenate([along[:-1][is_kept], places]))
    return np.asarray(points[np.append(order, order[0])])


def _distances_along(curve: Curve) -> Points:
    return np.concatenate([[0], np.hypot(*np.diff(curve, axis=0).T).cumsum()])
