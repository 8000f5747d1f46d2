"""A smooth silhouette from a coarse grid of probabilities."""

from functools import lru_cache
from typing import Any, cast

import contourpy
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Curve, Flags, Floats, Labels
from shapebm.canvas.frame import Box, Frame
from shapebm.rasterising import inside_polygons

_LEVEL = 0.46
"""Just under one half, where a diagonal leg one pixel wide would pinch into beads."""

_SOFTNESS = 0.5
"""B of the Mitchell-Netravali cubic that interpolates the grid. More erases thin legs."""

_SHORTEST_WAVE = 3.6
"""In model pixels along the outline. The grid's stair steps are shorter, and are filtered out."""

_NEIGHBOURS_SAY = 0.02
_NEGLIGIBLE = -40  # as an exponent; an exponential that underflows is many times slower

_TRACING: dict[str, Any] = {
    "mask": None,
    "corner_mask": False,
    "line_type": contourpy.LineType.Separate,
    "fill_type": contourpy.FillType.OuterCode,
    "quad_as_tri": False,
    "z_interp": contourpy.ZInterp.Linear,
}


def outlines(probability: Floats, fineness: int = 3) -> list[Curve]:
    """Curves around the likely pixels, in model pixels, to be filled by the even-odd rule.

    They are traced with `fineness` samples to a pixel.
    """
    down, across, xs, ys = _tracing_grid(*probability.shape, fineness)
    # The class itself, since `contour_generator` takes as long over its checks as the tracing does.
    tracer = contourpy.SerialContourGenerator(xs, ys, down @ probability @ across, **_TRACING)
    return [_without_steps(curve) for curve in cast("list[Curve]", tracer.lines(_LEVEL))]


def silhouette(probability: Floats, frame: Frame, box: Box) -> Flags:
    """Which canvas pixels of `box` have their centres inside the outlines."""
    rows, columns = frame.grid_positions(probability.shape, box)
    flip = np.array([-1 if frame.mirrored else 1, 1])
    return inside_polygons(
        (flip * curve for curve in outlines(probability)), rows, flip[0] * columns
    )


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
    down, across = (_neighbours(side) for side in planes.shape[1:])
    weights = planes + _NEIGHBOURS_SAY * (down @ planes @ across) + 1e-9
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def enlarged(planes: Floats, factor: int, margin: int) -> Floats:
    """With `factor` samples to a pixel, and the edges carried on over a `margin` of pixels.

    planes: [n, height, width].
    """
    down, across = (_enlarging(side, factor, margin) for side in planes.shape[1:])
    wide = planes.reshape(-1, planes.shape[2]) @ across.T
    return down @ wide.reshape(len(planes), planes.shape[1], -1)


@lru_cache(maxsize=8)
def _neighbours(side: int) -> Floats:
    """The matrix that adds each of `side` pixels to those beside it."""
    return np.asarray(sum(np.eye(side, k=offset) for offset in (-1, 0, 1)), np.float32)


@lru_cache(maxsize=16)
def _enlarging(side: int, factor: int, margin: int) -> Floats:
    padded = side + 2 * margin
    weights = _cubic_weights((np.arange(factor * padded) + 0.5) / factor, padded)
    nearest = (np.arange(padded) - margin).clip(0, side - 1)
    return np.asarray(weights @ np.eye(side)[nearest], np.float32)


def _without_steps(curve: Curve) -> Curve:
    """Low-pass filter along the curve. Unlike more blur on the grid, that keeps thin legs."""
    points = np.ascontiguousarray(curve).view(np.complex128)[:, 0]
    travelled = np.zeros(len(points))
    np.abs(points[1:] - points[:-1]).cumsum(out=travelled[1:])
    length = float(travelled[-1])
    count = max(16, 1 << int(4 * length).bit_length())
    shares, harmonics_to_the_fourth = _around_a_curve(count)
    spectrum = np.fft.fft(np.interp(shares * length, travelled, points))
    # However short the curve, its first harmonics stay, so that a dot keeps its size.
    exponents = harmonics_to_the_fourth / -(max(length / _SHORTEST_WAVE, 2) ** 4)
    spectrum *= np.exp(exponents.clip(min=_NEGLIGIBLE))
    smooth = np.empty(count + 1, np.complex128)
    smooth[count] = np.fft.ifft(spectrum, out=smooth[:count])[0]
    return smooth.view(np.float64).reshape(-1, 2)


@lru_cache(maxsize=16)
def _around_a_curve(count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.arange(count) / count, np.asarray(np.fft.fftfreq(count, 1 / count) ** 4, np.float64)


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
