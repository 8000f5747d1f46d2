"""The studies of RBMs on shapes: recognition from their features, and completion by class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.completion.classes import class_fields
from shapebm.completion.holes import burn_in_on_holes
from shapebm.errors import ShapeBMError
from shapebm.inspection.features import features
from shapebm.machines.kinds import BBP_RBM, RBM, SPARSE_RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card, Model
from shapebm.progress import Progress, no_progress
from shapebm.recognition.svm import Accuracy, fit_each_cost, shuffled_by_class
from shapebm.sampling.backends.choice import default_backend
from shapebm.training.plan import Plan
from shapebm.training.shape_model import MachineTrainer

_FEW_LABELS = (1, 5, 20)
_DECAY_FACTORS = (1 / 3, 1, 3)
"""Each method tries the preset's weight decay times each of these, on the first seed."""

_METHODS: dict[str, tuple[str, dict[str, bool]]] = {
    "RBM": (RBM, {}),
    "Sparse RBM": (SPARSE_RBM, {}),
    "Single-task BBP-RBM": (BBP_RBM, {"multi_task": False}),
    "Multi-task BBP-RBM": (BBP_RBM, {"multi_task": True}),
}
_SVM_COSTS = (0.02, 0.1, 0.5)
_CHAINS, _SWEEPS = 4, 50


class ShapeSplits(NamedTuple):
    training: ShapeSet
    validation: ShapeSet
    test: ShapeSet


@dataclass(frozen=True)
class FeatureRow:
    """One method's test accuracies. Each list has an entry for each seed."""

    method: str
    weight_decay: float | None
    all_labels: list[Accuracy]
    few_labels: dict[int, list[Accuracy]]  # by the number of labelled examples in a class


class _Trial(NamedTuple):
    """The features of the three splits, and the accuracies of the best SVM on them."""

    features: list[Floats]
    validation: float
    test: Accuracy


def tune_svm(
    values: Sequence[Floats], classes: Sequence[NDArray[np.str_]]
) -> tuple[Accuracy, Accuracy]:
    """Choose an SVM's cost on the validation split; return its validation and test accuracies.

    values, classes: the features and the class names of the training, validation and test splits.
    """
    names, numbers = np.unique(classes[0], return_inverse=True)
    results = []
    for svm in fit_each_cost(values[0], numbers, _SVM_COSTS):
        validation = Accuracy.of(names[svm.predict(values[1])], classes[1])
        test = Accuracy.of(names[svm.predict(values[2])], classes[2])
        results.append((validation, test))
    return max(results, key=lambda result: result[0].overall)


class FeatureStudy:
    """Scores a linear SVM on the pixels of shapes, and on the features of each kind of RBM."""

    def __init__(
        self, splits: ShapeSplits, seeds: range, device: str, report: Callable[[str], object]
    ) -> None:
        self._splits, self._seeds, self._device, self._report = splits, seeds, device, report
        self._classes = [np.array(shapes.class_of_each()) for shapes in splits]
        # The labelled rows, by labels a class and by seed. Every method gets the same ones.
        self._labelled_rows: dict[tuple[int, int], NDArray[np.intp]] = {}
        for seed in seeds:
            shuffled = shuffled_by_class(self._classes[0], np.random.default_rng(seed))
            for count in _FEW_LABELS:
                chosen = np.concatenate([rows[:count] for rows in shuffled])
                self._labelled_rows[count, seed] = np.sort(chosen)

    def rows(self, preset: str, changes: Mapping[str, object]) -> Iterator[FeatureRow]:
        """Score the pixels, and then train and score each method."""
        size = dict(zip(("height", "width"), self._splits.training.size, strict=True))
        # A BBP-RBM's own preset aims at readable filters, and would confound the comparison.
        shared = asdict(Plan.of(preset, {}, RBM).recipe)
        plans = {
            name: Plan.of(preset, {**shared, **changes, **size, **own}, kind)
            for name, (kind, own) in _METHODS.items()
        }
        yield self.given_row("Pixels", None)
        for name, plan in plans.items():
            yield self._trained_row(name, plan)

    def given_row(self, name: str, model: Model | None) -> FeatureRow:
        """Score a trained model, or the pixels if it is None. Seeds only choose the few labels."""
        self._report(name)
        values = self._features(model)
        few = {
            count: [
                self._trial(values, self._labelled_rows[count, seed]).test for seed in self._seeds
            ]
            for count in _FEW_LABELS
        }
        return FeatureRow(name, None, [self._trial(values).test], few)

    def _trained_row(self, name: str, plan: Plan) -> FeatureRow:
        plan, first = self._tune_decay(name, plan)
        row = FeatureRow(name, plan.recipe.weight_decay, [], {count: [] for count in _FEW_LABELS})
        for seed in self._seeds:
            self._report(f"{name}, seed {seed}")
            trial = first if seed == self._seeds[0] else self._trial(self._learn(plan, seed))
            row.all_labels.append(trial.test)
            for count in _FEW_LABELS:
                rows, values = self._labelled_rows[count, seed], trial.features
                if plan.settings().get("multi_task"):  # retrain without the labels held back
                    values = self._learn(plan, seed, labelled=rows)
                row.few_labels[count].append(self._trial(values, rows).test)
        return row

    def _tune_decay(self, name: str, plan: Plan) -> tuple[Plan, _Trial]:
        def try_factor(factor: float) -> tuple[Plan, _Trial]:
            recipe = replace(plan.recipe, weight_decay=factor * plan.recipe.weight_decay)
            self._report(f"{name}, weight decay {recipe.weight_decay:.2g}")
            changed = replace(plan, recipe=recipe)
            return changed, self._trial(self._learn(changed, self._seeds[0]))

        return max(map(try_factor, _DECAY_FACTORS), key=lambda pair: pair[1].validation)

    def _learn(
        self, plan: Plan, seed: int, labelled: NDArray[np.intp] | None = None
    ) -> list[Floats]:
        """Train a machine, and return its features. Shapes not `labelled` share one class."""
        shapes = self._splits.training
        if labelled is not None:
            names = np.zeros_like(self._classes[0])
            names[labelled] = self._classes[0][labelled]
            shapes = shapes.with_classes(names.tolist())
        trainer = MachineTrainer(shapes, plan, Card("study", seed=seed), self._device)
        return self._features(trainer.train())

    def _features(self, model: Model | None) -> list[Floats]:
        if model is None:
            return [each.shapes.reshape(len(each), -1).astype(np.float32) for each in self._splits]
        return [features(model, each.shapes, device=self._device) for each in self._splits]

    def _trial(self, values: list[Floats], rows: NDArray[np.intp] | slice = slice(None)) -> _Trial:
        """Tune and test an SVM that is fitted to the given `rows` of the training split."""
        validation, test = tune_svm(
            [values[0][rows], *values[1:]], [self._classes[0][rows], *self._classes[1:]]
        )
        return _Trial(values, validation.overall, test)


@dataclass(frozen=True)
class ClassErrors:
    """The fractions of hidden pixels that the mean completion gets wrong."""

    shapes: int
    true_class: float
    no_class: float
    wrong_class: float


def class_errors(
    model: Model,
    shapes: ShapeSet,
    rng: np.random.Generator,
    device: str = "auto",
    progress: Progress = no_progress,
) -> ClassErrors:
    """Complete half of each shape under its own class, under none, and under a random wrong one.

    Shapes lose their top, bottom, left or right half in turn. Every hole starts at the mean of all
    classes, so that the three conditions differ only in pi.
    """
    if not (model.priors and model.classes):
        raise ShapeBMError(f"the model {model.card.name} has no classes; use a multi-task BBP-RBM")
    names = np.array(model.classes)
    is_known = np.array([model.find_class(name) is not None for name in shapes.class_of_each()])
    if not is_known.any():
        raise ShapeBMError(f"none of the masks is of a class of the model, such as {names[0]}")
    shapes = shapes.select(is_known)
    true = np.array([model.priors.row(name) for name in shapes.class_of_each()])
    wrong = (true + rng.integers(1, len(names), len(true))) % len(names)
    free = _halves(shapes.shapes)
    true_field = class_fields(model, names[true].tolist())
    wrong_field = class_fields(model, names[wrong].tolist())

    backend, mistakes = default_backend(model, device), np.zeros(3)
    for batch in backend.batches(len(shapes), _CHAINS):
        truth = shapes.shapes[batch]
        for place, field in enumerate([true_field, None, wrong_field]):
            own = None if field is None else field[batch]
            sampler = burn_in_on_holes(
                backend, model.mean_shape, truth, free[batch], _CHAINS, rng, hidden_field=own
            )
            mean = sampler.run(_SWEEPS).reshape(-1, _CHAINS, *model.mean_shape.shape).mean(axis=1)
            mistakes[place] += (likeliest(mean) != truth).sum()
        progress(batch.stop, len(shapes))
    return ClassErrors(len(shapes), *(mistakes / free.sum()).tolist())


def _halves(shapes: Labels) -> Flags:
    """A hole for each shape: the top, bottom, left and right half in turn."""
    rows, columns = np.indices(shapes.shape[1:])
    top, left = 2 * rows < shapes.shape[1], 2 * columns < shapes.shape[2]
    return np.stack([top, ~top, left, ~left]).take(np.arange(len(shapes)) % 4, axis=0)
