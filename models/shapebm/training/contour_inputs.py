"""The contour network's inputs, as in `networks.contours.inputs`, but in torch and for a batch.

NumPy takes a millisecond for each outline, which would leave a GPU idle. That module explains each
step, and a test checks that the two agree.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapebm.networks.contours import inputs
from shapebm.networks.contours.guide import Guide
from shapebm.networks.contours.inputs import TOKEN


class Guides(NamedTuple):
    """Several `Guide`s with equally many points. Each field is [n, points, ...]."""

    points: Tensor
    directions: Tensor
    attributes: Tensor
    kinds: Tensor
    firsts: Tensor  # for each point, the index of its contour's first point
    counts: Tensor  # for each point, the number of points in its contour

    @classmethod
    def of(cls, guides: Sequence[Guide]) -> "Guides":
        rows = []
        for guide in guides:
            counts = np.array(guide.chain.counts, np.int32)
            firsts = counts.cumsum(dtype=np.int32) - counts
            arrays = guide.points, guide.directions, guide.attributes, guide.kinds
            rows.append((*arrays, firsts.repeat(counts), counts.repeat(counts)))
        return cls(*(torch.tensor(np.array(column)) for column in zip(*rows, strict=True)))

    def neighbours(self, step: int) -> Tensor:
        """The batched `Chain.neighbours`: [n, tokens, 3]."""
        firsts = self.firsts[:, ::step, None] // step
        counts = self.counts[:, ::step, None] // step
        own = torch.arange(firsts.shape[1], device=firsts.device)[:, None]
        return firsts + (own - firsts + torch.arange(-1, 2, device=firsts.device)) % counts


class Descriptions(NamedTuple):
    """Several `inputs.Description`s. Neighbours are numbered through the whole batch."""

    estimates: Tensor
    features: Tensor
    neighbours: list[Tensor]


def describe(guides: Guides, noisy: Tensor, noises: Tensor) -> Descriptions:
    """The batched `inputs.describe`.

    noisy: complex points, [n, points]; noises: the standard deviations of their noise, [n].
    """
    estimates, whitened = _filtered(guides, noisy, noises)
    before, _, after = guides.neighbours(1).unbind(dim=2)
    tangents = (_at(estimates, after) - _at(estimates, before)) / 2
    directions = tangents / (tangents.abs() + 1e-6)

    nearest = _nearest_on_guides(guides, estimates[:, ::2], directions[:, ::2])
    normals = 1j * _at(guides.directions, nearest)
    offsets = normals * ((_at(guides.points, nearest) - estimates[:, ::2]) * normals.conj()).real
    across, thickness, gap = _opposite_sides(estimates[:, 2::4], directions[:, 2::4])
    middles = estimates[:, TOKEN // 2 :: TOKEN]
    frequencies = torch.tensor(inputs.POSITION_FREQUENCIES, device=noisy.device)
    angles = _channels(middles)[..., None] * frequencies

    rows = [
        _channels(whitened),
        _channels(60 * tangents[:, ::2]),
        _channels(_limited(offsets, 0.02)),
        _channels(_limited(offsets[:, ::2], 0.15)),
        _channels(_at(guides.directions, nearest[:, ::2])),
        _at(guides.attributes, nearest[:, ::2]),
        _channels(5 * (guides.points - estimates)[:, TOKEN // 2 :: TOKEN]),
        _channels(guides.directions[:, ::4]),
        guides.attributes[:, TOKEN // 2 :: TOKEN],
        _channels(_limited(thickness, 0.06)),
        _channels(_limited(gap, 0.06)),
        (60 * tangents[:, ::4]).abs(),
        _channels(2 * middles),
        angles.sin(),
        angles.cos(),
        guides.kinds[:, ::TOKEN],
        torch.ones_like(middles.real),
    ]
    features = torch.cat([row.reshape(*middles.shape, -1) for row in rows], dim=2)
    neighbours, numbers = [], torch.arange(len(noisy), device=noisy.device)[:, None, None]
    for size in 1, 2, 4:
        opposite = across[:, :: 2 * size, None] // (2 * size)
        level = torch.cat([guides.neighbours(TOKEN * size), opposite], dim=2)
        neighbours.append(level + level.shape[1] * numbers)
    return Descriptions(estimates, features, neighbours)


def _filtered(guides: Guides, noisy: Tensor, noises: Tensor) -> tuple[Tensor, Tensor]:
    """The Wiener filter's estimates and the whitened residuals, both complex [n, points].

    All contours of the same length are filtered together.
    """
    signals = torch.cat([_channels(guides.points), _channels(noisy)], dim=2).flatten(0, 1)
    counts, results = guides.counts.flatten(), torch.empty_like(signals)
    lengths, totals = torch.stack(torch.unique(counts, return_counts=True)).tolist()
    for count, rows in zip(lengths, torch.split(counts.argsort(stable=True), totals), strict=True):
        transform, trust, power = _filter_tables(count, noisy.device)
        guide, points = (signals[rows].view(-1, count, 4).mT @ transform).chunk(2, dim=1)
        expected = trust * guide
        variance = power + noises[rows[::count] // noisy.shape[1], None, None] ** 2
        departure = points - expected
        spectra = [expected + departure * power / variance, departure / variance.sqrt()]
        results[rows] = (torch.cat(spectra, dim=1) @ transform).mT.flatten(0, 1)
    estimates, whitened = torch.view_as_complex(results.view(*noisy.shape, 2, 2)).unbind(dim=2)
    return estimates, whitened


@lru_cache(maxsize=64)
def _filter_tables(count: int, device: torch.device) -> list[Tensor]:
    """The matrix of the Hartley transform, which is its own inverse, and `inputs.spectra`.

    A GPU's FFT would have to plan anew for each number of contours.
    """
    angles = 2 * np.pi * np.outer(np.arange(count), np.arange(count)) / count
    tables = (np.cos(angles) + np.sin(angles)) / np.sqrt(count), *inputs.spectra(count)
    return [torch.tensor(table, dtype=torch.float32, device=device) for table in tables]


def _nearest_on_guides(guides: Guides, points: Tensor, directions: Tensor) -> Tensor:
    own = _channels(points, inputs.TURNING_COST * directions)
    others = _channels(guides.points, inputs.TURNING_COST * guides.directions)
    halves = others.square().sum(dim=2)[:, None] / 2
    return torch.baddbmm(-halves, own, others.mT).max(dim=2).indices


def _opposite_sides(points: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    places, ways, normals = _channels(points), _channels(directions), _channels(1j * directions)
    squares = places.square().sum(dim=2, keepdim=True)
    distances = squares + squares.mT - 2 * places @ places.mT
    distances.masked_fill_(ways @ ways.mT > inputs.OPPOSITE_COSINE, torch.inf)
    is_inward = normals @ places.mT > (normals * places).sum(dim=2, keepdim=True)
    found, own = [], torch.arange(points.shape[1], device=points.device)
    for is_on_side in is_inward, ~is_inward:
        least, nearest = distances.where(is_on_side, torch.inf).min(dim=2)
        found.append(nearest.where(least < inputs.ACROSS_RANGE**2, own))
    return found[0], _at(points, found[0]) - points, _at(points, found[1]) - points


def _at(values: Tensor, numbers: Tensor) -> Tensor:
    """For each example, its `values` at its own point indices, `numbers`."""
    return values[torch.arange(len(values), device=values.device)[:, None], numbers]


def _limited(steps: Tensor, scale: float) -> Tensor:
    return 2 * steps / (scale + steps.abs())


def _channels(*paths: Tensor) -> Tensor:
    return torch.view_as_real(torch.stack(paths, dim=2)).flatten(2)
