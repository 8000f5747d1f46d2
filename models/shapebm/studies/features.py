"""Recognition from the features of each kind of RBM, as in Table 1 of Mittelman et al."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.data.shape_set import ShapeSet
from shapebm.errors import ShapeBMError
from shapebm.evaluation.recognition import Accuracy, Classifier, Examples, few_of_each
from shapebm.inspection.features import features
from shapebm.machines.kinds import BBP_RBM, RBM, SPARSE_RBM
from shapebm.model import Card, Model
from shapebm.training.machine import MachineTrainer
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


class Splits(NamedTuple):
    training: ShapeSet
    validation: ShapeSet
    test: ShapeSet


@dataclass(frozen=True)
class Row:
    """Each list has the test accuracy for each seed."""

    method: str
    weight_decay: float | None
    all_labels: list[Accuracy]
    few_labels: dict[int, list[Accuracy]]  # by the number of labelled examples in a class


class Trial(NamedTuple):
    """An SVM on some features of the three splits."""

    examples: list[Examples]
    classifier: Classifier

    @classmethod
    def of(cls, examples: list[Examples], rows: NDArray[np.intp] | None = None) -> "Trial":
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

    def rows(self, preset: str, changes: Mapping[str, object]) -> Iterator[Row]:
        """Pixels, and then each method, trained here."""
        size = dict(zip(("height", "width"), self._splits.training.size, strict=True))
        plans = {
            name: Plan.of(preset, {**changes, **size, **own}, kind)
            for name, (kind, own) in METHODS.items()
        }
        yield self.given_row("Pixels", None)
        for name, plan in plans.items():
            yield self._trained_row(name, plan)

    def given_row(self, name: str, model: Model | None) -> Row:
        """Of a model that is already trained, or of the pixels. Seeds only choose the few."""
        self._tell(name)
        examples = self._examples(model)
        few = {
            count: [Trial.of(examples, self._few[count, seed]).on_test() for seed in self._seeds]
            for count in FEW
        }
        return Row(name, None, [Trial.of(examples).on_test()], few)

    def _trained_row(self, name: str, plan: Plan) -> Row:
        plan, first = self._tuned(name, plan)
        row = Row(name, plan.recipe.weight_decay, [], {count: [] for count in FEW})
        for seed in self._seeds:
            self._tell(f"{name}, seed {seed}")
            trial = first if seed == self._seeds[0] else Trial.of(self._learned(plan, seed))
            row.all_labels.append(trial.on_test())
            for count in FEW:
                rows, examples = self._few[count, seed], trial.examples
                if plan.settings().get("multi_task"):  # or it would know the labels held back
                    examples = self._learned(plan, seed, labelled=rows)
                row.few_labels[count].append(Trial.of(examples, rows).on_test())
        return row

    def _tuned(self, name: str, plan: Plan) -> tuple[Plan, Trial]:
        def tried(factor: float) -> tuple[Plan, Trial]:
            recipe = replace(plan.recipe, weight_decay=factor * plan.recipe.weight_decay)
            self._tell(f"{name}, weight decay {recipe.weight_decay:.2g}")
            changed = replace(plan, recipe=recipe)
            return changed, Trial.of(self._learned(changed, self._seeds[0]))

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
