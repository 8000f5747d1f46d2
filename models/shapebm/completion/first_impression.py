"""Which of an editor's first chains to show large. No measure of samples goes through this."""

import numpy as np

from shapebm.arrays import Floats
from shapebm.completion.outline import outlines

# Costs, against 1 for each pixel of difference from the mean shape.
_STRAY_PIECE = 60
_STRAY_PIXEL = 10
_UNUSUAL_HOLE = 100  # such as two legs that have grown together
_OUTLINE_STEP = -2


def best_first(probabilities: Floats, mean_shape: Floats) -> list[int]:
    """Order chains so that those whole, near the mean, and with detail such as legs come first."""
    holes_are_usual = any(area < 0 for area in _areas(1 - mean_shape[0]))

    def cost(chain: int) -> float:
        background = probabilities[chain, 0]
        areas = _areas(1 - background)
        strays = sorted(area for area in areas if area > 0)[:-1]
        return float(
            np.abs(background - mean_shape[0]).sum()
            + sum(_STRAY_PIECE + _STRAY_PIXEL * area for area in strays)
            + _UNUSUAL_HOLE * (any(area < 0 for area in areas) and not holes_are_usual)
            + _OUTLINE_STEP * sum(np.diff(background < 0.5, axis=axis).sum() for axis in (0, 1))
        )

    return sorted(range(len(probabilities)), key=cost)


def _areas(probability: Floats) -> list[float]:
    """Within each outline, as it is drawn; negative for a hole."""
    curves = (curve.T for curve in outlines(probability, fineness=2))
    return [float(xs[:-1] @ ys[1:] - xs[1:] @ ys[:-1]) / 2 for xs, ys in curves]
