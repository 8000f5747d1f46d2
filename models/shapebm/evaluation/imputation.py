"""The imputation score and the completion error (Eslami et al., 5.1.4)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats, Labels, as_mask, likeliest
from shapebm.completion.holes import BURN_IN, CHAINS, SWEEPS, batches, burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import fit_to_size
from shapebm.sampling.backends import Backend, default_backend
from shapebm.sampling.chains import Sampler

Cell = tuple[slice, slice]

_LEAST_PROBABILITY = np.finfo(np.float32).tiny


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
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Evaluation:
    """Free each ninth of each mask in turn, and measure how well the model predicts it.

    Masks of another size are fitted to the model's, as those that it learned from were.
    """
    labels, pad = model.geometry.labels, model.card.is_padded
    fitted = [fit_to_size(as_mask(mask, labels), model.size, pad) for mask in masks]
    if not fitted or chains < 1 or sweeps < 1:
        raise ShapeBMError("evaluation needs at least one mask, one chain and one sweep")
    backend, rng = default_backend(model, device), np.random.default_rng(seed)
    schedule = chains, BURN_IN, sweeps
    return impute_cells(backend, model.mean_shape, np.stack(fitted), *schedule, rng, progress)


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
) -> Evaluation:
    """As `evaluate`, for shapes of the model's size, [n, height, width], each under its field."""
    jobs = list(product(cells(*shapes.shape[1:]), batches(len(shapes), backend, chains)))
    scores, wrong = [], 0
    for done, ((rows, columns), batch) in enumerate(jobs, start=1):
        free = np.zeros(shapes[batch].shape, bool)
        free[:, rows, columns] = True
        field = None if hidden_field is None else hidden_field[batch]
        sampler = burned_in_chains(
            backend, mean_shape, shapes[batch], free, chains, rng, burn_in, field
        )
        truth = shapes[batch, rows, columns]
        log_probabilities, consensus = _impute(sampler, (rows, columns), truth, sweeps)
        scores.append(log_probabilities)
        wrong += int((consensus != truth).sum())
        progress(done, len(jobs))
    score = float(np.concatenate(scores).mean())
    return Evaluation(score, wrong / shapes.size, len(shapes), chains * sweeps)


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
    sampler: Sampler, cell: Cell, truth: Labels, sweeps: int
) -> tuple[NDArray[np.float64], Labels]:
    """Eq. 20 for each shape's cell, and the likeliest labels of its mean completion."""
    chains = sampler.chains // len(truth)
    index = truth[:, None, None].astype(np.intp)
    log_sum = np.full(len(truth), -np.inf)
    total = np.zeros((len(truth), sampler.geometry.labels, *truth.shape[1:]), np.float32)
    for _ in range(sweeps):
        in_cell = sampler.run(1)[:, :, *cell].reshape(len(truth), chains, *total.shape[1:])
        total += in_cell.sum(axis=1)
        of_truth = np.take_along_axis(in_cell, index, axis=2).clip(min=_LEAST_PROBABILITY)
        log_likelihoods = np.log(of_truth).sum(axis=(2, 3, 4), dtype=np.float64)
        log_sum = np.logaddexp(log_sum, np.logaddexp.reduce(log_likelihoods, axis=1))
    return log_sum - math.log(chains * sweeps), likeliest(total)
