"""Chains that fill holes in known shapes, as consensus completion and the imputation score need."""

from collections.abc import Iterator

import numpy as np
import torch

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.sampling.backends import Backend
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.sampling.mean_field import settled_means

CHAINS = 40
BURN_IN = 50
SWEEPS = 250


def batches(count: int, backend: Backend, chains_each: int = 1) -> Iterator[slice]:
    """Split `count` items into batches whose chains fit the device."""
    chains = 256 if backend.machine.device.type == "cpu" else 2048
    size = max(chains // chains_each, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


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
    starts = np.where(free, likeliest(mean_shape), shapes)
    means = settled_means(backend.machine, starts, hidden_field)

    def repeated(layer: torch.Tensor) -> Labels:
        probabilities = layer.numpy(force=True).repeat(chains_each, axis=0)
        return (rng.random(probabilities.shape) < probabilities).astype(np.uint8)

    starts, free = starts.repeat(chains_each, axis=0), free.repeat(chains_each, axis=0)
    sampler = backend.make(len(starts), rng)
    hidden = LayerEvidence()
    if hidden_field is not None:
        hidden = LayerEvidence.favour(hidden_field.repeat(chains_each, axis=0))
    clamps = LayerEvidence.clamp(starts, free, sampler.geometry.labels)
    sampler.set_evidence(Evidence(clamps, hidden))
    sampler.set_state(ChainState(starts, *map(repeated, means)))
    sampler.run(burn_in)
    return sampler
