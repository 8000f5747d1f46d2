"""A shape's build, from slim to heavy, as a change to its stick field."""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, sigmoid
from shapebm.errors import ShapeBMError

BUILD_RANGE = (-1, 1)

_HEAVIEST = 1.8  # times the usual thickness, at the middle of the trunk
_TRUNK = 0.85  # in deviations of the shape about its middle; heads and feet lie further out


def check_build(build: float) -> None:
    if not BUILD_RANGE[0] <= build <= BUILD_RANGE[1]:
        raise ShapeBMError(f"the build must be from -1 (slim) to 1 (heavy), not {build}")


def with_build(
    logits: Floats, distances: Floats, build: float, widths: Floats | None = None
) -> Floats:
    """Stretch a stick field away from its sticks, or toward them, and most at the trunk.

    logits: [planes, height, width], the estimate first; distances: from each pixel to the sticks;
    widths: for each pixel, a further factor from its nearest bone.
    """
    if (not build and widths is None) or min(distances.shape) < 2:
        return logits
    places, mass = np.indices(distances.shape, np.float32), sigmoid(logits[0]) ** 2 + 1e-9
    offsets = places - np.average(places, axis=(1, 2), weights=mass)[:, None, None]
    apart = (offsets**2).sum(axis=0)
    trunk = np.exp(-0.5 * apart / (_TRUNK**2 * np.average(apart, weights=mass)))
    from_stick = np.array(np.gradient(distances**2 / 2))
    factors = _HEAVIEST ** (build * trunk) * (1 if widths is None else widths)
    read = places + from_stick * (1 / factors - 1)
    moved = [scipy.ndimage.map_coordinates(each, read, order=1, mode="nearest") for each in logits]
    # Across a narrow gap, a slim build would otherwise read the limb on its other side.
    return np.where(factors > 1, np.maximum(logits, moved), np.minimum(logits, moved)).astype(
        np.float32
    )
