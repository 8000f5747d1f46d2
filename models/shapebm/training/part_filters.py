"""Filters that look like parts of shapes: their initial weights, and a penalty to keep them local.

From random weights, every filter of an RBM spreads over the whole grid, and none can be read. Here
each starts as a piece of a training shape, such as a leg with the ground beside it.
"""

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels, one_hot
from shapebm.masks.shape_set import ShapeSet

_BLUR = 0.7  # pixels
_NORM = 6.0  # of each filter
_LARGE_EVERY, _LARGE_FACTOR = 5, 2.5  # every fifth part is larger, to tie the small ones together
_PENALTY_SLOPE, _MAX_PENALTY = 2.0, 4.0


def part_filters(
    shapes: ShapeSet, count: int, radius: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Cut each filter from around a random point on the outline of a random shape.

    radius: of the Gaussian window, as a share of the grid's side.
    Returns the filters, [count, parts, height, width], and their centres' rows and columns.
    """
    examples = rng.choice(shapes.shapes, count)
    centres = np.array([rng.choice(_outline_pixels(shape)) for shape in examples], np.float32)
    planes = one_hot(examples, shapes.labels)[:, 1:].astype(np.float32)
    blurred = scipy.ndimage.gaussian_filter(planes, (0, 0, _BLUR, _BLUR))
    windows = np.exp(-(_distances(centres, shapes.size, radius) ** 2))
    parts = (blurred - shapes.mean_shape()[1:]) * windows
    norms = np.sqrt((parts**2).sum(axis=(1, 2, 3), keepdims=True))
    return np.asarray(_NORM * parts / norms.clip(min=1e-6), np.float32), centres


def penalty_factors(centres: Floats, size: tuple[int, int], radius: float) -> Floats:
    """Factors on the L1 penalty: 1 within each filter's radius, and rising beyond it."""
    beyond = (_distances(centres, size, radius) - 1).clip(min=0)
    return np.asarray((1 + _PENALTY_SLOPE * beyond).clip(max=_MAX_PENALTY), np.float32)


def _distances(centres: Floats, size: tuple[int, int], radius: float) -> Floats:
    """From each filter's centre to each pixel, in that filter's radii: [count, 1, H, W]."""
    radii = np.full(len(centres), radius * np.sqrt(size[0] * size[1]), np.float32)
    radii[::_LARGE_EVERY] *= _LARGE_FACTOR
    offsets = np.indices(size, np.float32) - centres[:, :, None, None]
    return np.asarray(np.linalg.norm(offsets, axis=1, keepdims=True) / radii[:, None, None, None])


def _outline_pixels(shape: Labels) -> NDArray[np.intp]:
    """The rows and columns, [n, 2], of the shape's outline pixels; all pixels if it has none."""
    is_edge = shape > scipy.ndimage.minimum_filter(shape, 3)
    return np.argwhere(is_edge if is_edge.any() else np.ones_like(is_edge))
