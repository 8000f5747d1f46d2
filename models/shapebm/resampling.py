"""Changing the resolution of masks by the area that each pixel covers."""

from functools import lru_cache

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.errors import ShapeBMError


@lru_cache(maxsize=16)
def area_weights(cells: int, start: float, stop: float, length: int) -> Floats:
    """The share of each of `cells` equal cells, from `start` to `stop`, that each pixel covers.

    Returns a read-only [cells, length]. Pixel i spans i to i + 1.
    """
    edges = np.linspace(start, stop, cells + 1)[:, None]
    pixels = np.arange(length)
    covered = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    weights: Floats = (covered.clip(min=0) * cells / (stop - start)).astype(np.float32)
    weights.flags.writeable = False
    return weights


def resize_by_area(planes: Floats | Flags, size: tuple[int, int]) -> Floats:
    """The mean of `planes`, [..., height, width], over each pixel of `size`."""
    height, width = planes.shape[-2:]
    rows, columns = area_weights(size[0], 0, height, height), area_weights(size[1], 0, width, width)
    return np.asarray(rows @ planes @ columns.T, dtype=np.float32)


def crop_to_shape(mask: Labels) -> Labels:
    """The bounding box of everything but the background."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        raise ShapeBMError("the mask is empty")
    return mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def coverage(mask: Labels, size: tuple[int, int], labels: int = 2) -> Floats:
    """The share of each pixel of `size` that each label of `mask` covers: [labels, *size]."""
    return np.stack([resize_by_area(mask == label, size) for label in range(labels)])


def framed(mask: Labels, size: tuple[int, int]) -> Labels:
    """The part of `mask` that a model of `size` sees: all of it if it has that size already."""
    return mask if mask.shape == size else crop_to_shape(mask)


def fit_to_size(mask: Labels, size: tuple[int, int], labels: int = 2) -> Labels:
    """Crop to the bounding box, stretch to `size`, and keep the label with the most area."""
    return likeliest(coverage(framed(mask, size), size, labels))
