"""Which points of a grid lie inside closed polygons."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Points


def inside(
    curves: Iterable[Points], rows: NDArray[np.floating], columns: NDArray[np.floating]
) -> Flags:
    """By the even-odd rule. The last point of each curve repeats its first.

    `rows` and `columns` are the grid's y and x, in rising order. Returns [rows, columns].
    """
    crossings = np.zeros((len(rows), len(columns) + 1), np.uint8)
    for curve in curves:
        xs, ys = curve.T
        rows_above = np.searchsorted(rows, ys)
        first, counts = np.minimum(rows_above[:-1], rows_above[1:]), np.abs(np.diff(rows_above))
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) + (first + counts - counts.cumsum())[edge]
        along = (rows[row] - ys[edge]) / (ys[edge + 1] - ys[edge])
        x = xs[edge] + along * (xs[edge + 1] - xs[edge])
        np.bitwise_xor.at(crossings, (row, np.searchsorted(columns, x)), 1)
    return np.asarray(np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1], dtype=bool)
