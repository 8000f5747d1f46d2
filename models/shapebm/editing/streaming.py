"""The live preview of a request while the pointer is down, computed on the model's grid."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, grown, one_hot
from shapebm.canvas.detail import detail_frame, update_changed_detail
from shapebm.canvas.frame import FREE, Box, Frame, PaintCoverage, is_on, widen_box
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.conditioning import Conditioning
from shapebm.editing.bones import bone_changes, spacing_of
from shapebm.editing.conditions import (
    GridState,
    grid_conditioning,
    present_labels,
    reduced_planes,
    state_of_labels,
)
from shapebm.editing.frames import faces_mirrored, local_frame, on_paint_box, whole_frame
from shapebm.editing.morphology import pieces_touching
from shapebm.editing.painting import disobeyed_paint
from shapebm.editing.reduced import (
    ReducedView,
    box_in_canvas,
    enclosing_box,
    is_empty_box,
    longer_side,
)
from shapebm.editing.regions import Zone
from shapebm.editing.request import Request, Start
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.networks.contours.drawing import ContourNetwork, contour_network
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import detail_size, upsample_linear
from shapebm.resampling import bounding_box

_NO_BOX = slice(0, 0), slice(0, 0)
_THIN = 0.2  # a grid pixel with this much coverage counts as shape, so thin limbs stay connected
_MOVED = 0.25  # the difference of probability from which a pixel counts as changed
_FREEDOM = 0.3  # of the detail network; more would make the outline flicker


class Preview(NamedTuple):
    """What to draw in place of the stored shape."""

    region: Flags | None  # on the model's grid; None if the whole shape may change
    outline: Upsampler  # the silhouette to draw in the region


class _StoredShape:
    """A request's shape at a low resolution, with its resamplings cached for the last frame."""

    def __init__(self, model: Model, request: Request) -> None:
        self._grid = model.size
        box = widen_box(request.coverage.box, 1, request.coverage.size)
        view = ReducedView.around(box, 2 * longer_side(box))
        self._place, self._planes = view.frame, reduced_planes(model, request, view)
        self._coverage = self._planes.sum(axis=0)
        self.mirrored = faces_mirrored(model, request, self._coverage, self._place)
        self._coarse: tuple[Frame, Floats] | None = None
        self._fine: tuple[Frame, Floats] | None = None

    def coarse(self, frame: Frame) -> Floats:
        if self._coarse is None or self._coarse[0] != frame:
            self._coarse = frame, frame.resample(self._planes, self._place, self._grid)
        return self._coarse[1]

    def fine(self, frame: Frame) -> Floats:
        if self._fine is None or self._fine[0] != frame:
            around, size = detail_frame(frame, self._grid), detail_size(self._grid)
            self._fine = frame, around.resample(self._coverage, self._place, size)
        return self._fine[1]


class _MeasuredPaint:
    """An array of paint and its coverage of the grid, which is updated only where paint changes."""

    def __init__(self, codes: Labels, grid: tuple[int, int], labels: int) -> None:
        self.codes, self._grid, self._labels = codes, grid, labels
        self._measured: tuple[Frame, PaintCoverage] | None = None
        self._unmeasured: Box = _NO_BOX

    def note_change(self, box: Box) -> None:
        self._unmeasured = enclosing_box([self._unmeasured, box])

    def coverage(self, frame: Frame) -> PaintCoverage:
        if self._measured is None or self._measured[0] != frame:
            self._measured = frame, PaintCoverage(self.codes, frame, self._grid, self._labels)
        elif not is_empty_box(self._unmeasured):
            self._measured[1].update(self.codes, self._unmeasured)
        self._unmeasured = _NO_BOX
        return self._measured[1]


class Stream:
    """Turns a request and the stroke in progress into evidence for the chains, and previews.

    Call `follow` first. `frame` is where the model's grid lies for the last `conditioning`.
    """

    frame: Frame
    _request: Request
    _shape: _StoredShape
    _paint: _MeasuredPaint
    _disobeyed: _MeasuredPaint

    def __init__(self, model: Model) -> None:
        self._model = model
        self._has_request = False
        self._has_stroke = False
        self._on_box: Box = _NO_BOX
        self._changes: list[Box] = []
        self._grid: GridState | None = None
        # the weight of the chain's shape in the preview, cached for the last zone
        self._weight: tuple[Zone, Floats] | None = None
        self._last_preview: tuple[GridState, Floats, Preview] | None = None
        self._last_zone: tuple[object, Zone] | None = None

    def follow(self, request: Request) -> None:
        """Switch to a new request, reusing the measurements that it shares with the last one."""
        last = self._request if self._has_request else None
        is_new_shape = last is None or _shape_key(last) != _shape_key(request)
        if is_new_shape:
            self._shape = _StoredShape(self._model, request)
        if is_new_shape or self._has_stroke or (last and last.paint != request.paint):
            size, labels = self._model.size, self._model.geometry.labels
            self._paint = _MeasuredPaint(request.paint.array, size, labels)
            self._disobeyed = _MeasuredPaint(np.full(request.paint.size, FREE, np.uint8), size, 2)
            self._on_box, self._changes = on_paint_box(request.paint), [request.paint.box]
        self._request = request
        self._has_request = True
        self._has_stroke = False
        self.frame = request.frame
        self._grid = None

    def follow_paint(self, paint: Labels, box: Box) -> None:
        """Note that `paint`, which holds all the paint so far, has changed within `box`."""
        self._paint.codes, self._has_stroke = paint, True
        self._changes.append(box)

    def conditioning(self) -> Conditioning:
        """The evidence for the live chains."""
        return grid_conditioning(self._model, self._request, self._measure())

    def preview(self, planes: Floats) -> Preview:
        """The preview of the main chain's `planes`, [parts, height, width]."""
        grid, last = self._grid or self._measure(), self._last_preview
        if last is None or last[0] is not grid or not np.array_equal(last[1], planes):
            last = self._last_preview = grid, planes, self._draw_preview(grid, planes)
        return last[2]

    def present(self) -> ChainSnapshot:
        """The stored shape on the grid, as one chain to hold or to start from."""
        model, grid = self._model, self._measure()
        labels = present_labels(model, grid.present)
        state = state_of_labels(model, labels, grid_conditioning(model, self._request, grid))
        probabilities = one_hot(labels[None], model.geometry.labels).astype(np.float32)
        if len(grid.present) == model.geometry.parts:
            shares = np.concatenate([1 - grid.inside[None], grid.present])
            probabilities = shares.clip(0, 1)[None]
        return ChainSnapshot(probabilities, state)

    def _draw_preview(self, grid: GridState, planes: Floats) -> Preview:
        request, place = self._request, detail_frame(grid.frame, self._model.size)
        if grid.zone is None and (request.figure or request.start is Start.NOISE):
            if not (network := self._quick_network()):
                return Preview(None, Upsampler(planes, grid.frame))
            nothing = np.zeros(detail_size(self._model.size), np.float32)
            return Preview(None, Upsampler(network.sketch(planes, nothing, _FREEDOM), place))
        fine, before, after = self._shape.fine(grid.frame), grid.inside, planes.sum(axis=0)
        if grid.zone is None:
            return Preview(None, Upsampler(self._followed(fine, before, after)[None], place))
        zone, moved = grid.zone, np.abs(after - before) > _MOVED
        # as in the final proposal, show only change that touches the edit
        if request.region is None:
            edited = zone.added | zone.removed | zone.loose
            moved &= (after > 0.5) != (before > 0.5)
            moved = pieces_touching(moved | edited, edited)
        drawn = self._followed(fine, before, np.where(moved, after, before))
        # The weight is 0 at the region's rim, so that the outline meets the stored one there.
        if self._weight is None or self._weight[0] is not zone:
            self._weight = (
                zone,
                (1 - 2 * upsample_linear((~zone.region).astype(np.float32))).clip(min=0),
            )
        weight = self._weight[1]
        return Preview(zone.region, Upsampler((fine + weight * (drawn - fine))[None], place))

    def _followed(self, fine: Floats, before: Floats, after: Floats) -> Floats:
        """Redraw the stored shape `fine` where the grid's shape differs, `before` to `after`."""
        if not (network := self._quick_network()):
            return update_changed_detail(fine, before, after)
        moved = np.abs(after - before) > _MOVED
        if not moved.any():
            return fine
        is_free = upsample_linear(grown(moved).astype(np.float32)) > 0
        known = np.where(is_free, np.float32(0), 2 * fine - 1)
        return np.where(is_free, network.sketch(after[None], known, _FREEDOM)[0], fine)

    def _quick_network(self) -> ContourNetwork | None:
        """The detail network, if it is wanted and is quick enough to draw every frame."""
        weights = self._model.detail
        if not (self._request.detail and isinstance(weights, ContourWeights)):
            return None
        name = self._request.constraints.leading_class_in(self._model)
        return contour_network(weights).for_class(name)

    def _measure(self) -> GridState:
        """Bring the frame and the grid up to date with the request and the stroke."""
        if self._grid is not None and not self._changes:
            return self._grid
        self._take_changes()
        model, request = self._model, self._request
        if request.is_whole:
            frame = whole_frame(model, request, self._on_box)
        else:
            frame = local_frame(model, request, request.coverage.box, self._on_box)
        if not (request.is_whole and request.figure):
            frame = replace(frame, mirrored=self._shape.mirrored)
        present = self._shape.coarse(frame)
        zone = None if request.is_whole else self._zone(frame, present.sum(axis=0))
        self.frame, self._grid = frame, GridState(frame, present, self._paint.coverage(frame), zone)
        return self._grid

    def _take_changes(self) -> None:
        box, self._changes = enclosing_box(self._changes), []
        if is_empty_box(box):
            return
        codes = self._paint.codes
        box = widen_box(box, 0, codes.shape)
        self._paint.note_change(box)
        painted = box_in_canvas(bounding_box(is_on(codes[box])), box)
        self._on_box = enclosing_box([self._on_box, painted])
        self._disobeyed.codes[box] = disobeyed_paint(self._request, codes, box)
        self._disobeyed.note_change(box)

    def _zone(self, frame: Frame, inside: Floats) -> Zone:
        request, size = self._request, self._model.size
        if request.region is not None:
            if not request.region:
                return Zone.of_region(np.zeros(size, bool))
            view = ReducedView.around(request.region.box, longer_side(request.coverage.box))
            shares = frame.resample(view.reduce(request.region.cropped != 0), view.frame, size)
            return Zone.of_region(shares > 0.5)
        side = longer_side(request.coverage.box) or max(frame.width, frame.height)
        shape, spacing = inside > _THIN, spacing_of(frame, size)
        removed, added = self._disobeyed.coverage(frame).shares() > 0
        if request.earlier_figure is not None:
            gained, lost = bone_changes(request.earlier_figure, request.figure, shape, frame, side)
            added, removed = added | gained, removed | lost
        reach = max(request.reach * side, math.hypot(*spacing) / 2)
        # Cached, since many pointer events paint no new pixel of the grid.
        key = np.stack([shape, added, removed]).tobytes(), reach, spacing
        if self._last_zone is None or self._last_zone[0] != key:
            self._last_zone = key, Zone.of_edit(shape, added, removed, reach, spacing)
        return self._last_zone[1]


def _shape_key(request: Request) -> tuple[object, ...]:
    """All that a `_StoredShape` depends on."""
    return request.coverage, request.parts, request.frame.mirrored, request.facing_is_chosen
