"""A BBP-RBM as a classifier, which compares a shape's free energies under each class's pi."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels, likeliest
from shapebm.errors import ShapeBMError
from shapebm.machines.beta_bernoulli import ClassReadout
from shapebm.model import FACES_ONE_WAY, Model

_MAX_INPUT = 60.0  # larger inputs turn a unit on for every class, and would overflow exp
_SPREAD_PENALTY = 4e-3  # L2 penalty on the differences between the classes' scales
_WEIGHT_DECAY = 1e-4  # L2 penalty on all scales and offsets
_LEVELS = np.linspace(-0.35, 0.35, 9)  # shifts of the threshold, which shrink and grow a mean shape
_LABEL_SMOOTHING = 0.002


def with_readout(model: Model, shapes: Labels, classes: NDArray[np.integer[Any]]) -> Model:
    """Return `model` with its readout fitted to `shapes`. `classes` index `model.classes`."""
    assert model.priors
    readout = _fit_readout(ClassEnergies(model).relative(shapes), classes)
    return replace(model, priors=replace(model.priors, readout=readout))


class ClassEnergies:
    """The class-dependent terms of minus the free energy of shapes, for each class.

    With h and f summed out, a unit adds softplus(its input + log(pi / (2 - pi))), up to a constant.
    """

    def __init__(self, model: Model) -> None:
        if not (model.priors and model.classes):
            raise ShapeBMError(
                f"the model {model.card.name} has no classes; use a multi-task BBP-RBM"
            )
        self._machine = model.without_priors().numpy_machine()
        self._odds = model.priors.pi / (2 - model.priors.pi)

    def by_unit(self, shape: Labels) -> Floats:
        """Each unit's term for one shape: [classes, hidden_units]."""
        return np.log1p(self._exp_inputs(shape[None]) * self._odds)

    def relative(self, shapes: Labels) -> Floats:
        """The sums of the units' terms, minus their mean over the classes: [n, classes]."""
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
    """Classifies shapes that have the model's size.

    If the model has no readout, a rough one is fitted to its classes' mean shapes.
    """

    def __init__(self, model: Model) -> None:
        self._energies = ClassEnergies(model)
        priors = model.priors
        assert priors
        readout = priors.readout
        if readout is None:
            shifts: NDArray[Any] = np.zeros((len(_LEVELS), model.geometry.labels, 1, 1))
            shifts[:, 0, 0, 0] = 2 * _LEVELS  # of the background's probability
            means = np.concatenate([priors.mean_shapes + shift for shift in shifts])
            classes = np.tile(np.arange(len(priors.names)), len(_LEVELS))
            readout = _fit_readout(self._energies.relative(likeliest(means)), classes)
        self._scales, self._offsets = (np.array(each, np.float32) for each in readout)
        self._machine = model.numpy_machine() if model.card.recipe.get(FACES_ONE_WAY) else None

    def turned(self, shapes: Labels) -> Labels:
        """If the model's shapes all face one way, mirror each shape where that is likelier."""
        if self._machine is None:
            return shapes
        mirrored = np.ascontiguousarray(shapes[:, :, ::-1])
        is_likelier = self._machine.free_energy(mirrored) < self._machine.free_energy(shapes)
        return np.where(is_likelier[:, None, None], mirrored, shapes)

    def probabilities(self, shapes: Labels) -> Floats:
        """The probability of each class for each shape: [n, classes]."""
        logits = self._scales * self._energies.relative(self.turned(shapes)) + self._offsets
        return np.asarray(scipy.special.softmax(logits, axis=1), np.float32)

    def support(self, shape: Labels, row: int) -> Floats:
        """Each unit's contribution to the log odds of class `row` against its rivals: [units]."""
        terms = self._energies.by_unit(shape)
        terms = self._scales[:, None] * (terms - terms.mean(axis=0))
        logits = terms.sum(axis=1) + self._offsets
        logits[row] = -np.inf
        return np.asarray(terms[row] - scipy.special.softmax(logits) @ terms, np.float32)


def _fit_readout(energies: Floats, classes: NDArray[np.integer[Any]]) -> ClassReadout:
    """Fit a logistic regression with a scale and an offset for each class.

    The offset stands for minus the log of the class's partition function.
    """
    mean, count = energies.mean(axis=0), energies.shape[1]
    spread = max(float((energies - mean).std()), 1e-3)
    inputs = (energies - mean) / spread
    targets = (1 - _LABEL_SMOOTHING) * np.eye(count)[classes] + _LABEL_SMOOTHING / count

    def loss_and_gradient(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scales, offsets = parameters.reshape(2, -1)
        log_probabilities = scipy.special.log_softmax(scales * inputs + offsets, axis=1)
        errors = (np.exp(log_probabilities) - targets) / len(inputs)
        deviations = scales - scales.mean()
        penalty = (
            _SPREAD_PENALTY * deviations @ deviations + _WEIGHT_DECAY * parameters @ parameters
        )
        scale_gradient = (errors * inputs).sum(axis=0) + 2 * _SPREAD_PENALTY * deviations / count
        gradient = np.concatenate([scale_gradient, errors.sum(axis=0)])
        loss = penalty / count - (targets * log_probabilities).sum() / len(inputs)
        return float(loss), gradient + 2 * _WEIGHT_DECAY * parameters / count

    start = np.concatenate([np.ones(count), np.zeros(count)])
    result = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B")
    scales, offsets = result.x.reshape(2, -1)
    return ClassReadout(
        tuple((scales / spread).tolist()), tuple((offsets - scales * mean / spread).tolist())
    )
