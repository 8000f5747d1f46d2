"""A model's hidden units as pictures. Units are numbered as features are: h1, and then h2."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels, sigmoid
from shapebm.machines.geometry import Geometry
from shapebm.machines.machine import Machine, NumpyMachine
from shapebm.model import Model
from shapebm.sampling.evidence import Evidence
from shapebm.weight_colours import colour_limit, weight_pictures

_MEAN_FIELD_PASSES = 8
_PROJECTED = "Top layer, through the filters"
_PROJECTION = "Not weights, but the sum of the filters below, each times its weight"


@dataclass(frozen=True, eq=False)
class FilterSet:
    """The filters of one hidden layer, as pictures. A shared filter has a unit in each patch."""

    title: str
    pictures: Floats  # [filters, height, width]; positive weights favour the shape
    weights: Floats  # [filters, inputs], from the layer below
    units: NDArray[np.intp]  # [filters, places]
    corners: list[tuple[int, int]]  # top and left of each place on the model's grid
    reach: float  # the weight at which its colour scale saturates
    meaning: str = "Weights"  # a caption that says what `pictures` show
    backdrops: tuple[Floats, ...] = ()  # for each filter, a mean shape to show behind it

    def coloured(self, numbers: NDArray[np.intp]) -> Labels:
        """The RGB pictures of the filters with the indices `numbers`: [n, height, width, 3]."""
        behind = None
        if self.backdrops and len(numbers):
            behind = np.stack([self.backdrops[number] for number in numbers])
        return weight_pictures(self.pictures[numbers], self.reach, behind)


class HiddenUnits:
    """A model's hidden units: a `FilterSet` for each layer and part, and each unit's norm."""

    def __init__(self, model: Model) -> None:
        self.geometry = geometry = model.geometry
        filters = model.parameters["filters"]
        pictures = filters.mean(axis=1)
        numbers = np.arange(geometry.hidden_units).reshape(geometry.patches, -1).T
        title = "Patch filters" if geometry.patches > 1 else "Filters"
        weights = filters.reshape(len(filters), -1)
        first_layer = FilterSet(
            title=title,
            pictures=pictures,
            weights=weights,
            units=numbers,
            corners=geometry.patch_corners,
            reach=colour_limit(pictures),
        )
        self.layers = [first_layer]
        if geometry.top_units:
            weights = model.parameters["top_weights"].T
            projected = self.to_pixels(weights)
            top_layer = FilterSet(
                title=_PROJECTED,
                pictures=projected,
                weights=weights,
                units=geometry.hidden_units + np.arange(geometry.top_units)[:, None],
                corners=[(0, 0)],
                reach=colour_limit(projected),
                meaning=_PROJECTION,
            )
            self.layers.append(top_layer)

        self.part_layers: list[FilterSet] = []
        """The first layer's filters for each part, if the model has several."""
        if geometry.parts > 1:
            reach = colour_limit(filters)
            self.part_layers = [
                replace(first_layer, title=f"{title}: {part.name}", pictures=planes, reach=reach)
                for part, planes in zip(model.parts, filters.swapaxes(0, 1), strict=True)
            ]

        norms, shares = [], []
        for layer in self.layers:  # a shared filter's value is repeated for each patch
            norms.append(np.tile(np.linalg.norm(layer.weights, axis=1), len(layer.corners)))
            shares.append(np.tile(concentrations(layer.weights), len(layer.corners)))
        self.norms: Floats = np.concatenate(norms)
        self.concentrations: Floats = np.concatenate(shares)

    def __len__(self) -> int:
        return len(self.norms)

    def locate(self, unit: int) -> tuple[FilterSet, int, int]:
        """Return a unit's layer, the index of its filter there, and the index of its patch."""
        if unit >= self.geometry.hidden_units:
            return self.layers[1], unit - self.geometry.hidden_units, 0
        place, number = divmod(unit, self.geometry.filters)
        return self.layers[0], number, place

    def first_layer_filters(self, units: NDArray[np.intp]) -> NDArray[np.intp]:
        """The filter indices of the `units` that are in h1, in order and without repeats."""
        numbers = units[units < self.geometry.hidden_units] % self.geometry.filters
        return np.array(list(dict.fromkeys(numbers)), np.intp)

    def picture_on_grid(self, unit: int) -> Floats:
        """A unit's picture where it lies on the model's grid, NaN elsewhere: [height, width]."""
        layer, number, place = self.locate(unit)
        (top, left), (height, width) = layer.corners[place], layer.pictures.shape[1:]
        plane = np.full(self.geometry.size, np.nan, np.float32)
        plane[top : top + height, left : left + width] = layer.pictures[number]
        return plane

    def to_pixels(self, hidden: Floats) -> Floats:
        """The filters, summed with weights [n, hidden_units]: [n, height, width]."""
        layer = self.layers[0]
        height, width = layer.pictures.shape[1:]
        planes = np.zeros((len(hidden), *self.geometry.size), np.float32)
        for units, (top, left) in zip(layer.units.T, layer.corners, strict=True):
            patch = np.tensordot(hidden[:, units], layer.pictures, axes=1)
            planes[:, top : top + height, left : left + width] += patch
        return planes


def unit_names(geometry: Geometry, layer: int | None = None) -> list[str]:
    """Name the units h1_0, h1_1 and so on: those of `layer`, 1 or 2, or of both."""
    counts = {1: geometry.hidden_units, 2: geometry.top_units}
    names = []
    for number, count in counts.items():
        if layer in (None, number):
            names += [f"h{number}_{unit}" for unit in range(count)]
    return names


def concentrations(filters: Floats) -> Floats:
    """The share of each filter's squared weights in its largest tenth. White noise has 0.44."""
    squares = np.sort(filters.reshape(len(filters), -1) ** 2, axis=1)
    largest = squares[:, -max(squares.shape[1] // 10, 1) :]
    return np.asarray(largest.sum(axis=1) / squares.sum(axis=1).clip(min=1e-30), np.float32)


def forcing_effect(machine: Machine[Any], shape: Labels, evidence: Evidence, unit: int) -> Floats:
    """Each pixel's probability of being in the shape with `unit` on, minus that with it off.

    `machine` is a model's `host_machine`. Both probabilities come from a few passes of mean field,
    starting from `shape` and under `evidence`, because a chain's noise would hide the effect of one
    unit among thousands. Returns [height, width].
    """
    if not isinstance(machine, NumpyMachine):
        return _factor_effect(machine, shape, unit)
    geometry = machine.geometry
    hidden_field = evidence.hidden.log_odds(2, geometry.hidden_units)
    fields = np.hstack([hidden_field, evidence.top.log_odds(2, geometry.top_units)])
    fields[:, unit] = np.inf, -np.inf  # the first row forces the unit on, and the second off
    on_hidden, on_top = fields[:, : geometry.hidden_units], fields[:, geometry.hidden_units :]
    on_pixels = evidence.pixels.log_weights(2, geometry.labels, *geometry.size)

    both = np.stack([shape, shape])
    pixels, (hidden, _) = machine.planes_of(both), machine.posterior_means(both)
    for _ in range(_MEAN_FIELD_PASSES):
        top = sigmoid(machine.top_logits(hidden) + on_top)
        hidden = sigmoid(machine.hidden_logits(pixels, top) + on_hidden)
        pixels = machine.pixel_probabilities(hidden, on_pixels)[:, 1:]
    forced_on, forced_off = pixels.sum(axis=1)
    return np.asarray(forced_on - forced_off, np.float32)


def _factor_effect(machine: Machine[Any], shape: Labels, factor: int) -> Floats:
    """`forcing_effect` for a factor analyser: the factor is set to 1 and to -1."""
    from shapebm.machines.factor_analyser import FactorAnalyser  # late, as it needs torch

    assert isinstance(machine, FactorAnalyser)
    factors = machine.likeliest_factors(machine.planes_of(shape[None])).repeat(2, 1)
    factors[:, factor] = factors.new_tensor([1.0, -1.0])
    above, below = machine.log_probabilities(factors)[:, 0].exp().numpy()
    return np.asarray(below - above, np.float32)
