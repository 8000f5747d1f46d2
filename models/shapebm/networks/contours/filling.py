"""From the contours that the network has drawn to pixels."""

from functools import lru_cache

import numpy as np

from shapebm.arrays import Floats
from shapebm.networks.contours.guide import obeying
from shapebm.networks.contours.paths import Contour, as_curve, directions_along
from shapebm.rasterising import polygon_coverage

# In fine pixels:
_THIN = 0.9  # a limb that has less flesh than this is widened
_WIDENING = 0.6  # at most, on each side
_PROBES = np.linspace(-1.5, 1.5, 7, dtype=np.float32)  # across the outline, to measure that flesh
_RUN_OUT = np.hanning(11) / np.hanning(11).sum()  # over neighbouring points


def filled(paths: list[Contour], known: Floats, fineness: int) -> Floats:
    """The share of each pixel inside `paths`, within what `known` allows: [1, height, width].

    fineness: its pixels to one of `known`, along each side.
    """
    height, width = known.shape
    coverage = _coverage(paths, known, 1)
    bands = [edge for path in paths for edge in _band_where_thin(path, coverage)]
    if fineness > 1:
        coverage = _coverage(paths, known, fineness)
    if bands:
        coverage = (coverage + _coverage(bands, known, fineness)).clip(max=1)
    if not known.any():
        return coverage[None]
    if fineness == 1:
        return obeying(coverage, known)[None]
    down, across = _interpolating(height, fineness), _interpolating(width, fineness)
    bounds = (obeying(np.full_like(known, level), known) for level in (0, 1))
    least, most = ((0.5 + fineness * (down @ each @ across.T - 0.5)).clip(0, 1) for each in bounds)
    return np.asarray(coverage.clip(least, most)[None], np.float32)


def _coverage(paths: list[Contour], known: Floats, fineness: int) -> Floats:
    size = fineness * known.shape[0], fineness * known.shape[1]
    return polygon_coverage([fineness * as_curve(path) for path in paths], size)


def _band_where_thin(path: Contour, coverage: Floats) -> list[Contour]:
    """The two edges of a band along `path`, which has width only where the shape has little.

    The sides of a thin leg may touch or cross, and the foot would then come off.
    """
    normals = 1j * directions_along(path)
    probes = path[:, None] + normals[:, None] * _PROBES
    rows = probes.imag.clip(0, coverage.shape[0] - 1).astype(np.intp)
    columns = probes.real.clip(0, coverage.shape[1] - 1).astype(np.intp)
    is_thin = coverage[rows, columns].sum(axis=1) * (_PROBES[1] - _PROBES[0]) < _THIN
    if not is_thin.any():
        return []
    shares = np.convolve(np.pad(is_thin, len(_RUN_OUT) // 2, "wrap"), _RUN_OUT, "valid")
    steps = np.asarray(_WIDENING * shares * normals, np.complex64)
    return [path - steps, (path + steps)[::-1]]


@lru_cache(maxsize=16)
def _interpolating(side: int, fineness: int) -> Floats:
    """The matrix that enlarges `side` pixels linearly."""
    positions = ((np.arange(side * fineness) + 0.5) / fineness - 0.5).clip(0, side - 1)
    return np.asarray((1 - np.abs(positions[:, None] - np.arange(side))).clip(min=0), np.float32)
