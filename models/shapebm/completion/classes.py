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
    return model.priors.field_offsets(names) if model.priors and model.classes and names else None


def class_evidence(model: Model, names: Sequence[str]) -> Evidence:
    """The evidence that puts each chain in the class of its name, if the model has classes."""
    fields = class_fields(model, names)
    return Evidence() if fields is None else Evidence(hidden=LayerEvidence.favour(fields))


def class_mean_shapes(model: Model, names: Sequence[str]) -> Floats:
    """The mean shape of each class, from which its chains restart; without names, the model's."""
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
    """Anneal each chain afresh in its class, or without `names` in none. Returns p(v | h1)."""
    starts, evidence = class_mean_shapes(model, names), class_evidence(model, names)
    return restart_chains(sampler, starts, evidence, annealing, rng)


def draw_classes(model: Model, count: int, rng: np.random.Generator) -> list[str]:
    """Random class names, each as common as it was in training; none if the model has none."""
    if not (model.priors and model.classes):
        return []
    rows = rng.choice(len(model.classes), count, p=model.priors.shares)
    return [model.classes[row] for row in rows]


def spread_classes(model: Model, count: int) -> list[str]:
    """Class names that are spread evenly over the model's classes; none if it has none."""
    names = model.classes
    return [names[n * len(names) // count] for n in range(count)] if names else []
