"""Merging the model's answer to a stroke into the stored shape, so that the rest is kept.

`old` is the stored shape and `new` is the model's answer. Both are depth maps: signed distances to
the outline, positive inside (see `editing.depths`).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels, grown
from shapebm.canvas.frame import FREE, ON, Box, widen_box
from shapebm.canvas.upsampler import Upsampler
from shapebm.editing.depths import (
    MAX_DEPTH,
    coverage_in_view,
    depth_of,
    under_paint,
    without_debris,
)
from shapebm.editing.morphology import (
    distance_to,
    distance_within,
    pieces_touching,
    severed_pieces,
)
from shapebm.editing.painting import PATCH_MARGIN, local_patch
from shapebm.editing.patch import FULL, Patch
from shapebm.editing.reduced import SHAPE_SIDE, is_empty_box
from shapebm.editing.regions import Zone
from shapebm.editing.scene import Scene
from shapebm.resampling import bounding_box

# Lengths are in 1/256 of the shape's longer side.
_LEAST_MOVE = 2.0  # a change spreads along the outline only where that moves by more than this
_RUN_OUT = 8.0  # the distance over which the new outline blends into the old one
_RIM_GAP = 3.5  # the largest gap between the two outlines that is closed at the region's border
_RIM_FADING = 20.0  # the distance from that border over which the correction fades
_BESIDE = 30.0  # within this distance of the stroke, the outline may move both in and out
_MAX_SIDE_EFFECT = 16.0  # the most that it may move there
_LIMB_RADIUS = 10.0  # a limb's half-width is less than this
_EAR_LENGTH = 12.0  # a thin part must be longer than this to count as a limb
_ROOT_LENGTHS = 4.0, 12.0, 256.0  # run-outs for restoring a severed limb, tried in turn
_RIPPLE = 1.4  # the blur that evens out the network's edge, and that of a shaky stroke
_PAINT_CLEARANCE = 0.6  # so that the smoothed outline still passes outside the paint
_JOIN_SMOOTHING = 1.4  # the blur where the new outline meets the old one

_NEGLIGIBLE_SHARE = 0.002  # severed pieces with less of the shape's area need not be reattached


class _Measures(NamedTuple):
    """Measurements shared by every answer to one stroke. Distances are in pixels of the view."""

    old: Floats
    to_other_limbs: Floats  # to the limbs that the stroke does not touch
    to_stroke: Floats
    to_rim: Floats  # to the border of the region, from inside it
    to_loose: Floats  # to the pieces that the stroke cuts off


@lru_cache(maxsize=1)
def _measures_of(scene: Scene) -> _Measures:
    zone, old = scene.zone, depth_of(scene.coverage)
    assert zone is not None
    limbs, stroke = _limbs_of(old, scene.unit) & ~zone.loose, zone.added | zone.removed
    other_limbs = limbs & ~pieces_touching(limbs, grown(stroke, 2))
    return _Measures(
        old=old,
        to_other_limbs=distance_to(other_limbs),
        to_stroke=distance_to(stroke),
        to_rim=distance_to(~zone.region),
        to_loose=distance_to(zone.loose),
    )


def stroke_patch(scene: Scene, drawn: Upsampler, parts: Upsampler | None) -> Patch | None:
    """The patch with the changes in `drawn` that touch the stroke, and small changes near it."""
    zone, unit, measures = scene.zone, scene.unit, _measures_of(scene)
    assert zone is not None
    old = measures.old
    new = depth_of(coverage_in_view(scene, drawn.outlines(fineness=1)))
    new = _restored_near(new, old, measures.to_other_limbs, _RUN_OUT, unit)
    if zone.under.any() or not zone.added.any():  # the stroke does not draw a limb
        new = _without_new_limbs(new, old, unit)
    new = _meeting_at_rim(new, measures, zone.region, unit)
    new = _without_ripples(under_paint(scene, new, _PAINT_CLEARANCE), _RIPPLE * unit)
    # remove cut-off pieces, unless on paint requires them
    if not (scene.on[zone.loose] > 0.5).any():
        new = np.minimum(new, measures.to_loose - 1.5)
    depth = _stroke_result(zone, measures, under_paint(scene, new), unit)
    # If the result cuts off a limb that the stroke left attached, restore more of its root.
    for root in _ROOT_LENGTHS:
        if not (severed := _severed_limbs(scene, zone, depth > 0)).any():
            break
        new = _restored_near(new, old, distance_to(severed), root, unit)
        depth = _stroke_result(zone, measures, under_paint(scene, new), unit)
    return _patch_of_change(scene, zone, old, without_debris(scene, depth, zone.region), parts)


def _limbs_of(depth: Floats, unit: float) -> Flags:
    """The thin parts of a shape that are longer than an ear."""
    beyond_trunk = distance_to(depth >= _LIMB_RADIUS * unit) - _LIMB_RADIUS * unit
    return np.asarray((depth > 0) & (beyond_trunk > _EAR_LENGTH * unit))


def _setback(distance: Floats, run_out: float, unit: float) -> Floats:
    """How far to push an outline back at `distance`, so that it blends smoothly into another."""
    return np.asarray(unit * (distance / (run_out * unit)) ** 2, np.float32)


def _restored_near(
    new: Floats, old: Floats, distance: Floats, run_out: float, unit: float
) -> Floats:
    """`new`, with the shape `old` put back where `distance` is 0, and tapering off around that."""
    distance = distance.clip(max=4 * SHAPE_SIDE)
    return np.asarray(np.maximum(new, old - _setback(distance, run_out, unit)), np.float32)


def _without_new_limbs(new: Floats, old: Floats, unit: float) -> Floats:
    """`new` without the limbs that `old` does not have."""
    new_limbs = _limbs_of(new, unit) & (old < -_LIMB_RADIUS * unit / 2)
    clear_of_limbs = distance_to(new_limbs) - _EAR_LENGTH * unit
    return np.asarray(np.minimum(new, np.maximum(old, clear_of_limbs)), np.float32)


def _meeting_at_rim(new: Floats, measures: _Measures, region: Flags, unit: float) -> Floats:
    """`new`, moved a little toward `old` near the rim of `region`, where the two should agree."""
    old = measures.old
    nearness = (1 - measures.to_rim / (_RIM_FADING * unit)).clip(min=0)
    gap = _RIM_GAP * unit * nearness**2
    return np.where(region, new - (new - old).clip(-gap, gap), old)


def _without_ripples(depth: Floats, blur: float) -> Floats:
    """Smooth the outline. The blurred residual is added back, to preserve ears and hooves."""
    smooth = scipy.ndimage.gaussian_filter(depth, blur)
    return np.asarray(smooth + scipy.ndimage.gaussian_filter(depth - smooth, blur), np.float32)


def _stroke_result(zone: Zone, measures: _Measures, new: Floats, unit: float) -> Floats:
    """The stored shape's depth map, with those differences of `new` that belong to the stroke."""
    old = measures.old
    moves = np.where(zone.region, np.abs(new - old) / unit, 0)
    gained = (moves > _LEAST_MOVE) & (new > 0) & (old <= 0)
    lost = (moves > _LEAST_MOVE) & (new <= 0) & (old > 0)
    cut = zone.removed | (zone.loose & (new <= 0))
    gain, loss = pieces_touching(gained | zone.added, zone.added), pieces_touching(lost | cut, cut)
    # Without small changes beside the stroke, a head could only swell or be cut down.
    beside = measures.to_stroke <= _BESIDE * unit
    is_barred = (measures.to_other_limbs <= _EAR_LENGTH * unit) | (moves > _MAX_SIDE_EFFECT)
    gain |= pieces_touching(gained, beside) & ~pieces_touching(gained, is_barred)
    loss |= pieces_touching(lost, beside) & ~pieces_touching(lost, is_barred)
    return np.where(zone.region, _with_changes(old, new, gain, loss, unit), old)


def _with_changes(old: Floats, new: Floats, gain: Flags, loss: Flags, unit: float) -> Floats:
    """The depth `old`, with the outline of `new` around `gain` and `loss`."""

    def setback(change: Flags) -> Floats:
        return _setback(
            (distance_within(change, MAX_DEPTH + 1.5) - 1.5).clip(min=0), _RUN_OUT, unit
        )

    depth = old
    if gain.any():
        depth = np.maximum(depth, new - setback(gain))
    if loss.any():
        depth = np.minimum(depth, new + setback(loss))
    # The run-out can reach across a thin limb, and must not change what lies behind it.
    flipped, wanted = (depth > 0) != (old > 0), gain | loss
    attached = pieces_touching(flipped | wanted, wanted)
    depth = np.where(grown(flipped & ~attached, 2) & ~grown(attached, 2), old, depth)
    # Where a part of the outline that has moved meets one that has not, the two cross at an angle.
    outline, moves = np.abs(depth) < 1, np.abs(depth - old)
    joins = outline & (moves <= 0.1) & grown(outline & (moves > unit), 3)
    weight = 5 * scipy.ndimage.gaussian_filter(joins.astype(np.float32), 2.5 * unit)
    smooth = scipy.ndimage.gaussian_filter(depth, _JOIN_SMOOTHING * unit)
    return np.asarray(depth + weight.clip(max=1) * (smooth - depth), np.float32)


def _severed_limbs(scene: Scene, zone: Zone, shape: Flags) -> Flags:
    """The pieces of `shape` that have come off, although the stroke left them attached."""
    before = scene.coverage > 0.5
    severed = severed_pieces(before & ~zone.removed & ~zone.loose, shape)
    if np.count_nonzero(severed) > _NEGLIGIBLE_SHARE * np.count_nonzero(before):
        return severed
    return pieces_touching(severed, ~zone.region | (scene.on > 0.5))


def _patch_of_change(
    scene: Scene, zone: Zone, old: Floats, depth: Floats, parts: Upsampler | None
) -> Patch | None:
    """Upsample the change from `old` to `depth` to the canvas, and blend it into the shape."""
    request, view = scene.request, scene.view
    is_moved = np.abs(depth.clip(-1, 1) - old.clip(-1, 1)) > 0.1
    near = grown(is_moved) & zone.region
    weight = np.where(zone.region, scipy.ndimage.uniform_filter(near.astype(np.float32), 3), 0)
    weight[near] = 1
    inner = bounding_box((weight > 0) | zone.added | zone.removed)
    if is_empty_box(inner):
        return None
    box = view.canvas_box(widen_box(inner, 2 + PATCH_MARGIN, view.size))
    weight = view.enlarge(weight, box)
    stored = request.coverage.array[box] / np.float32(FULL)
    # The stored outline has detail that the view lacks, so the depths are faded on the canvas.
    width = view.step if view.step % 2 == 1 else view.step + 1  # odd, so the filter is centred
    before = width * (scipy.ndimage.uniform_filter(stored, width, mode="nearest") - 0.5)
    after = (view.step * view.enlarge(depth, box, cubic=True)).clip(-width / 2, width / 2)
    coverage = np.where(weight > 0, (0.5 + before + weight * (after - before)).clip(0, 1), stored)
    allowed = (weight > 0) | grown(scene.disobeyed.array[box] != FREE, 2)
    labels = None
    if parts is not None:
        labels = _stroke_parts(scene, box, parts, stored > 0.5)
        allowed |= (labels > 0) & (stored > 0.5)
    return local_patch(request, box, coverage, allowed, labels)


def _stroke_parts(scene: Scene, box: Box, parts: Upsampler, was_inside: Flags) -> Labels:
    """The model's parts for new pixels and where a painted part spreads, and 0 elsewhere."""
    assert scene.zone is not None
    labels, paint = parts.likeliest_parts(box), scene.disobeyed.array[box]
    is_new = ~was_inside
    in_region = scene.view.enlarge(scene.zone.closeness, box) > 0
    for code in np.unique(paint[(paint > ON) & (paint != FREE)]):
        is_new |= pieces_touching(in_region & (labels == code - ON), paint == code)
    return np.where(is_new, labels, np.uint8(0))
