"""The size and coordinates of a detailed shape, and the interface of detail networks.

"Fine pixels" are the pixels of the detailed shape, as opposed to those of the machine's grid.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, TypeAlias

import numpy as np

from shapebm.arrays import Floats, Points

MARGIN = 8
"""The fine pixels on each side of the machine's frame, into which ears and hooves may reach."""

PATCH = 4
"""The sides of a detailed shape are multiples of this, the raster network's patch size."""

FREEDOM = 0.6
"""The default for how far a network may depart from the machine's shape, from 0 to 1."""

FINENESS = 3
"""The `fineness` at which a drawn shape is stored, so that it stays sharp on a large canvas."""

Mend: TypeAlias = Callable[[Floats, Floats], Floats]
"""Takes a detailed silhouette and its known pixels; returns known pixels that repair it."""

_MIN_PIXELS = 128**2  # within the frame


class DetailNetwork(Protocol):
    """Draws the machine's coarse shape sharply. Each thread needs its own."""

    close_freedom: float
    """The freedom to use when the pose is already fixed, by sticks or by the user's own shape."""

    def for_class(self, name: str | None) -> "DetailNetwork":
        """The network for the class `name` of a BBP-RBM; this network if it lacks that class."""

    def draw(
        self,
        coarse: Floats,
        known: Floats,
        seed: int,
        freedom: float = FREEDOM,
        mend: Mend | None = None,
        fineness: int = 1,
    ) -> Floats:
        """Draw one detailed shape: each part's probability, [parts, *detail_size].

        coarse: each part's probability on the machine's grid, [parts, height, width].
        known: from -1 for background to 1 for the shape, and 0 where free: [*detail_size].
        seed: determines only the noise, so a small change of the input changes the result little.
        mend: called to add known pixels, if the shape may have fallen into pieces.
        fineness: a network that supports it returns this many times the height and the width.
        """

    def draw_stroke(self, coarse: Floats, known: Floats, seed: int) -> Floats:
        """Like `draw`, with settings that suit redrawing a shape after a brush stroke."""

    def mean(self, coarse: Floats, known: Floats, freedom: float = FREEDOM) -> Floats:
        """An approximate mean of the shapes that `draw` can give. It is fast, and deterministic."""


def detail_scale(grid: tuple[int, int]) -> int:
    """The number of fine pixels per pixel of the machine's `grid`, along each side."""
    return max(2, math.ceil(math.sqrt(_MIN_PIXELS / math.prod(grid))))


def detail_size(grid: tuple[int, int]) -> tuple[int, int]:
    """The height and width of a detailed shape: the frame, its margins, and whole patches."""
    scale = detail_scale(grid)
    height, width = (PATCH * math.ceil((scale * side + 2 * MARGIN) / PATCH) for side in grid)
    return height, width


def to_detail_pixels(points: Points, grid: tuple[int, int]) -> Points:
    """From pixels of the machine's `grid` to those of a detailed shape."""
    return MARGIN + detail_scale(grid) * points


def upsample_linear(planes: Floats) -> Floats:
    """Interpolate planes on the machine's grid, [..., height, width], to the detailed size."""
    grid = planes.shape[-2], planes.shape[-1]
    down, across = (
        _linear_weights(length, side, detail_scale(grid))
        for length, side in zip(detail_size(grid), grid, strict=True)
    )
    return down @ planes @ across.T


@lru_cache(maxsize=8)
def _linear_weights(length: int, side: int, scale: int) -> Floats:
    positions = (np.arange(length) + 0.5 - MARGIN) / scale - 0.5
    return np.asarray((1 - np.abs(positions[:, None] - np.arange(side))).clip(min=0), np.float32)
