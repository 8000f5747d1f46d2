"""Measures of a model: imputation (Eslami et al., 5.1.4), samples, and stick figures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import ArrayLike

from shapebm.arguments import Paths, as_count, as_generator
from shapebm.arrays import Flags, Labels, as_mask
from shapebm.completion.api import estimate_stick_logits
from shapebm.completion.holes import (
    BURN_IN,
    CHAINS,
    SWEEPS,
    Evaluation,
    imputation_cells,
    impute_cells,
)
from shapebm.errors import ShapeBMError
from shapebm.evaluation.baselines import ShapeIndex
from shapebm.masks.given import given_masks
from shapebm.model import Model, check_model
from shapebm.progress import Progress, no_progress
from shapebm.resampling import fit_to_size
from shapebm.rigging.figure import Figure
from shapebm.rigging.tracing import jitter_joints, skeleton_of, straight_figure
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload
from shapebm.segments import rasterise
from shapebm.sketching.completion import complete_sticks

MEASURED_SAMPLES = 1000

_ROUGH_DRAWS = 10  # rough figures for each skeleton


def evaluate(
    model: Model,
    masks: Iterable[ArrayLike] | Paths,
    *,
    chains: int = CHAINS,
    sweeps: int = SWEEPS,
    damping: float = 0.0,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Evaluation:
    """Hide each ninth of each mask in turn, and measure how well the model predicts it.

    model: the model to measure.
    masks: 2-D arrays, or paths; of a data set with splits, the test split is read. Masks of another
        size are fitted to the model's size, as in its training.
    chains: the chains for each ninth.
    sweeps: the sweeps of each chain after burn-in. Fewer samples score lower.
    damping: the score takes each label's probability p as damping + (1 - labels * damping) * p.
    seed: makes the result repeatable.
    device: "auto", "cpu", "wgpu[:N]", or a torch device.
    progress: called with the steps done and the steps in all.

    Returns the `imputation_score`, the `completion_error`, and how many `shapes` and `samples`.
    """
    check_model(model)
    chains, sweeps = as_count(chains, "chains"), as_count(sweeps, "sweeps")
    labels, pad = model.geometry.labels, model.card.is_padded
    fitted = [
        fit_to_size(as_mask(mask, labels), model.size, pad) for mask in given_masks(masks, "test")
    ]
    if not fitted:
        raise ShapeBMError("evaluation needs at least one mask")
    if not 0 <= damping <= 1 / labels:
        raise ShapeBMError(f"the damping must be from 0 to {1 / labels:.3g}, not {damping}")
    job = Workload(len(fitted) * chains, len(imputation_cells(*model.size)) * (BURN_IN + sweeps))
    backend, rng = default_backend(model, device, job), as_generator(seed)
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
        for cell in imputation_cells(*shape.shape):
            inside = differs[:, *cell].sum(axis=(1, 2))
            wrong += int(inside[np.argmin(overall - inside)])
    return wrong / shapes.size


@dataclass(frozen=True)
class SampleMeasures:
    """Whether samples are connected, detailed, new and varied, which imputation does not show."""

    one_piece: float  # the share whose largest 8-connected part holds 98% of the area
    outline: float  # the mean number of 4-neighbour pairs with different labels
    novelty: float  # the median Hamming distance to the nearest training shape
    variety: float  # the mean Hamming distance between samples


def measure_samples(samples: Labels, training_shapes: Labels) -> SampleMeasures:
    """Measure samples against the training shapes. Both are [n, height, width], at one size."""
    flat, training = (shapes.reshape(len(shapes), -1) for shapes in (samples, training_shapes))
    pixels, distance = flat.shape[1], scipy.spatial.distance
    unlike_pairs = sum(np.count_nonzero(np.diff(samples, axis=axis)) for axis in (1, 2))
    return SampleMeasures(
        one_piece=float(np.mean([is_one_piece(shape) for shape in samples])),
        outline=float(unlike_pairs / len(samples)),
        novelty=float(np.median(distance.cdist(flat, training, "hamming").min(axis=1)) * pixels),
        variety=float(distance.pdist(flat, "hamming").mean() * pixels),
    )


def is_one_piece(shape: Labels) -> bool:
    """Whether the largest 8-connected piece holds 98% of a shape's area."""
    pieces, count = scipy.ndimage.label(shape, structure=np.ones((3, 3), bool))
    areas = np.bincount(pieces.ravel())[1:]
    return bool(count and areas.max() >= 0.98 * areas.sum())


@dataclass(frozen=True)
class StickScore:
    """How well one method recovers shapes from their stick figures."""

    exact: float  # the mean IoU, from skeletons
    rough: float  # the mean IoU, from rough figures
    one_piece: float  # the fraction of all completions that are in one piece
    sticks_inside: float  # the fraction of all stick pixels that lie inside their completion


def rough_figures(skeletons: Flags, rng: np.random.Generator) -> list[Figure]:
    """A jittered figure of straight bones for each skeleton, repeated `_ROUGH_DRAWS` times."""
    straight = [straight_figure(skeleton) for skeleton in skeletons]
    return [jitter_joints(figure, skeletons.shape[1:], rng) for figure in straight * _ROUGH_DRAWS]


def intersection_over_union(one: Flags, other: Flags) -> np.ndarray:
    """Intersection over union, over the last two axes."""
    return np.asarray((one & other).sum(axis=(-2, -1)) / (one | other).sum(axis=(-2, -1)))


def measure_sticks(
    model: Model,
    shapes: Labels,
    training: Labels | None = None,
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> dict[str, StickScore]:
    """Score the model and the baselines, by name. Shapes are [n, height, width], at its size."""
    truth = shapes[shapes.any(axis=(1, 2))] != 0
    if not len(truth):
        raise ShapeBMError("every mask is empty at the model's size")
    rng = np.random.default_rng(seed)
    skeletons = np.stack([skeleton_of(shape) for shape in truth])
    rough = [rasterise(figure.segments, model.size) for figure in rough_figures(skeletons, rng)]
    sticks = np.concatenate([skeletons, rough])

    complete = partial(complete_sticks, model, sticks, seed=rng, device=device)
    methods: dict[str, Callable[[], Labels | Flags]] = {}
    if model.sticks is not None:
        methods["shapebm"] = complete
        methods["field_alone"] = lambda: sticks | (estimate_stick_logits(model, sticks) > 0)
    methods["clamping_alone"] = partial(complete, clamp_only=True)
    if training is not None:
        index = ShapeIndex(np.sign(training))
        nearest = [index.chamfer_distances(figure).argmin() for figure in sticks]
        methods["nearest_skeleton"] = lambda: index.shapes[nearest] != 0

    scores = {}
    for name, method in methods.items():
        completed = method() != 0
        ious = intersection_over_union(completed.reshape(-1, *truth.shape), truth)
        scores[name] = StickScore(
            exact=float(ious[0].mean()),
            rough=float(ious[1:].mean()),
            one_piece=float(np.mean([is_one_piece(shape) for shape in completed.view(np.uint8)])),
            sticks_inside=float(completed[sticks].mean()),
        )
        progress(len(scores), len(methods))
    return scores
