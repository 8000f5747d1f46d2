"""Names for the kinds of NumPy array that cross module boundaries, and small functions on them."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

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


def smoothstep(shares: NDArray[Any]) -> NDArray[Any]:
    """For `shares` from 0 to 1, a curve from 0 to 1 that is level at both ends."""
    return np.asarray(shares * shares * (3 - 2 * shares))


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


def as_numbers(values: ArrayLike, what: str = "a shape") -> NDArray[Any]:
    """Convert a caller's array, list or tensor, wherever that lies and whatever it tracks."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_numbers(each, what) for each in values]
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ShapeBMError(f"the rows of {what} must all have one size") from error
    if array.dtype.kind not in "biuf":
        raise ShapeBMError(f"{what} must hold numbers, not {type(values).__name__}")
    return array


def as_stack(values: ArrayLike, what: str) -> NDArray[Any]:
    """Convert one picture or several, perhaps with torch's channel, to [n, height, width]."""
    array = np.array(as_numbers(values, what), ndmin=3)
    return array[:, 0] if array.ndim == 4 and array.shape[1] == 1 else array


def marked_pixels(array: NDArray[Any]) -> Flags:
    """The pixels that are not zero. Probabilities never are, so they are cut as a shape's are."""
    is_soft = array.dtype.kind == "f" and array.ndim > 1 and array.all()
    return _shape_pixels(array) if is_soft else np.asarray(array != 0)


def _shape_pixels(array: NDArray[Any]) -> Flags:
    """Positive labels; or of each soft mask, its upper half, which for logits begins at zero."""
    if array.dtype.kind != "f" or array.ndim < 2 or np.array_equal(array, array.round()):
        return np.asarray(array > 0)
    low, high = (end(array, axis=(-2, -1), keepdims=True) for end in (np.min, np.max))
    middle = np.where(low == high, 0.5, (low + high) / 2)
    return np.asarray(array > np.where(low < 0, 0, middle))


def checked_labels(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to `count` labels. With two, soft values are cut midway."""
    array = as_numbers(values)
    if not np.isfinite(array).all():
        raise ShapeBMError("a shape must hold finite numbers")
    if count == 2:
        return _shape_pixels(array).view(np.uint8)
    if not np.isin(array, range(count)).all():
        raise ShapeBMError(
            f"a shape's labels must be whole numbers from 0 to {count - 1}, one for each part; "
            "--merge groups others"
        )
    return array.astype(np.uint8)


def as_mask(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to one mask of `count` labels, [height, width], of any size."""
    mask = checked_labels(values, count)
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask  # torch's channel
    if mask.ndim != 2:
        raise ShapeBMError(f"a mask must be [height, width], not {list(mask.shape)}")
    return mask


def grown(pixels: Flags, steps: int = 1) -> Flags:
    """`pixels` and all within `steps` rows and columns of them. SciPy's dilation is slower."""
    for _ in range(steps):
        rows = pixels.copy()
        rows[1:] |= pixels[:-1]
        rows[:-1] |= pixels[1:]
        pixels = rows.copy()
        pixels[:, 1:] |= rows[:, :-1]
        pixels[:, :-1] |= rows[:, 1:]
    return pixels
