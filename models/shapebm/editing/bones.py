"""The pixels to add to a shape around new bones, and to remove around deleted bones."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points, grown
from shapebm.canvas.frame import Frame
from shapebm.editing.morphology import Spacing, distance_to, pieces_touching
from shapebm.rigging.figure import Figure
from shapebm.segments import rasterise

_NEW_BONE_RADIUS = 0.011  # added around a new bone, as a share of the shape's longer side
# The depth of a pixel is its distance to the shape's outline.
_TRUNK_DEPTH = 0.6  # share of the shape's greatest depth; a thinner part is a limb
_LIMB_RADIUS = 2.5  # pixels within this multiple of the depth at a bone belong to that bone


def spacing_of(frame: Frame, size: tuple[int, ...]) -> Spacing:
    """The height and width, in canvas pixels, of one pixel of a `size` image that fills `frame`."""
    return frame.height / size[0], frame.width / size[1]


def bone_changes(
    earlier: Figure, figure: Figure, shape: Flags, frame: Frame, side: float
) -> tuple[Flags, Flags]:
    """The masks of the pixels to add to `shape` and to remove, when `earlier` becomes `figure`.

    shape: a mask that fills `frame`.
    side: the longer side of the shape's box, in canvas pixels.
    """
    size, spacing = (shape.shape[0], shape.shape[1]), spacing_of(frame, shape.shape)

    def lines(segments: Points) -> Flags:
        return rasterise(frame.to_grid(segments, size), size)

    before, now = lines(earlier.segments), lines(figure.segments)
    # Pixels are compared, so that a bone that was only split in two is neither new nor deleted.
    new, deleted = now & ~grown(before), before & ~grown(now) & shape
    added, removed = np.zeros_like(shape), np.zeros_like(shape)
    if (new & ~grown(shape)).any():
        outside = pieces_touching(now & ~shape, new & ~grown(shape)) & grown(new, 2)
        added = distance_to(outside, spacing) <= _NEW_BONE_RADIUS * side
    if deleted.any():
        removed = _limb_of(deleted, now, shape, spacing, side) & ~added
    return added & ~shape, removed


def _limb_of(deleted: Flags, kept: Flags, shape: Flags, spacing: Spacing, side: float) -> Flags:
    """The pixels of `shape` around the `deleted` bones, except the trunk and the `kept` limbs."""
    depth = distance_to(~np.pad(shape, 1), spacing)[1:-1, 1:-1]
    radius = _TRUNK_DEPTH * float(depth.max())
    trunk = distance_to(depth >= radius, spacing) <= radius + max(spacing)
    from_deleted, own_depth = _nearest_bone(deleted, depth, spacing)
    limb_radius = _LIMB_RADIUS * own_depth + 4 * _NEW_BONE_RADIUS * side
    limb = shape & ~trunk & (from_deleted <= limb_radius)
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
