"""Examples for the contour network: a real outline, and the guide that a machine might give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads its submodules on first use
import torch
from torch import Tensor

from shapebm.arrays import Floats, Labels
from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.networks.contours.guide import POINTS, Guide, trace_guide
from shapebm.networks.contours.paths import (
    Contour,
    as_curve,
    corners_of,
    evenly_spaced,
    path_area,
    trace_paths,
)
from shapebm.networks.detail import MARGIN, detail_scale, detail_size
from shapebm.rasterising import polygon_coverage
from shapebm.sampling.annealing import Annealing
from shapebm.sampling.backends.cpu.backend import CpuBackend
from shapebm.sampling.chains import ChainState
from shapebm.training.correspondence import corresponding_points
from shapebm.training.presets import DetailRecipe
from shapebm.training.spoiling import Spoiler

_SPOILING = 1.25  # times the raster network's, since an outline is mended more easily
_MACHINE_SHARE = 0.65  # of the guides, where there is a machine
_DRIFT_SWEEPS = 48
_COOLEST, _HEATING = 0.7, 0.65  # the temperature at no freedom, and what full freedom adds
_AFFINE_SHARE, _ELASTIC_SHARE = 0.6, 0.35  # of the warps that a recipe sets for rasters
_BOX_JITTER = 0.01  # of the frame's side
_WAVES = 4  # that make up the elastic warp
_MIN_OVERLAP = 0.15  # of the boxes of two pieces or holes, for one to stand for the other
_MAX_CONTOURS = 12  # of a real shape; its smaller pieces and holes are dropped
_MAX_POINTS = 1536  # of one of those contours


@dataclass(frozen=True, eq=False)
class Subject:
    """Real outlines of one kind, and how a machine of them would frame and see them."""

    outlines: Sequence[Sequence[Contour]]  # each shape's contours, the largest first
    grid: tuple[int, int]
    is_padded: bool
    stretch: float  # as `ContourWeights` has it
    affine_warp: float
    elastic_warp: float
    is_mirrored_too: bool = False
    machine: Machine[Any] | None = None  # whose own faults some guides then have

    @classmethod
    def of_shapes(cls, shapes: ShapeSet, recipe: DetailRecipe) -> Self:
        assert shapes.fine is not None
        traced = (main_contours(planes[0] / np.float32(FULL_COVERAGE)) for planes in shapes.fine)
        stretch = natural_stretch(shapes.size, shapes.is_padded, shapes.aspect_ratio)
        outlines = [each for each in traced if each]
        warps = _AFFINE_SHARE * recipe.affine_warp, _ELASTIC_SHARE * recipe.elastic_warp
        return cls(outlines, shapes.size, shapes.is_padded, stretch, *warps)


class Example(NamedTuple):
    guide: Guide
    outline: Contour  # the real one, with a point for each of the guide's
    freedom: float  # how badly the guide is spoiled, from 0 to 1


def natural_stretch(grid: tuple[int, int], is_padded: bool, aspect_ratio: float) -> float:
    """By how much a shape on `grid` must be widened to get its class's usual proportions."""
    return 1.0 if is_padded else aspect_ratio * grid[0] / grid[1]


def softened(mask: Labels) -> Floats:
    """`mask` as coverage, blurred just enough to take the stair steps out of its outline."""
    return np.asarray(scipy.ndimage.gaussian_filter(np.pad(mask != 0, 3), 0.8, output=np.float32))


def main_contours(coverage: Floats) -> list[Contour]:
    paths = sorted(trace_paths(coverage), key=lambda path: -abs(path_area(path)))
    kept = [path for path in paths[:_MAX_CONTOURS] if len(path) > 8]
    return [evenly_spaced(path, min(len(path), _MAX_POINTS)) for path in kept]


def make_examples(subject: Subject, count: int, rng: np.random.Generator) -> list[Example]:
    """Up to `count` examples. One is left out if spoiling leaves nothing of its shape."""
    if not subject.outlines:
        return []
    size, spoiler = detail_size(subject.grid), Spoiler(subject.grid, count, rng)
    rows = rng.integers(len(subject.outlines), size=count)
    shapes = [_framed(_warped(subject.outlines[row], subject, rng), subject, rng) for row in rows]
    planes = [polygon_coverage(list(map(as_curve, paths)), size) for paths in shapes]
    fine, freedoms = torch.from_numpy(np.array(planes))[:, None], spoiler.uniform(0, 1)
    freedoms = freedoms.pow(0.7)  # the high ones have the most to teach
    if subject.machine and rng.random() < _MACHINE_SHARE:
        coarse = _drifted(spoiler.spoiled(fine, 0.4 * freedoms), freedoms, subject.machine, rng)
    else:
        coarse = spoiler.spoiled(fine, _SPOILING * freedoms).numpy()
    known = spoiler.known_pixels(fine).numpy()
    examples = []
    for row, paths in enumerate(shapes):
        if guide := trace_guide(coarse[row, 0], known[row, 0], subject.stretch, POINTS):
            outline = _matched([guide.from_pixels(path) for path in paths], guide)
            examples.append(Example(guide, outline, float(freedoms[row])))
    return examples


def _drifted(
    coarse: Tensor, freedoms: Tensor, machine: Machine[Any], rng: np.random.Generator
) -> Floats:
    """Where the machine's chains get to from `coarse`. More freedom makes them hotter."""
    sampler = CpuBackend(machine).make(len(coarse), rng)
    pixels = (coarse[:, 0] > 0.5).numpy().view(np.uint8)
    start = ChainState.zeros(machine.geometry, len(coarse))
    sampler.set_state(replace(start, pixels=pixels))
    sampler.run(_DRIFT_SWEEPS, _COOLEST + _HEATING * freedoms.numpy().reshape(1, -1))
    planes = sampler.run(_DRIFT_SWEEPS // 4, Annealing.cold)[:, 1:]
    # The editor passes on probabilities, and `sample` whole pixels.
    return np.where(rng.random((len(planes), 1, 1, 1)) < 0.5, planes, planes.round())


def _warped(paths: Sequence[Contour], subject: Subject, rng: np.random.Generator) -> list[Contour]:
    """The shape under a random affine map and a few long waves, spanning about -1 to 1."""
    least, greatest = corners_of(paths[0])
    centre, extent = (least + greatest) / 2, greatest - least
    points = (np.concatenate(paths) - centre) / (max(extent.real, extent.imag) / 2)
    turns, skews, *heights = rng.standard_normal((2 + _WAVES, 2)) @ (1, 1j)
    shift = subject.affine_warp * (turns * points + skews * points.conjugate()) / np.sqrt(2)
    for height in heights:
        way = rng.normal(0, 3, 2)
        phase = way[0] * points.real + way[1] * points.imag + rng.uniform(0, 2 * np.pi)
        shift += subject.elastic_warp * height * np.sin(phase) / np.sqrt(_WAVES / 2)
    points = (points + rng.uniform(0.3, 1.7) * shift).astype(np.complex64)
    warped = np.split(points, np.cumsum([len(path) for path in paths[:-1]]))
    if subject.is_mirrored_too and rng.random() < 0.5:
        return [-path[::-1].conjugate() for path in warped]
    return warped


def _framed(paths: Sequence[Contour], subject: Subject, rng: np.random.Generator) -> list[Contour]:
    """The shape in pixels of a detailed one, filling the frame as a cropped mask would."""
    least, greatest = corners_of(np.concatenate(paths))
    frame = detail_scale(subject.grid) * np.array(subject.grid[::-1])
    scales = frame / np.array([(greatest - least).real, (greatest - least).imag])
    if subject.is_padded:
        scales[:] = scales.min()
    across, down = scales * (1 + rng.normal(0, _BOX_JITTER))
    middle = complex(*(MARGIN + frame * (0.5 + rng.normal(0, _BOX_JITTER, 2))))
    centred = (path - (least + greatest) / 2 for path in paths)
    return [(middle + across * p.real + 1j * down * p.imag).astype(np.complex64) for p in centred]


def _matched(paths: list[Contour], guide: Guide) -> Contour:
    """The real contour for each of the guide's. A piece or hole that has none shrinks to a dot."""
    outline, unused = np.empty_like(guide.points), list(paths)
    for number, span in enumerate(guide.chain.spans):
        own = guide.points[span]
        overlaps = [_overlap(own, path) for path in unused]
        if number == 0 or max(overlaps, default=0) >= _MIN_OVERLAP:
            real = unused.pop(int(np.argmax(overlaps)))
            outline[span] = corresponding_points(real, own)
        else:
            outline[span] = own.mean()
    return outline


def _overlap(one: Contour, other: Contour) -> float:
    """The intersection over union of their boxes, or -1 if only one of them is a hole."""
    if (path_area(one) < 0) != (path_area(other) < 0):
        return -1
    corners = np.array([corners_of(one), corners_of(other)])[..., None].view(np.float64)
    shared = (corners[:, 1].min(axis=0) - corners[:, 0].max(axis=0)).clip(min=0).prod()
    return float(shared / ((corners[:, 1] - corners[:, 0]).prod(axis=1).sum() - shared + 1e-9))
