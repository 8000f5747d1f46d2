"""Linear SVMs, and how well they tell classes apart from features.

The objective is that of scikit-learn's `LinearSVC`, which fits one class at a time. Here all
share each matrix product, and each cost starts from the solution of the one before.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Flags, Floats
from shapebm.recognition.network import LinearClassifier

FEW_SHOT_COSTS = (0.02, 0.1, 0.5)
"""The values of the SVM's C among which validation data choose."""

COSTS = (0.05, 0.15, 0.5, 1.5, 5.0, 15.0, 50.0)
"""Of features that are centred, and scaled together to a mean squared length of 1."""

_UNTUNED_COST = 1.5
_BALANCE = 0.65  # a class's own examples weigh its rarity to this power
_MAX_STEPS, _TOLERANCE = 100, 1e-5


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
        self, training: Examples, validation: Examples, costs: Sequence[float] = FEW_SHOT_COSTS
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


class Tuned(NamedTuple):
    classifier: LinearClassifier
    cost: float
    validation: float | None  # its merit on the held-out rows, before it was refitted on all


def fit_classes(features: Floats, classes: NDArray[np.intp], held_out: Flags) -> Tuned:
    """One against the rest. The merit is the mean of the overall and the per-class accuracy."""

    def merit(scores: Floats) -> float:
        return sum(Accuracy.of(scores.argmax(axis=1), classes[held_out])) / 2

    return fit_tuned(features, classes[:, None] == np.arange(classes.max() + 1), held_out, merit)


def fit_tuned(
    features: Floats, targets: Flags, held_out: Flags, merit: Callable[[Floats], float]
) -> Tuned:
    """targets: [n, tasks]. Costs rise until the `merit` of the held-out scores has fallen twice."""
    inputs = torch.tensor(features)
    centre = inputs.mean(dim=0)
    scale = float(inputs.sub_(centre).norm(dim=1).square().mean().sqrt()) or 1.0
    inputs /= scale
    labels = torch.from_numpy(targets)
    solution = inputs.new_zeros(targets.shape[1], inputs.shape[1] + 1)
    best_cost, best_merit, best_solution = _UNTUNED_COST, None, solution
    if held_out.any() and not held_out.all():
        training, validation = (inputs[torch.from_numpy(rows)] for rows in (~held_out, held_out))
        for cost in COSTS:
            solution = solve(training, labels[~torch.from_numpy(held_out)], cost, solution)
            value = merit(_scores(validation, solution).numpy())
            if best_merit is None or value >= best_merit:
                best_cost, best_merit, best_solution = cost, value, solution
            elif COSTS.index(cost) - COSTS.index(best_cost) == 2:
                break
    solution = solve(inputs, labels, best_cost, best_solution)
    weights = solution[:, :-1] / scale
    classifier = LinearClassifier(weights.numpy(), (solution[:, -1] - weights @ centre).numpy())
    return Tuned(classifier, best_cost, best_merit)


def solve(inputs: Tensor, targets: Tensor, cost: float, start: Tensor) -> Tensor:
    """Minimise the squared hinge loss by L-BFGS. `start`: [tasks, features + 1], bias last."""
    signs = 2 * targets.float() - 1
    costs = cost * torch.where(targets, positive_weights(targets), 1)
    # The bias meets every example at full strength, so it moves in smaller steps than the weights.
    steps = torch.ones(start.shape[1]).index_fill_(0, torch.tensor(inputs.shape[1]), 0.1)
    variables = (start / steps).requires_grad_()

    def objective() -> Tensor:
        solution = variables * steps
        slack = (1 - signs * _scores(inputs, solution)).clamp(min=0)
        return solution.square().sum() / 2 + (costs * slack.square()).sum()

    def evaluate() -> Tensor:
        variables.grad = None
        loss = objective() / first
        torch.autograd.backward(loss)
        return loss.detach()

    first = max(float(objective().detach()), 1e-9)
    torch.optim.LBFGS(
        [variables],
        max_iter=_MAX_STEPS,
        tolerance_grad=0,
        tolerance_change=_TOLERANCE,
        history_size=10,
        line_search_fn="strong_wolfe",
    ).step(evaluate)  # type: ignore[no-untyped-call]
    return variables.detach() * steps


def positive_weights(targets: Tensor) -> Tensor:
    """More for a rare class, or nearly every doubtful photo would go to the commonest."""
    counts = targets.sum(dim=0).clamp(min=1)
    return (counts.max() / counts).pow(_BALANCE)


def _scores(inputs: Tensor, solution: Tensor) -> Tensor:
    return torch.addmm(solution[:, -1], inputs, solution[:, :-1].T)
