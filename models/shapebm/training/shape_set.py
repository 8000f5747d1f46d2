"""Masks as training needs them. Only small copies are kept, however large the masks are."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from shapebm.arrays import Floats, as_mask, one_hot
from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.resampling import fit_to_size, framed
from shapebm.training.warps import detailed_planes


@dataclass(frozen=True, eq=False)
class ShapeSet:
    planes: torch.Tensor  # [n, *detailed_planes]
    mean_shape: Floats  # [labels, height, width]
    aspect_ratios: list[float]  # of each shape: width over height, before stretching

    @property
    def aspect_ratio(self) -> float:
        return statistics.median(self.aspect_ratios)

    @classmethod
    def from_masks(cls, masks: Iterable[ArrayLike], geometry: Geometry) -> Self:
        planes, shapes, aspects = [], [], []
        for given in masks:
            mask = as_mask(given, geometry.labels)
            height, width = framed(mask, geometry.size).shape
            planes.append(detailed_planes(mask, geometry))
            shapes.append(fit_to_size(mask, geometry.size, geometry.labels))
            aspects.append(width / height)
        if not planes:
            raise ShapeBMError("training needs at least one mask")
        counts = one_hot(np.stack(shapes), geometry.labels).sum(axis=0)
        # A little of every label everywhere keeps logarithms finite.
        mean_shape = (counts + 0.5) / (len(shapes) + 0.5 * geometry.labels)
        return cls(torch.stack(planes), mean_shape.astype(np.float32), aspects)
