"""Merging a drawn shape into the stored one, so that the joins are smooth and the rest is kept.

Shapes are merged as signed distances to their outlines ("depths"), in the scene's reduced view.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Curve, Flags, Floats, Labels
from shapebm.canvas.frame import FREE, ON, Box, is_on, widen_box
from shapebm.canvas.upsampler import Upsampler, oriented
from shapebm.editing.morphology import (
    distance_to,
    enclosed_holes,
    grown,
    label_pieces,
    pieces_touching,
    severed_pieces,
    signed_depth,
)
from shapebm.editing.painting import PATCH_MARGIN, local_patch, obeying_paint, with_painted_parts
from shapebm.editing.patch import FULL, Patch
from shapebm.editing.reduced import box_of_frame, enclosing_box, is_empty_box
from shapebm.editing.regions import Zone
from shapebm.editing.request import Request, Start
from shapebm.editing.scene import Scene
from shapebm.rasterising import polygon_coverage
from shapebm.resampling import bounding_box

# Lengths are in 1/256 of the shape's longer side.
_LEAST_MOVE = 2.0  # an outline that moves less does not carry a change further along
_RUN_OUT = 8.0  # over which the new outline runs out into the old one
_BESIDE = 30.0  # from the stroke, within which the outline may move either way
_MAX_SIDE_EFFECT = 16.0  # by which it may move there
_LIMB_RADIUS, _EAR_LENGTH = (
    8.0,
    12.0,
)  # a limb is thinner than the one, and longer than the other
_SMOOTHING, _JOIN_SMOOTHING = 0.4, 1.4  # of the new outline, and of where it meets the old one
_ROOT_LENGTHS = 10.0, 25.0, 256.0  # of the old shape that are kept around a limb, tried in turn
_MAX_RIM_GAP, _RIM_FADING = 6.0, 8.0  # of the correction that makes outlines meet at a rim

_RIM_CLOSENESS = 0.2  # within this share of the reach from its end, change tapers off
_SPECK_SHARE = 0.03  # of the shape's area
_HOOF_SHARE = 0.002  # likewise; a smaller piece that comes off is not missed
_MAX_DEPTH = 64.0  # pixels of the view


def whole_patch(request: Request, drawn: Upsampler, has_parts: bool) -> Patch:
    """The patch that replaces the shape with `drawn`, under the request's paint."""
    canvas = request.coverage.size
    box = enclosing_box([box_of_frame(drawn.frame, canvas), request.paint.box])
    margin = PATCH_MARGIN + round(drawn.frame.width / drawn.grid[1])
    rows, columns = box = widen_box(box, margin, canvas)
    curves = [curve - (columns.start, rows.start) for curve in oriented(drawn.outlines())]
    paint = request.paint.array[box]
    coverage = obeying_paint(polygon_coverage(curves, (paint.shape[0], paint.shape[1])), paint)
    numbers, areas = label_pieces(coverage > 0.5)
    if len(areas) > 2:
        is_speck = areas < _SPECK_SHARE * areas.sum()
        is_speck[0] = is_speck[numbers[is_on(paint)]] = False
        coverage[grown(is_speck[numbers]) & ~is_on(paint)] = 0
    parts = None
    if has_parts:
        named = np.where(paint <= ON + len(drawn.planes), paint, np.uint8(FREE))
        parts = with_painted_parts(drawn.likeliest_parts(box), named)
    return Patch(box, np.ones(paint.shape, bool), coverage, parts, replaces_all=True)


def region_patch(scene: Scene, drawn: Upsampler, parts: Upsampler | None) -> Patch | None:
    """The patch that puts `drawn` in the request's region, bent to meet the outline at its rim."""
    request, view, unit = scene.request, scene.view, scene.unit
    assert scene.zone is not None
    assert request.region is not None
    region, depth = scene.zone.region, _depth_of(_coverage_in_view(scene, drawn.outlines()))
    if not region.all():
        inward, (rows, columns) = scipy.ndimage.distance_transform_edt(region, return_indices=True)
        # What the region holds now is no guide, so the shape outside is continued inward.
        limit = _MAX_RIM_GAP * unit + 1
        outer = _depth_of(scene.coverage[rows, columns]).clip(-limit, limit)
        gap = (outer - depth.clip(-limit, limit))[rows, columns]
        smooth_gap = scipy.ndimage.gaussian_filter(gap, 2 * unit)
        gap += (smooth_gap - gap) * (inward / (3 * unit + 1)).clip(max=1)
        depth += gap * np.exp(-np.square(inward / (_RIM_FADING * unit)))
        depth = np.where(region, depth, outer)
    before = scene.coverage > 0.5
    if (
        request.start is not Start.NOISE
        and severed_pieces(before | scene.zone.added, depth > 0).any()
    ):
        depth = np.maximum(depth, _depth_of(scene.coverage))  # what was attached stays so
    depth = _without_debris(scene, _under_paint(scene, depth), region)
    box = widen_box(request.region.box, PATCH_MARGIN, request.region.size)
    coverage = (0.5 + view.step * view.enlarge(depth, box, cubic=True)).clip(0, 1)
    labels = None if parts is None else parts.likeliest_parts(box)
    return local_patch(request, box, coverage, request.region.array[box] != 0, labels)


def stroke_patch(scene: Scene, drawn: Upsampler, parts: Upsampler | None) -> Patch | None:
    """The patch that takes from `drawn` the change that touches the stroke, and small ones near."""
    zone = scene.zone
    assert zone is not None
    old = _depth_of(scene.coverage)
    # Without the filter for shallow waves, which would blunt the outline a little with each stroke.
    new = _depth_of(_coverage_in_view(scene, drawn.outlines(fineness=1)))
    if not (scene.on[zone.loose] > 0.5).any():  # a piece that paint holds must be joined again
        new = np.minimum(new, distance_to(zone.loose) - 1.5)
    new = _under_paint(scene, new)
    depth = _following(scene, zone, old, new)
    # If the model would cut off a limb that the stroke left attached, more of its root is kept.
    for root in _ROOT_LENGTHS:
        if not (limbs := _severed_limbs(scene, zone, depth > 0)).any():
            break
        kept = np.minimum(old, root * scene.unit - distance_to(limbs))
        new = _under_paint(scene, np.maximum(new, kept))
        depth = _following(scene, zone, old, new)
    depth = _without_debris(scene, depth, zone.region)
    return _patch_of_change(scene, zone, old, depth, parts)


def _following(scene: Scene, zone: Zone, old: Floats, new: Floats) -> Floats:
    """The depth `old`, with those differences of `new` that belong to the stroke."""
    is_moved = zone.region & (np.abs(new - old) > _LEAST_MOVE * scene.unit)
    gained, lost = is_moved & (new > 0) & (old <= 0), is_moved & (new <= 0) & (old > 0)
    gain = pieces_touching(gained | zone.added, zone.added)
    cut = zone.removed | (zone.loose & (new <= 0))
    loss = pieces_touching(lost | cut, cut)
    # Without this, a head could only ever swell or be cut down, and would lose its form.
    stroke, moves = zone.added | zone.removed, np.abs(new - old) / scene.unit
    beside = distance_to(stroke) <= _BESIDE * scene.unit
    limbs = _limbs_of(old, scene.unit) & ~zone.loose
    other_limbs = limbs & ~pieces_touching(limbs, grown(stroke, 2))
    is_barred = grown(other_limbs, 2) | (moves > _MAX_SIDE_EFFECT)
    gain |= pieces_touching(gained, beside) & ~pieces_touching(gained, is_barred)
    loss |= pieces_touching(lost, beside) & ~pieces_touching(lost, is_barred)
    return _with_changes(scene, zone, old, new, gain, loss)


def _limbs_of(depth: Floats, unit: float) -> Flags:
    """The thin parts of a shape that are longer than an ear."""
    beyond_trunk = distance_to(depth >= _LIMB_RADIUS * unit) - _LIMB_RADIUS * unit
    return np.asarray((depth > 0) & (beyond_trunk > _EAR_LENGTH * unit))


def _with_changes(
    scene: Scene, zone: Zone, old: Floats, new: Floats, gain: Flags, loss: Flags
) -> Floats:
    """The depth `old`, with the outline of `new` around `gain` and `loss`."""
    unit = scene.unit
    rim = (1 - zone.closeness / _RIM_CLOSENESS).clip(min=0)
    at_rim = np.where(zone.region, 4 * _RUN_OUT * unit * rim**2, _MAX_DEPTH)

    def handicap(change: Flags) -> Floats:
        """How far the new outline is pushed back, so that it ends inside the old one."""
        beyond = (distance_to(change) - 1.5).clip(0, _MAX_DEPTH) / (_RUN_OUT * unit)
        return np.asarray(unit * beyond**2 + at_rim, np.float32)

    depth = old
    if gain.any():
        depth = np.maximum(depth, new - handicap(gain))
    if loss.any():
        depth = np.minimum(depth, new + handicap(loss))
    # The run-out can reach across a thin limb, and must not change what lies behind it.
    flipped, wanted = (depth > 0) != (old > 0), gain | loss
    attached = pieces_touching(flipped | wanted, wanted)
    depth = np.where(grown(flipped & ~attached, 2) & ~grown(attached, 2), old, depth)
    is_moved = np.abs(depth.clip(-1, 1) - old.clip(-1, 1)) > 0.1
    # Where a part of the outline that has moved meets one that has not, the two cross at an angle.
    outline = np.abs(depth) < 1
    joins = outline & ~is_moved & grown(outline & (np.abs(depth - old) > unit), 3)
    depth = _smoothed_around(depth, is_moved, _SMOOTHING * unit, 2 * unit)
    depth = _smoothed_around(depth, joins, _JOIN_SMOOTHING * unit, 2.5 * unit)
    return np.where(zone.region, depth, old)


def _smoothed_around(depth: Floats, pixels: Flags, blur: float, spread: float) -> Floats:
    """`depth`, blurred within about `spread` of `pixels`."""
    weight = 5 * scipy.ndimage.gaussian_filter(pixels.astype(np.float32), spread)
    smooth = scipy.ndimage.gaussian_filter(depth, blur)
    return np.asarray(depth + weight.clip(max=1) * (smooth - depth), np.float32)


def _severed_limbs(scene: Scene, zone: Zone, shape: Flags) -> Flags:
    """The pieces of `shape` that have come off, although the stroke left them attached."""
    before = scene.coverage > 0.5
    severed = severed_pieces(before & ~zone.removed & ~zone.loose, shape)
    if np.count_nonzero(severed) > _HOOF_SHARE * np.count_nonzero(before):
        return severed
    return pieces_touching(severed, ~zone.region | (scene.on > 0.5))


def _under_paint(scene: Scene, depth: Floats) -> Floats:
    if scene.on.any():
        depth = np.maximum(depth, _depth_of(scene.on))
    if scene.off.any():
        depth = np.minimum(depth, -_depth_of(scene.off))
    return depth


def _without_debris(scene: Scene, depth: Floats, region: Flags) -> Floats:
    """`depth` without the specks and pinholes that are new, unpainted and wholly in `region`."""
    shape, before = depth > 0, scene.coverage > 0.5
    numbers, areas = label_pieces(shape)
    is_debris = areas < _SPECK_SHARE * areas.sum()
    is_kept = ~region | (scene.on > 0.25)
    if scene.is_stroke:
        assert scene.zone is not None
        is_debris[numbers[scene.zone.loose]] = True
        is_kept |= before & ~pieces_touching(before, scene.zone.removed)
    is_debris[0] = is_debris[areas.argmax()] = is_debris[numbers[is_kept]] = False
    specks = is_debris[numbers]
    depth = np.where(grown(specks) & ~grown(shape & ~specks), np.minimum(depth, -1), depth)

    numbers, areas = label_pieces(enclosed_holes(shape))
    is_debris = areas < 0.2 * _SPECK_SHARE * np.count_nonzero(shape)
    is_kept = ~region | (scene.off > 0.25)
    if scene.is_stroke:
        is_kept |= enclosed_holes(before)
    is_debris[0] = is_debris[numbers[is_kept]] = False
    return np.where(grown(is_debris[numbers]), np.maximum(depth, 1), depth)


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


def _coverage_in_view(scene: Scene, outlines: list[Curve]) -> Floats:
    view = scene.view
    curves = [view.frame.to_grid(curve, view.size) for curve in oriented(outlines)]
    return polygon_coverage(curves, view.size)


def _depth_of(coverage: Floats) -> Floats:
    return signed_depth(coverage).clip(-_MAX_DEPTH, _MAX_DEPTH)
