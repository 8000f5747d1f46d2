"""Chains that fill holes in known shapes, as consensus completion and the imputation score need."""

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

CHAINS = 40
BURN_IN = 50
SWEEPS = 250


def burned_in_chains(
    backend: Backend,
    mean_shape: Floats,
    shapes: Labels,
    free: Flags,
    chains_each: int,
    rng: np.random.Generator,
    burn_in: int = BURN_IN,
    hidden_field: Floats | None = None,
) -> Sampler:
    """`chains_each` consecutive chains for each of `shapes`, clamped except where `free`.

    The holes start at the mean shape, so what `shapes` holds there has no influence.
    `hidden_field` has a row for each shape, such as that of its class.
    """
    clamps = LayerEvidence.clamp(shapes, free, len(mean_shape))
    hidden = LayerEvidence() if hidden_field is None else LayerEvidence.favour(hidden_field)
    return burned_in_under(backend, mean_shape, Evidence(clamps, hidden), chains_each, rng, burn_in)


def burned_in_under(
    backend: Backend,
    mean_shape: Floats,
    evidence: Evidence,
    chains_each: int,
    rng: np.random.Generator,
    burn_in: int = BURN_IN,
) -> Sampler:
    """Likewise for each row of the clamps in `evidence`, which may leave a choice of parts."""
    starts = likeliest(evidence.pixels.restrict(mean_shape[None]))
    field = evidence.hidden.field
    odds = None if field is None else field[:, 1] - field[:, 0]
    means = backend.machine.settled_means(starts, odds)

    def repeated(layer: Floats) -> Labels:
        probabilities = layer.repeat(chains_each, axis=0)
        return (rng.random(probabilities.shape) < probabilities).astype(np.uint8)

    rows = np.arange(len(starts)).repeat(chains_each)
    sampler = backend.make(len(rows), rng)
    sampler.set_evidence(evidence.select(rows))
    sampler.set_state(ChainState(starts[rows], *map(repeated, means)))
    sampler.run(burn_in)
    return sampler
