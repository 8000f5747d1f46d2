"""Whole shapes from pictures of stick figures."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Flags, Floats, Labels, as_labels, likeliest
from shapebm.completion.guide import (
    StickReader,
    clamped_sticks,
    no_field_notice,
    stick_field,
    with_shape_field,
)
from shapebm.completion.holes import CHAINS
from shapebm.completion.shapes import check_mean_or_raw, sample
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Job
from shapebm.sticks.segments import pixel_distance_map

_log = logging.getLogger(__name__)


def complete_sticks(
    model: Model,
    sticks: ArrayLike,
    *,
    clamp_only: bool = False,
    mean: bool = False,
    raw: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """One shape around each stick figure: uint8 [n, height, width].

    `sticks` is [n, height, width] or [height, width] at the model's size, and non-zero where drawn.
    `clamp_only` leaves out the learned field, as the paper does. The rest is as in `complete`.
    """
    check_mean_or_raw(mean, raw)
    drawn = _as_sticks(sticks, model.size)
    evidence = clamped_sticks(drawn, model.geometry.labels)
    if not clamp_only and model.sticks is None:
        _log.warning("%s", no_field_notice(model))
    elif not clamp_only:
        evidence = with_shape_field(evidence, stick_field(stick_logits(model, drawn)))
    if not mean:
        return sample(
            model,
            len(drawn),
            evidence=evidence,
            raw=raw,
            seed=seed,
            device=device,
            progress=progress,
        )

    rng, annealing = np.random.default_rng(seed), Annealing()
    backend = default_backend(model, device, Job(len(drawn) * CHAINS, annealing.sweeps))
    completed = np.empty(drawn.shape, np.uint8)
    for batch in backend.batches(len(drawn), CHAINS):
        rows = np.arange(batch.start, batch.stop).repeat(CHAINS)
        sampler = backend.make(len(rows), rng)
        each = restart(sampler, model.mean_shape, evidence.select(rows), annealing, rng)
        completed[batch] = likeliest(each.reshape(-1, CHAINS, *each.shape[1:]).mean(axis=1))
        progress(batch.stop, len(drawn))
    return completed


def stick_logits(model: Model, sticks: Flags) -> Floats:
    """The network's best estimate, [n, height, width]. It is zero where there are no sticks."""
    logits = np.zeros(sticks.shape, np.float32)
    reader = StickReader(model)
    for row in np.flatnonzero(sticks.any(axis=(1, 2))):
        if (read := reader.read(pixel_distance_map(sticks[row]))) is not None:
            logits[row] = read[0]
    return logits


def _as_sticks(sticks: ArrayLike, size: tuple[int, int]) -> Flags:
    drawn: Flags = as_labels(np.array(sticks, ndmin=3), 2) != 0
    if drawn.shape[1:] != size or not len(drawn):
        raise ShapeBMError(
            f"sticks has shape {drawn.shape}, but the model takes (n, {size[0]}, {size[1]})"
        )
    return drawn
