"""Distances and connected pieces in binary images, as local edits need them."""

import math

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, grown
from shapebm.canvas.frame import widen_box
from shapebm.resampling import bounding_box

Spacing = tuple[float, float]  # the height and the width of a pixel

_FAR = 1e6
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


def distance_to(pixels: Flags, spacing: Spacing = (1, 1)) -> Floats:
    """The distance from each pixel to the nearest of `pixels`; very large if there are none."""
    if not pixels.any():
        return np.full(pixels.shape, _FAR, np.float32)
    return np.asarray(scipy.ndimage.distance_transform_edt(~pixels, spacing), np.float32)


def distance_within(pixels: Flags, limit: float) -> Floats:
    """Like `distance_to`, but capped at `limit`, and faster, as it works on a smaller box."""
    distance = np.full(pixels.shape, limit, np.float32)
    if pixels.any():
        box = widen_box(bounding_box(pixels), math.ceil(limit), pixels.shape)
        distance[box] = distance_to(pixels[box]).clip(max=limit)
    return distance


def signed_depth(coverage: Floats) -> Floats:
    """The distance to the outline, positive inside, and exact to a fraction of a pixel."""
    inside = coverage > 0.5
    edge = grown(inside) & grown(~inside)
    if not edge.any():
        return np.where(inside, np.float32(_FAR), np.float32(-_FAR))
    # Near a straight edge, a box filter rises in proportion to the distance from it.
    at_edge = 3 * (scipy.ndimage.uniform_filter(coverage, 3, mode="nearest") - 0.5)
    # That would erase thin lines, so bound the estimate by each pixel's own coverage.
    least = np.where(coverage > 0.01, coverage - 0.5, -np.inf)
    greatest = np.where(coverage < 0.99, coverage - 0.5, np.inf)
    at_edge = at_edge.clip(least, greatest)
    distance, (rows, columns) = scipy.ndimage.distance_transform_edt(~edge, return_indices=True)
    return np.asarray(at_edge[rows, columns] + np.where(inside, distance, -distance), np.float32)


def label_pieces(pixels: Flags) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """Number the 8-connected pieces from 1. Also returns their areas, with 0 for the background."""
    numbers, count = scipy.ndimage.label(pixels, _EIGHT_NEIGHBOURS)
    areas = np.bincount(numbers.ravel(), minlength=count + 1)
    areas[0] = 0
    return np.asarray(numbers, np.int32), areas


def pieces_touching(pixels: Flags, seeds: Flags) -> Flags:
    """The 8-connected pieces of `pixels` that overlap `seeds`."""
    numbers, count = scipy.ndimage.label(pixels, _EIGHT_NEIGHBOURS)
    is_kept = np.zeros(count + 1, bool)
    is_kept[numbers[seeds]] = True
    is_kept[0] = False
    return np.asarray(is_kept[numbers])


def severed_pieces(before: Flags, after: Flags, max_share: float = 1) -> Flags:
    """The pieces of `after` that have broken off a piece of `before`.

    The largest remnant of each old piece does not count as broken off.
    max_share: nor does a piece with at least this share of that remnant's area.
    """
    old_numbers, old_areas = label_pieces(before)
    numbers, areas = label_pieces(after)
    shared = before & after
    # Each overlapping pair of an old and a new piece is encoded as one integer.
    links = np.unique(old_numbers[shared].astype(np.intp) * len(areas) + numbers[shared])
    parents, children = np.divmod(links, len(areas))
    largest = np.zeros(len(old_areas), np.intp)
    np.maximum.at(largest, parents, areas[children])
    is_severed = np.zeros(len(areas), bool)
    is_severed[children[areas[children] < max_share * largest[parents]]] = True
    return np.asarray(is_severed[numbers])


def enclosed_holes(shape: Flags) -> Flags:
    """The background that does not reach the border of the image."""
    numbers = scipy.ndimage.label(np.pad(~shape, 1, constant_values=True))[0]
    return np.asarray(~shape & (numbers[1:-1, 1:-1] != numbers[0, 0]))
