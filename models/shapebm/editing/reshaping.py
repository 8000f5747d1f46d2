"""Updating a shape to another version of itself, such as a pose, keeping unchanged outlines."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Box
from shapebm.editing.coverage import coverage_in_box, largest_parts, to_levels, to_shares
from shapebm.editing.differences import difference
from shapebm.editing.patch import Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.editing.splicing import splice
from shapebm.rigging.skin import Piece

_LEAST_MOVE = 0.1  # pixels
# Shares of the shape's longer side.
_SKIN_ERROR = 1 / 500  # how far the skin's outline may be from the shape's
_MENDED = 0.1  # how far from a moved limb the mending of its joints may reach


def patch_toward(old: Silhouette, new: Silhouette, box: Box, tolerance: float = 0) -> Patch:
    """The patch that turns `old` into `new` within `box`, which may reach beyond their canvas.

    tolerance: where the two outlines are within this many pixels, the old outline is kept.
    """
    before, after = (Raster.of(to_levels(coverage_in_box(each.curves, box))) for each in (old, new))
    coverage, changed = to_shares(before.array), np.zeros(before.size, bool)
    if outline := difference(before, after, tolerance):
        coverage[outline.box], changed[outline.box] = outline.coverage, outline.changed
    if not (old.layers and new.layers):
        return Patch(box, changed, coverage)
    old_parts, new_parts = _parts_in(old, box), _parts_in(new, box)
    changed |= (old_parts != new_parts) & (old_parts > 0) & (new_parts > 0)
    return Patch(box, changed, coverage, nearest_parts(new_parts))


def repose(
    shape: Silhouette, posed: Silhouette, before: Sequence[Piece], after: Sequence[Piece]
) -> Silhouette:
    """Copy into `shape` the limbs of `posed` that moved between the pieces `before` and `after`.

    A skin is traced at a limited resolution, so the other limbs keep the outline of `shape`.
    """
    start, end = _vertices(before), _vertices(after)
    has_moved = np.hypot(*(end - start).T) > _LEAST_MOVE
    if not has_moved.any():
        return shape
    if has_moved.all():
        return posed
    moved = np.vstack([start[has_moved], end[has_moved]])
    side = float(np.ptp(shape.corners, axis=0).max())
    margin = math.ceil(_MENDED * side) + 1
    left, top = (np.floor(moved.min(axis=0)) - margin).astype(int).tolist()
    right, bottom = (np.ceil(moved.max(axis=0)) + margin).astype(int).tolist()
    box = slice(top, bottom), slice(left, right)
    patch = patch_toward(shape, posed, box, max(_SKIN_ERROR * side, 1))

    # Of the separate changes, keep those that a moved outline runs through.
    changes = scipy.ndimage.label(scipy.ndimage.maximum_filter(patch.changed, size=3))[0]
    columns, rows = (moved - (left, top)).astype(int).T
    is_kept = patch.changed & np.isin(changes, changes[rows, columns])
    coverage = np.where(is_kept, patch.coverage, coverage_in_box(shape.curves, box))
    return splice(shape, replace(patch, changed=is_kept, coverage=coverage))


def _parts_in(shape: Silhouette, box: Box) -> Labels:
    return largest_parts(np.stack([coverage_in_box(curves, box) for _, curves in shape.layers]))


def _vertices(pieces: Sequence[Piece]) -> Points:
    return np.vstack([curve for piece in pieces for curve in piece.curves])
