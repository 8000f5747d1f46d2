"""Merging the model's answer to a stroke into the stored shape, so that the rest is kept.

`old` is the stored shape and `new` the answer, both as depths (see `depths`).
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
_LEAST_MOVE = 2.0  # an outline that moves less does not carry a change further along
_RUN_OUT = 8.0  # over which the new outline runs out into the old one
_RIM_GAP, _RIM_FADING = 3.5, 20.0  # the gap between them that is closed where the reach ends
_BESIDE = 30.0  # from the stroke, within which the outline may move either way
_MAX_SIDE_EFFECT = 16.0  # by which it may move there
_LIMB_RADIUS = 10.0  # a limb is thinner than this
_EAR_LENGTH = 12.0  # and longer than this
_ROOT_LENGTHS = 4.0, 12.0, 256.0  # run-outs of the old shape around a limb, tried in turn
_RIPPLE = 1.4  # the blur that evens out the network's edge, and that of a shaky stroke
_PAINT_CLEARANCE = 0.6  # so that the smoothed outline still passes outside the paint
_JOIN_SMOOTHING = 1.4  # where the new outline meets the old one

_HOOF_SHARE = 0.002  # of the shape's area; a smaller piece that comes off is not missed


class _Measures(NamedTuple):
    """What every answer to one stroke is merged with. Distances are in pixels of the view."""

    old: Floats
    to_other_limbs: Floats  # those that the stroke does not touch
    to_stroke: Floats
    to_rim: Floats  # of the region, from inside it
    to_loose: Floats


@lru_cache(maxsize=1)
def _measures_of(scene: Scene) -> _Measures:
    zone, old = scene.zone, depth_of(scene.coverage)
    assert zone is not None
    limbs, stroke = _limbs_of(old, scene.unit) & ~zone.loose, zone.added | zone.removed
    other_limbs = limbs & ~pieces_touching(limbs, grown(stroke, 2))
    return _Measures(old, *map(distance_to, (other_limbs, stroke, ~zone.region, zone.loose)))


def stroke_patch(scene: Scene, drawn: Upsampler, parts: Upsampler | None) -> Patch | None:
    """The patch that takes from `drawn` the change that touches the stroke, and small ones near."""
    zone, unit, measures = scene.zone, scene.unit, _measures_of(scene)
    assert zone is not None
    old = measures.old
    new = depth_of(coverage_in_view(scene, drawn.outlines(fineness=1)))
    new = _restored_near(new, old, measures.to_other_limbs, _RUN_OUT, unit)
    if zone.under.any() or not zone.added.any():  # the stroke does not draw a limb
        new = _without_new_limbs(new, old, unit)
    new = _meeting_at_rim(new, measures, zone.region, unit)
    new = _without_ripples(under_paint(scene, new, _PAINT_CLEARANCE), _RIPPLE * unit)
    if not (scene.on[zone.loose] > 0.5).any():  # a piece that paint holds must be joined again
        new = np.minimum(new, measures.to_loose - 1.5)
    depth = _stroke_result(zone, measures, under_paint(scene, new), unit)
    # If that cuts off a limb which the stroke left attached, more of its root is kept.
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
    """How far to push an outline back at `distance`, so that it runs out smoothly into another."""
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
    """Smooth the outline, and give back what that takes from ears and hooves."""
    smooth = scipy.ndimage.gaussian_filter(depth, blur)
    return np.asarray(smooth + scipy.ndimage.gaussian_filter(depth - smooth, blur), np.float32)


def _stroke_result(zone: Zone, measures: _Measures, new: Floats, unit: float) -> Floats:
    """The depth `old`, with those differences of `new` that belong to the stroke."""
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
    if np.count_nonzero(severed) > _HOOF_SHARE * np.count_nonzero(before):
        return severed
    return pieces_touching(severed, ~zone.region | (scene.on > 0.5))


def _patch_of_change(
    scene: Scene, zone: Zone, old: Floats, depth: Floats, parts: Upsampler | None
) -> Patch | None:
    """Enlarge the change from `old` to `depth`, and fade it into the stored outline."""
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
    width = view.step | 1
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
