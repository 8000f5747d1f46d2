"""The inputs from which detail networks learn: a corrupted coarse copy, and some known pixels.

The machine's shapes are not just small copies of real ones: their legs shift, break off and swell.
So the coarse copies get such faults, and a network learns to repair as well as to sharpen.
Lengths are in half-frames, so the frame spans -1 to 1, as it does for `grid_sample`.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.networks.detail import MARGIN, detail_scale, detail_size
from shapebm.sampling.conditionals import torch_generator

# These apply at a freedom of 1.
_DISPLACEMENT = 0.04  # the deviation of the coarse copy's displacement
_SWELLING = 0.16  # the deviation of the coarse copy's threshold
_GRAFT_THRESHOLD = 1.1  # where smooth noise exceeds this, another shape replaces the copy


class Corrupter:
    """Makes the inputs for one batch of `count` shapes, which lie on a machine's `grid`."""

    def __init__(self, grid: tuple[int, int], count: int, rng: np.random.Generator) -> None:
        self._grid, self._count = grid, count
        self._generator = torch_generator(rng, torch.device("cpu"))

    def corrupted(self, fine: Tensor, freedom: Tensor) -> Tensor:
        """Shrink the shapes to the grid, with faults like the machine's."""
        grid, scale = self._grid, detail_scale(self._grid)
        framed = fine[..., MARGIN : MARGIN + scale * grid[0], MARGIN : MARGIN + scale * grid[1]]
        # Each pixel's mean over a window of one grid pixel, so that thin legs survive the shift.
        windows = functional.avg_pool2d(framed, scale, stride=1)
        shift = self.field(6, grid, 2) + 0.6 * self.field(12, grid, 2)
        displacement = (_DISPLACEMENT * freedom * shift).permute(0, 2, 3, 1)
        sides = torch.tensor(grid[::-1])
        centres = (identity_grid(*grid) + displacement) * sides / (sides - 1 + 1 / scale)
        parts = sample_at(windows, centres, "border")

        # Grafts from another shape make stumps, stray pieces and missing limbs.
        graft = 4 * (self.field(8, grid) - _GRAFT_THRESHOLD - 1.5 * (1 - freedom))
        parts = parts.lerp(parts.roll(1, dims=0), (0.5 + graft).clamp(0, 1))
        parts = parts.lerp(_blurred(parts), self.uniform(0, 1) * freedom)

        shape = parts.sum(dim=1, keepdim=True)
        swelling = self.field(10, grid) + 0.5 * self.normal(len(fine), 1, 1, 1)
        threshold = 0.5 + (_SWELLING * (0.2 + 0.8 * freedom) * swelling).clamp(-0.35, 0.35)
        sharpness = self.uniform(1.8, 3.2).exp()
        # A soft threshold, rescaled so that 0 and 1 stay 0 and 1.
        at_zero = torch.sigmoid(-sharpness * threshold)
        at_one = torch.sigmoid(sharpness * (1 - threshold))
        soft = torch.sigmoid(sharpness * (shape - threshold))
        probability = (soft - at_zero) / (at_one - at_zero)
        shares = (parts + 1e-6) ** 2
        return probability.clamp(0, 1) * shares / shares.sum(dim=1, keepdim=True)

    def known_pixels(self, shape: Tensor) -> Tensor:
        """Imitate the pixels that users fix: none, sticks, brush strokes, or all but a region.

        shape: [n, 1, *detail_size]. The result is 1 for on, -1 for off, and 0 where free.
        """
        size = detail_size(self._grid)
        field = self.field(6, size)
        small = _blurred(functional.avg_pool2d(shape, 2))
        depth = functional.interpolate(small, scale_factor=2, mode="bilinear")
        # The zero lines of smooth noise imitate sticks, and the gaps between them.
        lines = (field.abs() < self.uniform(0.03, 0.2)) & (self.field(5, size) > 0)
        strokes = field > self.uniform(0.3, 1.5)
        drawn = lines.where(self.chance(0.5), strokes)
        clearance = self.uniform(0.3, 0.95)
        on = drawn & (depth > clearance) & (shape > 0.5) & self.chance(0.8)
        off = drawn & (1 - depth > clearance) & (shape < 0.5) & self.chance(0.6)
        along_limbs = _ridges(depth) & (self.field(7, size) > self.uniform(-2, 0))
        on |= along_limbs & (shape > 0.5) & self.chance(0.4)
        painted = on.float() - off.float()

        centre = 0.5 * self.normal(self._count, 1, 1, 2)
        reach = 0.15 + 0.65 * torch.rand(self._count, 1, 1, 2, generator=self._generator)
        box = ((fine_positions(self._grid) - centre).abs() < reach).all(dim=-1)[:, None]
        region = box.where(self.chance(0.6), self.field(5, size) > self.uniform(-0.5, 1))
        # At the joints of a posed shape, only a band along the outline is free.
        region &= ((depth - 0.5).abs() < 0.47) | self.chance(0.85)
        outside = (2 * shape - 1).where(~region, painted * self.chance(0.6))
        return outside.where(self.chance(0.25), painted * self.chance(0.35))

    def field(self, knots: int, size: tuple[int, int], channels: int = 1) -> Tensor:
        """Smooth noise with a deviation near 1, through `knots` random values along each side."""
        values = self.normal(self._count, channels, knots, knots)
        return _spline(size[0], knots) @ values @ _spline(size[1], knots).T

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator)

    def uniform(self, low: float, high: float) -> Tensor:
        """One number for each example: [n, 1, 1, 1]."""
        return torch.empty(self._count, 1, 1, 1).uniform_(low, high, generator=self._generator)

    def chance(self, probability: float) -> Tensor:
        """A flag for each example that is true with the given probability: [n, 1, 1, 1]."""
        return self.uniform(0, 1) < probability


@cache
def fine_positions(grid: tuple[int, int]) -> Tensor:
    """The x and y of each pixel of a detailed shape: [*detail_size, 2]."""
    down, across = (
        2 * (torch.arange(length) + 0.5 - MARGIN) / (detail_scale(grid) * side) - 1
        for length, side in zip(detail_size(grid), grid, strict=True)
    )
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)


def sample_at(planes: Tensor, grid: Tensor, beyond: str = "zeros") -> Tensor:
    """Sample `planes` bilinearly at `grid`. `beyond` is the padding mode of `grid_sample`."""
    return functional.grid_sample(planes, grid, padding_mode=beyond, align_corners=False)


def _blurred(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, stride=1, padding=1, count_include_pad=False)


def _ridges(depth: Tensor) -> Tensor:
    """The pixels that lie deeper than those on both sides, as along the middle of a limb."""
    across = (depth > depth.roll(2, dims=3)) & (depth > depth.roll(-2, dims=3))
    down = (depth > depth.roll(2, dims=2)) & (depth > depth.roll(-2, dims=2))
    return across | down


@cache
def identity_grid(height: int, width: int) -> Tensor:
    """The grid with which `sample_at` changes nothing: [1, height, width, 2]."""
    return functional.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False)


@cache
def _spline(length: int, knots: int) -> Tensor:
    """The matrix, [length, knots], that interpolates values at evenly spaced knots."""
    eye = torch.eye(knots)[None, None]
    return functional.interpolate(eye, (length, knots), mode="bicubic", align_corners=True)[0, 0]
