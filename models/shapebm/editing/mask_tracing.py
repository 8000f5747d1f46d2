"""Tracing a mask with smooth curves that still rasterise to exactly its pixels.

The staircase around the pixels is smoothed by a spline. Wherever that puts a pixel on the wrong
side, the spline is held closer to the staircase, which is itself exact, and fitted again.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Curve, Flags, Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import widen_box
from shapebm.editing.edge_tracing import half_level_curves
from shapebm.editing.polygons import simplify_curve
from shapebm.parts import ONE_PART, Part
from shapebm.rasterising import polygon_coverage
from shapebm.resampling import bounding_box

# Weights of a point's distance from the staircase, relative to the curve's bending energy.
_FIRST_WEIGHT = 0.0001  # smooths away waves of up to about 30 pixels
_FIXED_WEIGHT = 1e6
_WEIGHT_GROWTH = 2.5
_LOCAL_ROUNDS = 12  # in later rounds ever longer stretches are tightened, so that the fit converges
_MAX_ROUNDS = 80

_MAX_ERROR = 0.49  # of a pixel's coverage; under one half, so that rounding cannot flip it
_CORNER_SIDE = 4  # a corner between two straight sides of this many pixels stays sharp


def trace_labels(labels: Labels, parts: Sequence[Part] = ONE_PART) -> Silhouette:
    """The smooth silhouette whose `labels_of` is `labels`. With one part, all labels count as 1."""
    height, width = labels.shape
    if len(parts) == 1:
        return Silhouette("", (width, height), trace_pixels(labels != 0))
    junctions = _find_junctions(labels)
    layers = tuple(
        (part, trace_pixels(labels == number, junctions))
        for number, part in enumerate(parts, start=1)
    )
    return Silhouette("", (width, height), trace_pixels(labels != 0, junctions), layers)


def trace_pixels(mask: Flags, pinned: Flags | None = None) -> tuple[Curve, ...]:
    """Smooth curves that cover more than half of each pixel of `mask`, and less of any other.

    pinned: the corners of pixels at which a curve has a fixed corner, [height + 1, width + 1].
    """
    if not mask.any():
        return ()
    if pinned is None:
        pinned = np.zeros((mask.shape[0] + 1, mask.shape[1] + 1), bool)
    rows, columns = box = widen_box(bounding_box(mask), 2, mask.shape)
    curves = _fit_outlines(mask[box], pinned[rows.start :, columns.start :])
    return tuple(curve + np.array([columns.start, rows.start]) for curve in curves)


def _find_junctions(labels: Labels) -> Flags:
    """The corners of pixels at which three labels meet. Rounding them off would leave gaps."""
    padded = np.pad(labels, 1, mode="edge")
    around = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    least, greatest = np.min(around, axis=0), np.max(around, axis=0)
    return np.asarray(np.any([(least < each) & (each < greatest) for each in around], axis=0))


def _fit_outlines(mask: Flags, pinned: Flags) -> list[Curve]:
    height, width = mask.shape
    padded = np.pad(mask, 1).astype(np.float32)
    staircases = [_staircase(curve - 1) for curve in half_level_curves(padded)]
    steps = np.concatenate(staircases)
    spans = list(pairwise(np.cumsum([0, *map(len, staircases)])))
    following = np.concatenate([np.roll(np.arange(*span), -1) for span in spans])
    preceding = np.argsort(following)

    # A shape that the picture's border cuts off stays flush with it.
    on_border = ((steps == 0) | (steps == (width, height))).any(axis=1)
    is_corner = on_border | np.concatenate([_sharp_corners(each) for each in staircases])
    columns, rows = steps[1::2].astype(np.intp).T
    is_corner[1::2] |= pinned[rows, columns]
    bending = _bending_matrix(preceding, following, np.flatnonzero(~is_corner))
    weights = np.where(is_corner, _FIXED_WEIGHT, _FIRST_WEIGHT)
    forces: Points = -np.asarray(bending @ steps)

    for attempt in range(_MAX_ROUNDS):
        system = (bending + scipy.sparse.diags_array(weights)).tocsc()
        shifts = scipy.sparse.linalg.splu(system, permc_spec="NATURAL").solve(forces)
        points = np.where(is_corner[:, None], steps, steps + shifts)
        curves = [simplify_curve(_closed(points[start:stop])) for start, stop in spans]
        is_wrong = np.abs(polygon_coverage(curves, (height, width)) - mask) > _MAX_ERROR
        if not is_wrong.any():
            return curves
        # Tighten the neighbours along the curve too, or the error would only move to them.
        held = _touching(steps, is_wrong)
        for _ in range(max(1, attempt - _LOCAL_ROUNDS)):
            held = held | held[preceding] | held[following]
        weights[held] *= _WEIGHT_GROWTH
    return [simplify_curve(_closed(staircase)) for staircase in staircases]


def _staircase(contour: Curve) -> Points:
    """The middles and the ends of the pixel sides that a contour of a mask passes through."""
    middles = np.rint(2 * contour) / 2
    ends = np.rint((middles[:-1] + middles[1:]) / 2)
    return np.stack([middles[:-1], ends], axis=1).reshape(-1, 2)


def _sharp_corners(staircase: Points) -> Flags:
    """The right angles between two long sides, and those at the square end of a thin line.

    The stair steps of a slope or a curve are neither.
    """
    previous, following = np.roll(staircase, 1, axis=0), np.roll(staircase, -1, axis=0)
    turns = np.flatnonzero((previous + following != 2 * staircase).any(axis=1))
    sides = staircase[np.roll(turns, -1)] - staircase[turns]  # each starts at its turn
    before, after = np.roll(sides, 1, axis=0), np.roll(sides, -1, axis=0)
    is_long = np.abs(sides).max(axis=1) >= _CORNER_SIDE
    is_line_end = np.roll(is_long, 1) & np.roll(is_long, -1) & ((before * after).sum(axis=1) < 0)
    is_corner = np.zeros(len(staircase), bool)
    is_corner[turns] = (is_long & np.roll(is_long, 1)) | is_line_end | np.roll(is_line_end, 1)
    return is_corner


def _bending_matrix(
    preceding: NDArray[np.intp], following: NDArray[np.intp], smooth: NDArray[np.intp]
) -> "scipy.sparse.csr_array[np.float64]":
    """The quadratic form that sums the squared second differences at the points `smooth`."""
    identity = scipy.sparse.eye_array(len(following), format="csr")
    differences = identity[preceding[smooth]] - 2 * identity[smooth] + identity[following[smooth]]
    return scipy.sparse.csr_array(differences.T @ differences)


def _touching(points: Points, pixels: Flags) -> Flags:
    """Which of `points` lie on a side or a corner of one of `pixels`."""
    padded = np.pad(pixels, 1)
    left, top = np.ceil(points).astype(np.intp).T
    right, bottom = np.floor(points + 1).astype(np.intp).T
    return np.asarray(
        padded[top, left] | padded[top, right] | padded[bottom, left] | padded[bottom, right]
    )


def _closed(points: Points) -> Curve:
    return np.vstack([points, points[:1]])
