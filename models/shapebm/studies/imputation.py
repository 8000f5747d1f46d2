"""Imputation scores of the ShapeBM and its baselines, with and without damping (Table 2)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapebm.data.shape_set import ShapeSet
from shapebm.errors import ShapeBMError
from shapebm.evaluation import baselines
from shapebm.evaluation.imputation import Evaluation, impute_cells
from shapebm.machines.kinds import FACTOR_ANALYSIS, RBM
from shapebm.model import Card, Model
from shapebm.sampling.backends.choice import default_backend
from shapebm.training.machine import untrained_model
from shapebm.training.plan import Plan
from shapebm.training.whole import trained

MEAN, OURS, PAPER = "mean", "shapebm", "paper"
METHODS = (MEAN, FACTOR_ANALYSIS, RBM, OURS, PAPER)
DAMPINGS = (0.0, 0.001, 0.003, 0.006, 0.01, 0.02, 0.03)

_VALIDATION_SHAPES, _LEAST_STEP = 20, 5
_ARCHITECTURE = ("filters", "top_units", "overlap", "patch_rows", "patch_columns")


@dataclass(frozen=True)
class Row:
    score: float
    damped_score: float
    damping: float  # the best on the validation shapes
    completion_error: float


@dataclass(frozen=True)
class ImputationStudy:
    schedule: tuple[int, int, int]  # chains, sweeps of burn-in, and sweeps
    seed: int | None
    device: str
    tell: Callable[[str], object]

    def rows(
        self,
        shapes: ShapeSet,
        test: ShapeSet,
        methods: Sequence[str],
        preset: str,
        changes: Mapping[str, object],
    ) -> Iterator[tuple[str, Row]]:
        """`preset` and `changes` are our recipe's. The paper's takes only their architecture."""
        plans = {method: _plan(method, shapes.size, preset, changes) for method in methods}
        # Taken evenly, as a test split is: near-duplicates stay on both sides.
        step = max(len(shapes) // _VALIDATION_SHAPES, _LEAST_STEP)
        is_held_out = np.arange(len(shapes)) % step == step - 1
        if not is_held_out.any():
            raise ShapeBMError(f"this needs at least {step} training shapes")
        training, validation = shapes.select(~is_held_out), shapes.select(is_held_out)
        for method, plan in plans.items():
            self.tell(f"Training {method}")
            if method == MEAN:
                model, schedule = untrained_model(training, plan, Card(MEAN)), (1, 1, 1)
            else:
                model, schedule = trained(training, plan, self.seed, self.device), self.schedule
            self.tell(f"Scoring {method}")
            trials = self._scores(model, validation, schedule, DAMPINGS)
            damping = DAMPINGS[int(np.argmax([each.imputation_score for each in trials]))]
            plain, damped = self._scores(model, test, schedule, (0, damping))
            scores = plain.imputation_score, damped.imputation_score
            yield method, Row(*scores, damping, plain.completion_error)

    def _scores(
        self,
        model: Model,
        shapes: ShapeSet,
        schedule: tuple[int, int, int],
        dampings: Sequence[float],
    ) -> list[Evaluation]:
        backend, rng = default_backend(model, self.device), np.random.default_rng(self.seed)
        return impute_cells(
            backend, model.mean_shape, shapes.shapes, *schedule, rng, dampings=dampings
        )


def _plan(method: str, size: tuple[int, int], preset: str, changes: Mapping[str, object]) -> Plan:
    common = {"height": size[0], "width": size[1], "sticks": False}
    if method in baselines.SETTINGS:
        return Plan.of("quick", common | baselines.SETTINGS[method], method)
    if method == PAPER:
        return Plan.of(PAPER, common | {k: v for k, v in changes.items() if k in _ARCHITECTURE})
    if method in (MEAN, OURS):
        return Plan.of(preset, {**common, **changes})
    raise ShapeBMError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
