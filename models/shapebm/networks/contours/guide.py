"""The guide: the machine's outline, with features of the known pixels beside each point."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, grown
from shapebm.networks.contours.paths import (
    Contour,
    corners_of,
    evenly_spaced,
    path_area,
    path_length,
    trace_paths,
)
from shapebm.networks.detail import upsample_linear

POINTS = 768
"""The total number of points on all the contours of a shape, unless it is very intricate."""

RUN = 32
"""Each contour has a multiple of this many points, which is one token of the deepest level."""

ATTRIBUTES = 6

_LEVEL = 0.42  # below one half, so that a thin leg of low probability stays connected
_MIN_AREA = 5.0  # fine pixels; smaller pieces and holes are left out
_MAX_CONTOURS = 24
_MAX_SPACING = 0.03  # between points, in units of half the shape's longer side
_MAX_POINTS = 4096
_PROBES = np.linspace(0.008, 0.17, 16, dtype=np.float32)  # along the normals, in the same units
_NEAR, _FAR = 0.02, 0.08  # the distances over which the two measures of nearness decay
_PROBABILITY_PROBE = 5  # the index of the probe at which the machine's probability is read


@dataclass(frozen=True, eq=False)
class Chain:
    """Several closed contours, laid end to end in one array of points."""

    counts: tuple[int, ...]

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum((0, *self.counts)).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def neighbours(self, step: int = 1) -> NDArray[np.intp]:
        """Each token's previous, own and next index, for tokens of `step` points: [tokens, 3]."""
        return _neighbours(self.counts, step)

    def tangents(self, points: Contour) -> Contour:
        """The tangent at each point, by central differences along its contour."""
        before, _, after = self.neighbours().T
        return np.asarray((points[after] - points[before]) / 2)


@dataclass(frozen=True, eq=False)
class Guide:
    """The outline to be redrawn. Its points span -1 to 1 along the shape's longer side."""

    chain: Chain
    points: Contour
    directions: Contour  # unit tangents
    attributes: Floats  # [points, ATTRIBUTES]; see `_attributes`
    # [points, 3]: whether the contour is a hole, whether it is the largest, its log spacing.
    kinds: Floats
    centre: complex
    unit: float  # half the shape's longer side, in fine pixels
    stretch: float  # the factor on x; see `ContourWeights`

    def from_pixels(self, path: Contour) -> Contour:
        return np.asarray(
            (_stretched_contour(path, self.stretch) - self.centre) / self.unit, np.complex64
        )

    def to_pixels(self, path: Contour) -> Contour:
        return _stretched_contour(path * self.unit + self.centre, 1 / self.stretch)


def constrain_to_known(plane: Floats, known: Floats) -> Floats:
    """Constrain probabilities to what `known` allows.

    An edge between known pixels is kept exactly.
    """
    if not known.any():
        return plane
    is_edge = grown(known > 0) & grown(known < 0) & (known != 0)
    allowed = plane.clip(known.clip(min=0), 1 + known.clip(max=0))
    return np.where(is_edge, (known + 1) / 2, allowed)


def trace_guide(
    coarse: Floats, known: Floats, stretch: float, points: int | None = None
) -> Guide | None:
    """The guide of a silhouette, or None if it is empty.

    coarse: the machine's probabilities, [height, width].
    known: from -1 for background to 1 for the shape, and 0 where free, at the detailed size.
    points: the total number of points. By default it depends on the length of the outline.
    """
    machine = upsample_linear(coarse)
    # Raise the middle probabilities, so that tracing at 0.5 is like tracing at `_LEVEL`.
    plane = constrain_to_known((machine + (0.5 - _LEVEL) * 4 * machine * (1 - machine)), known)
    paths = [_stretched_contour(path, stretch) for path in trace_paths(plane)]
    paths = [path for path in paths if abs(path_area(path)) >= _MIN_AREA * abs(stretch)]
    if not paths:
        return None
    paths.sort(key=lambda path: -abs(path_area(path)))
    max_contours = _MAX_CONTOURS if points is None else points // RUN // 3
    paths = paths[:max_contours]
    least, greatest = corners_of(np.concatenate(paths))
    centre, extent = (least + greatest) / 2, greatest - least
    unit = max(extent.real, extent.imag) / 2
    lengths = np.array([path_length(path) for path in paths]) / unit
    chain = Chain(_divide_points(lengths, points or _points_for(lengths)))

    spaced = [
        evenly_spaced(_start_at_top(path), count)
        for path, count in zip(paths, chain.counts, strict=True)
    ]
    places = np.concatenate(spaced)
    tangents = chain.tangents(places)
    directions = tangents / (np.abs(tangents) + 1e-9)
    is_hole = [path_area(path) < 0 for path in paths]
    spacing = np.log(lengths / chain.counts / (_MAX_SPACING / 2))
    kinds = np.stack([is_hole, np.arange(len(paths)) == 0, spacing], axis=1, dtype=np.float32)
    inward = _stretched(np.asarray(1j * unit * directions, np.complex64), 1 / stretch)
    attributes = _attributes(_stretched(places, 1 / stretch), inward, known, machine)
    return Guide(
        chain=chain,
        points=np.asarray((places - centre) / unit, np.complex64),
        directions=directions,
        attributes=attributes,
        kinds=kinds.repeat(chain.counts, axis=0),
        centre=centre,
        unit=unit,
        stretch=stretch,
    )


def _stretched(path: Contour, factor: float) -> Contour:
    return np.asarray(path + (factor - 1) * path.real, np.complex64)


def _stretched_contour(path: Contour, factor: float) -> Contour:
    """Scale x by `factor`. A mirrored path is reversed, so that the shape stays on its right."""
    return _stretched(path if factor > 0 else path[::-1], factor)


def _start_at_top(path: Contour) -> Contour:
    """Start `path` at its top centre, so that a small edit moves each point only a little."""
    least, greatest = corners_of(path)
    top = complex((least.real + greatest.real) / 2, least.imag)
    return np.roll(path, -int(np.abs(path - top).argmin()))


def _points_for(lengths: NDArray[np.float64]) -> int:
    needed = RUN * int(np.ceil(lengths / (_MAX_SPACING * RUN)).sum())
    return min(max(POINTS, needed), _MAX_POINTS)


def _divide_points(lengths: NDArray[np.float64], points: int) -> tuple[int, ...]:
    """Divide `points` among the contours, in multiples of `RUN`, as evenly spaced as possible."""
    runs = np.ones(len(lengths), int)
    for _ in range(points // RUN - len(lengths)):
        runs[(lengths / runs).argmax()] += 1
    return tuple((RUN * runs).tolist())


def _attributes(places: Contour, inward: Contour, known: Floats, machine: Floats) -> Floats:
    """Features of the inner and the outer side of each point: [points, ATTRIBUTES].

    Each side has two measures of the nearness of known pixels, and the machine's probability.
    """
    height, width = known.shape
    attributes = []
    for side in 1, -1:
        probes = places[:, None] + side * inward[:, None] * _PROBES
        rows = probes.imag.clip(0, height - 1).astype(np.intp)
        columns = probes.real.clip(0, width - 1).astype(np.intp)
        is_known = side * known[rows, columns] > 0.3
        distance = np.where(is_known.any(axis=1), _PROBES[is_known.argmax(axis=1)], np.inf)
        probability = machine[rows[:, _PROBABILITY_PROBE], columns[:, _PROBABILITY_PROBE]]
        attributes += [2 * np.exp(-distance / _NEAR), np.exp(-distance / _FAR), probability - 0.5]
    return np.stack(attributes, axis=1, dtype=np.float32)


@lru_cache(maxsize=256)
def _neighbours(counts: tuple[int, ...], step: int) -> NDArray[np.intp]:
    rows, first = [], 0
    for count in (each // step for each in counts):
        rows.append(first + (np.arange(count)[:, None] + (-1, 0, 1)) % count)
        first += count
    return np.concatenate(rows)
