"""Applying a patch to a silhouette's curves, leaving every vertex outside the patch unchanged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # which loads its submodules on first use
import shapely
from numpy.typing import NDArray
from shapely import Geometry, MultiPolygon

from shapebm.arrays import Curve, Flags, Floats, Labels, one_hot
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import Box, widen_box
from shapebm.canvas.upsampler import oriented
from shapebm.editing.coverage import coverage_in_box, largest_parts
from shapebm.editing.edge_tracing import edge_steps, half_level_curves, trace_edges
from shapebm.editing.mask_tracing import trace_pixels
from shapebm.editing.patch import FULL, Patch, nearest_parts
from shapebm.editing.polygons import area_inside, curves_around, polygons_in, rectangle_of
from shapebm.parts import ONE_PART, Part
from shapebm.rasterising import signed_area
from shapebm.resampling import bounding_box

_MIN_CHANGE = 1.5 / FULL  # a smaller change in a pixel's coverage is a rounding error
# A new outline is traced as a binary mask if this share of it has hard edges. The rest may run
# beside the old, antialiased outline.
_MIN_HARD_SHARE = 0.25
_CONTEXT = 6  # pixels around a change that are traced with it
_EXTENSION = 3  # pixels by which an array's border is repeated, so that outlines run out of it
_PART_BLUR = 0.8  # pixels; takes the stair steps out of the border between two parts

_ON_LINE = 1e-7  # pixels
_JOIN_LENGTH = 0.8  # pixels over which the new outline leaves the old one
_MAX_STEP = 0.3  # pixels; a new vertex further from the old outline is a real change
_MIN_AREA = 0.1  # square pixels; a smaller new piece or hole is a sliver


def splice(silhouette: Silhouette, patch: Patch, parts: Sequence[Part] = ONE_PART) -> Silhouette:
    """Apply `patch` to the shape. `parts` become the shape's parts if the patch replaces it all."""
    if patch.replaces_all:
        return _patch_alone(silhouette, patch, parts)
    if not patch.changed.any():
        return silhouette
    old = coverage_in_box(silhouette.curves, patch.box)
    curves = _splice_curves(silhouette.curves, old, patch)
    if not silhouette.layers:
        return replace(silhouette, curves=curves)
    planes = np.stack([coverage_in_box(own, patch.box) for _, own in silhouette.layers])
    shares = _part_shares(silhouette, planes, patch)
    layers = tuple(
        (part, _splice_curves(own, plane, replace(patch, coverage=share * patch.coverage)))
        for (part, own), plane, share in zip(silhouette.layers, planes, shares, strict=True)
    )
    return replace(silhouette, curves=curves, layers=layers)


def traced_area(coverage: Floats, box: Box, changed: Flags | None = None) -> MultiPolygon:
    """Trace `coverage`, which fills `box`, as polygons in canvas coordinates.

    changed: if given, only these pixels decide whether the edge is traced as antialiased.
    """
    if not (coverage > 0.5).any():
        return MultiPolygon()
    is_mask = _has_hard_edges(coverage, changed)
    extended = np.pad(coverage, _EXTENSION, mode="edge")
    curves = trace_pixels(extended > 0.5) if is_mask else trace_edges(extended)
    origin = np.array([box[1].start, box[0].start]) - _EXTENSION
    area = area_inside([curve + origin for curve in curves])
    return polygons_in(area.intersection(rectangle_of(box)))


def _has_hard_edges(coverage: Floats, changed: Flags | None) -> bool:
    """Whether the changed pixels are only 0 and 1, and form an edge between the two."""
    values = coverage if changed is None else coverage[changed]
    if ((values > _MIN_CHANGE) & (values < 1 - _MIN_CHANGE)).any():
        return False
    steps = edge_steps(coverage, changed)
    return bool(np.count_nonzero(steps > 1 - _MIN_CHANGE) > _MIN_HARD_SHARE * len(steps))


def _patch_alone(silhouette: Silhouette, patch: Patch, parts: Sequence[Part]) -> Silhouette:
    coverage = np.where(patch.changed, patch.coverage, np.float32(0))
    area = traced_area(coverage, patch.box)
    layers = []
    if patch.parts is not None and len(parts) > 1 and coverage.size:
        labels = nearest_parts(np.where(patch.parts <= len(parts), patch.parts, 0))
        for part, share in zip(parts, _smooth_shares(labels, len(parts)), strict=True):
            layers.append((part, curves_around(area.intersection(traced_area(share, patch.box)))))
    return replace(silhouette, curves=curves_around(area), layers=tuple(layers), members=())


def _splice_curves(curves: tuple[Curve, ...], old: Floats, patch: Patch) -> tuple[Curve, ...]:
    """Replace `curves` wherever the patch differs from `old`, their coverage of its box."""
    differs = patch.changed & (np.abs(patch.coverage - old) > _MIN_CHANGE)
    if not differs.any():
        return curves
    within = widen_box(bounding_box(differs), _CONTEXT, differs.shape)
    rows, columns = (
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(patch.box, within, strict=True)
    )
    box = rows, columns
    coverage = np.where(patch.changed[within], patch.coverage[within], old[within])
    surroundings = _area_around(differs[within], box)
    region = polygons_in(surroundings.intersection(rectangle_of(box)))

    near: list[Curve] = []
    far: list[Curve] = []
    for curve in oriented(list(curves)):
        if _overlaps(curve, box):
            near.append(curve)
        else:
            far.append(curve)
    old_area = area_inside(near)
    inner = polygons_in(traced_area(coverage, box, differs[within]).intersection(region))
    joined = curves_around(polygons_in(old_area.difference(region)).union(inner))
    return (*far, *_smooth_joins(joined, old_area, surroundings))


def _area_around(pixels: Flags, box: Box) -> MultiPolygon:
    """The area of the `pixels` of `box` and their neighbours. It may extend beyond the box."""
    grown = scipy.ndimage.maximum_filter(np.pad(pixels, _EXTENSION), size=3)
    origin = np.array([box[1].start, box[0].start]) - _EXTENSION
    return area_inside([curve + origin for curve in half_level_curves(grown.astype(np.float32))])


def _overlaps(curve: Curve, box: Box) -> bool:
    (rows, columns), (xs, ys) = box, curve.T
    overlaps_columns = xs.min() <= columns.stop and xs.max() >= columns.start
    return bool(overlaps_columns and ys.min() <= rows.stop and ys.max() >= rows.start)


def _smooth_joins(curves: Sequence[Curve], old_area: Geometry, region: Geometry) -> list[Curve]:
    """Take out the tiny steps and slivers where the traced outline meets the old one.

    The two cross the border of `region` a little apart. The old crossing is kept and the new
    vertices beside it are dropped, so that the outline runs straight on to the next new vertex.
    """
    border, old_outline = shapely.boundary(region), shapely.boundary(old_area)
    shapely.prepare([border, old_outline])
    left, top, right, bottom = shapely.bounds(region)
    result = []
    for curve in curves:
        is_sliver = abs(signed_area(curve)) < _MIN_AREA
        if is_sliver and shapely.dwithin(region, shapely.points(curve), _JOIN_LENGTH).all():
            continue
        xs, ys = curve[:-1].T
        rows = np.flatnonzero((left <= xs) & (xs <= right) & (top <= ys) & (ys <= bottom))
        points = np.asarray(shapely.points(curve[rows]))
        at_border = shapely.dwithin(border, points, _JOIN_LENGTH)
        rows, points = rows[at_border], points[at_border]
        is_old = shapely.dwithin(old_outline, points, _ON_LINE)
        is_step = ~is_old & shapely.dwithin(old_outline, points, _MAX_STEP)
        result.append(_without_steps(curve, rows[is_step]))
    return result


def _without_steps(curve: Curve, steps: NDArray[np.intp]) -> Curve:
    """Drop the vertices in rows `steps`, apart from those that turn out to be real corners."""
    while 0 < len(steps) < len(curve) - 3:
        line = shapely.linearrings(np.delete(curve[:-1], steps, axis=0))
        distances = shapely.distance(line, shapely.points(curve[steps]))
        if distances.max() <= _MAX_STEP:
            # In a gap that is narrower than a step, the short cut could cross the other side.
            return shapely.get_coordinates(line) if shapely.is_simple(line) else curve
        steps = np.delete(steps, distances.argmax())
    return curve


def _part_shares(silhouette: Silhouette, planes: Floats, patch: Patch) -> Floats:
    """Each part's share of each pixel of the patch. `planes` is the parts' old coverage."""
    old = largest_parts(planes)
    if old.any():
        labels = nearest_parts(old)
    else:
        labels = np.full_like(old, _nearest_layer(silhouette, patch.box))
    if patch.parts is not None:
        is_valid = (patch.parts >= 1) & (patch.parts <= len(planes))
        labels = np.where(patch.changed & is_valid, patch.parts, labels)
    # Away from any pixel that changes its part, the old borders between parts stay.
    total = planes.sum(axis=0)
    is_redrawn = scipy.ndimage.maximum_filter((old != 0) & (labels != old), size=3) | (total < 0.5)
    return np.where(is_redrawn, _smooth_shares(labels, len(planes)), planes / total.clip(min=0.5))


def _nearest_layer(silhouette: Silhouette, box: Box) -> int:
    """The number, from 1, of the part whose outline is nearest to `box`."""
    outlines = [shapely.MultiLineString(curves) for _, curves in silhouette.layers]
    distances = shapely.distance(outlines, rectangle_of(box))  # NaN for an empty part
    return 1 + int(np.nan_to_num(distances, nan=np.inf).argmin())


def _smooth_shares(labels: Labels, count: int) -> Floats:
    """Each part's share of each pixel, with antialiased borders: [count, height, width]."""
    planes = one_hot(labels[None], count + 1)[0, 1:].astype(np.float32)
    present = np.flatnonzero(planes.any(axis=(1, 2)))
    if len(present) > 1:
        blurred = scipy.ndimage.gaussian_filter(planes[present], _PART_BLUR, axes=(1, 2))
        second, first = np.sort(blurred, axis=0)[-2:]
        lead = blurred - np.where(blurred == first, second, first)
        planes[present] = (0.5 + lead).clip(0, 1)
    return planes
