"""Examples for the raster network: a fine shape, a corrupted coarse copy, and some known pixels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.training.corruption import Corrupter, fine_positions, identity_grid, sample_at
from shapebm.training.presets import DetailRecipe

# Lengths are in half-frames, so the frame spans -1 to 1, as it does for `grid_sample`.
# A warped shape's box is found in a picture of this many pixels, from -REACH to REACH.
_SEARCH_SIDE, _SEARCH_REACH = 80, 1.5
_BOX_JITTER = 0.015


class Examples(NamedTuple):
    """A batch, with a row of each tensor for each example."""

    fine: Tensor  # the share of each pixel that each part covers, [n, parts, *detail_size]
    coarse: Tensor  # each part's probability, [n, parts, *grid]
    known: Tensor  # from -1 for background to 1 for the shape, and 0 where free
    freedom: Tensor  # how badly `coarse` is corrupted, from 0 to 1


class ExampleMaker:
    """Makes batches on the CPU, from `ShapeSet.fine`."""

    def __init__(self, shapes: ShapeSet, recipe: DetailRecipe, rng: np.random.Generator) -> None:
        assert shapes.fine is not None
        self._shapes, self._recipe, self._rng = shapes.fine, recipe, rng
        self._grid, self._is_padded = shapes.size, shapes.is_padded

    def batch(self) -> Examples:
        corrupter = Corrupter(self._grid, self._recipe.batch, self._rng)
        rows = self._rng.integers(len(self._shapes), size=self._recipe.batch)
        fine = self._warped(torch.from_numpy(self._shapes[rows]) / FULL_COVERAGE, corrupter)
        freedom = corrupter.uniform(0, 1)
        known = corrupter.known_pixels(fine.sum(dim=1, keepdim=True))
        return Examples(fine, corrupter.corrupted(fine, freedom), known[:, 0], freedom.flatten())

    def _warped(self, planes: Tensor, corrupter: Corrupter) -> Tensor:
        """Warp the shapes, and fit each into the frame again, as cropping its mask would."""
        n, side = len(planes), _SEARCH_SIDE
        straight = _SEARCH_REACH * identity_grid(side, side)
        linear = self._recipe.affine_warp * corrupter.normal(n, 2, 2)
        bumps = self._recipe.elastic_warp * corrupter.field(7, (side, side), 2).permute(0, 2, 3, 1)
        warp = straight + corrupter.uniform(0.3, 1.7) * (straight @ linear[:, None] + bumps)

        is_shape = sample_at(planes.sum(dim=1, keepdim=True), warp)[:, 0] > 0.25
        ramp = straight[0, 0, :, 0]
        is_used = torch.stack([is_shape.any(dim=1), is_shape.any(dim=2)], dim=1)
        least = ramp.where(is_used, 1).amin(dim=2).clamp(max=-0.1) - _SEARCH_REACH / side
        greatest = ramp.where(is_used, -1).amax(dim=2).clamp(min=0.1) + _SEARCH_REACH / side
        centre, reach = (least + greatest) / 2, (greatest - least) / 2
        if self._is_padded:
            reach = reach.amax(dim=1, keepdim=True)
        reach = reach * (1 + _BOX_JITTER * corrupter.normal(n, 2))
        centre = centre + _BOX_JITTER * corrupter.normal(n, 2)

        positions = fine_positions(self._grid)
        boxed = (centre[:, None, None] + reach[:, None, None] * positions) / _SEARCH_REACH
        grid = sample_at(warp.permute(0, 3, 1, 2), boxed, "border").permute(0, 2, 3, 1)
        parts = sample_at(planes, grid)
        # Sharpen the edge again. Interpolation blurs it, and the network would learn the blur.
        shape = parts.sum(dim=1, keepdim=True)
        return parts * ((1.5 * shape - 0.25).clamp(0, 1) / shape.clamp(min=1e-6))
