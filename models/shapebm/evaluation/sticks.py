"""How well a shape is recovered from its stick figure. See docs/results.md."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.completion.api import complete_sticks, stick_logits
from shapebm.errors import ShapeBMError
from shapebm.evaluation.baselines import ShapeIndex
from shapebm.evaluation.sample_measures import is_one_piece
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.rigging.figure import Figure
from shapebm.rigging.tracing import jogged, skeleton_of, straight_figure
from shapebm.segments import rasterise

_ROUGH_DRAWS = 10


@dataclass(frozen=True)
class StickScore:
    """How well one method recovers shapes from their stick figures."""

    exact: float  # the mean IoU, from skeletons
    rough: float  # and from rough figures
    one_piece: float  # the share of all completions, of both kinds
    sticks_inside: float  # the share of all stick pixels


def rough_figures(skeletons: Flags, rng: np.random.Generator) -> list[Figure]:
    """A jogged figure of straight bones for each skeleton, and that `_ROUGH_DRAWS` times over."""
    straight = [straight_figure(skeleton) for skeleton in skeletons]
    return [jogged(figure, skeletons.shape[1:], rng) for figure in straight * _ROUGH_DRAWS]


def overlaps(one: Flags, other: Flags) -> np.ndarray:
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
    """Score the model and its rivals by name. Shapes are [n, height, width], at its size."""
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
        methods["field_alone"] = lambda: sticks | (stick_logits(model, sticks) > 0)
    methods["clamping_alone"] = partial(complete, clamp_only=True)
    if training is not None:
        index = ShapeIndex(np.sign(training))
        nearest = [index.chamfer_distances(figure).argmin() for figure in sticks]
        methods["nearest_skeleton"] = lambda: index.shapes[nearest] != 0

    scores = {}
    for name, method in methods.items():
        completed = method() != 0
        ious = overlaps(completed.reshape(-1, *truth.shape), truth)
        scores[name] = StickScore(
            exact=float(ious[0].mean()),
            rough=float(ious[1:].mean()),
            one_piece=float(np.mean([is_one_piece(shape) for shape in completed.view(np.uint8)])),
            sticks_inside=float(completed[sticks].mean()),
        )
        progress(len(scores), len(methods))
    return scores
