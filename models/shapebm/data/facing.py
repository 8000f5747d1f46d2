"""Turning shapes so that they all face one way."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.resampling import resize_by_area

_COARSE = (12, 12)  # at which legs that differ between poses count for little
_ROUNDS = 20


def facing_the_other_way(shapes: Labels, classes: Sequence[str]) -> Flags:
    """Which shapes to mirror, so that each class faces the way that most of it already does."""
    coarse = resize_by_area(shapes != 0, _COARSE)
    # Mirroring a shape only changes the sign of this, its lopsidedness.
    lopsided = (coarse - coarse[:, :, ::-1]).reshape(len(shapes), -1).astype(np.float64)
    turned = np.zeros(len(shapes), bool)
    names = np.array(classes)
    for name in set(classes):
        rows = lopsided[names == name]
        direction = np.linalg.eigh(rows.T @ rows)[1][:, -1]
        for _ in range(_ROUNDS):
            direction = np.sign(rows @ direction) @ rows
        sides = np.sign((rows @ direction).round(6))
        # With as many one way as the other, the first lopsided shape decides.
        majority = np.sign(sides.sum()) or next(iter(sides[sides != 0]), 1)
        turned[names == name] = sides == -majority
    return turned
