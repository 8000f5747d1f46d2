"""A model with statistics of its units, and the measures by which filters can be sorted."""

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
_BY_DATA = "Not weights, but the mean shape where a unit is on, minus that where it is off"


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
    """A model with the pictures and statistics that the views of its units need."""

    model: Model
    units: HiddenUnits
    layers: list[FilterSet]  # `units.layers`, an alternative view of the last one, and each part's
    names: list[str]  # of the units
    encode: Encoder
    machine: Machine[Any]
    survey: Activations | None
    sharing: UnitSharing | None
    places: Floats | None  # [n, 2]: the surveyed shapes' principal components in the top layer

    @classmethod
    def of(cls, model: Model, shapes: ShapeSet | None) -> Self:
        """Measure `model` on `shapes`, if there are any. This may take seconds."""
        units = HiddenUnits(model)
        survey = Activations.of(model, shapes) if shapes else None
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
            if model.geometry.top_units:  # h2's projection looks like noise, so it comes second
                units.layers[-1] = layers[-1] = replace(by_data, title="Top layer, by the data")
                layers.append(last)
            else:
                layers.append(replace(by_data, title="Units, by the data"))
        return cls(
            model=model,
            units=units,
            layers=layers + units.part_layers,
            names=unit_names(model.geometry),
            encode=Encoder(model),
            machine=model.host_machine(),
            survey=survey,
            sharing=sharing,
            places=principal_plane(survey.activations[:, top]) if survey else None,
        )

    @property
    def is_dead(self) -> Flags:
        return self.survey.is_dead if self.survey else np.zeros(len(self.units), bool)

    def over_class(self, layer: FilterSet, row: int) -> FilterSet:
        """`layer` with its backdrops, if any, replaced by the mean shape of the class `row`."""
        if not (layer.backdrops and self.sharing):
            return layer
        name = self.sharing.names[row]
        backdrop = _mean_silhouette(self.model, self.survey, name)
        meaning = "Weights, over the mean shape of the class"
        return replace(layer, backdrops=(backdrop,) * len(layer.units), meaning=meaning)

    def use_by_class(self, unit: int) -> dict[str, dict[str, float]]:
        """How much each class uses `unit`, by measure (pi, or mean activation) and class name."""
        columns, priors, survey = {}, self.model.priors, self.survey
        if priors:
            columns["\u03c0"] = dict(zip(priors.names, priors.pi[:, unit].tolist(), strict=True))
        if survey and len(survey.class_names) > 1:
            usage = survey.usage_by_class[:, unit].tolist()
            columns["Usage"] = dict(zip(survey.class_names, usage, strict=True))
        return columns

    def spaced_examples(self, spacing: NDArray[np.float64], only: int | None) -> list[int]:
        """The indices of surveyed shapes whose `places` are at least `spacing`, [2], apart.

        only: the index of the class to choose from, or None for all classes.
        """
        if self.survey is None or self.places is None:
            return []
        rows = []
        is_free = np.ones(len(self.places), bool) if only is None else self.survey.classes == only
        for row in np.random.default_rng(0).permutation(len(self.places)).tolist():
            if is_free[row]:
                is_free &= (np.abs(self.places - self.places[row]) > spacing).any(axis=1)
                rows.append(row)
        return rows

    def measures(self, live: Floats, class_row: int) -> dict[UnitMeasure, Floats]:
        """Each available measure's value for every unit.

        live: the units' present activations. class_row: the row of `sharing` for measures of a
        class.
        """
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
        """The surveyed shapes' activations and classes, for export; None without a survey."""
        survey = self.survey
        if survey is None:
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
    """The mean shape of a class, from the model or else from the survey: [height, width]."""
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
    """The indices of the layer's filters whose value is at least `least`, sorted by value.

    A filter that several patches share takes the highest value of its units.
    values, is_wanted, is_last: one for each unit. A filter needs a wanted unit to be listed. The
    values of `is_last` units are ignored in sorting, and a filter that has no others comes last.
    """
    best = values[layer.units].max(axis=1)
    filters = np.flatnonzero((best >= least) & is_wanted[layer.units].any(axis=1))
    best = np.where(is_last, -np.inf, values)[layer.units[filters]].max(axis=1)
    return filters[np.lexsort((-best if descending else best, np.isinf(best)))]


def weights_table(layer: FilterSet) -> Table:
    columns = [f"y{y}_x{x}" for y, x in np.ndindex(layer.pictures.shape[1:])]
    return Table(layer.pictures, columns, {"filter": range(len(layer.pictures))})
