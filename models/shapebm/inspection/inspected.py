"""A model with its units surveyed, and the measures by which its filters are sorted."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.inspection.activations import Activations, UnitSharing, principal_plane
from shapebm.inspection.features import Encoder
from shapebm.inspection.units import FilterSet, HiddenUnits, colour_limit, unit_names
from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import Table
from shapebm.model import Model

_BY_DATA = "Shapes: on less off"


class UnitMeasure(Enum):
    """What filters can be sorted by. Each value is a title and what it means."""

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
class InspectedModel:
    """A model with everything worked out that views of its units need."""

    model: Model
    units: HiddenUnits
    layers: list[FilterSet]  # those of `units`, the top one again in another way, and parts
    names: list[str]  # of the units
    encode: Encoder
    machine: Machine[Any]
    survey: Activations | None
    sharing: UnitSharing | None
    places: Floats | None  # of the surveyed shapes, in the plane of the top layer: [n, 2]

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet | None) -> Self:
        """Survey `model` with `shapes`, if there are any. This may take seconds."""
        units, survey = HiddenUnits(model), Activations.of(model, shapes) if shapes else None
        layers, last = list(units.layers), units.layers[-1]
        top = last.units.ravel()
        if survey and len(last.corners) == 1:
            pictures = survey.contrasts(top)
            by_data = replace(last, pictures=pictures, reach=colour_limit(pictures))
            if model.geometry.top_units:  # whose projection through the filters looks like static
                units.layers[-1] = layers[-1] = by_data
                layers.append(replace(last, title="Top layer: through the filters"))
            else:
                layers.append(replace(by_data, title=_BY_DATA))
        return cls(
            model,
            units,
            layers + units.part_layers,
            unit_names(model.geometry),
            Encoder(model),
            model.host_machine(),
            survey,
            UnitSharing.of(model, survey),
            principal_plane(survey.activations[:, top]) if survey else None,
        )

    @property
    def is_dead(self) -> Flags:
        return self.survey.is_dead if self.survey else np.zeros(len(self.units), bool)

    def first_layer(self, by_data: bool) -> FilterSet:
        """The filters of h1; or `by_data` an RBM's units as the data show them, once surveyed."""
        return self.layers[1 if by_data and self.has_data_pictures else 0]

    @property
    def has_data_pictures(self) -> bool:
        return len(self.layers) > 1 and self.layers[1].title == _BY_DATA

    def measures(self, live: Floats, class_row: int) -> dict[UnitMeasure, Floats]:
        """The measures that can be had, each for every unit."""
        measures = {UnitMeasure.NORM: self.units.norms, UnitMeasure.ACTIVATION: live}
        if self.survey:
            measures[UnitMeasure.USAGE] = self.survey.usage
        if self.sharing:
            measures[UnitMeasure.CLASS] = self.sharing.values[class_row]
        if self.sharing and len(self.sharing.names) > 1:
            measures[UnitMeasure.SELECTIVITY] = self.sharing.selectivity
        return measures

    def features_table(self) -> Table | None:
        if not (survey := self.survey):
            return None
        classes = [survey.class_names[number] for number in survey.classes]
        return Table(survey.activations, self.names, {"class": classes})


def rank_filters(
    layer: FilterSet,
    values: Floats,
    least: float,
    is_wanted: Flags,
    descending: bool,
    is_last: Flags,
) -> NDArray[np.intp]:
    """The layer's filters that reach `least`, in order. A shared one counts as its best place.

    is_last: the units whose values do not count for the order.
    """
    best = values[layer.units].max(axis=1)
    filters = np.flatnonzero((best >= least) & is_wanted[layer.units].any(axis=1))
    best = np.where(is_last, -np.inf, values)[layer.units[filters]].max(axis=1)
    return filters[np.lexsort((-best if descending else best, np.isinf(best)))]


def weights_table(layer: FilterSet) -> Table:
    columns = [f"y{y}_x{x}" for y, x in np.ndindex(layer.pictures.shape[1:])]
    return Table(layer.pictures, columns, {"filter": range(len(layer.pictures))})
