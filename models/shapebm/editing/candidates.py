"""Sampling the machine for a request, and choosing among its chains."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Flags, Floats, grown
from shapebm.editing.morphology import enclosed_holes, label_pieces
from shapebm.live.cohesion import cohesion_field
from shapebm.sampling.annealing import Annealing, restart_state
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence, LayerEvidence

_TIDYING_SWEEPS = 20
_OWN_ANCHOR = 0.7  # logits toward its own shape, while a chain is tidied
_PIECE_COST, _HOLE_COST = 1.0, 0.5  # against 1 for a usual distance from the mean of the chains


def draw_candidates(
    backend: Backend,
    evidence: Evidence,
    start: ChainState | Floats,
    count: int,
    annealing: Annealing,
    rng: np.random.Generator,
) -> Floats:
    """Anneal `count` chains, and join each to the paint. Returns [count, labels, height, width].

    start: one chain that all begin as, or the mean shape or shapes from which they draw theirs.
    """
    sampler = backend.make(count, rng)
    sampler.set_evidence(evidence)
    if isinstance(start, ChainState):
        state = start.select([0] * count)
        sampler.set_state(replace(state, pixels=evidence.pixels.obey(state.pixels)))
    else:
        sampler.set_state(restart_state(sampler, start, evidence, rng))
    sampler.run(annealing.sweeps, annealing.temperatures()[:, None])
    sampler.set_evidence(_with_cohesion(evidence, sampler.run(1, annealing.cold)))
    return sampler.run(_TIDYING_SWEEPS, annealing.cold)


def silhouettes_of(candidates: Floats) -> Flags:
    return np.asarray(candidates[:, 0] < 0.5)


def consensus_costs(candidates: Floats) -> Floats:
    """How far each candidate is from the mean of all, with penalties for pieces and holes."""
    apart = np.square(candidates - candidates.mean(axis=0)).sum(axis=(1, 2, 3))
    shapes = silhouettes_of(candidates)
    pieces = np.array([len(label_pieces(shape)[1]) for shape in shapes])
    holes = np.array([len(label_pieces(enclosed_holes(shape))[1]) for shape in shapes])
    costs = apart / max(float(apart.mean()), 1e-6) + _PIECE_COST * pieces + _HOLE_COST * holes
    return np.asarray(costs, np.float32)


def lost_outline(shapes: Flags, present: Flags, region: Flags) -> Floats:
    """The share of the `present` outline in `region` that each shape lacks, as for a lost leg."""
    lengths = np.array([(grown(each) & ~each & region).sum() for each in (present, *shapes)])
    return np.asarray((1 - lengths[1:] / max(lengths[0], 1)).clip(min=0), np.float32)


def _with_cohesion(evidence: Evidence, probabilities: Floats) -> Evidence:
    """`evidence`, with fields that keep each chain near its shape and join that to the paint."""
    pixels, field = evidence.pixels, _OWN_ANCHOR * probabilities
    allowed = np.broadcast_to(True if pixels.allowed is None else pixels.allowed, field.shape)
    for own, shape, may in zip(field, silhouettes_of(probabilities), allowed, strict=True):
        own[1:] += cohesion_field(shape, ~may[0], ~may[1:].any(axis=0))
    if pixels.field is not None:
        field += pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, field))
