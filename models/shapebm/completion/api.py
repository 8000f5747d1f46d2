"""Generating whole shapes: free samples, and completions of holes and of stick figures."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arguments import as_count, as_generator
from shapebm.arrays import (
    Flags,
    Floats,
    Labels,
    as_grid_stack,
    checked_labels,
    likeliest,
    marked_pixels,
)
from shapebm.completion.classes import class_evidence, class_mean_shapes, draw_classes
from shapebm.completion.conditioning import (
    StickPredictor,
    clamped_sticks,
    no_field_notice,
    with_stick_field,
)
from shapebm.completion.detail import check_detail, with_detail
from shapebm.completion.holes import BURN_IN, CHAINS, SWEEPS, burn_in_on_holes
from shapebm.errors import ShapeBMError
from shapebm.model import Model, check_model
from shapebm.networks.detail import detail_size
from shapebm.pictures import as_shapes
from shapebm.progress import Progress, no_progress
from shapebm.sampling.annealing import Annealing, reheat_chains, restart_chains
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload
from shapebm.sampling.chains import check_temperature
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segments import pixel_distance_map

_MAX_SAMPLE_PIXELS = 2_000_000_000

_log = logging.getLogger(__name__)


def sample(
    model: Model,
    n: int = 1,
    *,
    evidence: Evidence | None = None,
    temperature: float | None = None,
    reheat: float | None = None,
    raw: bool = False,
    detail: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Draw independent shapes, each from its own annealed chain. Returns uint8 [n, height, width].

    model: the model to sample. Without evidence, a model with classes picks one for each shape.
    n: the number of shapes.
    evidence: clamps and fields on units, shared by all shapes or with one row for each.
    temperature: the final temperature of the annealing; by default 0.7.
    reheat: if given, all shapes come from one chain, which is heated to this temperature and cooled
        again between them. The hotter it is, the more each shape differs from the last.
    raw: return the drawn pixels, and not each pixel's likeliest label under p(v | h1).
    detail: return the same shapes as the model's detail network draws them: larger, with a margin.
    seed: a number or a NumPy generator, which makes the result repeatable on the same back end.
    device: "auto", "cpu", "wgpu", "wgpu:N" or a torch device such as "cuda".
    progress: called with the number of shapes that are done, and their total.
    """
    check_model(model)
    n = as_count(n, "the number of samples")
    if detail:
        check_detail(model, raw)
    limit = _MAX_SAMPLE_PIXELS // math.prod(detail_size(model.size) if detail else model.size)
    if n > limit:
        raise ShapeBMError(f"the number of samples must be from 1 to {limit:,}, not {n}")
    annealing = Annealing()
    if temperature is not None:
        check_temperature(temperature)
        annealing = Annealing(cold=temperature)
    if reheat is not None:
        check_temperature(reheat)
    if evidence:
        evidence.check(model.geometry, n if reheat is None else 1)

    rng = as_generator(seed)
    if reheat is None:
        backend = default_backend(model, device, Workload(n, annealing.sweeps))
        batches = backend.batches(n)
    else:
        backend = default_backend(model, device, Workload(1, n * annealing.sweeps))
        batches = (slice(index, index + 1) for index in range(n))
    shapes = np.empty((n, *model.size), np.uint8)
    sampler, starts, given = None, model.mean_shape, Evidence()
    for batch in batches:
        if sampler and reheat is not None:
            probabilities = reheat_chains(sampler, starts, given, reheat, annealing)
        else:
            sampler = backend.make(batch.stop - batch.start, rng)
            classes = [] if evidence else draw_classes(model, sampler.chains, rng)
            starts = class_mean_shapes(model, classes)
            if model.clusters and not evidence and reheat is None:
                starts = model.clusters.draw(sampler.chains, rng)
            given = evidence.select(batch) if evidence else class_evidence(model, classes)
            probabilities = restart_chains(sampler, starts, given, annealing, rng)
        shapes[batch] = sampler.state().pixels if raw else likeliest(probabilities)
        if not detail:  # which takes longer, and reports the progress itself
            progress(batch.stop, n)
    if detail:
        allowed = evidence.pixels.allowed if evidence else None
        shapes = with_detail(model, shapes, rng, progress, allowed)
    return as_shapes(shapes, model.parts)


def complete(
    model: Model,
    shapes: ArrayLike,
    free: ArrayLike,
    *,
    mean: bool = False,
    raw: bool = False,
    detail: bool = False,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Fill the holes in shapes, and keep their other pixels. Returns uint8 [n, height, width].

    model: the model that fills them.
    shapes: labels at the model's size, [n, height, width] or [height, width].
    free: non-zero in the holes, with the same dimensions. One mask may be given for all shapes.
    mean: return the consensus of many chains, and not one sample.
    raw, detail, seed, device, progress: as in `sample`. A consensus cannot be raw.
    """
    check_model(model)
    _check_mean_or_raw(mean, raw)
    known, holes = _known_pixels(shapes, free, model)
    n = len(known)
    evidence = Evidence(LayerEvidence.clamp(known, holes, model.geometry.labels))
    if detail:
        check_detail(model, raw)
        rng = as_generator(seed)
        coarse = complete(model, known, holes, mean=mean, seed=rng, device=device)
        fine = with_detail(model, coarse, rng, progress, evidence.pixels.allowed)
        return as_shapes(fine, model.parts)
    if not mean:
        return sample(
            model, n, evidence=evidence, raw=raw, seed=seed, device=device, progress=progress
        )

    rng = as_generator(seed)
    backend = default_backend(model, device, Workload(n * CHAINS, BURN_IN + SWEEPS))
    completed, mean_shape = np.empty_like(known), model.mean_shape
    for batch in backend.batches(n, CHAINS):
        sampler = burn_in_on_holes(backend, mean_shape, known[batch], holes[batch], CHAINS, rng)
        completed[batch] = likeliest(_mean_over_chains(sampler.run(SWEEPS), CHAINS))
        progress(batch.stop, n)
    return as_shapes(completed, model.parts)


class StickOptions(NamedTuple):
    """How shapes are drawn around sticks; see `complete_sticks`."""

    clamp_only: bool = False
    build: float = 0
    mean: bool = False
    naturalness: float = 0


def complete_grid_sticks(
    model: Model,
    sticks: Flags,
    options: StickOptions,
    raw: bool,
    detail: bool,
    rng: np.random.Generator,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Labels:
    """Draw a shape around each stick figure; `sticks` and the result are [n, height, width]."""
    _check_mean_or_raw(options.mean, raw)
    if detail:
        check_detail(model, raw)
    evidence = _stick_evidence(model, sticks, _distances_to(sticks), options)
    if raw:
        return sample(
            model,
            len(sticks),
            evidence=evidence,
            raw=raw,
            seed=rng,
            device=device,
            progress=progress,
        )
    coarse_progress = no_progress if detail else progress
    shapes = likeliest(
        draw_with_evidence(model, evidence, len(sticks), options.mean, rng, device, coarse_progress)
    )
    return with_detail(model, shapes, rng, progress, sticks=sticks) if detail else shapes


def draw_with_evidence(
    model: Model,
    evidence: Evidence,
    n: int,
    mean: bool,
    rng: np.random.Generator,
    device: str,
    progress: Progress = no_progress,
) -> Floats:
    """Anneal `n` shapes under `evidence`; returns probabilities, [n, labels, height, width].

    mean: whether to average many chains for each shape, rather than to use one.
    """
    annealing = Annealing()
    chains = CHAINS if mean else 1
    backend = default_backend(model, device, Workload(n * chains, annealing.sweeps))
    drawn = np.empty((n, *model.mean_shape.shape), np.float32)
    for batch in backend.batches(n, chains):
        rows = np.arange(batch.start, batch.stop).repeat(chains)
        sampler = backend.make(len(rows), rng)
        by_chain = restart_chains(sampler, model.mean_shape, evidence.select(rows), annealing, rng)
        drawn[batch] = _mean_over_chains(by_chain, chains)
        progress(batch.stop, n)
    return drawn


def estimate_stick_logits(model: Model, sticks: Flags) -> Floats:
    """The stick field's logits for pictures of sticks, [n, height, width]; zero where empty."""
    return _stick_logits(model, _distances_to(sticks), build=0)


def _distances_to(sticks: Flags) -> list[Floats | None]:
    return [pixel_distance_map(each) if each.any() else None for each in sticks]


def _stick_logits(model: Model, distances: Sequence[Floats | None], build: float) -> Floats:
    logits = np.zeros((len(distances), *model.size), np.float32)
    predictor = StickPredictor(model)
    for row, distance_map in enumerate(distances):
        if distance_map is None:
            continue
        outputs = predictor.predict(distance_map, build)
        if outputs is not None:
            logits[row] = outputs[0]
    return logits


def _stick_evidence(
    model: Model, sticks: Flags, distances: Sequence[Floats | None], options: StickOptions
) -> Evidence:
    evidence = clamped_sticks(sticks, model.geometry.labels)
    if options.clamp_only:
        return evidence
    if model.sticks is None:
        _log.warning("%s", no_field_notice(model))
        return evidence
    return with_stick_field(evidence, _stick_logits(model, distances, options.build))


def _mean_over_chains(probabilities: Floats, chains: int) -> Floats:
    """Average each group of `chains` consecutive rows, which belong to one shape."""
    return np.asarray(probabilities.reshape(-1, chains, *probabilities.shape[1:]).mean(axis=1))


def _check_mean_or_raw(mean: bool, raw: bool) -> None:
    if mean and raw:
        raise ShapeBMError("a consensus shape has no raw pixels; choose mean or raw")


def _known_pixels(shapes: ArrayLike, free: ArrayLike, model: Model) -> tuple[Labels, Flags]:
    """Check the arguments of `complete`; returns the labels, zero in the holes, and the holes."""
    stack = as_grid_stack(shapes, "shapes", model.size)
    holes = marked_pixels(as_grid_stack(free, "free", model.size))
    if len(holes) not in (1, len(stack)):
        raise ShapeBMError(f"there are {len(holes)} free masks for {len(stack)} shapes")
    holes = np.broadcast_to(holes, stack.shape)
    # Values in a hole must not affect the threshold of a soft mask, so replace them by its minimum.
    least = np.where(holes, np.inf, stack).min(axis=(1, 2), keepdims=True)
    filled = np.where(holes, np.where(np.isinf(least), 0, least), stack)
    return checked_labels(filled, model.geometry.labels) * ~holes, holes
