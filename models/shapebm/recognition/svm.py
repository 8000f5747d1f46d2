"""Linear SVMs, one class against the rest, and their accuracy.

The objective is that of scikit-learn's `LinearSVC`, which fits one class at a time. Here all
classes share each matrix product, and each cost starts from the previous cost's solution. On
thousands of examples that is several times faster.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Flags, Floats
from shapebm.recognition.network import LinearClassifier

_COSTS = (0.05, 0.15, 0.5, 1.5, 5.0, 15.0, 50.0)
"""The values of C, for features that are centred and scaled to a mean squared length of 1."""

_UNTUNED_COST = 1.5
_BALANCE = 0.65  # a class's positive examples are weighted by its rarity to this power
_BIAS_STEP = 0.1  # relative to the weights' steps
_MAX_STEPS, _TOLERANCE = 100, 1e-5


class Accuracy(NamedTuple):
    """The fraction of predictions that are correct."""

    overall: float
    per_class: float  # the mean of the classes' accuracies

    @classmethod
    def of(cls, guesses: NDArray[Any], classes: NDArray[Any]) -> Self:
        is_right = guesses == classes
        each = [is_right[classes == name].mean() for name in np.unique(classes)]
        return cls(float(is_right.mean()), float(np.mean(each)))


def shuffled_by_class(classes: NDArray[Any], rng: np.random.Generator) -> list[NDArray[np.intp]]:
    """The rows of each class, in a random order."""
    return [rng.permutation(np.flatnonzero(classes == name)) for name in np.unique(classes)]


class TunedSvm(NamedTuple):
    """An SVM, and the cost that did best on the held-out rows."""

    classifier: LinearClassifier
    cost: float
    validation: float | None  # its score on the held-out rows, before it was refitted on all rows


def fit_classes(features: Floats, classes: NDArray[np.intp], held_out: Flags) -> TunedSvm:
    """Fit a multi-class SVM, with its cost tuned for the mean of overall and per-class accuracy."""

    def merit(scores: Floats) -> float:
        return sum(Accuracy.of(scores.argmax(axis=1), classes[held_out])) / 2

    return fit_tuned(features, classes[:, None] == np.arange(classes.max() + 1), held_out, merit)


def fit_tuned(
    features: Floats, targets: Flags, held_out: Flags, merit: Callable[[Floats], float]
) -> TunedSvm:
    """Fit an SVM for each column of `targets`, [n, tasks], with more weight on rare ones.

    `merit` rates the SVMs' scores on the `held_out` rows; higher is better. The cost rises until
    two costs in a row do worse than the best so far. The SVMs are then refitted on all rows.
    """
    inputs = torch.tensor(features)
    centre = inputs.mean(dim=0)
    scale = float(inputs.sub_(centre).norm(dim=1).square().mean().sqrt()) or 1.0
    inputs /= scale
    labels = torch.from_numpy(targets)
    solution = inputs.new_zeros(targets.shape[1], inputs.shape[1] + 1)
    best_cost, best_merit, best_solution = _UNTUNED_COST, None, solution
    if held_out.any() and not held_out.all():
        training, validation = (inputs[torch.from_numpy(rows)] for rows in (~held_out, held_out))
        for cost in _COSTS:
            solution = solve_svms(training, labels[~torch.from_numpy(held_out)], cost, solution)
            value = merit(_scores(validation, solution).numpy())
            if best_merit is None or value >= best_merit:
                best_cost, best_merit, best_solution = cost, value, solution
            elif _COSTS.index(cost) - _COSTS.index(best_cost) == 2:
                break
    solution = solve_svms(inputs, labels, best_cost, best_solution)
    weights = solution[:, :-1] / scale
    classifier = LinearClassifier(weights.numpy(), (solution[:, -1] - weights @ centre).numpy())
    return TunedSvm(classifier, best_cost, best_merit)


def fit_each_cost(
    features: Floats, classes: NDArray[np.intp], costs: Iterable[float]
) -> Iterator[LinearClassifier]:
    """Fit the plain SVM at each cost in turn, with unscaled features and unweighted classes."""
    inputs = torch.tensor(features)
    targets = torch.from_numpy(classes[:, None] == np.arange(classes.max() + 1))
    solution = inputs.new_zeros(targets.shape[1], inputs.shape[1] + 1)
    for cost in costs:
        solution = solve_svms(inputs, targets, cost, solution, balanced=False)
        yield LinearClassifier(solution[:, :-1].numpy(), solution[:, -1].numpy())


def solve_svms(
    inputs: Tensor, targets: Tensor, cost: float, start: Tensor, balanced: bool = True
) -> Tensor:
    """Minimise the squared hinge loss by L-BFGS, with `positive_weights` if `balanced`.

    inputs: [n, features]; targets: [n, tasks]; start and result: [tasks, features + 1], bias last.
    """
    signs = 2 * targets.float() - 1
    costs = cost * torch.where(targets, positive_weights(targets), 1) if balanced else cost
    # The bias has a larger input than any scaled feature, so it takes smaller steps.
    steps = torch.ones(start.shape[1])
    steps[-1] = _BIAS_STEP
    variables = (start / steps).requires_grad_()

    def objective() -> Tensor:
        solution = variables * steps
        slack = (1 - signs * _scores(inputs, solution)).clamp(min=0)
        return solution.square().sum() / 2 + (costs * slack.square()).sum()

    def evaluate() -> Tensor:
        variables.grad = None
        loss = objective() / first_loss
        torch.autograd.backward(loss)
        return loss.detach()

    first_loss = max(float(objective().detach()), 1e-9)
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
    """The weight of each task's positive examples: [tasks].

    Rare classes weigh more. Otherwise nearly every doubtful photo would get the commonest class.
    """
    counts = targets.sum(dim=0).clamp(min=1)
    return (counts.max() / counts).pow(_BALANCE)


def _scores(inputs: Tensor, solution: Tensor) -> Tensor:
    return torch.addmm(solution[:, -1], inputs, solution[:, :-1].T)
