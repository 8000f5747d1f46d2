"""From the model's coarse probabilities to a smooth fill that meets the known outline."""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels, grown
from shapebm.canvas.frame import FREE, OFF, ON, is_on, widen_box
from shapebm.canvas.upsampler import Upsampler
from shapebm.resampling import bounding_box

# Lengths in model pixels.
_MAX_GAP = 1.2  # the most that an outline is shifted to meet the known one
_FADING = 1.2  # the distance from the rim over which that shift fades
_ROUNDING = 0.12  # the blur on that shift
_JOIN_REACH = 3.0  # the radius of the join around the end of a painted outline

_JOIN_BLUR = 1.5  # in canvas pixels


def fill_parts(clamps: Labels, completions: Sequence[Upsampler]) -> Labels:
    """Fill holes with `fill_holes`, and return the number of each pixel's part.

    Where `clamps` name no part, as on a silhouette, the model chooses.
    """
    shape, parts = fill_holes(clamps, completions), len(completions[0].planes)
    if parts == 1:
        return shape.view(np.uint8)
    labels = np.where((clamps > ON) & (clamps <= ON + parts), clamps - ON, 0).astype(np.uint8)
    unnamed = shape & (labels == 0)
    box = bounding_box(unnamed)
    shares = np.sum([each.part_shares(box) for each in completions], axis=0)
    np.copyto(labels[box], (1 + shares.argmax(axis=0)).astype(np.uint8), where=unnamed[box])
    return labels


def fill_holes(clamps: Labels, completions: Sequence[Upsampler]) -> Flags:
    """The shape of `clamps`, with its `FREE` pixels filled from the mean of `completions`.

    The model's outline is off by up to a model pixel, which on a large mask would be a step where
    it meets the known outline. So that gap is measured along the rim of the hole, as a difference
    of signed distances, and added inside, fading with depth.
    """
    shape, free = is_on(clamps), clamps == FREE
    if not free.any():
        return shape
    frame, grid = completions[0].frame, completions[0].grid
    cell = math.sqrt(frame.width * frame.height / math.prod(grid))
    box = widen_box(bounding_box(free), math.ceil(2 * _MAX_GAP * cell), clamps.shape)
    mean = sum(each.probability(box) for each in completions) / len(completions)
    drawn, hole = np.asarray(mean > 0.5), free[box]
    if not hole.all():
        drawn = _meet_known_outline(drawn, shape[box], hole, cell)
    shape[box] = np.where(hole, drawn, shape[box])
    return shape


def lay_paint_over(covered: Floats, clamps: Labels, cell: float) -> Floats:
    """Apply the paint `clamps` to the coverage `covered`, and return the new coverage.

    Where a painted outline runs into free pixels, the drawn outline bends to meet it.
    cell: the side, in canvas pixels, of a pixel of the grid that `covered` was drawn from.
    """
    free, on = clamps == FREE, is_on(clamps)
    painted = np.where(free, covered, on)
    ends = grown(on) & grown(clamps == OFF) & grown(free)
    if not ends.any():
        return painted
    reach = math.ceil(_JOIN_REACH * cell)
    box = widen_box(bounding_box(ends), 2 * reach, clamps.shape)
    met = _meet_known_outline(covered[box] > 0.5, on[box], free[box], cell)
    near = (2 - 2 * scipy.ndimage.distance_transform_edt(~ends[box]) / reach).clip(0, 1)
    # Near an edge, a blurred picture rises in proportion to the distance from it.
    before, after = (
        scipy.ndimage.gaussian_filter(np.where(free[box], each, painted[box]), _JOIN_BLUR) - 0.5
        for each in (painted[box], met)
    )
    depth = math.sqrt(2 * math.pi) * _JOIN_BLUR * (before + near * (after - before))
    joined = (0.5 + depth).clip(0, 1)
    np.copyto(painted[box], joined, where=free[box] & (near > 0), casting="same_kind")
    return painted


def _meet_known_outline(drawn: Flags, known: Flags, hole: Flags, cell: float) -> Flags:
    """The shape `drawn`, shifted to meet `known` at the rim. cell: the side of a model pixel."""
    depth, (rows, columns) = scipy.ndimage.distance_transform_edt(hole, return_indices=True)
    model = _signed_distance(drawn, _MAX_GAP * cell)
    true = _signed_distance(known[rows, columns], _MAX_GAP * cell)
    gap = (true - model)[rows, columns]
    # Away from the rim, each pixel would take the gap of one rim pixel, in streaks.
    rounded = scipy.ndimage.uniform_filter(gap, 1 + 2 * round(2 * _ROUNDING * cell))
    gap += (rounded - gap) * np.minimum((depth - 1) / (4 * _ROUNDING * cell), 1)
    return np.asarray(model + gap * np.exp(-(((depth - 1) / (_FADING * cell)) ** 2)) > 0)


def _signed_distance(shape: Flags, limit: float) -> Floats:
    """The distance to the outline, up to `limit`; positive inside."""
    if shape.all() or not shape.any():
        return np.full(shape.shape, limit if shape.all() else -limit, np.float32)
    edge = shape != scipy.ndimage.maximum_filter(shape, 3)
    edge |= shape != scipy.ndimage.minimum_filter(shape, 3)
    distance = (0.5 + scipy.ndimage.distance_transform_edt(~edge)).clip(max=limit)
    return np.where(shape, distance, -distance).astype(np.float32)
