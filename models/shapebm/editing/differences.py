"""Computing the patch that turns one raster of coverage into another."""

import numpy as np
import scipy  # which loads its submodules on first use
import shapely

from shapebm.arrays import Flags, Floats, Labels, smoothstep
from shapebm.canvas.frame import widen_box
from shapebm.editing.coverage import to_levels, to_shares
from shapebm.editing.edge_tracing import half_level_curves
from shapebm.editing.patch import Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.resampling import bounding_box

_MARGIN = 6  # unchanged pixels on each side of a patch
_BLEND_LENGTH = 8.0  # the length, in tolerances, over which the old outline blends into the new
_SAMPLE_SPACING = 0.25  # pixels between the points of an outline to which distances are measured


def difference(
    before: Raster, after: Raster, tolerance: float = 0, parts: Labels | None = None
) -> Patch | None:
    """The smallest patch that turns `before` into `after`, or None if they are equal.

    tolerance: where the two outlines are within this many pixels, the old outline is kept.
    parts: the labels of `after`, for the whole canvas.
    """
    old, new = before.array, after.array
    if tolerance > 0 and before != after:
        box = widen_box(bounding_box(old != new), _MARGIN, before.size)
        new = new.copy()
        new[box] = to_levels(_keep_unmoved(to_shares(old[box]), to_shares(new[box]), tolerance))
    return patch_between(old, new, parts)


def patch_between(old: Labels, new: Labels, parts: Labels | None = None) -> Patch | None:
    """Like `difference` without a tolerance, for arrays of coverage from 0 to `FULL`."""
    changed = old != new
    if not changed.any():
        return None
    box = widen_box(bounding_box(changed), _MARGIN, changed.shape)
    own_parts = None
    if parts is not None and parts[box].any():
        own_parts = nearest_parts(parts[box])
    return Patch(box, changed[box].copy(), to_shares(new[box]), own_parts)


def _keep_unmoved(old: Floats, new: Floats, tolerance: float) -> Floats:
    """The coverage `new`, with `old` kept where the outline moved by at most `tolerance`."""
    differs = old != new
    limit = tolerance + 2
    old_depth, new_depth = (_depths(plane, differs, limit) for plane in (old, new))
    has_moved = np.zeros_like(differs)
    has_moved[differs] = np.abs(new_depth - old_depth) > tolerance
    has_moved &= (old > 0.5) != (new > 0.5)
    if not has_moved.any():
        return old

    distances = scipy.ndimage.distance_transform_edt(~has_moved)[differs]
    share = (1 - (distances - limit) / (_BLEND_LENGTH * max(tolerance, 1))).clip(0, 1)
    share = smoothstep(share)
    # Blending depths moves the edge, where blending coverage would blur it.
    blended = (0.5 + old_depth + share * (new_depth - old_depth)).clip(0, 1)
    result = old.copy()
    result[differs] = np.select([share == 0, share == 1], [old[differs], new[differs]], blended)
    return result


def _depths(coverage: Floats, pixels: Flags, limit: float) -> Floats:
    """How far each of `pixels` lies inside the outline, up to `limit`; negative outside it."""
    values = coverage[pixels]
    curves = half_level_curves(coverage) if min(pixels.shape) > 1 else ()
    outline = shapely.MultiLineString(curves)
    samples = shapely.get_coordinates(shapely.segmentize(outline, _SAMPLE_SPACING))
    centres = np.argwhere(pixels)[:, ::-1] + 0.5
    distances = scipy.spatial.KDTree(samples).query(centres, distance_upper_bound=limit)[0]
    distances = np.minimum(distances, limit)
    depths = np.where(values > 0.5, distances, -distances)
    is_on_edge = (values > 0) & (values < 1) & (distances < 1)
    return np.asarray(np.where(is_on_edge, values - 0.5, depths), np.float32)
