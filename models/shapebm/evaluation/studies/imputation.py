"""Imputation scores of the ShapeBM, of its baselines, and of its ablations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.completion.api import sample
from shapebm.completion.holes import Evaluation, impute_cells
from shapebm.errors import ShapeBMError
from shapebm.evaluation import baselines
from shapebm.evaluation.measures import evaluate, measure_samples
from shapebm.inspection.features import features
from shapebm.machines.kinds import FACTOR_ANALYSIS, RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card, Model
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.training.plan import Plan
from shapebm.training.shape_model import train_model, untrained_model

_MEAN, _OURS, _PAPER = "mean", "shapebm", "paper"
IMPUTATION_METHODS = (_MEAN, FACTOR_ANALYSIS, RBM, _OURS, _PAPER)
_DAMPINGS = (0.0, 0.001, 0.003, 0.006, 0.01, 0.02, 0.03)

_VALIDATION_SHAPES, _MIN_STEP = 20, 5
_ARCHITECTURE = ("filters", "top_units", "overlap", "patch_rows", "patch_columns")

WHOLE, FROZEN_TOP = "whole", "frozen-top"
_VARIANTS: dict[str, dict[str, object]] = {
    WHOLE: {},
    "one-layer": {"top_units": 0},
    "no-overlap": {"overlap": 0},
    "finer-grid": {"patch_rows": 4, "patch_columns": 4, "filters": 125},
}
ABLATIONS = (*_VARIANTS, FROZEN_TOP)

_SAMPLES = 400
_FROZEN_POSES, _FOR_EACH_POSE = 4, 12
_CHAINS, _SWEEPS = 10, 100


@dataclass(frozen=True)
class ImputationRow:
    """One method's row of Table 2."""

    score: float
    damped_score: float
    damping: float  # the best on the validation shapes
    completion_error: float


def compare_imputation(
    shapes: ShapeSet,
    test: ShapeSet,
    methods: Sequence[str],
    preset: str,
    changes: Mapping[str, object],
    schedule: tuple[int, int, int],
    seed: int | None,
    device: str,
    report: Callable[[str], object],
) -> Iterator[tuple[str, ImputationRow]]:
    """Train each method, choose its damping on held-out shapes, and score it (Table 2).

    `preset` and `changes` configure the method "shapebm". The method "paper" takes only the
    changes to the architecture.
    schedule: the number of chains, of burn-in sweeps, and of measured sweeps.
    """

    def score(method: str, model: Model, masks: Labels, *dampings: float) -> list[Evaluation]:
        backend, rng = default_backend(model, device), np.random.default_rng(seed)
        steps = (1, 1, 1) if method == _MEAN else schedule
        return impute_cells(backend, model.mean_shape, masks, *steps, rng, dampings=dampings)

    plans = {method: _plan(method, shapes.size, preset, changes) for method in methods}
    # Held out at even steps, like a test split, so near-duplicates fall on both sides here too.
    step = max(len(shapes) // _VALIDATION_SHAPES, _MIN_STEP)
    is_held_out = np.arange(len(shapes)) % step == step - 1
    if not is_held_out.any():
        raise ShapeBMError(f"this needs at least {step} training shapes")
    training, validation = shapes.select(~is_held_out), shapes.select(is_held_out)
    for method, plan in plans.items():
        report(f"Training {method}")
        if method == _MEAN:
            model = untrained_model(training, plan, Card(_MEAN))
        else:
            model = train_model(training, plan, seed, device)
        report(f"Scoring {method}")
        trials = score(method, model, validation.shapes, *_DAMPINGS)
        damping = _DAMPINGS[int(np.argmax([each.imputation_score for each in trials]))]
        plain, damped = score(method, model, test.shapes, 0, damping)
        row = ImputationRow(
            score=plain.imputation_score,
            damped_score=damped.imputation_score,
            damping=damping,
            completion_error=plain.completion_error,
        )
        yield method, row


class Ablation(NamedTuple):
    """One variant of the ShapeBM, with its samples and its measures by name."""

    name: str
    model: Model
    samples: Labels
    figures: dict[str, float]


def run_ablations(
    training: ShapeSet,
    test: ShapeSet,
    preset: str,
    changes: Mapping[str, object],
    seed: int | None,
    device: str,
    report: Callable[[str], object],
) -> Iterator[Ablation]:
    """Train and measure each variant in turn (Figs. 13 to 15). `report` receives status texts."""
    common = {"height": training.size[0], "width": training.size[1], "sticks": False, **changes}
    plans = {name: Plan.of(preset, common | own) for name, own in _VARIANTS.items()}
    for name, plan in plans.items():
        report(f"Training {name}")
        model = train_model(training, plan, seed, device)
        report(f"Measuring {name}")
        scored = evaluate(
            model, test.shapes, chains=_CHAINS, sweeps=_SWEEPS, seed=seed, device=device
        )
        samples = sample(model, _SAMPLES, seed=seed, device=device)
        figures = {"score": scored.imputation_score, "error": scored.completion_error}
        figures |= asdict(measure_samples(samples, training.shapes))
        yield Ablation(name, model, samples, figures | {"seam": seam_ratio(samples)})
        if name == WHOLE and model.geometry.top_units:
            yield _frozen_top(model, training, np.random.default_rng(seed), device)


def seam_ratio(shapes: Labels) -> float:
    """The number of label changes across the two middle lines, relative to the lines beside them.

    It is near 1 for real shapes, and higher if the quarters of a shape do not meet.
    """
    middle = beside = 0.0
    for axis in 1, 2:
        pairs = np.moveaxis(np.diff(shapes, axis=axis) != 0, axis, 0).sum(axis=(1, 2))
        line = len(pairs) // 2
        middle += pairs[line]
        beside += (pairs[line - 1] + pairs[line + 1]) / 2
    return float(middle / max(beside, 1))


def _plan(method: str, size: tuple[int, int], preset: str, changes: Mapping[str, object]) -> Plan:
    common = {"height": size[0], "width": size[1], "sticks": False}
    if method in baselines.BASELINE_SETTINGS:
        return Plan.of("quick", common | baselines.BASELINE_SETTINGS[method], method)
    if method == _PAPER:
        architecture = {name: value for name, value in changes.items() if name in _ARCHITECTURE}
        return Plan.of(_PAPER, common | architecture)
    if method in (_MEAN, _OURS):
        return Plan.of(preset, {**common, **changes})
    raise ShapeBMError(f"the method must be one of {', '.join(IMPUTATION_METHODS)}, not {method!r}")


def _frozen_top(
    model: Model, training: ShapeSet, rng: np.random.Generator, device: str
) -> Ablation:
    """Sample with h2 clamped to its values for a few training shapes.

    The variety is measured among the samples that share one h2.
    """
    poses = training.subsample(_FROZEN_POSES).shapes
    tops = (features(model, poses, layer=2, device=device) > 0.5).astype(np.uint8)
    evidence = Evidence(top=LayerEvidence.clamp(tops.repeat(_FOR_EACH_POSE, axis=0)))
    samples = sample(model, len(poses) * _FOR_EACH_POSE, evidence=evidence, seed=rng, device=device)
    within = [measure_samples(each, poses).variety for each in np.split(samples, len(poses))]
    return Ablation(FROZEN_TOP, model, samples, {"variety": float(np.mean(within))})
