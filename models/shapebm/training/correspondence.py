"""Matching each point of a guide to a point of the real contour, by dynamic time warping.

If both were simply spaced evenly, a longer tail would shift every point along the outline. The
network would then have to guess those shifts before it could use the guide.
"""

import numba
import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.networks.contours.paths import Contour, directions_along, evenly_spaced

_STEP = 4  # every fourth point is matched, and the others are interpolated
_FINENESS = 4  # the real contour is resampled to this many points for each point of the guide
_TURNING_COST = 0.04  # the distance that costs as much as a direction that differs by a radian
_SLANT_COST = 0.02  # the cost of a step that advances along only one of the contours
# The deviation of the smoothing, in matched points. It spreads the guide's points over any limb
# that the guide lacks.
_SMOOTHING = 3.0


def corresponding_points(real: Contour, guide: Contour) -> Contour:
    """A point of `real` for each point of `guide`, in the same order."""
    own, fine = guide[::_STEP], evenly_spaced(real, _FINENESS * len(guide))
    count, stride = len(own), _STEP * _FINENESS
    correlations = np.fft.ifft(np.fft.fft(fine[::stride]) * np.fft.fft(own).conjugate()).real
    fine = np.roll(fine, -stride * int(correlations.argmax()))
    other = fine[::stride]
    costs = np.abs(own[:, None] - other)
    costs += _TURNING_COST * np.abs(directions_along(own)[:, None] - directions_along(other))

    # Both contours are closed, so they are cut open at their best-matching pair of points.
    numbers = np.arange(count)
    apart = np.abs((numbers[:, None] - numbers + count // 2) % count - count // 2)
    row, column = np.unravel_index((costs + 0.2 * apart / count).argmin(), costs.shape)
    matches = _cheapest_path(np.roll(costs, (-row, -column), (0, 1)), _SLANT_COST)
    shifts = np.roll(matches - numbers, row) + column - row
    shifts = scipy.ndimage.gaussian_filter1d(shifts, _SMOOTHING, mode="wrap")

    places = np.arange(len(guide)) / _STEP
    places += np.interp(places, numbers, shifts, period=count)
    points = np.interp(stride * places, np.arange(len(fine)), fine, period=len(fine))
    return np.asarray(points, np.complex64)


@numba.njit()
def _cheapest_path(costs: Floats, slant_cost: float) -> NDArray[np.float64]:
    """For each row, the mean column on the cheapest path from top left to bottom right."""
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
