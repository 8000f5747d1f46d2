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
    """The slice from the first non-zero value to the last; empty if all are zero."""
    nonzero = np.flatnonzero(values)
    return slice(nonzero[0], nonzero[-1] + 1) if len(nonzero) else slice(0, 0)


def bounding_box(pixels: Flags | Labels) -> tuple[slice, slice]:
    """The rows and columns of the smallest box around the non-zero pixels; empty if none are."""
    rows = span_of(pixels.any(axis=1))
    return rows, span_of(pixels[rows].any(axis=0))


def crop_to_shape(mask: Labels) -> Labels:
    """Crop `mask` to the bounding box of its shape. Raises `ShapeBMError` if it is empty."""
    cropped = mask[bounding_box(mask)]
    if not cropped.size:
        raise ShapeBMError("the mask is empty")
    return cropped


def label_coverage(mask: Labels, size: tuple[int, int], labels: int = 2) -> Floats:
    """The share of each pixel of `size` that each label of `mask` covers: [labels, *size]."""
    return np.stack([resize_by_area(mask == label, size) for label in range(labels)])


def model_input_box(
    mask: Labels, size: tuple[int, int], pad: bool = False
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The box of `mask` that is resized to a model's grid of `size`: (top, left), (height, width).

    If the mask already has this size, the box is the whole mask. Otherwise it is the shape's
    bounding box, widened to the grid's aspect ratio if `pad` is true.
    """
    if mask.shape == size:
        return np.zeros(2, np.intp), np.array(size)
    corner, ends = np.array([(span.start, span.stop) for span in bounding_box(mask)]).T
    sides = ends - corner
    if not pad:
        return corner, sides
    scale = (sides / size).max()
    padded_sides = np.rint(scale * np.array(size)).astype(np.intp)
    return corner - (padded_sides - sides) // 2, padded_sides


def crop_and_pad(mask: Labels, size: tuple[int, int], pad: bool = False) -> Labels:
    """Crop `mask` to its `model_input_box`, with background wherever that box extends beyond it."""
    if mask.shape == size:
        return mask
    cropped = crop_to_shape(mask)
    if not pad:
        return cropped
    _, padded_sides = model_input_box(mask, size, pad)
    padding = padded_sides - cropped.shape
    return np.pad(cropped, np.stack([padding // 2, padding - padding // 2], axis=1))


def fit_to_size(mask: Labels, size: tuple[int, int], pad: bool = False) -> Labels:
    """Crop or pad `mask` and resize it to `size`.

    Each pixel gets the label that covers most of it.
    """
    seen = crop_and_pad(mask, size, pad)
    labels = np.flatnonzero(np.bincount(seen.ravel())).astype(np.uint8)
    return labels[likeliest(np.stack([resize_by_area(seen == label, size) for label in labels]))]
