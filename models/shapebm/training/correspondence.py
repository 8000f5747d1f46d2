"""Which point of a real contour each point of a guide stands for, by dynamic time warping.

If both were simply spaced evenly, a longer tail would shift every point along the outline. The
network would then have to guess those shifts before it could use what the guide shows.
"""

import numba
import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.networks.contours.paths import Contour, directions_along, evenly_spaced

_STEP = 4  # only every so many points are matched
_FINENESS = 4  # of the real contour, among whose points the result is interpolated
_TURNING_COST = 0.04  # the distance that counts as much as a direction that differs by a radian
_SLANT_COST = 0.02  # of a step along one contour alone
_SMOOTHING = 3.0  # matched points; a limb that the guide lacks takes its points from so far around


def corresponding_points(real: Contour, guide: Contour) -> Contour:
    """A point of `real` for each point of `guide`, in the same order."""
    own, fine = guide[::_STEP], evenly_spaced(real, _FINENESS * len(guide))
    count, stride = len(own), _STEP * _FINENESS
    correlations = np.fft.ifft(np.fft.fft(fine[::stride]) * np.fft.fft(own).conjugate()).real
    fine = np.roll(fine, -stride * int(correlations.argmax()))
    other = fine[::stride]
    costs = np.abs(own[:, None] - other)
    costs += _TURNING_COST * np.abs(directions_along(own)[:, None] - directions_along(other))

    # Both contours are closed, so they are cut open at a pair of points that surely match.
    numbers = np.arange(count)
    apart = np.abs((numbers[:, None] - numbers + count // 2) % count - count // 2)
    row, column = np.unravel_index((costs + 0.2 * apart / count).argmin(), costs.shape)
    matches = _cheapest_path(np.roll(costs, (-row, -column), (0, 1)), _SLANT_COST)
    leads = np.roll(matches - numbers, row) + column - row
    leads = scipy.ndimage.gaussian_filter1d(leads, _SMOOTHING, mode="wrap")

    places = np.arange(len(guide)) / _STEP
    places += np.interp(places, numbers, leads, period=count)
    points = np.interp(stride * places, np.arange(len(fine)), fine, period=len(fine))
    return np.asarray(points, np.complex64)


@numba.njit()
def _cheapest_path(costs: Floats, slant_cost: float) -> NDArray[np.float64]:
    """For each row, the mean column of the cheapest path from corner to corner."""
    count = len(costs)
    totals = np.full((count + 1, count + 1), np.inf)
    totals[0, 0] = 0
    for row in range(count):
        for column in range(count):
            slanted = min(totals[row, column + 1], totals[row + 1, column]) + slant_cost
            totals[row + 1, column + 1] = costs[row, column] + min(totals[row, column], slanted)
    sums, visits = np.zeros(count), np.zeros(count)
    row = column = count
    while row > 0:
        sums[row - 1] += column - 1
        visits[row - 1] += 1
        up, left = totals[row - 1, column], totals[row, column - 1]
        if totals[row - 1, column - 1] <= min(up, left) + slant_cost:
            row, column = row - 1, column - 1
        elif up <= left:
            row -= 1
        else:
            column -= 1
    return sums / visits
