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
from shapebm.training.corruption import Corrupter
from shapebm.training.presets import DetailRecipe

_CORRUPTION = 1.25  # relative to the raster network's, since an outline is easier to repair
_MACHINE_SHARE = 0.65  # of the guides come from the subject's machine, if it has one
_DRIFT_SWEEPS = 48
_COOLEST, _HEATING = 0.7, 0.65  # the temperature at freedom 0, and its rise up to freedom 1
_AFFINE_SHARE, _ELASTIC_SHARE = 0.6, 0.35  # factors on a recipe's warps, which suit rasters
_BOX_JITTER = 0.01  # a fraction of the frame's side
_WAVES = 4  # sine waves in the elastic warp
_MIN_OVERLAP = 0.15  # the IoU of two contours' boxes, from which they are matched
_MAX_CONTOURS = 12  # in a real shape; its smaller pieces and holes are dropped
_MAX_POINTS = 1536  # in one contour


@dataclass(frozen=True, eq=False)
class Subject:
    """The real outlines of one kind of shape, and the settings for making examples of them."""

    outlines: Sequence[Sequence[Contour]]  # each shape's contours, the largest first
    grid: tuple[int, int]
    is_padded: bool
    stretch: float  # see `ContourWeights.stretch`
    affine_warp: float
    elastic_warp: float
    is_mirrored_too: bool = False
    machine: Machine[Any] | None = None  # if given, some guides are its samples, with its faults

    @classmethod
    def of_shapes(cls, shapes: ShapeSet, recipe: DetailRecipe) -> Self:
        assert shapes.fine is not None
        traced = (main_contours(planes[0] / np.float32(FULL_COVERAGE)) for planes in shapes.fine)
        stretch = natural_stretch(shapes.size, shapes.is_padded, shapes.aspect_ratio)
        return cls(
            outlines=[each for each in traced if each],
            grid=shapes.size,
            is_padded=shapes.is_padded,
            stretch=stretch,
            affine_warp=_AFFINE_SHARE * recipe.affine_warp,
            elastic_warp=_ELASTIC_SHARE * recipe.elastic_warp,
        )


class Example(NamedTuple):
    guide: Guide
    outline: Contour  # the real outline, with a point for each point of the guide
    freedom: float  # how badly the guide is corrupted, from 0 to 1


def natural_stretch(grid: tuple[int, int], is_padded: bool, aspect_ratio: float) -> float:
    """By how much a shape on `grid` must be widened to get its class's usual proportions."""
    return 1.0 if is_padded else aspect_ratio * grid[0] / grid[1]


def softened(mask: Labels) -> Floats:
    """`mask` as coverage, blurred just enough to take the stair steps out of its outline."""
    return np.asarray(scipy.ndimage.gaussian_filter(np.pad(mask != 0, 3), 0.8, output=np.float32))


def main_contours(coverage: Floats) -> list[Contour]:
    """The largest contours of `coverage`, largest first, with evenly spaced points."""
    paths = sorted(trace_paths(coverage), key=lambda path: -abs(path_area(path)))
    kept = [path for path in paths[:_MAX_CONTOURS] if len(path) > 8]
    return [evenly_spaced(path, min(len(path), _MAX_POINTS)) for path in kept]


def make_examples(subject: Subject, count: int, rng: np.random.Generator) -> list[Example]:
    """Up to `count` examples. One is left out if corruption leaves nothing of its shape."""
    if not subject.outlines:
        return []
    size, corrupter = detail_size(subject.grid), Corrupter(subject.grid, count, rng)
    rows = rng.integers(len(subject.outlines), size=count)
    shapes = [_framed(_warped(subject.outlines[row], subject, rng), subject, rng) for row in rows]
    planes = [polygon_coverage(list(map(as_curve, paths)), size) for paths in shapes]
    fine, freedoms = torch.from_numpy(np.array(planes))[:, None], corrupter.uniform(0, 1)
    freedoms = freedoms.pow(0.7)  # favours high freedoms, which are the hardest to learn
    if subject.machine and rng.random() < _MACHINE_SHARE:
        coarse = _run_machine(
            corrupter.corrupted(fine, 0.4 * freedoms), freedoms, subject.machine, rng
        )
    else:
        coarse = corrupter.corrupted(fine, _CORRUPTION * freedoms).numpy()
    known = corrupter.known_pixels(fine).numpy()
    examples = []
    for row, paths in enumerate(shapes):
        if guide := trace_guide(coarse[row, 0], known[row, 0], subject.stretch, POINTS):
            outline = _matched([guide.from_pixels(path) for path in paths], guide)
            examples.append(Example(guide, outline, float(freedoms[row])))
    return examples


def _run_machine(
    coarse: Tensor, freedoms: Tensor, machine: Machine[Any], rng: np.random.Generator
) -> Floats:
    """Run the machine's chains from `coarse`, at temperatures that rise with the freedom."""
    sampler = CpuBackend(machine).make(len(coarse), rng)
    pixels = (coarse[:, 0] > 0.5).numpy().view(np.uint8)
    start = ChainState.zeros(machine.geometry, len(coarse))
    sampler.set_state(replace(start, pixels=pixels))
    sampler.run(_DRIFT_SWEEPS, _COOLEST + _HEATING * freedoms.numpy().reshape(1, -1))
    planes = sampler.run(_DRIFT_SWEEPS // 4, Annealing.cold)[:, 1:]
    # The editor gives the network probabilities, and `sample` gives it binary pixels.
    return np.where(rng.random((len(planes), 1, 1, 1)) < 0.5, planes, planes.round())


def _warped(paths: Sequence[Contour], subject: Subject, rng: np.random.Generator) -> list[Contour]:
    """The shape under a random affine map and a few long waves, spanning about -1 to 1."""
    least, greatest = corners_of(paths[0])
    centre, extent = (least + greatest) / 2, greatest - least
    points = (np.concatenate(paths) - centre) / (max(extent.real, extent.imag) / 2)
    turns, skews, *heights = rng.standard_normal((2 + _WAVES, 2)) @ (1, 1j)
    shift = subject.affine_warp * (turns * points + skews * points.conjugate()) / np.sqrt(2)
    for height in heights:
        wave_vector = rng.normal(0, 3, 2)
        phase = wave_vector[0] * points.real + wave_vector[1] * points.imag
        phase = phase + rng.uniform(0, 2 * np.pi)
        shift += subject.elastic_warp * height * np.sin(phase) / np.sqrt(_WAVES / 2)
    points = (points + rng.uniform(0.3, 1.7) * shift).astype(np.complex64)
    warped = np.split(points, np.cumsum([len(path) for path in paths[:-1]]))
    if subject.is_mirrored_too and rng.random() < 0.5:
        return [-path[::-1].conjugate() for path in warped]
    return warped


def _framed(paths: Sequence[Contour], subject: Subject, rng: np.random.Generator) -> list[Contour]:
    """Scale the shape to the pixels of a detailed shape, filling the frame like a cropped mask."""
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
    """The point of the real `paths` that corresponds to each point of the guide.

    A piece or a hole of the guide that matches no real contour shrinks to its centre.
    """
    outline, unused = np.empty_like(guide.points), list(paths)
    for number, span in enumerate(guide.chain.spans):
        own = guide.points[span]
        overlaps = [_box_overlap(own, path) for path in unused]
        if number == 0 or max(overlaps, default=0) >= _MIN_OVERLAP:
            real = unused.pop(int(np.argmax(overlaps)))
            outline[span] = corresponding_points(real, own)
        else:
            outline[span] = own.mean()
    return outline


def _box_overlap(one: Contour, other: Contour) -> float:
    """The IoU of two contours' boxes, or -1 if only one of the contours is a hole."""
    if (path_area(one) < 0) != (path_area(other) < 0):
        return -1
    corners = np.array([corners_of(one), corners_of(other)])[..., None].view(np.float64)
    shared = (corners[:, 1].min(axis=0) - corners[:, 0].max(axis=0)).clip(min=0).prod()
    return float(shared / ((corners[:, 1] - corners[:, 0]).prod(axis=1).sum() - shared + 1e-9))
