"""The contour network: a U-Net along the outline, with attention at its deepest level.

It is defined once, and runs in torch for training and in NumPy for inference.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Array
from shapebm.errors import ShapeBMError
from shapebm.networks.blocks import Operations, attention_block, attention_layers, gated, modulated
from shapebm.networks.contours.inputs import FEATURES, SETTINGS, TOKEN
from shapebm.networks.weights import array_shapes

SUBJECT = "subject"
"""The name of the embedding that selects what kind of shape the network draws."""

EMBEDDING = 96

_WIDTHS = (64, 96, 160)  # channels of the tokens, and after each halving of their number
# For each level, the names of the blocks on the way down, and on the way up.
_BLOCKS = (
    (("down0",), ("up0", "last")),
    (("down1", "down1b"), ("up1", "up1b")),
    (("down2",), ()),
)
_ATTENTION_BLOCKS = ("attend0", "attend1", "attend2")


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
    for block in _ATTENTION_BLOCKS:
        layers |= attention_layers(block, _WIDTHS[-1], EMBEDDING)
    return array_shapes(layers) | {SUBJECT: (EMBEDDING,)}


@dataclass(frozen=True, eq=False)
class ContourWeights:
    """The weights of a contour network, with the embedding of one subject.

    stretch: the factor on x that gives shapes on the model's grid their natural proportions. It is
        negative if they must also be mirrored, to face the way that the network learned.
    class_subjects: for classes of a BBP-RBM, embeddings to use in place of the subject's.
    """

    arrays: Mapping[str, NDArray[np.float16]] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    stretch: float = 1.0
    class_subjects: Mapping[str, NDArray[np.float16]] = field(default_factory=dict, repr=False)

    def for_class(self, name: str) -> Self:
        """These weights with the embedding of the class `name` as their only subject."""
        subject = self.class_subjects.get(name, self.arrays[SUBJECT])
        return replace(self, arrays={**self.arrays, SUBJECT: subject}, class_subjects={})

    def check(self, parts: int) -> None:
        """Raise unless these weights are valid for a model with this number of `parts`."""
        shapes = {name: array.shape for name, array in self.arrays.items()}
        subjects = list(self.class_subjects.values())
        subjects_fit = all(subject.shape == (EMBEDDING,) for subject in subjects)
        if parts != 1 or shapes != contour_weight_shapes() or not subjects_fit:
            raise ShapeBMError("the model's detail network has arrays of the wrong shape")
        arrays = [*self.arrays.values(), *subjects]
        are_valid = all(array.dtype == np.float16 and np.isfinite(array).all() for array in arrays)
        if not (are_valid and 0 < abs(self.stretch) < np.inf):
            raise ShapeBMError("the model's detail network must be finite float16 numbers")


def contour_u_net(
    features: Array,
    settings: Array,
    subjects: Array,
    operations: Operations[Array],
    gather: Callable[[Array, int, int], Array],
) -> Array:
    """The correction of each point, as x and y: [n, points, 2].

    features: [n, tokens, FEATURES]; settings: [n, 1, SETTINGS]; subjects: [n, 1, EMBEDDING].
    `gather(tokens, level, count)` concatenates the channels of each token's first `count`
    neighbours: the previous token, itself, the next token, and the token across the limb.
    """
    linear = operations.linear
    embedding = operations.silu(linear("embed", settings) + subjects)
    embedding = operations.normalise(linear("embed_again", embedding) + embedding)

    def convolution_block(name: str, tokens: Array, level: int) -> Array:
        """Two convolutions along the outline. The first also reads the limb's other side."""
        inner = gather(modulated(name, tokens, embedding, operations), level, 4)
        inner = gated(linear(f"{name}.first", inner), operations)
        return tokens + linear(f"{name}.second", gather(inner, level, 3))

    def run_level(inputs: Array, level: int) -> Array:
        tokens, (down, up) = linear(f"enter{level}", inputs), _BLOCKS[level]
        for block in down:
            tokens = convolution_block(block, tokens, level)
        if level + 1 < len(_WIDTHS):
            pairs = tokens.reshape(len(tokens), -1, 2 * _WIDTHS[level])
            tokens = tokens + run_level(pairs, level + 1).reshape(tokens.shape)
        else:
            for block in _ATTENTION_BLOCKS:
                tokens = attention_block(block, tokens, embedding, operations)
        for block in up:
            tokens = convolution_block(block, tokens, level)
        return linear(f"leave{level}", tokens)

    return run_level(features, 0).reshape(len(features), -1, 2)
