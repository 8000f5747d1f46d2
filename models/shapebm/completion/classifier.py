"""A BBP-RBM as a classifier: each class's pi gives a shape another free energy."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.errors import ShapeBMError
from shapebm.machines.beta_bernoulli import ClassReadout
from shapebm.model import FACES_ONE_WAY, Model

_MAX_INPUT = 60.0  # beyond which a unit is on for every class, and exp would soon overflow
_PULL_TOGETHER, _PULL_TO_ZERO = 4e-3, 1e-4  # on the classes' scales; on all the numbers
_LEVELS = np.linspace(-0.35, 0.35, 9)  # by which a mean shape is shrunk and grown
_DOUBT = 0.002  # the share of each label that is spread over all classes


def with_readout(model: Model, shapes: Labels, classes: NDArray[np.integer[Any]]) -> Model:
    """`model`, with its readout fitted to `shapes`, whose `classes` index the model's."""
    assert model.priors
    readout = _fitted(ClassEnergies(model).relative(shapes), classes)
    return replace(model, priors=replace(model.priors, readout=readout))


class ClassEnergies:
    """Minus the free energy of shapes under each class, as far as it depends on the class.

    With h and f summed out, a unit adds softplus(its input + log(pi / (2 - pi))), up to a constant.
    """

    def __init__(self, model: Model) -> None:
        if not (model.priors and model.classes):
            raise ShapeBMError(
                f"the model {model.card.name} has no classes; a multi-task BBP-RBM has"
            )
        self._machine, self._odds = (
            model.without_priors().numpy_machine(),
            model.priors.pi / (2 - model.priors.pi),
        )

    def by_unit(self, shape: Labels) -> Floats:
        """Each unit's term for one shape: [classes, hidden_units]."""
        return np.log1p(self._exp_inputs(shape[None]) * self._odds)

    def relative(self, shapes: Labels) -> Floats:
        """The sums of those terms, less their mean over the classes: [n, classes]."""
        inputs = self._exp_inputs(shapes)
        sums = np.array(
            [np.log1p(row * self._odds).sum(axis=1, dtype=np.float64) for row in inputs]
        )
        return np.asarray(sums - sums.mean(axis=1, keepdims=True), np.float32)

    def _exp_inputs(self, shapes: Labels) -> Floats:
        machine = self._machine
        inputs = machine.bottom_up(machine.planes_of(shapes)) + machine.hidden_bias
        return np.asarray(np.exp(inputs.clip(max=_MAX_INPUT)), np.float32)


class Classifier:
    """Names shapes on a model's grid. A model without a readout gets a rough one from its means."""

    def __init__(self, model: Model) -> None:
        self._energies, priors = ClassEnergies(model), model.priors
        assert priors
        if (readout := priors.readout) is None:
            leaning = np.multiply.outer(2 * _LEVELS, np.arange(model.geometry.labels) == 0)
            means = np.concatenate([priors.mean_shapes + each[:, None, None] for each in leaning])
            classes = np.tile(np.arange(len(priors.names)), len(_LEVELS))
            readout = _fitted(self._energies.relative(likeliest(means)), classes)
        self._scales, self._offsets = (np.array(each, np.float32) for each in readout)
        self._machine = model.numpy_machine() if model.card.recipe.get(FACES_ONE_WAY) else None

    def turned(self, shapes: Labels) -> Labels:
        """For a model whose shapes face one way, each shape or its mirror image: the likelier."""
        if self._machine is None:
            return shapes
        mirrored = np.ascontiguousarray(shapes[:, :, ::-1])
        is_likelier = self._machine.free_energy(mirrored) < self._machine.free_energy(shapes)
        return np.where(is_likelier[:, None, None], mirrored, shapes)

    def probabilities(self, shapes: Labels) -> Floats:
        logits = self._scales * self._energies.relative(self.turned(shapes)) + self._offsets
        return np.asarray(scipy.special.softmax(logits, axis=1), np.float32)

    def support(self, shape: Labels, row: int) -> Floats:
        """What each unit adds to the log odds of a class against its likeliest rivals: [units]."""
        terms = self._energies.by_unit(shape)
        terms = self._scales[:, None] * (terms - terms.mean(axis=0))
        logits = terms.sum(axis=1) + self._offsets
        logits[row] = -np.inf
        return np.asarray(terms[row] - scipy.special.softmax(logits) @ terms, np.float32)


def _fitted(energies: Floats, classes: NDArray[np.integer[Any]]) -> ClassReadout:
    """Logistic regression with a scale and an offset for each class, standing for its -log Z."""
    mean, count = energies.mean(axis=0), energies.shape[1]
    spread = max(float((energies - mean).std()), 1e-3)
    inputs = (energies - mean) / spread
    wanted = (1 - _DOUBT) * np.eye(count)[classes] + _DOUBT / count

    def loss(numbers: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scales, offsets = numbers.reshape(2, -1)
        logs = scipy.special.log_softmax(scales * inputs + offsets, axis=1)
        errors, apart = (np.exp(logs) - wanted) / len(inputs), scales - scales.mean()
        pulls = _PULL_TOGETHER * apart @ apart + _PULL_TO_ZERO * numbers @ numbers
        slopes = np.r_[
            (errors * inputs).sum(axis=0) + 2 * _PULL_TOGETHER * apart / count, errors.sum(axis=0)
        ]
        value = pulls / count - (wanted * logs).sum() / len(inputs)
        return float(value), slopes + 2 * _PULL_TO_ZERO * numbers / count

    start = np.r_[np.ones(count), np.zeros(count)]
    scales, offsets = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(
        2, -1
    )
    return ClassReadout(
        tuple((scales / spread).tolist()), tuple((offsets - scales * mean / spread).tolist())
    )
