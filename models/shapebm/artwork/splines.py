"""Few, smooth Bézier segments in place of the many points of a traced curve."""

import warnings

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Points
from shapebm.completion.outline import Curve

_FEWEST_SAMPLES = 16


def beziers(curve: Curve, tolerance: float) -> Points:
    """A closed cubic spline whose root mean square distance from `curve` is about `tolerance`.

    Returns [segments, 4 control points, 2].
    """
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()])
    count = max(_FEWEST_SAMPLES, min(2 * len(curve), round(travelled[-1] / (6 * tolerance))))
    along = np.linspace(0, 1, count + 1)
    samples = [np.interp(along * travelled[-1], travelled, values) for values in curve.T]
    with warnings.catch_warnings():
        # FITPACK warns when it only comes near the tolerance, which is all that is needed.
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = scipy.interpolate.splprep(samples, u=along, s=count * tolerance**2, per=1)[0]
    knots = np.asarray(fit[0])
    spline = scipy.interpolate.BSpline(knots, np.transpose(fit[1]), 3)
    breaks = knots[3:-3]
    places, slopes, thirds = spline(breaks), spline(breaks, 1), np.diff(breaks)[:, None] / 3
    handles = places[:-1] + thirds * slopes[:-1], places[1:] - thirds * slopes[1:]
    return np.stack([places[:-1], *handles, places[1:]], axis=1)


def flattened(segments: Points, step: float = 2.0) -> Curve:
    """A closed polygon along Bézier `segments`, with sides no longer than about `step`."""
    longest = np.linalg.norm(np.diff(segments, axis=1), axis=2).sum(axis=1).max()
    t = np.linspace(0, 1, max(4, round(longest / step)), endpoint=False)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    points = (weights @ segments).reshape(-1, 2)
    return np.vstack([points, points[:1]])
