"""Making a shape slimmer or heavier (its "build") by warping its stick field."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, sigmoid
from shapebm.errors import ShapeBMError

BUILD_RANGE = (-1, 1)

_HEAVIEST = 1.8  # times the usual thickness, at the middle of the trunk
_TRUNK = 0.85  # the trunk's radius, in standard deviations of the shape about its centroid


def check_build(build: float) -> None:
    if not BUILD_RANGE[0] <= build <= BUILD_RANGE[1]:
        raise ShapeBMError(f"the build must be from -1 (slim) to 1 (heavy), not {build}")


def with_build(
    logits: Floats, distances: Floats, build: float, widths: Floats | None = None
) -> Floats:
    """Stretch a stick field away from its sticks, or toward them, and most at the trunk.

    logits: [planes, height, width], the estimate first.
    distances: from each pixel to the nearest stick.
    widths: a further factor on the thickness at each pixel, from its nearest bone.
    """
    if (not build and widths is None) or min(distances.shape) < 2:
        return logits
    positions = np.indices(distances.shape, np.float32)
    mass = sigmoid(logits[0]) ** 2 + 1e-9
    offsets = positions - np.average(positions, axis=(1, 2), weights=mass)[:, None, None]
    squared_radii = (offsets**2).sum(axis=0)
    trunk = np.exp(-0.5 * squared_radii / (_TRUNK**2 * np.average(squared_radii, weights=mass)))
    from_stick = np.array(np.gradient(distances**2 / 2))  # each pixel's offset from its stick
    factors = _HEAVIEST ** (build * trunk) * (1 if widths is None else widths)
    sources = positions + from_stick * (1 / factors - 1)
    warped = [
        scipy.ndimage.map_coordinates(plane, sources, order=1, mode="nearest") for plane in logits
    ]
    # A heavy build may only add, and a slim one only remove. Otherwise a slim build would copy the
    # limb on the other side of a narrow gap.
    limited = np.where(factors > 1, np.maximum(logits, warped), np.minimum(logits, warped))
    return limited.astype(np.float32)
