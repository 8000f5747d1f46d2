"""Paint at the canvas's resolution: where a shape disobeys it, and making a shape obey it."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels, grown
from shapebm.canvas.frame import FREE, OFF, ON, Box, is_on, widen_box
from shapebm.editing.patch import FULL, Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import box_in_canvas, box_within, is_empty_box
from shapebm.editing.request import Request
from shapebm.resampling import bounding_box

PATCH_MARGIN = 6
"""Unchanged pixels on each side of a patch."""

# multiplying by the slope makes the blurred edge one pixel wide again
_EDGE_BLUR, _EDGE_SLOPE = 1.0, 2.5
_CLEARLY_ON = 0.56  # coverage that stays above one half when it is rounded
_LEAST_CHANGE = 2 / FULL


def disobeyed_paint(request: Request, paint: Labels, box: Box) -> Labels:
    """The `paint` in `box` that the request's shape does not obey, and `FREE` elsewhere.

    A traced outline misses the paint that made it by up to half a pixel. So paint right beside an
    antialiased edge counts as obeyed.
    """
    wider = widen_box(box, 1, paint.shape)
    codes, coverage = paint[wider], request.coverage.array[wider]
    inside, on = coverage > FULL // 2, is_on(codes)
    wrong = (on & ~inside) | ((codes == OFF) & inside)
    if wrong.any():
        is_smooth = grown((coverage > 0) & (coverage < FULL))
        wrong &= ~(is_smooth & grown(inside) & grown(~inside))
    if request.parts is not None:
        parts = request.parts.array[wider]
        is_other_part = on & (codes > ON) & (parts > 0) & (parts != codes - ON)
        # The borders between parts are traced too, so they get the same tolerance.
        wrong |= is_other_part & ~grown(on & (parts == codes - ON))
    return np.where(wrong, codes, np.uint8(FREE))[box_within(box, wider)]


def new_paint(request: Request) -> Raster:
    """The request's paint that its shape does not yet obey."""
    codes, box = np.full(request.paint.size, FREE, np.uint8), request.paint.box
    if request.paint:
        codes[box] = disobeyed_paint(request, request.paint.array, box)
    return Raster.of(codes, FREE)


def plain_paint(request: Request) -> Patch | None:
    """The patch that applies the request's paint without a model; None if it is already obeyed."""
    wrong = new_paint(request)
    if not wrong:
        return None
    box = widen_box(wrong.box, 2 + PATCH_MARGIN, wrong.size)
    coverage = np.divide(request.coverage.array[box], FULL, dtype=np.float32)
    return local_patch(request, box, coverage, grown(wrong.array[box] != FREE, 2))


def local_patch(
    request: Request, box: Box, coverage: Floats, allowed: Flags, parts: Labels | None = None
) -> Patch | None:
    """The patch that gives the `allowed` pixels of `box` this coverage, changed to obey the paint.

    parts: the new part of each pixel, or 0 to keep the old one or take the nearest.
    """
    old, paint = request.coverage.array[box] / np.float32(FULL), request.paint.array[box]
    coverage = obeying_paint(coverage, paint)
    changed = allowed & (np.abs(coverage - old) >= _LEAST_CHANGE)
    changed |= allowed & ((coverage > 0.5) != (old > 0.5))
    labels = None
    if request.parts is not None:
        old_labels = request.parts.array[box]
        labels = old_labels if parts is None else np.where(allowed & (parts > 0), parts, old_labels)
        labels = with_painted_parts(labels, np.where(allowed, paint, np.uint8(FREE)))
        changed |= (labels != old_labels) & (old_labels > 0) & (coverage > 0.5)
    if not changed.any():
        return None
    inner = widen_box(bounding_box(changed), PATCH_MARGIN, changed.shape)
    return Patch(
        box_in_canvas(inner, box),
        changed[inner],
        np.where(changed[inner], coverage[inner], old[inner]),
        None if labels is None else nearest_parts(labels[inner]),
    )


def obeying_paint(coverage: Floats, paint: Labels) -> Floats:
    """Change `coverage` where it disobeys `paint`, with an antialiased edge around the paint."""
    coverage = _covering(coverage, is_on(paint))
    return 1 - _covering(1 - coverage, paint == OFF)


def with_painted_parts(parts: Labels, paint: Labels) -> Labels:
    """The labels `parts`, overwritten wherever `paint` specifies a part."""
    return np.where((paint > ON) & (paint != FREE), paint - np.uint8(ON), parts)


def _covering(coverage: Floats, painted: Flags) -> Floats:
    """Raise `coverage` until all `painted` pixels are inside the shape."""
    missed = painted & (coverage < _CLEARLY_ON)
    box = bounding_box(missed)
    if is_empty_box(box):
        return coverage
    box = widen_box(box, PATCH_MARGIN, painted.shape)
    blurred = scipy.ndimage.gaussian_filter(painted[box].astype(np.float32), _EDGE_BLUR)
    smooth = (0.5 + _EDGE_SLOPE * (blurred - 0.5)).clip(0, 1)
    smooth = np.where(painted[box], smooth.clip(min=_CLEARLY_ON), smooth.clip(max=1 - _CLEARLY_ON))
    result = coverage.copy()
    np.maximum(result[box], smooth, out=result[box], where=grown(missed[box], 2))
    return result
