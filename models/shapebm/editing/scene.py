"""The measurements of a request that all its proposals share, in a view and on the grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shapebm.arrays import Flags, Floats
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame, PaintCoverage, is_on, widen_box
from shapebm.editing.bones import bone_changes
from shapebm.editing.conditions import GridState, reduced_planes
from shapebm.editing.frames import faces_mirrored, local_frame, on_paint_box, whole_frame
from shapebm.editing.painting import PATCH_MARGIN, new_paint
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import (
    SHAPE_SIDE,
    ReducedView,
    box_of_frame,
    enclosing_box,
    longer_side,
)
from shapebm.editing.regions import Zone, bridge_across, bridges_to_strokes
from shapebm.editing.request import Request, Start
from shapebm.model import Model
from shapebm.repair.placement import Placer
from shapebm.resampling import bounding_box

_DETAIL_OVERHANG = 0.08  # detail may extend beyond the shape's box by this share of its longer side
_MAX_BRIDGE = 0.5  # an on stroke within this share of the reach from the shape is joined to it


@dataclass(frozen=True, eq=False)
class Scene:
    """The input of every proposal for one request. The arrays have the size of `view`."""

    request: Request
    view: ReducedView
    side: float  # the longer side of the shape's box, in canvas pixels
    coverage: Floats
    on: Floats  # the share of each pixel that must be in the shape
    off: Floats  # the share of each pixel that must be outside it
    disobeyed: Raster  # the paint that the shape does not yet obey
    zone: Zone | None  # None if the whole shape may change
    grid: GridState

    @property
    def unit(self) -> float:
        """1/256 of the shape's longer side, in pixels of the view. About 1, unless it is small."""
        return self.side / self.view.step / SHAPE_SIDE

    @property
    def is_stroke(self) -> bool:
        """Whether the region lies around new paint or sticks, and the shape follows only those."""
        return self.zone is not None and self.request.region is None


def measure_scene(model: Model, request: Request, placer: Callable[[], Placer]) -> Scene | None:
    """Measure `request`; None if it leaves nothing to change. `placer` is called only if needed."""
    if request.region is not None and not request.region:
        return None
    disobeyed, is_stroke = new_paint(request), request.region is None and not request.is_whole
    if is_stroke and not disobeyed and request.earlier_figure is None:
        return None
    side = longer_side(request.coverage.box) or max(request.frame.width, request.frame.height)
    view = ReducedView.around(_box_to_view(request, disobeyed, side), side)
    planes, paint = reduced_planes(model, request, view), request.paint.array[view.box]
    coverage, on, off = planes.sum(axis=0), view.reduce(is_on(paint)), view.reduce(paint == OFF)

    zone, shape = None, coverage > 0.5
    if request.region is not None:
        region = view.reduce(request.region.array[view.box] != 0) > 0
        zone = Zone.of_region(region)
        if request.start is Start.SHAPE:
            zone = Zone.of_region(region, bridge_across(shape, region) & (off == 0))
            on = np.maximum(on, zone.added)
    elif is_stroke:
        codes = disobeyed.array[view.box]
        added, removed = view.reduce(is_on(codes)) > 0, view.reduce(codes == OFF) > 0
        if request.earlier_figure is not None:
            gained, lost = bone_changes(
                request.earlier_figure, request.figure, shape, view.frame, side
            )
            gained, lost = gained & (off == 0), lost & (on == 0)
            added, removed = added | gained, removed | lost
            on, off = np.maximum(on, gained), np.maximum(off, lost)
        # Enlarging the result spreads it by a pixel of the view, which must be within reach too.
        reach = max(request.reach * side - 2 * (view.step - 1), view.step)
        bridges = bridges_to_strokes(shape & ~removed, added, _MAX_BRIDGE * reach / view.step)
        bridges &= off == 0
        added, on = added | bridges, np.maximum(on, bridges)
        zone = Zone.of_edit(shape, added, removed, reach, (view.step, view.step))
    if zone is not None and not zone.region.any():
        return None

    frame = _fitted_frame(model, request, view, coverage, zone)
    if zone is not None and request.start is Start.NOISE and not request.frame_is_chosen:
        region_has_extremity = bounding_box(shape & ~zone.region) != bounding_box(shape)
        if not (request.keeps_size and region_has_extremity):
            frame = _placed_frame(placer(), request, view, coverage, zone.region, on) or frame
    grid = GridState(
        frame,
        frame.resample(planes, view.frame, model.size),
        PaintCoverage(request.paint.array, frame, model.size, model.geometry.labels),
        None if zone is None else _zone_on_grid(zone, view.frame, frame, model.size),
    )
    return Scene(request, view, side, coverage, on, off, disobeyed, zone, grid)


def _fitted_frame(
    model: Model, request: Request, view: ReducedView, coverage: Floats, zone: Zone | None
) -> Frame:
    """The frame around the shape as the edit will leave it, facing the same way as the shape."""
    shape_box, painted = request.coverage.box, on_paint_box(request.paint)
    if zone is None and request.start is not Start.DETAILS:
        frame = whole_frame(model, request, painted)
        if request.figure:  # the figure has already determined the facing
            return frame
    elif zone is None and request.seen is not None:
        return request.seen.frame
    else:
        if zone is not None and request.region is None:
            remains = (coverage > 0.5) & ~zone.removed & ~zone.loose
            if remains.any():
                shape_box = view.canvas_box(bounding_box(remains | zone.added))
        frame = local_frame(model, request, shape_box, painted)
    return replace(frame, mirrored=faces_mirrored(model, request, coverage, view.frame))


def _box_to_view(request: Request, disobeyed: Raster, side: float) -> Box:
    """A box that holds the shape, and all that may change."""
    canvas = request.coverage.size
    boxes = [request.coverage.box]
    if not request.coverage:
        boxes.append(box_of_frame(request.frame, canvas))
    if request.region is not None:
        boxes.append(request.region.box)
    elif not request.is_whole:
        reach = math.ceil(request.reach * side)
        if disobeyed:
            boxes.append(widen_box(disobeyed.box, reach, canvas))
        if request.earlier_figure is not None and request.figure:
            least, greatest = request.figure.points.min(axis=0), request.figure.points.max(axis=0)
            around = Frame(*least.tolist(), *(greatest - least + 1).tolist())
            boxes.append(box_of_frame(around, canvas))
    margin = math.ceil(_DETAIL_OVERHANG * side) + PATCH_MARGIN
    return widen_box(enclosing_box(boxes), margin, canvas)


def _placed_frame(
    placer: Placer,
    request: Request,
    view: ReducedView,
    coverage: Floats,
    region: Flags,
    on: Floats,
) -> Frame | None:
    """Estimate the frame of a shape whose `region` is unknown. It may exceed the known part.

    Returns None if no pixel of the shape is known.
    """
    clamps = np.where(region, FREE, np.where(coverage > 0.5, ON, OFF)).astype(np.uint8)
    clamps[region & (on > 0.5)] = ON
    if not (clamps == ON).any():
        return None
    frames = (placement.frame for placement in placer.placements(clamps))
    if request.facing_is_chosen:
        frames = (frame for frame in frames if frame.mirrored == request.frame.mirrored)
    best, step, origin = next(frames), view.step, view.frame
    left, top = origin.left + step * best.left, origin.top + step * best.top
    return replace(best, left=left, top=top, width=step * best.width, height=step * best.height)


def _zone_on_grid(zone: Zone, place: Frame, frame: Frame, size: tuple[int, int]) -> Zone:
    planes = np.stack(
        [zone.closeness, zone.region, zone.added, zone.removed, zone.loose, zone.under]
    )
    closeness, region, added, removed, loose, under = frame.resample(planes, place, size)
    is_free = (region > 0.5) | (added > 0) | (removed > 0)
    return Zone(np.where(is_free, closeness, 0), added > 0, removed > 0, loose > 0.25, under > 0.5)
