"""Filling closed polygons on a grid, with hard or with smooth edges."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Curve, Flags, Floats, Points

_SCAN_LINES_PER_ROW = 16


def inside_polygons(
    curves: Iterable[Points], rows: NDArray[np.floating], columns: NDArray[np.floating]
) -> Flags:
    """Find the grid points inside closed `curves`, by the even-odd rule: [rows, columns].

    `rows` and `columns` are the grid's y and x, in increasing order. Each curve's last point must
    repeat its first.
    """
    crossings = np.zeros((len(rows), len(columns) + 1), np.uint8)
    for curve in curves:
        xs, ys = curve.T
        rows_above = np.searchsorted(rows, ys)
        first, counts = np.minimum(rows_above[:-1], rows_above[1:]), np.abs(np.diff(rows_above))
        # One entry for each crossing of a polygon edge with a grid row.
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) + (first + counts - counts.cumsum())[edge]
        along = (rows[row] - ys[edge]) / (ys[edge + 1] - ys[edge])
        # Rounded, so that an edge through a grid point gives the same result however it is
        # subdivided.
        x = (xs[edge] + along * (xs[edge + 1] - xs[edge])).round(9)
        np.bitwise_xor.at(crossings, (row, np.searchsorted(columns, x)), 1)
    return np.asarray(np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1], dtype=bool)


def signed_area(curve: Curve) -> float:
    """The area within `curve`, positive if it runs clockwise with y pointing down."""
    xs, ys = curve.T
    return float(xs[:-1] @ ys[1:] - xs[1:] @ ys[:-1]) / 2


def polygon_coverage(curves: Sequence[Curve], size: tuple[int, int]) -> Floats:
    """The fraction of each pixel that is inside `curves`: [height, width].

    Holes must run in the opposite direction to their outlines. Each row is sampled by several scan
    lines. Where a scan line crosses a curve, the coverage steps up or down at that exact x, so a
    running sum along the row gives the result.
    """
    height, width = size
    steps = np.zeros((height, width + 2), np.float32)
    for curve in curves:
        xs, ys = curve[:, 0], curve[:, 1] * _SCAN_LINES_PER_ROW - 0.5
        next_line = np.ceil(ys).clip(0, height * _SCAN_LINES_PER_ROW).astype(np.intp)
        counts = np.abs(np.diff(next_line))
        # One entry for each crossing of a polygon edge with a scan line.
        edge = np.repeat(np.arange(len(counts)), counts)
        nth = np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
        line = np.minimum(next_line[:-1], next_line[1:])[edge] + nth

        rise = np.diff(ys)[edge]
        x = (xs[edge] + (line - ys[edge]) / rise * np.diff(xs)[edge]).clip(0, width)
        row, column = line // _SCAN_LINES_PER_ROW, x.astype(np.intp)
        step = np.sign(rise) / _SCAN_LINES_PER_ROW
        # With flat indices and values of the array's type, `add.at` is many times faster.
        index = row * (width + 2) + column
        np.add.at(steps.ravel(), index, (step * (column + 1 - x)).astype(np.float32))
        np.add.at(steps.ravel(), index + 1, (step * (x - column)).astype(np.float32))
    covered = np.abs(steps.cumsum(axis=1, out=steps), out=steps)
    return covered.clip(max=1, out=covered)[:, :width]
