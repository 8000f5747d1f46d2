"""Building the patch that replaces a stored shape, or a region of it, with a newly drawn shape."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import grown
from shapebm.canvas.frame import FREE, ON, is_on, widen_box
from shapebm.canvas.upsampler import Upsampler, oriented
from shapebm.editing.depths import (
    SPECK_SHARE,
    coverage_in_view,
    depth_of,
    under_paint,
    without_debris,
)
from shapebm.editing.morphology import (
    label_pieces,
    severed_pieces,
)
from shapebm.editing.painting import PATCH_MARGIN, local_patch, obeying_paint, with_painted_parts
from shapebm.editing.patch import Patch
from shapebm.editing.reduced import box_of_frame, enclosing_box
from shapebm.editing.request import Request, Start
from shapebm.editing.scene import Scene
from shapebm.rasterising import polygon_coverage

# The new outline is shifted to meet the old one at the region's border. These are the largest
# shift and the distance over which it fades, in 1/256 of the shape's longer side.
_MAX_RIM_GAP, _RIM_FADING = 6.0, 8.0


def whole_patch(request: Request, drawn: Upsampler, has_parts: bool) -> Patch:
    """The patch that replaces the whole shape with `drawn`, changed to obey the request's paint."""
    canvas = request.coverage.size
    box = enclosing_box([box_of_frame(drawn.frame, canvas), request.paint.box])
    margin = PATCH_MARGIN + round(drawn.frame.width / drawn.grid[1])
    rows, columns = box = widen_box(box, margin, canvas)
    curves = [curve - (columns.start, rows.start) for curve in oriented(drawn.outlines())]
    paint = request.paint.array[box]
    coverage = obeying_paint(polygon_coverage(curves, (paint.shape[0], paint.shape[1])), paint)
    numbers, areas = label_pieces(coverage > 0.5)
    if len(areas) > 2:
        is_speck = areas < SPECK_SHARE * areas.sum()
        is_speck[0] = False  # the background
        is_speck[numbers[is_on(paint)]] = False
        coverage[grown(is_speck[numbers]) & ~is_on(paint)] = 0
    parts = None
    if has_parts:
        part_paint = np.where(paint <= ON + len(drawn.planes), paint, np.uint8(FREE))
        parts = with_painted_parts(drawn.likeliest_parts(box), part_paint)
    return Patch(box, np.ones(paint.shape, bool), coverage, parts, replaces_all=True)


def region_patch(scene: Scene, drawn: Upsampler, parts: Upsampler | None) -> Patch | None:
    """The patch that puts `drawn` in the request's region, bent to meet the old outline."""
    request, view, unit = scene.request, scene.view, scene.unit
    assert scene.zone is not None
    assert request.region is not None
    region, depth = scene.zone.region, depth_of(coverage_in_view(scene, drawn.outlines()))
    if not region.all():
        inward, (rows, columns) = scipy.ndimage.distance_transform_edt(region, return_indices=True)
        # Ignore the old shape inside the region, and extrapolate the shape outside it inward.
        limit = _MAX_RIM_GAP * unit + 1
        outer = depth_of(scene.coverage[rows, columns]).clip(-limit, limit)
        gap = (outer - depth.clip(-limit, limit))[rows, columns]
        smooth_gap = scipy.ndimage.gaussian_filter(gap, 2 * unit)
        gap += (smooth_gap - gap) * (inward / (3 * unit + 1)).clip(max=1)
        depth += gap * np.exp(-np.square(inward / (_RIM_FADING * unit)))
        depth = np.where(region, depth, outer)
    before = scene.coverage > 0.5
    keeps_attached = request.start is not Start.NOISE
    if keeps_attached and severed_pieces(before | scene.zone.added, depth > 0).any():
        depth = np.maximum(depth, depth_of(scene.coverage))  # the union reattaches those pieces
    depth = without_debris(scene, under_paint(scene, depth), region)
    box = widen_box(request.region.box, PATCH_MARGIN, request.region.size)
    coverage = (0.5 + view.step * view.enlarge(depth, box, cubic=True)).clip(0, 1)
    labels = None if parts is None else parts.likeliest_parts(box)
    return local_patch(request, box, coverage, request.region.array[box] != 0, labels)
