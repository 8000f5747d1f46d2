"""Closed paths as complex numbers, x + iy. The last point is joined to the first.

The shape lies to the right of a path on the screen, so a hole's area is negative.
"""

from functools import lru_cache
from typing import Any, TypeAlias, cast

import contourpy
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Curve, Floats

Contour: TypeAlias = NDArray[np.complex64]

TRACING: dict[str, Any] = {
    "mask": None,
    "corner_mask": False,
    "line_type": contourpy.LineType.Separate,
    "fill_type": contourpy.FillType.OuterCode,
    "quad_as_tri": False,
    "z_interp": contourpy.ZInterp.Linear,
}


def trace_paths(plane: Floats, level: float = 0.5) -> list[Contour]:
    """The outlines of the pixels above `level`. Pixel (x, y) spans x to x + 1 and y to y + 1."""
    xs, ys = padded_centres(*plane.shape)
    # `contour_generator` would spend as long on checking its arguments as on the tracing.
    tracer = contourpy.SerialContourGenerator(xs, ys, np.pad(plane, 1), **TRACING)
    curves = cast("list[Curve]", tracer.lines(level))
    return [curve[:-1].view(np.complex128)[:, 0].astype(np.complex64) for curve in curves]


def as_curve(path: Contour) -> Curve:
    """Convert to a `Curve`, which repeats its first point."""
    closed = np.append(path, path[0])
    return np.stack([closed.real, closed.imag], axis=1, dtype=np.float64)


def path_length(path: Contour) -> float:
    return float(np.abs(np.diff(path)).sum() + abs(path[0] - path[-1]))


def path_area(path: Contour) -> float:
    """The signed area of `path`, which is negative for a hole."""
    return float(np.vdot(path[:-1], path[1:]).imag + (path[-1].conjugate() * path[0]).imag) / 2


def evenly_spaced(path: Contour, count: int) -> Contour:
    """`count` points at equal steps along `path`, from its first point."""
    closed = np.append(path, path[0])
    travelled = np.append(0, np.abs(np.diff(closed)).cumsum())
    wanted = np.arange(count) / count * travelled[-1]
    return np.asarray(np.interp(wanted, travelled, closed), np.complex64)


def directions_along(path: Contour) -> Contour:
    """The direction of `path` at each point, with a length of one."""
    tangents = np.roll(path, -1) - np.roll(path, 1)
    return np.asarray(tangents / (np.abs(tangents) + 1e-9))


def corners_of(path: Contour) -> tuple[complex, complex]:
    """The top left and bottom right corners of the bounding box of `path`."""
    xs, ys = path.real, path.imag
    return complex(xs.min(), ys.min()), complex(xs.max(), ys.max())


@lru_cache(maxsize=8)
def padded_centres(height: int, width: int) -> tuple[Curve, Curve]:
    """The x and y of the centre of each pixel, with one more pixel on every side."""
    xs, ys = np.meshgrid(np.arange(width + 2) - 0.5, np.arange(height + 2) - 0.5)
    return xs, ys
