"""A smooth silhouette from a coarse grid of probabilities."""

from functools import lru_cache
from typing import TypeAlias, cast

import contourpy
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels
from shapebm.completion.frame import Box, Frame
from shapebm.scan_lines import inside

Curve: TypeAlias = NDArray[np.float64]
"""A closed polygon, [points, 2], x then y; the last point repeats the first."""

_LEVEL = 0.46
"""Just under one half, where a diagonal leg one pixel wide would pinch into beads."""

_SOFTNESS = 0.5
"""B of the Mitchell-Netravali cubic that interpolates the grid. More erases thin legs."""

_SHORTEST_WAVE = 3.6
"""In model pixels along the outline. The grid's stair steps are shorter, and are filtered out."""

_NEIGHBOURS_SAY = 0.02


def outlines(probability: Floats, fineness: int = 3) -> list[Curve]:
    """Curves around the likely pixels, in model pixels, to be filled by the even-odd rule.

    They are traced with `fineness` samples to a pixel.
    """
    down, across, xs, ys = _tracing_grid(*probability.shape, fineness)
    tracer = contourpy.contour_generator(xs, ys, down @ probability @ across, line_type="Separate")
    return [_without_steps(curve) for curve in cast("list[Curve]", tracer.lines(_LEVEL))]


def silhouette(probability: Floats, frame: Frame, box: Box) -> Flags:
    """Which canvas pixels of `box` have their centres inside the outlines."""
    rows, columns = frame.grid_positions(probability.shape, box)
    flip = np.array([-1 if frame.mirrored else 1, 1])
    return inside((flip * curve for curve in outlines(probability)), rows, flip[0] * columns)


def upsampled(probability: Floats, frame: Frame, box: Box) -> Floats:
    """At the centres of the canvas pixels of `box`. Beyond the frame it soon falls to zero.

    probability: [..., height, width].
    """
    rows, columns = frame.grid_positions(grid := probability.shape[-2:], box)
    down, across = (
        _cubic_weights(positions.astype(np.float64), side)
        for positions, side in zip((rows, columns), grid, strict=True)
    )
    return down @ probability @ across.T


def part_at(planes: Floats, frame: Frame, box: Box) -> Labels:
    """The likeliest part, from 1, at each canvas pixel of `box`. planes: [parts, height, width]."""
    return np.asarray(1 + upsampled(part_shares(planes), frame, box).argmax(axis=0), np.uint8)


def part_shares(planes: Floats) -> Floats:
    """How each pixel would divide among the parts, were it in the shape.

    Where it hardly is, its neighbours decide, so that a smooth outline finds a part everywhere.
    """
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    weights = planes + _NEIGHBOURS_SAY * (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) + 1e-9
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def _without_steps(curve: Curve) -> Curve:
    """Low-pass filter along the curve. Unlike more blur on the grid, that keeps thin legs."""
    points = curve[:, 0] + 1j * curve[:, 1]
    travelled = np.concatenate([[0], np.abs(np.diff(points)).cumsum()])
    length = travelled[-1]
    count = max(16, 1 << int(4 * length).bit_length())
    even = np.interp(np.arange(count) * (length / count), travelled, points)
    # However short the curve, its first harmonics stay, so that a dot keeps its size.
    cutoff = max(length / _SHORTEST_WAVE, 2)
    gain = np.exp(-((np.fft.fftfreq(count, 1 / count) / cutoff) ** 4))
    smooth = np.fft.ifft(np.fft.fft(even) * gain)
    return np.append(smooth, smooth[0]).view(np.float64).reshape(-1, 2)


@lru_cache(maxsize=8)
def _tracing_grid(height: int, width: int, fineness: int) -> tuple[Floats, Floats, Curve, Curve]:
    """The two matrices that interpolate a grid, and the x and y of each sample."""
    # The first and last samples lie where the field is zero, so every curve closes.
    ys, xs = (np.linspace(-1.5, side + 1.5, fineness * (side + 3) + 1) for side in (height, width))
    x_grid, y_grid = np.meshgrid(xs, ys)
    return _cubic_weights(ys, height), _cubic_weights(xs, width).T, x_grid, y_grid


def _cubic_weights(positions: NDArray[np.float64], side: int) -> Floats:
    """The weight of each of `side` pixels at each position; beyond them is background."""
    x = np.abs(positions[:, None] - (np.arange(side) + 0.5))
    b, c = _SOFTNESS, (1 - _SOFTNESS) / 2
    near = np.polyval([12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b], x)
    far = np.polyval([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c], x)
    return (np.select([x < 1, x < 2], [near, far]) / 6).astype(np.float32)
