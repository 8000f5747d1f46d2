"""The contour network: a U-Net along the outline, with attention at its deepest level.

It is laid out once, and run in torch for training and in NumPy for use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Array
from shapebm.errors import ShapeBMError
from shapebm.networks.contours.inputs import FEATURES, SETTINGS, TOKEN
from shapebm.networks.weights import array_shapes

SUBJECT = "subject"
"""The name of the array that tells the network what it draws."""

EMBEDDING = 96

_WIDTHS = (64, 96, 160)  # channels of the tokens, and after each halving of their number
_BLOCKS = (
    (("down0",), ("up0", "last")),
    (("down1", "down1b"), ("up1", "up1b")),
    (("down2",), ()),
)
_ATTENTION_BLOCKS = ("attend0", "attend1", "attend2")
_HEAD = 32  # channels


def contour_weight_shapes() -> dict[str, tuple[int, ...]]:
    """Every array by name. A layer has `<layer>.weight`, outputs first, and `<layer>.bias`."""
    layers = {"embed": (EMBEDDING, SETTINGS), "embed_again": (EMBEDDING, EMBEDDING)}
    inputs, outputs = FEATURES, 2 * TOKEN
    for level, (width, (down, up)) in enumerate(zip(_WIDTHS, _BLOCKS, strict=True)):
        layers[f"enter{level}"], layers[f"leave{level}"] = (width, inputs), (outputs, width)
        inner = 3 * width // 4
        for block in down + up:
            layers[f"{block}.first"] = 2 * inner, 4 * width
            layers[f"{block}.second"] = width, 3 * inner
            layers[f"{block}.modulate"] = 2 * width, EMBEDDING
        inputs = outputs = 2 * width
    width = _WIDTHS[-1]
    inner = 3 * width // 2
    for block in _ATTENTION_BLOCKS:
        layers[f"{block}.ask"], layers[f"{block}.answer"] = (3 * width, width), (width, width)
        layers[f"{block}.first"], layers[f"{block}.second"] = (2 * inner, width), (width, inner)
        layers[f"{block}.modulate"] = 2 * width, EMBEDDING
    return array_shapes(layers) | {SUBJECT: (EMBEDDING,)}


@dataclass(frozen=True, eq=False)
class ContourWeights:
    """A contour network for one subject, as a model holds it.

    stretch: by how much shapes on the model's grid are widened to get their natural proportions.
        It is negative if they are mirrored too, to face as the network knows them.
    """

    arrays: Mapping[str, NDArray[np.float16]] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    stretch: float = 1.0

    def check(self, parts: int) -> None:
        """Refuse these weights unless they are sound, and for shapes of so many `parts`."""
        shapes = {name: array.shape for name, array in self.arrays.items()}
        if parts != 1 or shapes != contour_weight_shapes():
            raise ShapeBMError("the model's detail network has arrays of the wrong shape")
        are_sound = (a.dtype == np.float16 and np.isfinite(a).all() for a in self.arrays.values())
        if not (all(are_sound) and 0 < abs(self.stretch) < np.inf):
            raise ShapeBMError("the model's detail network must be finite float16 numbers")


class Operations(NamedTuple, Generic[Array]):
    """What `contour_u_net` needs of NumPy or of torch. Tokens are [n, tokens, channels]."""

    linear: Callable[[str, Array], Array]  # applies the named layer to the last axis
    gather: Callable[[Array, int, int], Array]  # joins so many of a level's neighbours' channels
    silu: Callable[[Array], Array]  # each value times its sigmoid
    normalise: Callable[[Array], Array]  # each token, to a root mean square of 1
    attend: Callable[[Array, Array, Array], Array]  # queries, keys and values, by head


def contour_u_net(
    features: Array, settings: Array, subjects: Array, operations: Operations[Array]
) -> Array:
    """The correction of each point, as x and y: [n, points, 2].

    features: [n, tokens, FEATURES]; settings: [n, 1, SETTINGS]; subjects: [n, 1, EMBEDDING].
    """
    embedding = operations.silu(operations.linear("embed", settings) + subjects)
    embedding = operations.normalise(operations.linear("embed_again", embedding) + embedding)
    return _level(features, embedding, operations, 0).reshape(len(features), -1, 2)


def _level(inputs: Array, embedding: Array, operations: Operations[Array], level: int) -> Array:
    linear, (down, up) = operations.linear, _BLOCKS[level]
    tokens = linear(f"enter{level}", inputs)
    for block in down:
        tokens = tokens + _convolution_block(block, tokens, embedding, operations, level)
    if level + 1 < len(_WIDTHS):
        pairs = tokens.reshape(len(tokens), -1, 2 * _WIDTHS[level])
        tokens = tokens + _level(pairs, embedding, operations, level + 1).reshape(tokens.shape)
    else:
        for block in _ATTENTION_BLOCKS:
            tokens = _attention_block(block, tokens, embedding, operations)
    for block in up:
        tokens = tokens + _convolution_block(block, tokens, embedding, operations, level)
    return linear(f"leave{level}", tokens)


def _convolution_block(
    name: str, tokens: Array, embedding: Array, operations: Operations[Array], level: int
) -> Array:
    """Two convolutions along the outline. The first also reads the limb's other side."""
    linear, gather = operations.linear, operations.gather
    inner = gather(_modulated(name, tokens, embedding, operations), level, 4)
    inner = _gated(linear(f"{name}.first", inner), operations)
    return linear(f"{name}.second", gather(inner, level, 3))


def _attention_block(
    name: str, tokens: Array, embedding: Array, operations: Operations[Array]
) -> Array:
    linear, normalise = operations.linear, operations.normalise
    n, count, width = tokens.shape
    asked = linear(f"{name}.ask", normalise(tokens)).reshape(n, count, 3, width // _HEAD, _HEAD)
    queries, keys, values = asked.swapaxes(1, 3).swapaxes(0, 2).swapaxes(1, 2)
    answers = operations.attend(queries, keys, values).swapaxes(1, 2).reshape(n, count, width)
    tokens = tokens + linear(f"{name}.answer", answers)
    inner = linear(f"{name}.first", _modulated(name, tokens, embedding, operations))
    return tokens + linear(f"{name}.second", _gated(inner, operations))


def _modulated(name: str, tokens: Array, embedding: Array, operations: Operations[Array]) -> Array:
    """The tokens at unit size, scaled and shifted as the subject and the settings ask."""
    modulation, width = operations.linear(f"{name}.modulate", embedding), tokens.shape[-1]
    return operations.normalise(tokens) * (1 + modulation[..., :width]) + modulation[..., width:]


def _gated(inner: Array, operations: Operations[Array]) -> Array:
    """One half of the channels times the other. Most plain rectifiers would die in training."""
    half = inner.shape[-1] // 2
    return operations.silu(inner[..., :half]) * inner[..., half:]
