"""The pixels that a silhouette's curves cover."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Curve, Floats, Labels
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Box
from shapebm.editing.patch import FULL, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.rasterising import polygon_coverage


def coverage_of(silhouette: Silhouette) -> Raster:
    """How much of each pixel of the canvas is inside the shape, from 0 to `FULL`."""
    return rasterise_curves(silhouette.curves, canvas_of(silhouette))


def labels_of(silhouette: Silhouette) -> Labels:
    """The label of each canvas pixel: 0 if it is mostly outside, else 1 or its part's number."""
    canvas = canvas_of(silhouette)
    box = box_around_curves(silhouette.curves, canvas)
    inside = to_levels(coverage_in_box(silhouette.curves, box)) > FULL // 2
    labels = np.zeros(canvas, np.uint8)
    labels[box] = inside
    if silhouette.layers and inside.any():
        planes = np.stack([coverage_in_box(curves, box) for _, curves in silhouette.layers])
        parts = largest_parts(planes)
        if not parts[inside].all():  # there is a gap between two parts
            parts = nearest_parts(parts)
        labels[box] = np.where(inside, parts, 0)
    return labels


def largest_parts(planes: Floats) -> Labels:
    """The number, from 1, of the plane that covers most of each pixel; 0 where none covers any."""
    parts, most = np.zeros(planes.shape[1:], np.uint8), np.zeros_like(planes[0])
    for number, plane in enumerate(planes, start=1):
        parts[plane > most] = number
        np.maximum(most, plane, out=most)
    parts[most < 1 / FULL] = 0
    return parts


def rasterise_curves(curves: Sequence[Curve], canvas: tuple[int, int]) -> Raster:
    box = box_around_curves(curves, canvas)
    pixels = np.zeros(canvas, np.uint8)
    pixels[box] = to_levels(coverage_in_box(curves, box))
    return Raster.of(pixels)


def coverage_in_box(curves: Sequence[Curve], box: Box) -> Floats:
    """The share of each pixel of `box` that is inside `curves`."""
    rows, columns = box
    size = rows.stop - rows.start, columns.stop - columns.start
    if min(size) == 0:
        return np.zeros(size, np.float32)
    return polygon_coverage([curve - (columns.start, rows.start) for curve in curves], size)


def box_around_curves(curves: Sequence[Curve], canvas: tuple[int, int]) -> Box:
    """The bounding box of `curves`, clipped to the canvas."""
    if not curves:
        return slice(0, 0), slice(0, 0)
    xs, ys = np.concatenate(curves).T
    top, bottom = np.clip([np.floor(ys.min()), np.ceil(ys.max())], 0, canvas[0])
    left, right = np.clip([np.floor(xs.min()), np.ceil(xs.max())], 0, canvas[1])
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def canvas_of(silhouette: Silhouette) -> tuple[int, int]:
    """The height and width of the silhouette's canvas, in whole pixels."""
    return round(silhouette.size[1]), round(silhouette.size[0])


def to_levels(shares: Floats) -> Labels:
    """Convert coverage from 0 to 1 into whole numbers from 0 to `FULL`."""
    return np.asarray(np.rint(FULL * shares), np.uint8)


def to_shares(levels: Labels) -> Floats:
    """Convert coverage from 0 to `FULL` into floats from 0 to 1."""
    return np.asarray(levels / np.float32(FULL), np.float32)
