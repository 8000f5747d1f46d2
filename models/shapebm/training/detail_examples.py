"""Examples for the detail network: a fine shape, a spoiled coarse copy, and some known pixels.

The machine's shapes are not shrunken real ones: their legs wander, break off and swell. So the
coarse copies are spoiled in those ways, and the network learns to mend as well as to sharpen.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.networks.detail import MARGIN, detail_scale, detail_size
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.presets import DetailRecipe

# Lengths are in half-frames, so the frame spans -1 to 1, as it does for `grid_sample`.
_SEARCH_SIDE, _SEARCH_REACH = 80, 1.5  # the picture in which a warped shape's box is found
_BOX_JITTER = 0.015

# At full freedom:
_WANDER = 0.04  # the deviation of the coarse copy's displacement
_SWELLING = 0.16  # and that of its threshold
_GRAFT_THRESHOLD = 1.1  # in deviations of a smooth field, above which another shape shows


class Examples(NamedTuple):
    """A batch, with a row of each tensor for each example."""

    fine: Tensor  # the share of each pixel that each part covers, [n, parts, *detail_size]
    coarse: Tensor  # each part's probability, [n, parts, *grid]
    known: Tensor  # from -1 for background to 1 for the shape, and 0 where free
    freedom: Tensor  # how badly `coarse` is spoiled, from 0 to 1


class ExampleMaker:
    """Makes batches on the CPU, from `ShapeSet.fine`."""

    def __init__(self, shapes: ShapeSet, recipe: DetailRecipe, rng: np.random.Generator) -> None:
        assert shapes.fine is not None
        self._shapes, self._recipe, self._rng = shapes.fine, recipe, rng
        self._grid, self._is_padded = shapes.size, shapes.is_padded
        self._size, self._scale = detail_size(shapes.size), detail_scale(shapes.size)
        down, across = (
            2 * (torch.arange(length) + 0.5 - MARGIN) / (self._scale * side) - 1
            for length, side in zip(self._size, self._grid, strict=True)
        )
        self._positions = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)

    def batch(self) -> Examples:
        self._generator = torch_generator(self._rng, torch.device("cpu"))
        rows = self._rng.integers(len(self._shapes), size=self._recipe.batch)
        fine = self._warped(torch.from_numpy(self._shapes[rows]) / FULL_COVERAGE)
        freedom = self._uniform(0, 1)
        known = self._known_pixels(fine.sum(dim=1, keepdim=True))
        return Examples(fine, self._spoiled(fine, freedom), known[:, 0], freedom.flatten())

    def _warped(self, planes: Tensor) -> Tensor:
        """Warp the shapes, and fit each into the frame again, as cropping its mask would."""
        n, side = len(planes), _SEARCH_SIDE
        straight = _SEARCH_REACH * _identity(side, side)
        linear = self._recipe.affine_warp * self._normal(n, 2, 2)
        bumps = self._recipe.elastic_warp * self._field(7, (side, side), 2).permute(0, 2, 3, 1)
        warp = straight + self._uniform(0.3, 1.7) * (straight @ linear[:, None] + bumps)

        is_shape = _sample(planes.sum(dim=1, keepdim=True), warp)[:, 0] > 0.25
        ramp = straight[0, 0, :, 0]
        is_used = torch.stack([is_shape.any(dim=1), is_shape.any(dim=2)], dim=1)
        least = ramp.where(is_used, 1).amin(dim=2).clamp(max=-0.1) - _SEARCH_REACH / side
        greatest = ramp.where(is_used, -1).amax(dim=2).clamp(min=0.1) + _SEARCH_REACH / side
        centre, reach = (least + greatest) / 2, (greatest - least) / 2
        if self._is_padded:
            reach = reach.amax(dim=1, keepdim=True)
        reach = reach * (1 + _BOX_JITTER * self._normal(n, 2))
        centre = centre + _BOX_JITTER * self._normal(n, 2)

        boxed = (centre[:, None, None] + reach[:, None, None] * self._positions) / _SEARCH_REACH
        grid = _sample(warp.permute(0, 3, 1, 2), boxed, "border").permute(0, 2, 3, 1)
        parts = _sample(planes, grid)
        # Interpolation has blurred the edge, which would teach the network to be unsure of it.
        shape = parts.sum(dim=1, keepdim=True)
        return parts * ((1.5 * shape - 0.25).clamp(0, 1) / shape.clamp(min=1e-6))

    def _spoiled(self, fine: Tensor, freedom: Tensor) -> Tensor:
        """Shrink the shapes to the grid, with faults like the machine's."""
        grid, scale = self._grid, self._scale
        framed = fine[..., MARGIN : MARGIN + scale * grid[0], MARGIN : MARGIN + scale * grid[1]]
        # Each pixel's mean over a window of one grid pixel, so that thin legs survive the shift.
        windows = functional.avg_pool2d(framed, scale, stride=1)
        shift = self._field(6, grid, 2) + 0.6 * self._field(12, grid, 2)
        wander = (_WANDER * freedom * shift).permute(0, 2, 3, 1)
        sides = torch.tensor(grid[::-1])
        centres = (_identity(*grid) + wander) * sides / (sides - 1 + 1 / scale)
        parts = _sample(windows, centres, "border")

        # Grafts from another shape make stumps, stray pieces and missing limbs.
        graft = 4 * (self._field(8, grid) - _GRAFT_THRESHOLD - 1.5 * (1 - freedom))
        parts = parts.lerp(parts.roll(1, dims=0), (0.5 + graft).clamp(0, 1))
        parts = parts.lerp(_blurred(parts), self._uniform(0, 1) * freedom)

        shape = parts.sum(dim=1, keepdim=True)
        swelling = self._field(10, grid) + 0.5 * self._normal(len(fine), 1, 1, 1)
        threshold = 0.5 + (_SWELLING * (0.2 + 0.8 * freedom) * swelling).clamp(-0.35, 0.35)
        sharpness = self._uniform(1.8, 3.2).exp()
        none, full = (
            torch.sigmoid(-sharpness * threshold),
            torch.sigmoid(sharpness * (1 - threshold)),
        )
        probability = (torch.sigmoid(sharpness * (shape - threshold)) - none) / (full - none)
        shares = (parts + 1e-6) ** 2
        return probability.clamp(0, 1) * shares / shares.sum(dim=1, keepdim=True)

    def _known_pixels(self, shape: Tensor) -> Tensor:
        """What users fix: nothing, sticks, strokes of either brush, or all but a hole."""
        size = self._size
        field = self._field(6, size)
        small = _blurred(functional.avg_pool2d(shape, 2))
        depth = functional.interpolate(small, scale_factor=2, mode="bilinear")
        # The lines along which a smooth field is zero pass for sticks, and for gaps between them.
        lines = (field.abs() < self._uniform(0.03, 0.2)) & (self._field(5, size) > 0)
        strokes = field > self._uniform(0.3, 1.5)
        drawn = lines.where(self._chance(0.5), strokes)
        clearance = self._uniform(0.3, 0.95)
        on = drawn & (depth > clearance) & (shape > 0.5) & self._chance(0.8)
        off = drawn & (1 - depth > clearance) & (shape < 0.5) & self._chance(0.6)
        painted = on.float() - off.float()

        n = len(shape)
        centre = 0.5 * self._normal(n, 1, 1, 2)
        reach = 0.15 + 0.65 * torch.rand(n, 1, 1, 2, generator=self._generator)
        box = ((self._positions - centre).abs() < reach).all(dim=-1)[:, None]
        hole = box.where(self._chance(0.7), field > self._uniform(-0.5, 1))
        holed = (2 * shape - 1).where(~hole, painted * self._chance(0.3))
        return holed.where(self._chance(0.25), painted * self._chance(0.45))

    def _field(self, knots: int, size: tuple[int, int], channels: int = 1) -> Tensor:
        """Smooth noise with a deviation near 1, through `knots` random values along each side."""
        values = self._normal(self._recipe.batch, channels, knots, knots)
        return _spline(size[0], knots) @ values @ _spline(size[1], knots).T

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator)

    def _uniform(self, low: float, high: float) -> Tensor:
        """One number for each example: [n, 1, 1, 1]."""
        return torch.empty(self._recipe.batch, 1, 1, 1).uniform_(
            low, high, generator=self._generator
        )

    def _chance(self, probability: float) -> Tensor:
        return self._uniform(0, 1) < probability


def _sample(planes: Tensor, grid: Tensor, beyond: str = "zeros") -> Tensor:
    return functional.grid_sample(planes, grid, padding_mode=beyond, align_corners=False)


def _blurred(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, stride=1, padding=1, count_include_pad=False)


@cache
def _identity(height: int, width: int) -> Tensor:
    """The grid with which `_sample` changes nothing: [1, height, width, 2]."""
    return functional.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False)


@cache
def _spline(length: int, knots: int) -> Tensor:
    """The matrix, [length, knots], that interpolates values at evenly spaced knots."""
    eye = torch.eye(knots)[None, None]
    return functional.interpolate(eye, (length, knots), mode="bicubic", align_corners=True)[0, 0]
