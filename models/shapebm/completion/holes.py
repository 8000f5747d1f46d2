"""Chains that fill holes in known shapes, and the imputation score that evaluates them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.progress import Progress, no_progress
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

CHAINS = 40  # for each shape
BURN_IN = 50  # sweeps that are not counted
SWEEPS = 250

Cell = tuple[slice, slice]


def burn_in_on_holes(
    backend: Backend,
    mean_shape: Floats,
    shapes: Labels,
    free: Flags,
    chains_each: int,
    rng: np.random.Generator,
    burn_in: int = BURN_IN,
    hidden_field: Floats | None = None,
) -> Sampler:
    """A burned-in sampler with `chains_each` chains per shape, clamped except where `free`.

    The holes start from the mean shape, so the values of `shapes` there have no effect.
    hidden_field: log odds that are added to h1, such as those of a class: [shapes, hidden_units].
    """
    clamps = LayerEvidence.clamp(shapes, free, len(mean_shape))
    hidden = LayerEvidence() if hidden_field is None else LayerEvidence.favour(hidden_field)
    return burn_in_chains(backend, mean_shape, Evidence(clamps, hidden), chains_each, rng, burn_in)


def burn_in_chains(
    backend: Backend,
    mean_shape: Floats,
    evidence: Evidence,
    chains_each: int,
    rng: np.random.Generator,
    burn_in: int = BURN_IN,
) -> Sampler:
    """A burned-in sampler with `chains_each` consecutive chains for each row of `evidence`.

    Pixels start at the likeliest label of `mean_shape` that their clamps allow.
    """
    starts = likeliest(evidence.pixels.restrict(mean_shape[None]))
    field = evidence.hidden.field
    odds = None if field is None else field[:, 1] - field[:, 0]
    means = backend.machine.posterior_means(starts, odds)

    def draw_states(layer: Floats) -> Labels:
        probabilities = layer.repeat(chains_each, axis=0)
        return (rng.random(probabilities.shape) < probabilities).astype(np.uint8)

    rows = np.arange(len(starts)).repeat(chains_each)
    sampler = backend.make(len(rows), rng)
    sampler.set_evidence(evidence.select(rows))
    sampler.set_state(ChainState(starts[rows], *map(draw_states, means)))
    sampler.run(burn_in)
    return sampler


@dataclass(frozen=True)
class Evaluation:
    """How well a model fills in each ninth of some shapes (Eslami et al., Eq. 20)."""

    imputation_score: float  # the mean log probability of a cell, in nats; higher is better
    completion_error: float  # the share of freed pixels that come out wrong
    shapes: int
    samples: int  # S of Eq. 20; the score is lower with fewer


def imputation_cells(height: int, width: int) -> list[Cell]:
    """The ninths of an image, in reading order. An image under three pixels across has fewer."""
    return list(product(_thirds(height), _thirds(width)))


def _thirds(length: int) -> list[slice]:
    edges = sorted({round(length * third / 3) for third in range(4)})
    return [slice(start, stop) for start, stop in pairwise(edges)]


def impute_cells(
    backend: Backend,
    mean_shape: Floats,
    shapes: Labels,
    chains: int,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
    hidden_field: Floats | None = None,
    dampings: Sequence[float] = (0.0,),
) -> list[Evaluation]:
    """Free each ninth of `shapes` in turn and score the fill, once for each of `dampings`.

    shapes: [n, height, width] at the model's size. chains: the number for each shape.
    hidden_field: [n, hidden_units]. dampings: see `Sampler.run_scored`; all use the same chains.
    """
    jobs = list(product(imputation_cells(*shapes.shape[1:]), backend.batches(len(shapes), chains)))
    scores, wrong = [], 0
    for done, ((rows, columns), batch) in enumerate(jobs, start=1):
        free = np.zeros(shapes[batch].shape, bool)
        free[:, rows, columns] = True
        field = None if hidden_field is None else hidden_field[batch]
        sampler = burn_in_on_holes(
            backend, mean_shape, shapes[batch], free, chains, rng, burn_in, field
        )
        truth = shapes[batch, rows, columns]
        log_probabilities, consensus = _impute(sampler, (rows, columns), truth, sweeps, dampings)
        scores.append(log_probabilities)
        wrong += int((consensus != truth).sum())
        progress(done, len(jobs))
    means = np.hstack(scores).mean(axis=1).tolist()
    return [Evaluation(mean, wrong / shapes.size, len(shapes), chains * sweeps) for mean in means]


def _impute(
    sampler: Sampler, cell: Cell, truth: Labels, sweeps: int, dampings: Sequence[float]
) -> tuple[NDArray[np.float64], Labels]:
    """Eq. 20 for each damping and shape, and the likeliest labels of each mean completion."""
    chains = sampler.chains // len(truth)
    mean, scores = sampler.run_scored(sweeps, cell, truth.repeat(chains, axis=0), dampings)
    by_shape = scores.reshape(len(dampings), sweeps, len(truth), chains)
    log_sum = scipy.special.logsumexp(by_shape, axis=(1, 3))
    consensus = likeliest(mean.reshape(len(truth), chains, *mean.shape[1:]).sum(axis=1))
    return log_sum - math.log(chains * sweeps), consensus
