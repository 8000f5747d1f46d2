"""Whether a BBP-RBM's pi know their classes: completion under the true class, and under others."""

from dataclasses import dataclass

import numpy as np

from shapebm.arrays import Flags, Labels, likeliest
from shapebm.completion.classes import class_fields
from shapebm.completion.holes import burned_in_chains
from shapebm.data.shape_set import ShapeSet
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.progress import Progress, no_progress
from shapebm.sampling.backends.choice import default_backend

CHAINS, SWEEPS = 4, 50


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
