"""Converting a request to evidence on the model's grid, for live chains and for proposals."""

from dataclasses import dataclass, replace

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, likeliest, one_hot
from shapebm.canvas.frame import Frame, PaintCoverage
from shapebm.completion.conditioning import Conditioning, allowed_with_sticks
from shapebm.editing.patch import FULL
from shapebm.editing.reduced import ReducedView
from shapebm.editing.regions import Zone
from shapebm.editing.request import Request, Start
from shapebm.model import Model
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import LayerEvidence
from shapebm.segments import rasterise

# An anchor is a field toward the present shape, in logits for each pixel.
_NEAR_ANCHOR = 0.25  # at a stroke
_FAR_ANCHOR = 2.0  # added gradually with distance, in full at the end of the stroke's reach
_OPPOSITE_ANCHOR = 0.2  # against removing pixels in an on stroke, or adding any in an off stroke
_UNDER_ANCHOR = -0.5  # negative, so that the gap between the outline and a nearby stroke fills
_REGION_ANCHOR = 1.0  # in a region that the user has chosen
_WHOLE_ANCHOR = 0.07  # if all may change; with more, the belly no longer follows the back
_SEEN_ANCHOR = 0.5  # toward the preview that was shown during the stroke

_EDIT_FIELD = 6.0  # logits for the pixels of a bridge or a new bone, and against a deleted bone's


@dataclass(frozen=True, eq=False)
class GridState:
    """A request's shape, paint and region, resampled to the model's grid."""

    frame: Frame
    present: Floats  # the share that each part covers, or one plane if the parts are not known
    paint: PaintCoverage
    zone: Zone | None  # None if the whole shape may change

    @property
    def inside(self) -> Floats:
        """The share of each pixel that the present shape covers."""
        return np.asarray(self.present.sum(axis=0))


def reduced_planes(model: Model, request: Request, view: ReducedView) -> Floats:
    """The present shape in `view`: a plane for each part, or one plane if parts are unknown."""
    coverage, parts = view.coverage(request.coverage), model.geometry.parts
    if request.parts is None or parts == 1:
        return coverage[None]
    labels = request.parts.array[view.box]
    labels = np.where(request.coverage.array[view.box] > FULL // 2, labels, 0)
    shares = np.stack([view.reduce(labels == part) for part in range(1, parts + 1)]) + 1e-6
    return np.asarray(coverage * shares / shares.sum(axis=0), np.float32)


def grid_conditioning(
    model: Model, request: Request, grid: GridState, anchoring: float = 1
) -> Conditioning:
    """The evidence that `request` puts on the model's chains.

    anchoring: a factor on the fields toward the present shape and the preview.
    """
    painted, zone = grid.paint.evidence(), grid.zone
    assert painted.allowed is not None
    assert painted.field is not None
    allowed, field = painted.allowed, painted.field.copy()
    sticks = None
    if follows_sticks(request):
        sticks = grid.frame.to_grid(request.figure.segments, model.size)
        allowed = allowed_with_sticks(allowed, rasterise(sticks, model.size)[None])
    if zone is not None:
        allowed = np.where(zone.region, allowed, _clamps_of(grid.present, model))
        if request.earlier_figure is not None or request.region is not None:
            field[0, 0] += np.where(zone.removed, _EDIT_FIELD, 0)
            field[0, 1:] += np.where(zone.added, _EDIT_FIELD, 0)
    if request.start is not Start.NOISE:
        strength = anchoring * _anchor_strength(request, grid)
        field[0, 0] += strength * (1 - grid.inside)
        field[0, 1:] += strength * grid.present
    priors = request.constraints.priors_in(model)
    conditioning = Conditioning(
        replace(request.constraints.evidence(model), pixels=LayerEvidence(allowed, field)),
        sticks=None if request.clamp_only else sticks,
        paint=grid.paint.shares(),
        mean_shape=priors.mean_shapes[0] if priors else None,
        build=request.build,
        widths=request.figure.widths,
    )
    if request.seen is None or len(request.seen.planes) != model.geometry.parts:
        return conditioning
    seen = grid.frame.resample(request.seen.planes, request.seen.frame, model.size)
    pull = _WHOLE_ANCHOR / 2 if zone is None and not request.figure else _SEEN_ANCHOR
    return conditioning.with_field_toward(seen, anchoring * pull)


def follows_sticks(request: Request) -> bool:
    """Whether the sticks are evidence. A local stroke ignores them, so that it can erase a limb."""
    is_redrawn = request.is_whole or request.start is Start.NOISE
    return bool(request.figure) and (is_redrawn or request.earlier_figure is not None)


def present_labels(model: Model, present: Floats) -> Labels:
    """Each pixel's label. If parts are unknown, a pixel gets the mean shape's likeliest part."""
    parts = present if len(present) == model.geometry.parts else model.mean_shape[1:]
    return np.where(present.sum(axis=0) > 0.5, 1 + likeliest(parts), 0).astype(np.uint8)


def state_of_labels(model: Model, labels: Labels, conditioning: Conditioning) -> ChainState:
    """The state of one chain whose pixels are `labels`, with the likeliest hidden units."""
    field = conditioning.evidence.hidden.field
    odds = None if field is None else field[:, 1] - field[:, 0]
    hidden, top = model.numpy_machine().posterior_means(labels[None], odds)
    return ChainState(labels[None], (hidden > 0.5).astype(np.uint8), (top > 0.5).astype(np.uint8))


def _clamps_of(present: Floats, model: Model) -> Flags:
    """The allowed labels that clamp each pixel to the present shape: [1, labels, h, w]."""
    allowed = one_hot(present_labels(model, present)[None], model.geometry.labels)
    if len(present) != model.geometry.parts:
        allowed[:, 1:] = ~allowed[:, :1]
    return allowed


def _anchor_strength(request: Request, grid: GridState) -> Floats | float:
    """The field toward the present shape, in logits: one value, or one for each pixel."""
    zone = grid.zone
    if zone is None:
        are_sticks_edited = bool(request.figure) and request.earlier_figure is not None
        return 0 if are_sticks_edited else _WHOLE_ANCHOR
    if request.region is not None:
        return _REGION_ANCHOR
    strength = _NEAR_ANCHOR + _FAR_ANCHOR * (1 - zone.closeness) ** 2
    if not zone.removed.any():
        strength[grid.inside > 0.5] += _OPPOSITE_ANCHOR
    if not zone.added.any():
        strength[grid.inside <= 0.5] += _OPPOSITE_ANCHOR
    strength[zone.loose] = 0
    strength[zone.under & (grid.inside <= 0.5)] = _UNDER_ANCHOR
    return np.asarray(strength, np.float32)
