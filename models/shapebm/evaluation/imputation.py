"""The imputation score and the completion error (Eslami et al., 5.1.4)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Labels, as_mask
from shapebm.completion.holes import BURN_IN, CHAINS, SWEEPS, Evaluation, cells, impute_cells
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import fit_to_size
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload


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

    model: the model to measure.
    masks: 2-D arrays. Those of another size are fitted to the model's, as in its training.
    chains: the chains for each ninth.
    sweeps: the sweeps of each chain after burn-in. Fewer samples score lower.
    damping: the score takes each label's probability p as damping + (1 - labels * damping) * p.
    seed: makes the result repeatable.
    device: "auto", "cpu", "wgpu[:N]", or a torch device.
    progress: called with the steps done and the steps in all.

    Returns the `imputation_score`, the `completion_error`, and how many `shapes` and `samples`.
    """
    labels, pad = model.geometry.labels, model.card.is_padded
    fitted = [fit_to_size(as_mask(mask, labels), model.size, pad) for mask in masks]
    if not fitted or chains < 1 or sweeps < 1:
        raise ShapeBMError("evaluation needs at least one mask, one chain and one sweep")
    if not 0 <= damping <= 1 / labels:
        raise ShapeBMError(f"the damping must be from 0 to {1 / labels:.3g}, not {damping}")
    job = Workload(len(fitted) * chains, len(cells(*model.size)) * (BURN_IN + sweeps))
    backend, rng = default_backend(model, device, job), np.random.default_rng(seed)
    schedule = chains, BURN_IN, sweeps
    return impute_cells(
        backend, model.mean_shape, np.stack(fitted), *schedule, rng, progress, dampings=[damping]
    )[0]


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
