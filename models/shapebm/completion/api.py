"""Whole shapes from a model: samples, and completions of holes and of stick figures."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Flags, Floats, Labels, checked_labels, likeliest
from shapebm.completion.classes import class_evidence, class_starts, draw_classes
from shapebm.completion.conditioning import (
    StickReader,
    clamped_sticks,
    no_field_notice,
    stick_field,
    with_shape_field,
)
from shapebm.completion.holes import BURN_IN, CHAINS, SWEEPS, burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.sampling.annealing import Annealing, reheated, restart
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload
from shapebm.sampling.chains import check_temperature
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segments import pixel_distance_map

MAX_SAMPLE_PIXELS = 2_000_000_000

_log = logging.getLogger(__name__)


def sample(
    model: Model,
    n: int = 1,
    *,
    evidence: Evidence | None = None,
    temperature: float | None = None,
    reheat: float | None = None,
    raw: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Draw `n` independent shapes, each from its own annealed chain: uint8 [n, height, width].

    `evidence` clamps or nudges units, alike for all shapes or with one row for each. Annealing ends
    at `temperature`. Each pixel is its likeliest label under p(v | h1), or if `raw` the drawn one.
    Without evidence, a model that has classes first draws one for each shape.

    With `reheat`, the shapes follow each other on one chain, which is heated to that temperature
    and cooled again between them. The hotter, the further each step goes.
    """
    most = MAX_SAMPLE_PIXELS // (model.size[0] * model.size[1])
    if not 1 <= n <= most:
        raise ShapeBMError(f"the number of samples must be from 1 to {most:,}, not {n}")
    annealing = Annealing()
    if temperature is not None:
        check_temperature(temperature)
        annealing = Annealing(cold=temperature)
    if reheat is not None:
        check_temperature(reheat)
    if evidence:
        evidence.check(model.geometry, n if reheat is None else 1)

    rng = np.random.default_rng(seed)
    job = Workload(n, annealing.sweeps) if reheat is None else Workload(1, n * annealing.sweeps)
    backend = default_backend(model, device, job)
    shapes = np.empty((n, *model.size), np.uint8)
    sampler, starts, given = None, model.mean_shape, Evidence()
    for batch in backend.batches(n) if reheat is None else (slice(i, i + 1) for i in range(n)):
        if sampler and reheat is not None:
            probabilities = reheated(sampler, starts, given, reheat, annealing)
        else:
            sampler = backend.make(batch.stop - batch.start, rng)
            classes = [] if evidence else draw_classes(model, sampler.chains, rng)
            starts = class_starts(model, classes)
            given = evidence.select(batch) if evidence else class_evidence(model, classes)
            probabilities = restart(sampler, starts, given, annealing, rng)
        shapes[batch] = sampler.state().pixels if raw else likeliest(probabilities)
        progress(batch.stop, n)
    return shapes


def complete(
    model: Model,
    shapes: ArrayLike,
    free: ArrayLike,
    *,
    mean: bool = False,
    raw: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Fill the pixels of `shapes` where `free` is non-zero: uint8 [n, height, width].

    Both are [n, height, width] or [height, width] at the model's size, and one `free` may serve
    all shapes. Each result is one sample, as in `sample`, or if `mean` the consensus of many.
    """
    check_mean_or_raw(mean, raw)
    known, holes = _known_pixels(shapes, free, model.geometry)
    if not mean:
        evidence = Evidence(LayerEvidence.clamp(known, holes, model.geometry.labels))
        return sample(
            model,
            len(known),
            evidence=evidence,
            raw=raw,
            seed=seed,
            device=device,
            progress=progress,
        )

    rng = np.random.default_rng(seed)
    backend = default_backend(model, device, Workload(len(known) * CHAINS, BURN_IN + SWEEPS))
    completed = np.empty_like(known)
    for batch in backend.batches(len(known), CHAINS):
        sampler = burned_in_chains(
            backend, model.mean_shape, known[batch], holes[batch], CHAINS, rng
        )
        probabilities = sampler.run(SWEEPS).reshape(-1, CHAINS, *model.mean_shape.shape)
        completed[batch] = likeliest(probabilities.mean(axis=1))
        progress(batch.stop, len(known))
    return completed


def check_mean_or_raw(mean: bool, raw: bool) -> None:
    if mean and raw:
        raise ShapeBMError("a consensus shape has no raw pixels; choose mean or raw")


def _known_pixels(shapes: ArrayLike, free: ArrayLike, geometry: Geometry) -> tuple[Labels, Flags]:
    stack, holes = np.array(shapes, ndmin=3), np.array(free, ndmin=3) != 0
    for name, array in ("shapes", stack), ("free", holes):
        if array.shape[1:] != geometry.size or not len(array):
            raise ShapeBMError(
                f"{name} has shape {array.shape}, but the model takes "
                f"(n, {geometry.height}, {geometry.width})"
            )
    if len(holes) not in (1, len(stack)):
        raise ShapeBMError(f"there are {len(holes)} free masks for {len(stack)} shapes")
    holes = np.broadcast_to(holes, stack.shape)
    return checked_labels(np.where(holes, 0, stack), geometry.labels), holes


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
    backend = default_backend(model, device, Workload(len(drawn) * CHAINS, annealing.sweeps))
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
    drawn: Flags = checked_labels(np.array(sticks, ndmin=3), 2) != 0
    if drawn.shape[1:] != size or not len(drawn):
        raise ShapeBMError(
            f"sticks has shape {drawn.shape}, but the model takes (n, {size[0]}, {size[1]})"
        )
    return drawn
