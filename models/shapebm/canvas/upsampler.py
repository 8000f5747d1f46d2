"""Upsampling from the model's grid to the canvas, for the editor, exports and repairs."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self, cast

import contourpy
import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Curve, Flags, Floats, Labels
from shapebm.canvas.frame import Box, Frame, widen_box
from shapebm.networks.contours.paths import TRACING, padded_centres
from shapebm.rasterising import inside_polygons, signed_area
from shapebm.resampling import bounding_box

_LEVEL = 0.46
"""The level of the outline. At one half, a thin diagonal leg would break into beads."""

_SOFTNESS = 0.5
"""B of the Mitchell-Netravali cubic that interpolates the grid. More erases thin legs."""

_MIN_WAVELENGTH = 3.6
"""In model pixels along the outline. The grid's stair steps are shorter, and are filtered out."""

_FINE_SIDE = 128
_WOBBLE_WAVELENGTH, _WOBBLE_DEPTH = 20.0, 0.5
"""On a grid finer than `_FINE_SIDE`, waves this short and this shallow are filtered out too. They
come from the hand-traced training masks. Ears and hooves stand out further, and stay."""

_MAX_TRACING_SIDE = 520  # samples; a fine grid needs fewer to each of its pixels
_SHARP_SIDE = 600  # a finer grid is traced at its own pixels
_EDGE_BLUR = 0.7  # pixels; enough to take the stair steps out of an edge
_MIN_COVER = 0.01
_NEIGHBOUR_WEIGHT = 0.02
_NEGLIGIBLE = -40  # as an exponent; an exponential that underflows is many times slower


@dataclass(frozen=True, eq=False)
class Upsampler:
    """A smooth shape on the canvas, made from coarse probabilities that lie in a frame.

    planes: each part's probability on the model's grid, [parts, height, width].
    Where a method takes a `box`, it answers for the centres of those canvas pixels.
    """

    planes: Floats
    frame: Frame

    @classmethod
    def on_grid(cls, plane: Floats) -> Self:
        """A silhouette, [height, width], on a canvas whose pixels are the grid's own."""
        return cls(plane[None], Frame(0, 0, *plane.shape[::-1]))

    @property
    def grid(self) -> tuple[int, int]:
        return self.planes.shape[1], self.planes.shape[2]

    def grid_outlines(self, fineness: int = 3) -> list[Curve]:
        """The curves around the shape in model pixels, to be filled by the even-odd rule.

        fineness: the samples per model pixel with which they are traced. At 1, which is the
        fastest, small waves are not filtered from the outline of a fine grid.
        """
        is_sharp = max(self.grid) > _SHARP_SIDE
        fineness = 1 if is_sharp else min(fineness, max(_MAX_TRACING_SIDE // max(self.grid), 2))
        down, across, xs, ys = _tracing_grid(*self.grid, fineness)
        field = down @ self.planes.sum(axis=0) @ across
        # Use the class directly, since the checks in `contour_generator` take as long as tracing.
        tracer = contourpy.SerialContourGenerator(xs, ys, field, **TRACING)
        curves, is_fine = cast("list[Curve]", tracer.lines(_LEVEL)), max(self.grid) > _FINE_SIDE
        drops_wobble = is_fine and fineness > 1
        return [_smooth_curve(curve, is_fine, drops_wobble) for curve in curves]

    def quick_outlines(self) -> list[Curve]:
        """`grid_outlines` without interpolation or smoothing, for a fine grid with soft edges."""
        xs, ys = padded_centres(*self.grid)
        field = np.zeros(xs.shape)
        field[1:-1, 1:-1] = self.planes.sum(axis=0)
        tracer = contourpy.SerialContourGenerator(xs, ys, field, **TRACING)
        return cast("list[Curve]", tracer.lines(_LEVEL))

    def outlines(self, fineness: int = 3) -> list[Curve]:
        """The curves of `grid_outlines` in canvas pixels."""
        return [self.frame.to_canvas(curve, self.grid) for curve in self.grid_outlines(fineness)]

    def silhouette(self, box: Box) -> Flags:
        """Which pixels lie inside the outlines."""
        rows, columns = self.frame.grid_positions(self.grid, box)
        flip = np.array([-1 if self.frame.mirrored else 1, 1])
        curves = (flip * curve for curve in self.grid_outlines())
        return inside_polygons(curves, rows, flip[0] * columns)

    def probability(self, box: Box) -> Floats:
        """The probability of any part. Beyond the frame it soon falls to zero."""
        return self._interpolate(self.planes.sum(axis=0), box)

    def part_shares(self, box: Box) -> Floats:
        """How each pixel would divide among the parts, were it in the shape: [parts, *box]."""
        return self._interpolate(self._grid_shares(), box, extends=True)

    def likeliest_parts(self, box: Box) -> Labels:
        """The number of the part with the largest share, from 1."""
        return np.asarray(1 + self.part_shares(box).argmax(axis=0), np.uint8)

    def part_texture(self, factor: int, margin: int) -> Floats:
        """The parts' shares as a texture over the grid, which is quicker than `part_shares`.

        factor: samples to a model pixel; margin: model pixels over which the edges carry on.
        """
        down, across = (_enlarging_weights(side, factor, margin) for side in self.grid)
        wide = self._grid_shares().reshape(-1, self.grid[1]) @ across.T
        return down @ wide.reshape(len(self.planes), self.grid[0], -1)

    def _grid_shares(self) -> Floats:
        """Each part's share of each grid pixel. Nearly empty pixels take their neighbours'
        parts."""
        down, across = (_neighbour_sums(side) for side in self.grid)
        weights = self.planes + _NEIGHBOUR_WEIGHT * (down @ self.planes @ across) + 1e-9
        return np.asarray(weights / weights.sum(axis=0), np.float32)

    def _interpolate(self, values: Floats, box: Box, extends: bool = False) -> Floats:
        """Interpolate `values` at the pixels of `box`.

        extends: whether the grid's edge values continue beyond it. Otherwise they fall to zero.
        """
        rows, columns = self.frame.grid_positions(self.grid, box)
        height, width = self.grid
        if extends:
            rows, columns = rows.clip(0, height), columns.clip(0, width)
        down = _cubic_weights(rows.astype(float), height)
        across = _cubic_weights(columns.astype(float), width)
        return down @ values @ across.T


def trace_coverage(plane: Floats) -> tuple[Curve, ...]:
    """Curves around the pixels of `plane` that are mostly covered."""
    rows, columns = box = widen_box(bounding_box(plane > _MIN_COVER), 4, plane.shape)
    smooth = np.pad(scipy.ndimage.gaussian_filter(plane[box], _EDGE_BLUR), 1)
    tracer = contourpy.contour_generator(z=smooth, line_type="Separate")
    origin = np.array([columns.start, rows.start]) - 0.5
    return oriented([curve + origin for curve in cast("list[Curve]", tracer.lines(0.5))])


def oriented(curves: list[Curve]) -> tuple[Curve, ...]:
    """Reverse the curves if needed, as after mirroring, so that the shape's area is positive."""
    backwards = sum(map(signed_area, curves)) < 0
    return tuple(curve[::-1] if backwards else curve for curve in curves)


@lru_cache(maxsize=8)
def _neighbour_sums(side: int) -> Floats:
    """The matrix that adds each of `side` pixels to those beside it."""
    return np.asarray(sum(np.eye(side, k=offset) for offset in (-1, 0, 1)), np.float32)


@lru_cache(maxsize=16)
def _enlarging_weights(side: int, factor: int, margin: int) -> Floats:
    padded = side + 2 * margin
    weights = _cubic_weights((np.arange(factor * padded) + 0.5) / factor, padded)
    nearest = (np.arange(padded) - margin).clip(0, side - 1)
    return np.asarray(weights @ np.eye(side)[nearest], np.float32)


def _smooth_curve(curve: Curve, is_fine: bool, drops_wobble: bool) -> Curve:
    """Low-pass filter along the curve. Unlike more blur on the grid, that keeps thin legs."""
    points = np.ascontiguousarray(curve).view(np.complex128)[:, 0]
    travelled = np.zeros(len(points))
    np.abs(points[1:] - points[:-1]).cumsum(out=travelled[1:])
    length = float(travelled[-1])
    samples = int((2 if is_fine else 4) * length)
    count = max(16, 2 ** samples.bit_length())  # a power of two, for a fast FFT
    shares, harmonics_to_the_fourth = _curve_samples(count)

    def low_pass(spectrum: NDArray[np.complex128], wavelength: float) -> NDArray[np.complex128]:
        # However short the curve, its first harmonics stay, so that a dot keeps its size.
        exponents = harmonics_to_the_fourth / -(max(length / wavelength, 2) ** 4)
        return np.fft.ifft(spectrum * np.exp(exponents.clip(min=_NEGLIGIBLE)))

    spectrum = np.fft.fft(np.interp(shares * length, travelled, points))
    smooth = low_pass(spectrum, _MIN_WAVELENGTH)
    if drops_wobble:
        waves = smooth - low_pass(spectrum, _WOBBLE_WAVELENGTH)
        power = low_pass(np.fft.fft(np.abs(waves) ** 2), _WOBBLE_WAVELENGTH / 2).real
        smooth -= waves * np.exp(-((power / _WOBBLE_DEPTH**2) ** 2).clip(max=-_NEGLIGIBLE))
    smooth = np.append(smooth, smooth[0])
    return smooth.view(np.float64).reshape(-1, 2)


@lru_cache(maxsize=16)
def _curve_samples(count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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
