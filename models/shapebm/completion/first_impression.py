"""Which of an editor's first chains to show large. No measure of samples goes through this."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats
from shapebm.completion.cohesion import largest_piece

# Costs, against 1 for each pixel of difference from the mean shape.
_STRAY_PIXEL = 10
_UNUSUAL_HOLE = 100  # such as two legs that have grown together
_OUTLINE_STEP = -2


def best_first(probabilities: Floats, mean_shape: Floats) -> list[int]:
    """Order chains so that those whole, near the mean, and with detail such as legs come first."""
    holes_are_usual = _has_hole(mean_shape[0] < 0.5)

    def cost(chain: int) -> float:
        background = probabilities[chain, 0]
        shape = background < 0.5
        return float(
            np.abs(background - mean_shape[0]).sum()
            + _STRAY_PIXEL * (shape & ~largest_piece(shape, corners=True)).sum()
            + _UNUSUAL_HOLE * (_has_hole(shape) and not holes_are_usual)
            + _OUTLINE_STEP * sum(np.diff(shape, axis=axis).sum() for axis in (0, 1))
        )

    return sorted(range(len(probabilities)), key=cost)


def _has_hole(shape: Flags) -> bool:
    return bool((scipy.ndimage.binary_fill_holes(shape) != shape).any())
