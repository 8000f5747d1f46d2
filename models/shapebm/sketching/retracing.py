"""Removing the parts of a stroke that only retrace lines that are already drawn."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Points
from shapebm.segments import squared_distances
from shapebm.sketching.lines import evenly_divided

# Lengths in multiples of `width`, the distance within which two lines count as one.
_STEP = 0.5
_SHORTEST_RETRACING = 5  # a shorter stretch is a crossing, or a fork at a sharp angle
_SHORTEST_NEW = 2


def new_stretches(stroke: Points, segments: Points, width: float) -> list[Points]:
    """The stretches of `stroke` that follow neither `segments` nor an earlier part of itself."""
    points = evenly_divided(stroke, _STEP * width)
    is_old = np.zeros(len(points), bool)
    if len(segments):
        is_old = squared_distances(segments, points).min(axis=0) < width**2
    earlier, later = scipy.spatial.KDTree(points).query_pairs(width, output_type="ndarray").T
    gaps = np.linalg.norm(points[later] - points[earlier], axis=1)
    has_turned_back = (later - earlier) * _STEP * width > 3 * gaps
    is_old[later[has_turned_back]] = True

    shortest = np.ones(round(_SHORTEST_RETRACING / _STEP), bool)
    is_retraced = scipy.ndimage.binary_opening(is_old, shortest)
    if not is_retraced.any():
        return [stroke]
    runs = scipy.ndimage.find_objects(scipy.ndimage.label(~is_retraced)[0])
    return [
        points[max(run.start - 1, 0) : run.stop + 1]
        for (run,) in runs
        if (run.stop - run.start) * _STEP >= _SHORTEST_NEW
    ]
