"""A model's hidden units as pictures. Units are numbered as features are: h1, and then h2."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.machines.geometry import Geometry
from shapebm.model import Model

_SATURATED_PERCENT = 0.2  # of the weights, so that a few large ones do not wash out the rest


@dataclass(frozen=True, eq=False)
class Layer:
    """Its filters. A shared filter has a unit in each patch."""

    title: str
    pictures: Floats  # [filters, height, width], for the shape against the ground
    weights: Floats  # [filters, inputs], from the layer below
    units: NDArray[np.intp]  # [filters, places]
    corners: list[tuple[int, int]]  # top and left of each place on the model's grid
    reach: float  # the weight at either end of its colour scale


class Units:
    def __init__(self, model: Model) -> None:
        self.geometry = geometry = model.geometry
        filters = model.parameters["filters"]
        pictures = filters.mean(axis=1)
        numbers = np.arange(geometry.hidden_units).reshape(geometry.patches, -1).T
        title = "Patch filters" if geometry.patches > 1 else "Filters"
        weights = filters.reshape(len(filters), -1)
        self.layers = [
            Layer(title, pictures, weights, numbers, geometry.patch_corners, reach_of(pictures))
        ]
        if geometry.top_units:
            weights = model.parameters["top_weights"].T
            projected = self.to_pixels(weights)
            numbers = geometry.hidden_units + np.arange(geometry.top_units)[:, None]
            self.layers.append(
                Layer("Top layer", projected, weights, numbers, [(0, 0)], reach_of(projected))
            )
        self.part_layers = [
            replace(self.layers[0], title=f"{title}: {part.name}", pictures=own, reach=reach)
            for reach in [reach_of(filters)] * (geometry.parts > 1)
            for part, own in zip(model.parts, filters.swapaxes(0, 1), strict=True)
        ]
        """The same filters, for one part against the ground."""
        self.norms: Floats = np.concatenate(
            [
                np.tile(np.linalg.norm(each.weights, axis=1), len(each.corners))
                for each in self.layers
            ]
        )

    def __len__(self) -> int:
        return len(self.norms)

    def locate(self, unit: int) -> tuple[Layer, int, int]:
        """Its layer, its filter there, and its place."""
        if unit >= self.geometry.hidden_units:
            return self.layers[1], unit - self.geometry.hidden_units, 0
        place, number = divmod(unit, self.geometry.filters)
        return self.layers[0], number, place

    def placed(self, unit: int) -> Floats:
        """Its picture where it lies on the model's grid, and NaN elsewhere: [height, width]."""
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
    counts = {1: geometry.hidden_units, 2: geometry.top_units}
    return [f"h{n}_{unit}" for n in counts if layer in (None, n) for unit in range(counts[n])]


def reach_of(weights: Floats) -> float:
    """Where a colour scale that is centred on zero should end."""
    sizes = np.abs(weights)
    reach = np.percentile(sizes, 100 - _SATURATED_PERCENT) if sizes.size else 0
    return float(reach or sizes.max(initial=0) or 1)
