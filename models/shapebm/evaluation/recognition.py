"""How well a linear SVM tells classes apart from their features."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats

COSTS = (0.02, 0.1, 0.5)
"""The values of the SVM's C among which validation data choose."""


class Examples(NamedTuple):
    features: Floats  # [n, features]
    classes: NDArray[np.str_]  # [n]

    def select(self, rows: NDArray[np.intp]) -> Self:
        return type(self)(self.features[rows], self.classes[rows])


class Accuracy(NamedTuple):
    overall: float
    per_class: float  # the mean of each class's own

    @classmethod
    def of(cls, guesses: NDArray[Any], classes: NDArray[Any]) -> Self:
        is_right = guesses == classes
        each = [is_right[classes == name].mean() for name in np.unique(classes)]
        return cls(float(is_right.mean()), float(np.mean(each)))


class Classifier:
    """scikit-learn's `LinearSVC`, with the C that gets most of `validation` right."""

    def __init__(
        self, training: Examples, validation: Examples, costs: Sequence[float] = COSTS
    ) -> None:
        fitted = [_fitted(training, cost) for cost in costs]
        scores = [svm.score(*validation) for svm in fitted]
        best = int(np.argmax(scores))
        self.cost, self.validation_accuracy = costs[best], float(scores[best])
        self._svm = fitted[best]

    def accuracy(self, examples: Examples) -> Accuracy:
        return Accuracy.of(self._svm.predict(examples.features), examples.classes)


def few_of_each(
    classes: NDArray[np.str_], count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """The rows of `count` examples of each class, or of all that it has."""
    rows = [rng.permutation(np.flatnonzero(classes == name))[:count] for name in np.unique(classes)]
    return np.sort(np.concatenate(rows))


def _fitted(training: Examples, cost: float) -> Any:
    from sklearn.svm import LinearSVC

    with warnings.catch_warnings():
        # With one example a class, scikit-learn suspects a regression.
        warnings.filterwarnings("ignore", "The number of unique classes")
        # The dual solver reaches the same optimum as the primal, and sooner.
        return LinearSVC(C=cost, dual=True, tol=0.01, max_iter=10_000, random_state=0).fit(
            *training
        )
