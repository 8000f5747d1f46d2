"""A model with its units surveyed, and the measures by which its filters are sorted."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.inspection.activations import Activations, UnitSharing, principal_plane
from shapebm.inspection.features import Encoder
from shapebm.inspection.units import FilterSet, HiddenUnits, unit_names
from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import Table
from shapebm.model import Model
from shapebm.weight_colours import colour_limit

_COMPACTNESS_POWER = 4  # so that a filter which spans the grid ranks far below a local one
_BY_DATA = "Not weights, but the mean shape where a unit is on, less that where it is off"


class UnitMeasure(Enum):
    """What filters can be sorted by. Each value is a title and what it means."""

    NORM = "Norm", "The length of the unit's weights from the layer below"
    USAGE = "Usage", "Its mean activation over the data set"
    ACTIVATION = "Activation", "Its chance of being on, given the shape on the canvas"
    CLASS = (
        "Class",
        "A BBP-RBM's \u03c0 for the class, or else the class's mean activation",
    )
    PARTS = "Parts of a class", "High for a compact filter that the class uses more than others do"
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
        sharing = UnitSharing.of(model, survey)
        if model.geometry.patches == 1:
            units.layers[0] = _over_leading_classes(units.layers[0], model, sharing, survey)
        layers, last = list(units.layers), units.layers[-1]
        top = last.units.ravel()
        if survey and len(last.corners) == 1:
            pictures = survey.contrasts(top)
            by_data = replace(
                last,
                pictures=pictures,
                reach=colour_limit(pictures),
                meaning=_BY_DATA,
                backdrops=(),
            )
            if model.geometry.top_units:  # whose projection through the filters looks like static
                units.layers[-1] = layers[-1] = replace(by_data, title="Top layer, by the data")
                layers.append(last)
            else:
                layers.append(replace(by_data, title="Units, by the data"))
        return cls(
            model,
            units,
            layers + units.part_layers,
            unit_names(model.geometry),
            Encoder(model),
            model.host_machine(),
            survey,
            sharing,
            principal_plane(survey.activations[:, top]) if survey else None,
        )

    @property
    def is_dead(self) -> Flags:
        return self.survey.is_dead if self.survey else np.zeros(len(self.units), bool)

    def over_class(self, layer: FilterSet, row: int) -> FilterSet:
        """`layer` over the mean shape of one class of `sharing`, if it has backdrops at all."""
        if not (layer.backdrops and self.sharing):
            return layer
        name = self.sharing.names[row]
        backdrop = _mean_silhouette(self.model, self.survey, name)
        meaning = "Weights, over the mean shape of the class"
        return replace(layer, backdrops=(backdrop,) * len(layer.units), meaning=meaning)

    def use_by_class(self, unit: int) -> dict[str, dict[str, float]]:
        """By measure and then by class: a BBP-RBM's pi, and the mean activation."""
        columns, priors, survey = {}, self.model.priors, self.survey
        if priors:
            columns["\u03c0"] = dict(zip(priors.names, priors.pi[:, unit].tolist(), strict=True))
        if survey and len(survey.class_names) > 1:
            usage = survey.usage_by_class[:, unit].tolist()
            columns["Usage"] = dict(zip(survey.class_names, usage, strict=True))
        return columns

    def spaced_examples(self, spacing: NDArray[np.float64], only: int | None) -> list[int]:
        """Surveyed shapes that lie `spacing`, [2], apart; of all classes, or of `only` one."""
        if self.survey is None or self.places is None:
            return []
        rows, is_free = [], (self.survey.classes == only) | (only is None)
        for row in np.random.default_rng(0).permutation(len(self.places)).tolist():
            if is_free[row]:
                is_free &= (np.abs(self.places - self.places[row]) > spacing).any(axis=1)
                rows.append(row)
        return rows

    def measures(self, live: Floats, class_row: int) -> dict[UnitMeasure, Floats]:
        """The measures that can be had, each for every unit."""
        measures = {UnitMeasure.NORM: self.units.norms, UnitMeasure.ACTIVATION: live}
        if self.survey:
            measures[UnitMeasure.USAGE] = self.survey.usage
        if self.sharing:
            measures[UnitMeasure.CLASS] = self.sharing.values[class_row]
        if self.sharing and len(self.sharing.names) > 1:
            measures[UnitMeasure.SELECTIVITY] = self.sharing.selectivity
            own = self.sharing.values[class_row]
            others = np.delete(self.sharing.values, class_row, axis=0).mean(axis=0)
            compactness = self.units.concentrations**_COMPACTNESS_POWER
            measures[UnitMeasure.PARTS] = (own - others).clip(min=0) * compactness
        return measures

    def features_table(self) -> Table | None:
        if not (survey := self.survey):
            return None
        classes = [survey.class_names[number] for number in survey.classes]
        return Table(survey.activations, self.names, {"class": classes})


def _over_leading_classes(
    layer: FilterSet, model: Model, sharing: UnitSharing | None, survey: Activations | None
) -> FilterSet:
    """Put each filter over the mean shape of the class that uses it most."""
    if sharing is None or len(sharing.names) == 1:
        backdrops = (1 - model.mean_shape[0],) * len(layer.units)
        return replace(layer, backdrops=backdrops, meaning="Weights, over the mean shape")
    means = [_mean_silhouette(model, survey, name) for name in sharing.names]
    leaders = sharing.values[:, layer.units[:, 0]].argmax(axis=0)
    meaning = "Weights, over the class that uses the unit most"
    return replace(layer, backdrops=tuple(means[row] for row in leaders), meaning=meaning)


def _mean_silhouette(model: Model, survey: Activations | None, name: str) -> Floats:
    """That of a class of the model, or else of the surveyed shapes: [height, width]."""
    if model.priors and name in model.priors.names:
        return np.asarray(1 - model.priors.mean_shapes[model.priors.row(name), 0])
    assert survey
    own = survey.shapes[survey.classes == survey.class_names.index(name)]
    return np.asarray((own > 0).mean(axis=0), np.float32)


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
