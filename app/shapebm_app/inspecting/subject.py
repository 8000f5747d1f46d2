"""A model with everything worked out that the inspector's views need."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.inspection.activations import Activations, Sharing, principal_plane
from shapebm.inspection.features import Encoder
from shapebm.inspection.units import Layer, Units, reach_of, unit_names
from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import Table
from shapebm.model import Model


class Measure(Enum):
    """Each value is a title and what it means."""

    NORM = "Norm", "The length of the unit's weights from the layer below"
    USAGE = "Usage", "Its mean activation over the data set"
    ACTIVATION = "Activation", "Its chance of being on, given the shape on the canvas"
    CLASS = (
        "Class",
        "A BBP-RBM's \u03c0 for the class, or else the class's mean activation",
    )
    SELECTIVITY = "Selectivity", "0 if all classes use it alike, and 1 if only one does"

    def __init__(self, title: str, meaning: str) -> None:
        self.title = title
        self.meaning = meaning


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    units: Units
    layers: list[Layer]  # those of `units`, the top one again as the data see it, and parts
    names: list[str]  # of the units
    encode: Encoder
    machine: Machine[Any]
    survey: Activations | None
    sharing: Sharing | None
    places: Floats | None  # of the surveyed shapes, in the plane of the top layer: [n, 2]

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet | None) -> Self:
        """This may take seconds."""
        units, survey = Units(model), Activations.of(model, shapes) if shapes else None
        layers, last = list(units.layers), units.layers[-1]
        top = last.units.ravel()
        if survey and len(last.corners) == 1:
            pictures = survey.contrasts(top)
            layers.append(
                replace(
                    last, title="Shapes: on less off", pictures=pictures, reach=reach_of(pictures)
                )
            )
        return cls(
            model,
            units,
            layers + units.part_layers,
            unit_names(model.geometry),
            Encoder(model),
            model.host_machine(),
            survey,
            Sharing.of(model, survey),
            principal_plane(survey.activations[:, top]) if survey else None,
        )

    @property
    def is_dead(self) -> Flags:
        return self.survey.is_dead if self.survey else np.zeros(len(self.units), bool)

    def measures(self, live: Floats, class_row: int) -> dict[Measure, Floats]:
        """Those that can be had, for every unit."""
        measures = {Measure.NORM: self.units.norms, Measure.ACTIVATION: live}
        if self.survey:
            measures[Measure.USAGE] = self.survey.usage
        if self.sharing:
            measures[Measure.CLASS] = self.sharing.values[class_row]
        if self.sharing and len(self.sharing.names) > 1:
            measures[Measure.SELECTIVITY] = self.sharing.selectivity
        return measures

    def features_table(self) -> Table | None:
        if not (survey := self.survey):
            return None
        classes = [survey.class_names[number] for number in survey.classes]
        return Table(survey.activations, self.names, {"class": classes})


def ranked(
    layer: Layer, values: Floats, least: float, is_wanted: Flags, descending: bool
) -> NDArray[np.intp]:
    """The layer's filters that reach `least`, in order. A shared one counts as its best place."""
    best = values[layer.units].max(axis=1)
    filters = np.flatnonzero((best >= least) & is_wanted[layer.units].any(axis=1))
    return filters[np.argsort(-best[filters] if descending else best[filters], kind="stable")]


def weights_table(layer: Layer) -> Table:
    columns = [f"y{y}_x{x}" for y, x in np.ndindex(layer.pictures.shape[1:])]
    return Table(layer.pictures, columns, {"filter": range(len(layer.pictures))})
