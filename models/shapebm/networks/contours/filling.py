"""Rasterising the contours that the contour network has drawn."""

from functools import lru_cache

import numpy as np

from shapebm.arrays import Floats
from shapebm.networks.contours.guide import constrain_to_known
from shapebm.networks.contours.paths import Contour, as_curve, directions_along
from shapebm.rasterising import polygon_coverage

# In fine pixels:
_THIN = 0.9  # a limb that is thinner than this is widened
_WIDENING = 0.6  # at most, on each side
# Offsets across the outline, to measure thickness.
_PROBES = np.linspace(-1.5, 1.5, 7, dtype=np.float32)
_TAPER = np.hanning(11) / np.hanning(11).sum()  # smooths the widening over neighbouring points


def filled(paths: list[Contour], known: Floats, fineness: int) -> Floats:
    """The fraction of each pixel inside `paths`, constrained by `known`: [1, height, width].

    fineness: the result has this many times the height and the width of `known`.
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
        return constrain_to_known(coverage, known)[None]
    down, across = _upsampling_matrix(height, fineness), _upsampling_matrix(width, fineness)

    def upsampled_bound(level: float) -> Floats:
        """The least or greatest coverage that `known` allows, enlarged and sharpened again."""
        bound = constrain_to_known(np.full_like(known, level), known)
        return np.asarray((0.5 + fineness * (down @ bound @ across.T - 0.5)).clip(0, 1))

    return np.asarray(coverage.clip(upsampled_bound(0), upsampled_bound(1))[None], np.float32)


def _coverage(paths: list[Contour], known: Floats, fineness: int) -> Floats:
    size = fineness * known.shape[0], fineness * known.shape[1]
    return polygon_coverage([fineness * as_curve(path) for path in paths], size)


def _band_where_thin(path: Contour, coverage: Floats) -> list[Contour]:
    """The two edges of a band along `path`, whose width is zero except where the shape is thin.

    The two sides of a thin leg may touch or cross. Without the band, the foot would be detached.
    """
    normals = 1j * directions_along(path)
    probes = path[:, None] + normals[:, None] * _PROBES
    rows = probes.imag.clip(0, coverage.shape[0] - 1).astype(np.intp)
    columns = probes.real.clip(0, coverage.shape[1] - 1).astype(np.intp)
    is_thin = coverage[rows, columns].sum(axis=1) * (_PROBES[1] - _PROBES[0]) < _THIN
    if not is_thin.any():
        return []
    shares = np.convolve(np.pad(is_thin, len(_TAPER) // 2, "wrap"), _TAPER, "valid")
    steps = np.asarray(_WIDENING * shares * normals, np.complex64)
    return [path - steps, (path + steps)[::-1]]


@lru_cache(maxsize=16)
def _upsampling_matrix(side: int, fineness: int) -> Floats:
    """The matrix that upsamples `side` pixels by `fineness`, with linear interpolation."""
    positions = ((np.arange(side * fineness) + 0.5) / fineness - 0.5).clip(0, side - 1)
    return np.asarray((1 - np.abs(positions[:, None] - np.arange(side))).clip(min=0), np.float32)
