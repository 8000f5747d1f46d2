"""Type aliases for the NumPy arrays that modules exchange, and small functions on such arrays."""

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
"""A NumPy array or a torch tensor, for code shared by drawing (NumPy) and training (torch)."""

Points: TypeAlias = NDArray[np.float64]
"""[..., 2], x then y. Pixel (x, y) spans x to x + 1 and y to y + 1."""

Curve: TypeAlias = NDArray[np.float64]
"""A closed polygon, [points, 2], x then y; the last point repeats the first."""


def one_hot(labels: Labels, count: int) -> Flags:
    """Expand labels, [n, ...], to flags, [n, count, ...]."""
    states = np.arange(count, dtype=np.uint8).reshape(count, *[1] * (labels.ndim - 1))
    return np.asarray(labels[:, None] == states)


def sigmoid(logits: Floats) -> Floats:
    """The logistic function. SciPy has one too, but importing it would slow the editor's start."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)


def smoothstep(shares: NDArray[Any]) -> NDArray[Any]:
    """Map `shares`, from 0 to 1, through an S-shaped curve whose slope is zero at both ends."""
    return np.asarray(shares * shares * (3 - 2 * shares))


def entropy(on: Floats) -> Floats:
    """The entropy, in nats, of binary units. `on` is each unit's probability of being on."""
    both = np.stack([on, 1 - on]).clip(min=1e-30)
    return np.asarray(-(both * np.log(both)).sum(axis=0), np.float32)


def labels_from_planes(planes: Labels) -> Labels:
    """Convert binary planes, [n, parts, height, width], to labels, [n, height, width].

    At most one plane may be on at each pixel.
    """
    if planes.shape[1] == 1:
        return planes[:, 0].copy()
    parts = np.arange(1, planes.shape[1] + 1, dtype=np.uint8).reshape(-1, 1, 1)
    return np.asarray((planes * parts).sum(axis=1, dtype=np.uint8))


def likeliest(probabilities: Floats) -> Labels:
    """Each pixel's likeliest label, from probabilities, [..., labels, height, width]."""
    return np.asarray(probabilities.argmax(axis=-3), dtype=np.uint8)


def as_numbers(values: ArrayLike, what: str = "a shape") -> NDArray[Any]:
    """Convert a caller's array, list or torch tensor to a NumPy array of numbers.

    A tensor may be on any device, and may require gradients. `what` names the argument in errors.
    """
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
    """Convert one image or several to [n, height, width]. A channel axis of length 1 is dropped."""
    array = np.array(as_numbers(values, what), ndmin=3)
    return array[:, 0] if array.ndim == 4 and array.shape[1] == 1 else array


def as_grid_stack(values: ArrayLike, what: str, size: tuple[int, int]) -> NDArray[Any]:
    """Like `as_stack`, but raise unless there is at least one image, and all have this `size`."""
    stack = as_stack(values, what)
    if stack.shape[1:] != size or not len(stack):
        raise ShapeBMError(
            f"{what} has shape {stack.shape}, but the model takes (n, {size[0]}, {size[1]})"
        )
    return stack


def marked_pixels(array: NDArray[Any]) -> Flags:
    """Return the non-zero pixels of a mask.

    A float array without any zero is taken for probabilities or logits, and is thresholded instead.
    """
    is_soft = array.dtype.kind == "f" and array.ndim > 1 and array.all()
    return _shape_pixels(array) if is_soft else np.asarray(array != 0)


def _shape_pixels(array: NDArray[Any]) -> Flags:
    """Threshold masks, [..., height, width], to the pixels of the shape.

    Whole numbers and logits count as shape above zero. Any other soft mask is thresholded halfway
    between its minimum and its maximum, or at 0.5 if it is constant.
    """
    if array.dtype.kind != "f" or array.ndim < 2 or np.array_equal(array, array.round()):
        return np.asarray(array > 0)
    low = array.min(axis=(-2, -1), keepdims=True)
    high = array.max(axis=(-2, -1), keepdims=True)
    middle = np.where(low == high, 0.5, (low + high) / 2)
    return np.asarray(array > np.where(low < 0, 0, middle))


def checked_labels(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to labels below `count`. Soft binary masks are thresholded."""
    array = as_numbers(values)
    if not np.isfinite(array).all():
        raise ShapeBMError("a shape must hold finite numbers")
    if count == 2:
        return _shape_pixels(array).view(np.uint8)
    if not np.isin(array, range(count)).all():
        raise ShapeBMError(
            f"a shape's labels must be whole numbers from 0 to {count - 1}, one for each part; "
            "use --merge to group other labels"
        )
    return array.astype(np.uint8)


def as_mask(values: ArrayLike, count: int) -> Labels:
    """Convert a caller's array to one mask of `count` labels, [height, width], of any size."""
    mask = checked_labels(values, count)
    if mask.ndim == 3 and len(mask) == 1:  # a channel axis, as torch's images have
        mask = mask[0]
    if mask.ndim != 2:
        raise ShapeBMError(f"a mask must be [height, width], not {list(mask.shape)}")
    return mask


def grown(pixels: Flags, steps: int = 1) -> Flags:
    """Dilate `pixels` with a 3 x 3 square, `steps` times. This is faster than SciPy's dilation."""
    for _ in range(steps):
        rows = pixels.copy()
        rows[1:] |= pixels[:-1]
        rows[:-1] |= pixels[1:]
        pixels = rows.copy()
        pixels[:, 1:] |= rows[:, :-1]
        pixels[:, :-1] |= rows[:, 1:]
    return pixels
