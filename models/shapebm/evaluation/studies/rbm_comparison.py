"""Do a multi-task BBP-RBM's features beat those of other RBMs, when all are tuned equally?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapebm.evaluation.studies.rbms import ShapeSplits, tune_svm
from shapebm.inspection.features import features
from shapebm.machines.kinds import BBP_RBM, RBM, SPARSE_RBM
from shapebm.model import Card
from shapebm.recognition.svm import shuffled_by_class
from shapebm.training.plan import Plan
from shapebm.training.shape_model import MachineTrainer


class Condition(NamedTuple):
    """The size of the machines, and the data that they learn from."""

    units: int
    labels: int | None = None  # labelled shapes in each class; None for all
    has_unlabelled: bool = True  # whether the machine also learns from the unlabelled shapes


CONDITIONS = {
    "all-labels": Condition(500),
    "few-labels": Condition(500, labels=5),
    "few-units": Condition(50, labels=5, has_unlabelled=False),
    "many-units": Condition(2000, labels=5, has_unlabelled=False),
}
COMPARED = RBM, SPARSE_RBM, BBP_RBM

# Settings are drawn log-uniformly from these ranges.
_SHARED_RANGES = {
    "learning_rate": (1e-3, 1e-2),
    "weight_decay": (3e-4, 1e-2),
    "weight_sparsity": (1e-3, 5e-2),
}
_OWN_RANGES: dict[str, dict[str, tuple[float, float]]] = {
    RBM: {},
    SPARSE_RBM: {"sparsity_target": (0.03, 0.3), "sparsity_cost": (1, 30)},
    BBP_RBM: {"beta": (0.3, 10), "least_pi": (1e-4, 1e-1)},
}
_BIAS_RANGE = (-5.0, -1.0)
_FIXED = {
    "updates": 1000,
    "sweeps": 1,
    "restart_share": 0.1,
    # These improve samples and make filters readable. The paper uses none of them.
    "part_radius": 0,
    "annealed_chains": 0,
    "weight_smoothing": 0,
}


@dataclass(frozen=True)
class TunedResult:
    """One kind's best settings, and the accuracies of new seeds with them."""

    settings: dict[str, float]
    validation: list[float]
    test: list[float]


class Lead(NamedTuple):
    """The mean difference between two kinds over the seeds, and its standard error."""

    mean: float
    standard_error: float

    @classmethod
    def of(cls, ours: list[float], theirs: list[float]) -> "Lead":
        """Seeds are paired, since a seed chooses the same labelled shapes for every kind."""
        differences = np.subtract(ours, theirs)
        error = differences.std(ddof=1) / np.sqrt(len(differences))
        return cls(float(differences.mean()), float(error))


@dataclass(frozen=True)
class Comparison:
    """Tunes each kind by random search on the validation split, and then tests it.

    changes: settings that every machine gets, and that are not tuned.
    """

    splits: ShapeSplits
    trials: int
    seeds: range
    changes: Mapping[str, object]
    device: str
    report: Callable[[str], object]

    def tuned(self, kind: str, condition: Condition) -> TunedResult:
        """Choose the best of the random settings on a spare seed, and test them on `seeds`."""

        def validation_accuracy(trial: int) -> float:
            self.report(f"{kind}, trial {trial + 1} of {self.trials}")
            return self.accuracies(kind, condition, draw_settings(kind, trial), self.seeds.stop)[0]

        best = draw_settings(kind, max(range(self.trials), key=validation_accuracy))
        result = TunedResult(best, [], [])
        for seed in self.seeds:
            self.report(f"{kind}, seed {seed}")
            validation, test = self.accuracies(kind, condition, best, seed)
            result.validation.append(validation)
            result.test.append(test)
        return result

    def accuracies(
        self, kind: str, condition: Condition, settings: Mapping[str, float], seed: int
    ) -> tuple[float, float]:
        """Train a machine, and return the validation and test accuracies of an SVM on its units."""
        shapes = self.splits.training
        names = np.array(shapes.class_of_each())
        is_labelled = np.zeros(len(shapes), bool)
        for rows in shuffled_by_class(names, np.random.default_rng(seed)):
            is_labelled[rows[: condition.labels]] = True
        # The unlabelled shapes share one class, so that no machine sees the labels held back.
        given = shapes.with_classes(np.where(is_labelled, names, "unlabelled").tolist())
        if not condition.has_unlabelled:
            given = given.select(is_labelled)
        grid = {"height": shapes.size[0], "width": shapes.size[1], "filters": condition.units}
        plan = Plan.of("quick", {**_FIXED, **settings, **grid, **self.changes}, kind)
        model = MachineTrainer(given, plan, Card("study", seed=seed), self.device).train()

        inputs = [
            shapes.shapes[is_labelled],
            self.splits.validation.shapes,
            self.splits.test.shapes,
        ]
        classes = [
            names[is_labelled],
            np.array(self.splits.validation.class_of_each()),
            np.array(self.splits.test.class_of_each()),
        ]
        values = [features(model, each, device=self.device) for each in inputs]
        validation, test = tune_svm(values, classes)
        return validation.overall, test.overall


def draw_settings(kind: str, trial: int) -> dict[str, float]:
    """The random settings of one trial. Shared settings get the same values for every kind."""
    rng = np.random.default_rng(trial)
    settings = {"first_hidden_bias": round(rng.uniform(*_BIAS_RANGE), 1)}
    for name, ends in (_SHARED_RANGES | _OWN_RANGES[kind]).items():
        settings[name] = float(f"{np.exp(rng.uniform(*np.log(ends))):.2g}")
    return settings
