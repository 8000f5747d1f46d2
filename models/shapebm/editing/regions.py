"""The region that an edit may change: around new paint and sticks, or around a pasted part."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapebm.arrays import Flags, Floats, grown
from shapebm.canvas.frame import FREE, OFF, is_on, widen_box
from shapebm.editing.morphology import (
    Spacing,
    distance_to,
    label_pieces,
    pieces_touching,
    severed_pieces,
    signed_depth,
)
from shapebm.editing.patch import FULL
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import ReducedView, enclosing_box, longer_side
from shapebm.resampling import bounding_box

# A piece that is cut off stays as a separate shape if it has this share of the body's area.
_MAX_LOOSE_SHARE = 0.35
_LOOSE_MARGIN = 0.1  # the margin around a piece that was cut off, as a share of the reach
# A stroke's steepness is its gain in distance from the shape, divided by its length. The first
# value is a stroke along the outline, and the second is a stroke that draws a limb.
_STEEPNESS_RANGE = (0.25, 0.6)
_LIMB_REACH = 1.3  # the reach of a stroke that draws a limb, in widths of the stroke
_BROAD_STROKE = 0.2  # a stroke narrower than this share of the reach gets less than `_LIMB_REACH`
_CONTACT = 0.08  # the tolerance, as a share of the reach, in finding the pixels nearest to an edit
_RINGS = 0.25, 0.4, 0.65, 1.0  # shares of the reach within which separate limbs are looked for
_BRIDGE_WIDTH = 0.8  # share of the stroke's width
_UNDER_SLOPE = 0.8  # the slope at which the outline is expected to rise to a nearby stroke
_FREED_MARGIN = 0.04  # share of the shape's longer side
_JOIN_RADIUS, _MAX_JOIN_GAP = 0.06, 0.2  # shares of the longer side of the body and part together


@dataclass(frozen=True, eq=False)
class Zone:
    """Where an edit acts, on some grid of pixels. All arrays are [height, width]."""

    closeness: Floats  # 1 at the edit, and falling to 0 where the region ends
    added: Flags  # the pixels that the edit adds to the shape
    removed: Flags  # the pixels that the edit removes
    loose: Flags  # the pieces that removing those pixels cuts off
    under: Flags  # the background between the shape and a stroke that runs along it

    @classmethod
    def of_region(cls, region: Flags, added: Flags | None = None) -> Self:
        """A region that the user has chosen."""
        nothing = np.zeros_like(region)
        added = nothing if added is None else added
        return cls(region.astype(np.float32), added, nothing, nothing, nothing)

    @classmethod
    def of_edit(
        cls, shape: Flags, added: Flags, removed: Flags, reach: float, spacing: Spacing
    ) -> Self:
        """The zone within `reach` of an edit, with the pieces of `shape` that the edit cuts off."""
        distance, under = distance_to(added | removed, spacing), np.zeros_like(shape)
        limited = reach
        if added.any() and shape.any() and not removed.any():
            heights = distance_to(shape, spacing)
            limited = _reach_of_addition(added, heights[added], reach, spacing)
            if limited == reach:
                under = ~shape & (heights + _UNDER_SLOPE * distance < heights[added].max())
        closeness = (1 - distance / limited).clip(min=0)
        if shape.any() and added.any() != removed.any():
            clearance = _clearance_of_other_limbs(shape, added | removed, distance, reach, spacing)
            closeness = np.minimum(closeness, clearance)
        loose = np.zeros_like(shape)
        if removed.any():
            loose = severed_pieces(shape, shape & ~removed, _MAX_LOOSE_SHARE)
        if loose.any():
            # The margin is for the piece's soft edge, and must not reach into the rest.
            beside = distance_to(loose, spacing) <= max(_LOOSE_MARGIN * reach, *spacing)
            closeness[(beside & ~grown(shape & ~loose, 2)) | loose] = 1
        return cls(closeness, added, removed, loose, under)

    @property
    def region(self) -> Flags:
        return self.closeness > 0


def _reach_of_addition(added: Flags, heights: Floats, reach: float, spacing: Spacing) -> float:
    """The reach of an on stroke: `reach` along the outline, and less if it points outward.

    A stroke that points outward draws a limb or a horn. With the full reach, the model would fill
    the gap between it and the body.
    heights: the distance from the shape to each pixel of `added`.
    """
    width = _width_of(added, spacing)
    length = np.count_nonzero(added) * math.prod(spacing) / width
    steepness = (float(np.ptp(heights)) - width) / max(length - width, width)
    growth = _LIMB_REACH * width * min(width / (_BROAD_STROKE * reach), 1)
    narrow = float(heights.min()) + growth + max(spacing)
    return float(np.interp(steepness, _STEEPNESS_RANGE, (reach, min(narrow, reach))))


def _clearance_of_other_limbs(
    shape: Flags, edit: Flags, distance: Floats, reach: float, spacing: Spacing
) -> Floats:
    """A weight that is 1 on the `edit` and its limb, and 0 from halfway to any other limb.

    Another limb is a part of the shape near the edit that joins the edit's own limb only further
    away. Without this, the model would merge two legs, or drop the one beside the stroke.
    distance: from each pixel to the edit.
    """
    nearest = float(distance[shape].min())
    contact = shape & (distance <= 1.5 * nearest + _CONTACT * reach + max(spacing))
    others = np.zeros_like(shape)
    for share in _RINGS:
        near = shape & (distance <= nearest + share * reach)
        others |= near & ~pieces_touching(near, contact)
    if not others.any():
        return np.ones(shape.shape, np.float32)
    to_others, to_own = distance_to(others, spacing), distance_to(edit | (shape & ~others), spacing)
    return np.asarray(((to_others - to_own) / (to_others + to_own)).clip(min=0))


def bridges_to_strokes(shape: Flags, added: Flags, max_gap: float) -> Flags:
    """The shortest link to `shape` from each piece of `added` that misses it by up to `max_gap`."""
    bridges = np.zeros_like(shape)
    numbers, areas = label_pieces(added & ~pieces_touching(shape | added, shape))
    if len(areas) == 1:
        return bridges
    to_shape = distance_to(shape)
    for number in range(1, len(areas)):
        stroke = numbers == number
        gap = float(to_shape[stroke].min())
        if gap <= max_gap:
            end = np.zeros_like(shape)
            end.flat[np.where(stroke, to_shape, np.inf).argmin()] = True
            line = distance_to(end) + to_shape <= gap + 0.1
            bridges |= distance_to(line) <= _BRIDGE_WIDTH * _width_of(stroke, (1, 1)) / 2
    return bridges & ~shape


def _width_of(stroke: Flags, spacing: Spacing) -> float:
    inner = np.pad(stroke[bounding_box(stroke)], 1)
    return 2 * float(distance_to(~inner, spacing).max()) - min(spacing)


def without_cut_off_paint(paint: Raster, stroke: Raster, coverage: Raster) -> Raster:
    """`paint` without the on paint of any piece that the off `stroke` cuts from the shape."""
    box = coverage.box
    shape, cut = coverage.cropped > FULL // 2, stroke.array[box] == OFF
    if not (paint and cut.any()):
        return paint
    loose = grown(severed_pieces(shape, shape & ~cut, _MAX_LOOSE_SHARE))
    codes = paint.array.copy()
    codes[box][loose & is_on(codes[box])] = FREE
    return Raster.of(codes, FREE)


def widened_around_paint(area: Raster, paint: Raster, coverage: Raster) -> Raster:
    """Widen `area` to include what the model drew around the paint in it.

    Freeing just the path of a stroke would leave a hollow ring. A rectangle is not widened.
    """
    if area.cropped.all():
        return area
    radius = math.ceil(_FREED_MARGIN * longer_side(coverage.box))
    box, region = widen_box(area.box, radius, area.size), area.array != 0
    region[box] |= distance_to(region[box] & (paint.array[box] != FREE)) <= radius
    return Raster.of(region)


def join_region(body: Raster, part: Raster) -> Raster:
    """The region in which to mend the join of a pasted `part`. Both are rasters of coverage.

    It lies where their outlines cross, or across a short gap. It is empty if they are far apart,
    or if one lies deep inside the other.
    """
    if not (body and part):
        return Raster(body.size)
    side = longer_side(enclosing_box([body.box, part.box]))
    box = widen_box(part.box, math.ceil((_JOIN_RADIUS + _MAX_JOIN_GAP) * side), body.size)
    view = ReducedView.around(box, side)
    in_body, in_part = (view.step * signed_depth(view.coverage(each)) for each in (body, part))
    from_both = np.maximum(np.abs(in_body), np.abs(in_part))
    half_gap, radius = float(from_both.min()), max(_JOIN_RADIUS * side, 1.5)
    overlaps = bool((np.minimum(in_body, in_part) > 0).any())
    if half_gap > (radius if overlaps else _MAX_JOIN_GAP * side) / 2:
        return Raster(body.size)
    region = np.zeros(body.size, bool)
    region[box] = view.enlarge(from_both, box) < half_gap + radius
    return Raster.of(region)


def bridge_across(shape: Flags, region: Flags) -> Flags:
    """The pixels of `region` across the narrowest gap between the pieces of `shape` in it."""
    numbers, areas = label_pieces(pieces_touching(shape, region))
    if len(areas) <= 2:
        return np.zeros_like(shape)
    body = numbers == areas.argmax()
    path = distance_to(body) + distance_to((numbers > 0) & ~body)
    return grown(region & (path <= path[region].min() + 1)) & region
