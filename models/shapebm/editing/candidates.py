"""Sampling candidate shapes for a request with Gibbs chains, and scoring the candidates."""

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
_OWN_ANCHOR = 0.7  # logits toward a chain's own shape, during the tidying sweeps
# Costs of each piece and each hole. An average distance from the mean of the chains costs 1.
_PIECE_COST, _HOLE_COST = 1.0, 0.5


def draw_candidates(
    backend: Backend,
    evidence: Evidence,
    start: ChainState | Floats,
    count: int,
    annealing: Annealing,
    rng: np.random.Generator,
) -> Floats:
    """Anneal `count` chains, then run tidying sweeps that connect each shape to the paint.

    start: the state of one chain, which all chains copy; or one or more mean shapes, from which
        the chains sample their first states.

    Returns the probabilities of the labels, [count, labels, height, width].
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
    """The pixels that are probably not background: [count, height, width]."""
    return np.asarray(candidates[:, 0] < 0.5)


def consensus_costs(candidates: Floats) -> Floats:
    """How far each candidate is from the mean of all, with penalties for pieces and holes."""
    distances = np.square(candidates - candidates.mean(axis=0)).sum(axis=(1, 2, 3))
    shapes = silhouettes_of(candidates)
    pieces = np.array([len(label_pieces(shape)[1]) for shape in shapes])
    holes = np.array([len(label_pieces(enclosed_holes(shape))[1]) for shape in shapes])
    relative_distances = distances / max(float(distances.mean()), 1e-6)
    costs = relative_distances + _PIECE_COST * pieces + _HOLE_COST * holes
    return np.asarray(costs, np.float32)


def lost_outline_shares(shapes: Flags, present: Flags, region: Flags) -> Floats:
    """The share by which each shape's outline in `region` is shorter than that of `present`.

    A large share usually means that a leg is missing.
    """
    lengths = np.array([(grown(each) & ~each & region).sum() for each in (present, *shapes)])
    return np.asarray((1 - lengths[1:] / max(lengths[0], 1)).clip(min=0), np.float32)


def _with_cohesion(evidence: Evidence, probabilities: Floats) -> Evidence:
    """Add fields that keep each chain near its own shape and connect that shape to the paint."""
    pixels, field = evidence.pixels, _OWN_ANCHOR * probabilities
    allowed = np.broadcast_to(True if pixels.allowed is None else pixels.allowed, field.shape)
    shapes = silhouettes_of(probabilities)
    for chain_field, shape, chain_allowed in zip(field, shapes, allowed, strict=True):
        must_be_on, must_be_off = ~chain_allowed[0], ~chain_allowed[1:].any(axis=0)
        chain_field[1:] += cohesion_field(shape, must_be_on, must_be_off)
    if pixels.field is not None:
        field += pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, field))
