"""The imputation score and the completion error (Eslami et al., 5.1.4)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats, Labels, as_mask, likeliest
from shapebm.completion.holes import BURN_IN, CHAINS, SWEEPS, burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import fit_to_size
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Job
from shapebm.sampling.chains import Sampler

Cell = tuple[slice, slice]


@dataclass(frozen=True)
class Evaluation:
    imputation_score: float  # nats for each cell; higher is better
    completion_error: float  # the share of freed pixels that come out wrong
    shapes: int
    samples: int  # S of Eq. 20; fewer score lower


def cells(height: int, width: int) -> list[Cell]:
    """The ninths of an image, in reading order. An image under three pixels across has fewer."""
    rows, columns = (
        [slice(*ends) for ends in pairwise(sorted({round(side * i / 3) for i in range(4)}))]
        for side in (height, width)
    )
    return list(product(rows, columns))


def evaluate(
    model: Model,
    masks: Iterable[ArrayLike],
    *,
    chains: int = CHAINS,
    sweeps: int = SWEEPS,
    damping: float = 0.0,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Evaluation:
    """Free each ninth of each mask in turn, and measure how well the model predicts it.

    Masks of another size are fitted to the model's, as those that it learned from were. The
    score takes each label's probability p as `damping` + (1 - labels * `damping`) * p.
    """
    labels, pad = model.geometry.labels, model.card.is_padded
    fitted = [fit_to_size(as_mask(mask, labels), model.size, pad) for mask in masks]
    if not fitted or chains < 1 or sweeps < 1:
        raise ShapeBMError("evaluation needs at least one mask, one chain and one sweep")
    if not 0 <= damping <= 1 / labels:
        raise ShapeBMError(f"the damping must be from 0 to {1 / labels:.3g}, not {damping}")
    job = Job(len(fitted) * chains, len(cells(*model.size)) * (BURN_IN + sweeps))
    backend, rng = default_backend(model, device, job), np.random.default_rng(seed)
    schedule = chains, BURN_IN, sweeps
    return impute_cells(
        backend, model.mean_shape, np.stack(fitted), *schedule, rng, progress, dampings=[damping]
    )[0]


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
    """As `evaluate`, for shapes of the model's size, [n, height, width], each under its field.

    The same chains give a result for each of `dampings`.
    """
    jobs = list(product(cells(*shapes.shape[1:]), backend.batches(len(shapes), chains)))
    scores, wrong = [], 0
    for done, ((rows, columns), batch) in enumerate(jobs, start=1):
        free = np.zeros(shapes[batch].shape, bool)
        free[:, rows, columns] = True
        field = None if hidden_field is None else hidden_field[batch]
        sampler = burned_in_chains(
            backend, mean_shape, shapes[batch], free, chains, rng, burn_in, field
        )
        truth = shapes[batch, rows, columns]
        log_probabilities, consensus = _impute(sampler, (rows, columns), truth, sweeps, dampings)
        scores.append(log_probabilities)
        wrong += int((consensus != truth).sum())
        progress(done, len(jobs))
    means = np.hstack(scores).mean(axis=1).tolist()
    return [Evaluation(mean, wrong / shapes.size, len(shapes), chains * sweeps) for mean in means]


def nearest_neighbour_error(training: Labels, shapes: Labels) -> float:
    """The completion error of copying each cell from the training shape that best fits the rest."""
    wrong = 0
    for shape in shapes:
        differs = training != shape
        overall = differs.sum(axis=(1, 2))
        for cell in cells(*shape.shape):
            inside = differs[:, *cell].sum(axis=(1, 2))
            wrong += int(inside[np.argmin(overall - inside)])
    return wrong / shapes.size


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
