"""What edited sticks ask of a stored shape: flesh on new bones, and none on deleted ones."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points, grown
from shapebm.canvas.frame import Frame
from shapebm.editing.morphology import Spacing, distance_to, pieces_touching
from shapebm.rigging.figure import Figure
from shapebm.segments import rasterise

_LEAST_FLESH = 0.011  # the radius around a new bone, as a share of the shape's longer side
_TRUNK_DEPTH = 0.6  # of the shape's greatest depth; what is thinner is a limb
_LIMB_RADIUS = 2.5  # times the depth at a bone, within which flesh belongs to that bone


def spacing_of(frame: Frame, size: tuple[int, ...]) -> Spacing:
    """The canvas pixels that each pixel spans, of an image of `size` that fills `frame`."""
    return frame.height / size[0], frame.width / size[1]


def bone_changes(
    earlier: Figure, figure: Figure, shape: Flags, frame: Frame, side: float
) -> tuple[Flags, Flags]:
    """The pixels that must join `shape`, which fills `frame`, and those that must leave it.

    side: the longer side of the shape's box, in canvas pixels.
    """
    size, spacing = (shape.shape[0], shape.shape[1]), spacing_of(frame, shape.shape)

    def lines(segments: Points) -> Flags:
        return rasterise(frame.to_grid(segments, size), size)

    before, now = lines(earlier.segments), lines(figure.segments)
    # Comparing pixels, a bone that was only split in two is neither new nor deleted.
    new, deleted = now & ~grown(before), before & ~grown(now) & shape
    added, removed = np.zeros_like(shape), np.zeros_like(shape)
    if (new & ~grown(shape)).any():
        outside = pieces_touching(now & ~shape, new & ~grown(shape)) & grown(new, 2)
        added = distance_to(outside, spacing) <= _LEAST_FLESH * side
    if deleted.any():
        removed = _limb_of(deleted, now, shape, spacing, side) & ~added
    return added & ~shape, removed


def _limb_of(deleted: Flags, kept: Flags, shape: Flags, spacing: Spacing, side: float) -> Flags:
    """The flesh of the `deleted` bones, short of the trunk and of the flesh of `kept` bones."""
    depth = distance_to(~np.pad(shape, 1), spacing)[1:-1, 1:-1]
    radius = _TRUNK_DEPTH * float(depth.max())
    trunk = distance_to(depth >= radius, spacing) <= radius + max(spacing)
    from_deleted, own_depth = _nearest_bone(deleted, depth, spacing)
    limb = shape & ~trunk & (from_deleted <= _LIMB_RADIUS * own_depth + 4 * _LEAST_FLESH * side)
    if kept.any():
        from_kept, kept_depth = _nearest_bone(kept, depth, spacing)
        limb &= (from_deleted < from_kept) & (from_kept > kept_depth)
    return pieces_touching(limb, deleted)


def _nearest_bone(bones: Flags, depth: Floats, spacing: Spacing) -> tuple[Floats, Floats]:
    """Each pixel's distance to `bones`, and the `depth` at their nearest pixel."""
    distance, (rows, columns) = scipy.ndimage.distance_transform_edt(
        ~bones, spacing, return_indices=True
    )
    return np.asarray(distance, np.float32), depth[rows, columns]
