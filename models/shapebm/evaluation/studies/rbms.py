"""The studies of RBMs on shapes: recognition from their features, and completion by class."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Labels, likeliest
from shapebm.completion.classes import class_fields
from shapebm.completion.holes import burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.inspection.features import features
from shapebm.machines.kinds import BBP_RBM, RBM, SPARSE_RBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Card, Model
from shapebm.progress import Progress, no_progress
from shapebm.recognition.svm import Accuracy, Classifier, Examples, few_of_each
from shapebm.sampling.backends.choice import default_backend
from shapebm.training.model import MachineTrainer
from shapebm.training.plan import Plan

FEW = (1, 5, 20)
DECAY_FACTORS = (1 / 3, 1, 3)
"""Each method tries the preset's weight decay times these, on the first seed."""

METHODS: dict[str, tuple[str, dict[str, bool]]] = {
    "RBM": (RBM, {}),
    "Sparse RBM": (SPARSE_RBM, {}),
    "Single-task BBP-RBM": (BBP_RBM, {"multi_task": False}),
    "Multi-task BBP-RBM": (BBP_RBM, {"multi_task": True}),
}

CHAINS, SWEEPS = 4, 50


class Splits(NamedTuple):
    training: ShapeSet
    validation: ShapeSet
    test: ShapeSet


@dataclass(frozen=True)
class FeatureRow:
    """Each list has the test accuracy for each seed."""

    method: str
    weight_decay: float | None
    all_labels: list[Accuracy]
    few_labels: dict[int, list[Accuracy]]  # by the number of labelled examples in a class


class FeatureTrial(NamedTuple):
    """An SVM on some features of the three splits."""

    examples: list[Examples]
    classifier: Classifier

    @classmethod
    def of(cls, examples: list[Examples], rows: NDArray[np.intp] | None = None) -> "FeatureTrial":
        training, validation, _ = examples
        return cls(
            examples, Classifier(training if rows is None else training.select(rows), validation)
        )

    def on_test(self) -> Accuracy:
        return self.classifier.accuracy(self.examples[2])


class FeatureStudy:
    def __init__(self, splits: Splits, seeds: range, device: str, tell: Callable[[str], object]):
        if len(splits.training.class_names) < 2:
            raise ShapeBMError("recognition needs training shapes of at least two classes")
        self._splits, self._seeds, self._device, self._tell = splits, seeds, device, tell
        self._classes = [np.array(shapes.class_of_each()) for shapes in splits]
        # Every method gets the same few labels.
        self._few = {
            (count, seed): few_of_each(self._classes[0], count, np.random.default_rng(seed))
            for count in FEW
            for seed in seeds
        }

    def rows(self, preset: str, changes: Mapping[str, object]) -> Iterator[FeatureRow]:
        """Pixels, and then each method, trained here."""
        size = dict(zip(("height", "width"), self._splits.training.size, strict=True))
        plans = {
            name: Plan.of(preset, {**changes, **size, **own}, kind)
            for name, (kind, own) in METHODS.items()
        }
        yield self.given_row("Pixels", None)
        for name, plan in plans.items():
            yield self._trained_row(name, plan)

    def given_row(self, name: str, model: Model | None) -> FeatureRow:
        """Of a model that is already trained, or of the pixels. Seeds only choose the few."""
        self._tell(name)
        examples = self._examples(model)
        few = {
            count: [
                FeatureTrial.of(examples, self._few[count, seed]).on_test() for seed in self._seeds
            ]
            for count in FEW
        }
        return FeatureRow(name, None, [FeatureTrial.of(examples).on_test()], few)

    def _trained_row(self, name: str, plan: Plan) -> FeatureRow:
        plan, first = self._tuned(name, plan)
        row = FeatureRow(name, plan.recipe.weight_decay, [], {count: [] for count in FEW})
        for seed in self._seeds:
            self._tell(f"{name}, seed {seed}")
            trial = first if seed == self._seeds[0] else FeatureTrial.of(self._learned(plan, seed))
            row.all_labels.append(trial.on_test())
            for count in FEW:
                rows, examples = self._few[count, seed], trial.examples
                if plan.settings().get("multi_task"):  # or it would know the labels held back
                    examples = self._learned(plan, seed, labelled=rows)
                row.few_labels[count].append(FeatureTrial.of(examples, rows).on_test())
        return row

    def _tuned(self, name: str, plan: Plan) -> tuple[Plan, FeatureTrial]:
        def tried(factor: float) -> tuple[Plan, FeatureTrial]:
            recipe = replace(plan.recipe, weight_decay=factor * plan.recipe.weight_decay)
            self._tell(f"{name}, weight decay {recipe.weight_decay:.2g}")
            changed = replace(plan, recipe=recipe)
            return changed, FeatureTrial.of(self._learned(changed, self._seeds[0]))

        return max(map(tried, DECAY_FACTORS), key=lambda t: t[1].classifier.validation_accuracy)

    def _learned(
        self, plan: Plan, seed: int, labelled: NDArray[np.intp] | None = None
    ) -> list[Examples]:
        """Shapes that are not `labelled` share one class."""
        shapes = self._splits.training
        if labelled is not None:
            names = np.zeros_like(self._classes[0])
            names[labelled] = self._classes[0][labelled]
            shapes = shapes.with_classes(names.tolist())
        trainer = MachineTrainer(shapes, plan, Card("study", seed=seed), self._device)
        for _ in trainer.run():
            pass
        return self._examples(trainer.model())

    def _examples(self, model: Model | None) -> list[Examples]:
        def described(split: ShapeSet) -> NDArray[np.float32]:
            if model is None:
                return split.shapes.reshape(len(split), -1).astype(np.float32)
            return features(model, split.shapes, device=self._device)

        return list(map(Examples, map(described, self._splits), self._classes))


@dataclass(frozen=True)
class ClassErrors:
    """The shares of freed pixels that the mean completion gets wrong."""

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
    """Shapes lose their top, bottom, left or right half in turn. Wrong classes are random.

    Every hole starts at the mean of all classes, so that only pi differ.
    """
    if not model.classes:
        raise ShapeBMError(f"the model {model.card.name} has no classes; a multi-task BBP-RBM has")
    names = np.array(model.classes)
    is_known = np.isin(shapes.class_of_each(), names)
    if not is_known.any():
        raise ShapeBMError(f"none of the masks is of a class of the model, such as {names[0]}")
    shapes = shapes.select(is_known)
    true = np.array([model.classes.index(name) for name in shapes.class_of_each()])
    wrong = (true + rng.integers(1, len(names), len(true))) % len(names)
    free = _halves(shapes.shapes)
    fields = [class_fields(model, names[rows].tolist()) for rows in (true, wrong)]

    backend, mistakes = default_backend(model, device), np.zeros(3)
    for batch in backend.batches(len(shapes), CHAINS):
        truth = shapes.shapes[batch]
        for place, field in enumerate([fields[0], None, fields[1]]):
            own = None if field is None else field[batch]
            sampler = burned_in_chains(
                backend, model.mean_shape, truth, free[batch], CHAINS, rng, hidden_field=own
            )
            mean = sampler.run(SWEEPS).reshape(-1, CHAINS, *model.mean_shape.shape).mean(axis=1)
            mistakes[place] += (likeliest(mean) != truth).sum()
        progress(batch.stop, len(shapes))
    return ClassErrors(len(shapes), *(mistakes / free.sum()).tolist())


def _halves(shapes: Labels) -> Flags:
    rows, columns = np.indices(shapes.shape[1:])
    top, left = 2 * rows < shapes.shape[1], 2 * columns < shapes.shape[2]
    return np.stack([top, ~top, left, ~left]).take(np.arange(len(shapes)) % 4, axis=0)
