"""What the top layer, the overlap and the grid of patches each do (Figs. 13 to 15)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.completion.shapes import sample
from shapebm.data.shape_set import ShapeSet
from shapebm.evaluation.imputation import evaluate
from shapebm.evaluation.sample_measures import measure_samples
from shapebm.inspection.features import features
from shapebm.model import Model
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.training.plan import Plan
from shapebm.training.whole import trained

WHOLE, FROZEN_TOP = "whole", "frozen-top"
VARIANTS: dict[str, dict[str, object]] = {
    WHOLE: {},
    "one-layer": {"top_units": 0},
    "no-overlap": {"overlap": 0},
    "finer-grid": {"patch_rows": 4, "patch_columns": 4, "filters": 125},
}

_SAMPLES = 400
_FROZEN_POSES, _FOR_EACH_POSE = 4, 12
_CHAINS, _SWEEPS = 10, 100


class Outcome(NamedTuple):
    name: str
    model: Model
    samples: Labels
    figures: dict[str, float]


def ablations(
    training: ShapeSet,
    test: ShapeSet,
    preset: str,
    changes: Mapping[str, object],
    seed: int | None,
    device: str,
    tell: Callable[[str], object],
) -> Iterator[Outcome]:
    common = {"height": training.size[0], "width": training.size[1], "sticks": False, **changes}
    plans = {name: Plan.of(preset, common | own) for name, own in VARIANTS.items()}
    for name, plan in plans.items():
        tell(f"Training {name}")
        model = trained(training, plan, seed, device)
        tell(f"Measuring {name}")
        scored = evaluate(
            model, test.shapes, chains=_CHAINS, sweeps=_SWEEPS, seed=seed, device=device
        )
        samples = sample(model, _SAMPLES, seed=seed, device=device)
        figures = {"score": scored.imputation_score, "error": scored.completion_error}
        figures |= asdict(measure_samples(samples, training.shapes))
        yield Outcome(name, model, samples, figures | {"seam": seam(samples)})
        if name == WHOLE and model.geometry.top_units:
            yield _frozen_top(model, training, np.random.default_rng(seed), device)


def seam(shapes: Labels) -> float:
    """Unlike pairs across the two middle lines, over those across the lines beside them.

    It is near 1 for real shapes, and higher if the quarters of a shape do not meet.
    """
    middle = beside = 0.0
    for axis in 1, 2:
        pairs = np.moveaxis(np.diff(shapes, axis=axis) != 0, axis, 0).sum(axis=(1, 2))
        line = len(pairs) // 2
        middle, beside = middle + pairs[line], beside + (pairs[line - 1] + pairs[line + 1]) / 2
    return float(middle / max(beside, 1))


def _frozen_top(model: Model, training: ShapeSet, rng: np.random.Generator, device: str) -> Outcome:
    """h2 is held at what a few training shapes give it. Variety is that within each of those."""
    poses = training.spread(_FROZEN_POSES).shapes
    tops = (features(model, poses, layer=2, device=device) > 0.5).astype(np.uint8)
    evidence = Evidence(top=LayerEvidence.clamp(tops.repeat(_FOR_EACH_POSE, axis=0)))
    samples = sample(model, len(poses) * _FOR_EACH_POSE, evidence=evidence, seed=rng, device=device)
    within = [measure_samples(each, poses).variety for each in np.split(samples, len(poses))]
    return Outcome(FROZEN_TOP, model, samples, {"variety": float(np.mean(within))})
