"""Samples of a model, which stand in for the training shapes that it cannot carry."""

from collections.abc import Callable, Iterator

import numpy as np

from shapebm.arrays import Floats
from shapebm.completion.classes import classes_in_turn, restart_in_classes
from shapebm.model import Model
from shapebm.sampling.annealing import Annealing
from shapebm.sampling.chains import SamplerFactory

_EXEMPLARS, _BATCH = 384, 32
_BRISK = Annealing(cooling_sweeps=70, settling_sweeps=20)


def brisk_samples(model: Model, make: SamplerFactory, count: int) -> Iterator[Floats]:
    """In batches of p(v | h1), [n, labels, height, width], and of `classes_in_turn`.

    The seed is fixed, so that whatever is measured against them depends on the model alone.
    """
    rng, names = np.random.default_rng(0), classes_in_turn(model, count)
    for first in range(0, count, _BATCH):
        sampler = make(min(_BATCH, count - first), rng)
        yield restart_in_classes(sampler, model, names[first : first + _BATCH], _BRISK, rng)


def exemplars(model: Model, make: SamplerFactory, give_up: Callable[[], bool]) -> Floats:
    """Each pixel's chance of being in the shape: [n, height, width]."""
    batches = []
    for batch in brisk_samples(model, make, _EXEMPLARS):
        batches.append(1 - batch[:, 0])
        if give_up():
            break
    return np.concatenate(batches)
