"""A smooth silhouette from a coarse grid of probabilities."""

from functools import lru_cache
from typing import cast

import contourpy
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.completion.frame import Box, Frame

_LEVEL = 0.45
"""Just under one half, where a diagonal leg one pixel wide would pinch into beads."""

_SOFTNESS = 0.7
"""B of the Mitchell-Netravali cubic. Less leaves stair steps; more erases legs one pixel wide."""


def smooth(probability: Floats, rows: Floats, columns: Floats) -> Floats:
    """Read `probability` at positions in model pixels; pixel i has its centre at i + 0.5."""
    return (
        _weights(rows, probability.shape[0])
        @ probability
        @ _weights(columns, probability.shape[1]).T
    )


def silhouette(probability: Floats, frame: Frame, box: Box) -> Flags:
    """Which canvas pixels of `box` lie inside the outline."""
    return smooth(probability, *frame.grid_positions(probability.shape, box)) > _LEVEL


def outlines(probability: Floats, samples: int) -> list[NDArray[np.float64]]:
    """Closed curves around the likely pixels, to be filled by the even-odd rule.

    They are traced on `samples` points across. Each is [points, 2], x then y, in model pixels.
    """
    (ys, down), (xs, across) = (_tracing_grid(side, samples) for side in probability.shape)
    tracer = contourpy.contour_generator(
        xs, ys, down @ probability @ across.T, line_type="Separate"
    )
    return cast("list[NDArray[np.float64]]", tracer.lines(_LEVEL))


@lru_cache(maxsize=16)
def _tracing_grid(side: int, samples: int) -> tuple[Floats, Floats]:
    # The first and last samples lie where the field is zero, so every curve closes.
    positions = np.linspace(-1.5, side + 1.5, max(samples, 2 * side), dtype=np.float32)
    return positions, _weights(positions, side)


def _weights(positions: Floats, side: int) -> Floats:
    """The weight of each of `side` pixels at each position; beyond them is background."""
    x = np.abs(positions[:, None] - (np.arange(side) + 0.5))
    b, c = _SOFTNESS, (1 - _SOFTNESS) / 2
    near = np.polyval([12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b], x)
    far = np.polyval([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], x)
    return (np.select([x < 1, x < 2], [near, far]) / 6).astype(np.float32)
