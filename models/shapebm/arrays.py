"""Names for the kinds of NumPy array that cross module boundaries, and small functions on them."""

from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.errors import ShapeBMError

if TYPE_CHECKING:
    from torch import Tensor

Labels: TypeAlias = NDArray[np.uint8]
"""One label for each pixel or unit; 0 is background, or off."""

Floats: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]

Array = TypeVar("Array", Floats, "Tensor")
"""Either kind of array, for code that serves both training, in torch, and drawing, in NumPy."""

Points: TypeAlias = NDArray[np.float64]
"""[..., 2], x then y. Pixel (x, y) spans x to x + 1 and y to y + 1."""

Curve: TypeAlias = NDArray[np.float64]
"""A closed polygon, [points, 2], x then y; the last point repeats the first."""


def one_hot(labels: Labels, count: int) -> Flags:
    """Expand labels, [n, ...], to flags, [n, count, ...]."""
    states = np.arange(count, dtype=np.uint8).reshape(-1, *[1] * (labels.ndim - 1))
    return np.asarray(labels[:, None] == states)


def sigmoid(logits: Floats) -> Floats:
    """The logistic function. SciPy has it, but importing that would hold up the editor."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)


def entropy(on: Floats) -> Floats:
    """The entropy, in nats, of each binary unit that has the probability `on`."""
    both = np.stack([on, 1 - on]).clip(min=1e-30)
    return np.asarray(-(both * np.log(both)).sum(axis=0), np.float32)


def labels_from_planes(planes: Labels) -> Labels:
    """Collapse planes, [n, parts, height, width], with at most one on at a pixel, to labels."""
    if planes.shape[1] == 1:
        return planes[:, 0].copy()
    parts = np.arange(1, planes.shape[1] + 1, dtype=np.uint8).reshape(-1, 1, 1)
    return np.asarray((planes * parts).sum(axis=1, dtype=np.uint8))


def likeliest(probabilities: Floats) -> Labels:
    """Each pixel's likeliest label, from probabilities, [..., labels, height, width]."""
    return np.asarray(probabilities.argmax(axis=-3), dtype=np.uint8)


def checked_labels(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to `count` labels. With two, whatever is not zero is the shape."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ShapeBMError("a shape must hold finite numbers")
    if count == 2:
        return np.asarray(array != 0, dtype=np.uint8)
    if not np.isin(array, range(count)).all():
        raise ShapeBMError(
            f"a shape's labels must be whole numbers from 0 to {count - 1}, one for each part; "
            "--merge groups others"
        )
    return array.astype(np.uint8)


def as_mask(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to one mask of `count` labels, [height, width], of any size."""
    mask = checked_labels(values, count)
    if mask.ndim != 2:
        raise ShapeBMError(f"a mask must be [height, width], not {list(mask.shape)}")
    return mask
