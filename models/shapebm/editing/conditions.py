"""From a request to evidence on the model's grid, for the live chains and for proposals alike."""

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

# Fields toward the present shape, in logits for each pixel.
_NEAR_ANCHOR, _FAR_ANCHOR = 0.25, 2.0  # at a stroke, and what is added by the end of its reach
_OPPOSITE_ANCHOR = 0.2  # against taking away under an on stroke, or adding under an off stroke
_UNDER_ANCHOR = -0.5  # negative, so that the outline rises to a stroke beside it
_REGION_ANCHOR = 1.0
_WHOLE_ANCHOR = 0.07  # with more, the belly no longer follows the back
_SEEN_ANCHOR = 0.5  # toward what streamed under the pointer

_EDIT_FIELD = 6.0  # for a bridge and the flesh of new bones, and against that of deleted ones


@dataclass(frozen=True, eq=False)
class GridState:
    """A request as the machine sees it."""

    frame: Frame
    present: Floats  # the share that each part covers, or one plane if the parts are not known
    paint: PaintCoverage
    zone: Zone | None  # None if the whole shape may change

    @property
    def inside(self) -> Floats:
        """The share of each pixel that the present shape covers."""
        return np.asarray(self.present.sum(axis=0))


def reduced_planes(model: Model, request: Request, view: ReducedView) -> Floats:
    """The present shape in `view`: a plane for each of the model's parts, or one for them all."""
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
    """What `request` asks of the machine. anchoring: a factor on the fields toward the shape."""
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
    """The label of each pixel. Where the parts are not known, each has its commonest."""
    parts = present if len(present) == model.geometry.parts else model.mean_shape[1:]
    return np.where(present.sum(axis=0) > 0.5, 1 + likeliest(parts), 0).astype(np.uint8)


def state_of_labels(model: Model, labels: Labels, conditioning: Conditioning) -> ChainState:
    """One chain that shows `labels`, with the hidden units that explain them best."""
    field = conditioning.evidence.hidden.field
    odds = None if field is None else field[:, 1] - field[:, 0]
    hidden, top = model.numpy_machine().posterior_means(labels[None], odds)
    return ChainState(labels[None], (hidden > 0.5).astype(np.uint8), (top > 0.5).astype(np.uint8))


def _clamps_of(present: Floats, model: Model) -> Flags:
    """The labels that hold each pixel at the present shape: [1, labels, height, width]."""
    allowed = one_hot(present_labels(model, present)[None], model.geometry.labels)
    if len(present) != model.geometry.parts:
        allowed[:, 1:] = ~allowed[:, :1]
    return allowed


def _anchor_strength(request: Request, grid: GridState) -> Floats | float:
    zone = grid.zone
    if zone is None:
        return 0 if request.figure and request.earlier_figure is not None else _WHOLE_ANCHOR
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
