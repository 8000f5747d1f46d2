"""Changing the resolution of masks by the area that each pixel covers."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Flags, Floats, Labels, likeliest
from shapebm.errors import ShapeBMError


@lru_cache(maxsize=64)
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


def span_of(values: ArrayLike) -> slice:
    """The slice from the first value that is not zero to the last; empty if there is none."""
    nonzero = np.flatnonzero(values)
    return slice(nonzero[0], nonzero[-1] + 1) if len(nonzero) else slice(0, 0)


def bounding_box(pixels: Flags | Labels) -> tuple[slice, slice]:
    """The smallest box around the pixels that are not zero; empty if there are none."""
    rows = span_of(pixels.any(axis=1))
    return rows, span_of(pixels[rows].any(axis=0))


def crop_to_shape(mask: Labels) -> Labels:
    """Crop `mask` to the bounding box of its shape. An empty mask is refused."""
    cropped = mask[bounding_box(mask)]
    if not cropped.size:
        raise ShapeBMError("the mask is empty")
    return cropped


def label_coverage(mask: Labels, size: tuple[int, int], labels: int = 2) -> Floats:
    """The share of each pixel of `size` that each label of `mask` covers: [labels, *size]."""
    return np.stack([resize_by_area(mask == label, size) for label in range(labels)])


def seen_box(
    mask: Labels, size: tuple[int, int], pad: bool = False
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The box in which a model of `size` sees `mask`: its top and left, and height and width.

    That is all of a mask that has this size already. Otherwise it is the bounding box, which `pad`
    widens to the model's proportions.
    """
    if mask.shape == size:
        return np.zeros(2, np.intp), np.array(size)
    corner, ends = np.array([(span.start, span.stop) for span in bounding_box(mask)]).T
    sides = ends - corner
    spare = np.rint((sides / size).max() * np.array(size)).astype(np.intp) - sides if pad else 0
    return corner - spare // 2, sides + spare


def crop_and_pad(mask: Labels, size: tuple[int, int], pad: bool = False) -> Labels:
    """The part of `mask` in its `seen_box`."""
    if mask.shape == size:
        return mask
    cropped = crop_to_shape(mask)
    if not pad:
        return cropped
    spare = seen_box(mask, size, pad)[1] - cropped.shape
    return np.pad(cropped, np.stack([spare // 2, spare - spare // 2], axis=1))


def fit_to_size(mask: Labels, size: tuple[int, int], pad: bool = False) -> Labels:
    """Crop or pad `mask`, stretch it to `size`, and keep the largest label in each pixel."""
    seen = crop_and_pad(mask, size, pad)
    labels = np.flatnonzero(np.bincount(seen.ravel())).astype(np.uint8)
    return labels[likeliest(np.stack([resize_by_area(seen == label, size) for label in labels]))]
