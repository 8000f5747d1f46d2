"""Samples of a model, which stand in for the training shapes that it cannot carry."""

from collections.abc import Callable, Iterator

import numpy as np

from shapebm.arrays import Floats
from shapebm.completion.classes import classes_in_turn, restart_in_classes
from shapebm.model import Model
from shapebm.sampling.annealing import BRISK
from shapebm.sampling.backends.base import Backend

_EXEMPLARS = 384
_CPU_BATCH = 32  # small, so that a job can soon give up


def brisk_samples(model: Model, backend: Backend, count: int) -> Iterator[Floats]:
    """In batches of p(v | h1), [n, labels, height, width], and of `classes_in_turn`.

    The seed is fixed, so that whatever is measured against them depends on the model alone.
    """
    rng, names = np.random.default_rng(0), classes_in_turn(model, count)
    size = backend.batch_chains if backend.gpu else _CPU_BATCH
    for first in range(0, count, size):
        sampler = backend.make(min(size, count - first), rng)
        yield restart_in_classes(sampler, model, names[first : first + size], BRISK, rng)


def exemplars(model: Model, backend: Backend, give_up: Callable[[], bool]) -> Floats:
    """Each pixel's chance of being in the shape: [n, height, width]."""
    batches = []
    for batch in brisk_samples(model, backend, _EXEMPLARS):
        batches.append(1 - batch[:, 0])
        if give_up():
            break
    return np.concatenate(batches)
