"""The classes of a BBP-RBM, as evidence for a sampler of its machine."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Floats
from shapebm.model import Model
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.chains import Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence


def class_fields(model: Model, names: Sequence[str]) -> Floats | None:
    """A field on h1 for each name, [n, hidden_units]; None if the model has no classes."""
    if not (model.priors and model.classes and names):
        return None
    return model.priors.field_offsets(names)


def class_evidence(model: Model, names: Sequence[str]) -> Evidence:
    """The evidence that gives chain i the class `names[i]`; empty if the model has no classes."""
    fields = class_fields(model, names)
    return Evidence() if fields is None else Evidence(hidden=LayerEvidence.favour(fields))


def class_mean_shapes(model: Model, names: Sequence[str]) -> Floats:
    """The mean shape of each named class; without names, the model's own mean shape."""
    if not (model.priors and names):
        return model.mean_shape
    return model.priors.mean_shapes[[model.priors.row(name) for name in names]]


def restart_in_classes(
    sampler: Sampler,
    model: Model,
    names: Sequence[str],
    annealing: Annealing,
    rng: np.random.Generator,
) -> Floats:
    """Restart and anneal each chain in its class, if `names` gives any. Returns p(v | h1)."""
    starts, evidence = class_mean_shapes(model, names), class_evidence(model, names)
    return restart_chains(sampler, starts, evidence, annealing, rng)


def draw_classes(model: Model, count: int, rng: np.random.Generator) -> list[str]:
    """Draw class names, with their frequencies in training; empty if the model has no classes."""
    if not (model.priors and model.classes):
        return []
    rows = rng.choice(len(model.classes), count, p=model.priors.shares)
    return [model.classes[row] for row in rows]


def spread_classes(model: Model, count: int) -> list[str]:
    """`count` class names, spaced evenly through the model's classes; empty if it has none."""
    names = model.classes
    return [names[n * len(names) // count] for n in range(count)] if names else []
