"""The layers that the contour network and the sketch reader share.

Each layer is defined once, in terms of `Operations`, and runs in torch for training and in NumPy
for inference.
"""

import math
from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Array, Floats, sigmoid

_HEAD_CHANNELS = 32


class Operations(NamedTuple, Generic[Array]):
    """The primitives that a network needs from NumPy or torch. Tokens are [n, tokens, channels]."""

    linear: Callable[[str, Array], Array]  # applies the named layer to the last axis
    silu: Callable[[Array], Array]  # each value times its sigmoid
    normalise: Callable[[Array], Array]  # each token, to a root mean square of 1
    # Queries, keys and values, each [n, heads, tokens, channels].
    attend: Callable[[Array, Array, Array], Array]


def attention_layers(name: str, width: int, embedding: int) -> dict[str, tuple[int, int]]:
    """The shapes of the weights of `attention_block`, outputs first.

    "ask" projects to queries, keys and values, and "answer" is the output projection. "first" and
    "second" are the feed-forward layers. These names are stored in files.
    """
    inner = 3 * width // 2
    return {
        f"{name}.ask": (3 * width, width),
        f"{name}.answer": (width, width),
        f"{name}.first": (2 * inner, width),
        f"{name}.second": (width, inner),
        f"{name}.modulate": (2 * width, embedding),
    }


def attention_block(
    name: str, tokens: Array, embedding: Array, operations: Operations[Array]
) -> Array:
    """A transformer block: multi-head self-attention, and then a gated feed-forward layer."""
    linear, normalise = operations.linear, operations.normalise
    n, count, width = tokens.shape
    heads = width // _HEAD_CHANNELS
    projected = linear(f"{name}.ask", normalise(tokens)).reshape(n, count, 3, heads, _HEAD_CHANNELS)
    # To [3, n, heads, count, channels]. Only `swapaxes` is the same in NumPy and torch.
    queries, keys, values = projected.swapaxes(1, 3).swapaxes(0, 2).swapaxes(1, 2)
    attended = operations.attend(queries, keys, values).swapaxes(1, 2).reshape(n, count, width)
    tokens = tokens + linear(f"{name}.answer", attended)
    inner = linear(f"{name}.first", modulated(name, tokens, embedding, operations))
    return tokens + linear(f"{name}.second", gated(inner, operations))


def modulated(name: str, tokens: Array, embedding: Array, operations: Operations[Array]) -> Array:
    """Normalise the tokens, then apply a scale and a shift that are computed from `embedding`."""
    modulation = operations.linear(f"{name}.modulate", embedding)
    width = tokens.shape[-1]
    return operations.normalise(tokens) * (1 + modulation[..., :width]) + modulation[..., width:]


def gated(inner: Array, operations: Operations[Array]) -> Array:
    """The SwiGLU activation: SiLU of the first half of the channels, times the second half.

    With plain ReLU, most units stopped learning in training.
    """
    half = inner.shape[-1] // 2
    return operations.silu(inner[..., :half]) * inner[..., half:]


def numpy_operations(arrays: Mapping[str, NDArray[np.floating]]) -> Operations[Floats]:
    """The operations in NumPy, for a batch of one example. They are safe to share among threads."""
    transposed = {name: np.ascontiguousarray(each.T, np.float32) for name, each in arrays.items()}

    def linear(name: str, tokens: Floats) -> Floats:
        outputs: Floats = tokens[0] @ transposed[f"{name}.weight"]
        outputs += transposed[f"{name}.bias"]
        return outputs[None]

    return Operations(linear, _silu, _normalise, _attend)


def _silu(values: Floats) -> Floats:
    return values * sigmoid(values)


def _normalise(tokens: Floats) -> Floats:
    squares = np.vecdot(tokens, tokens)[..., None] / tokens.shape[-1]
    return np.asarray(tokens / np.sqrt(squares + 1e-4))


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    scores = queries @ keys.swapaxes(-1, -2) / math.sqrt(queries.shape[-1])
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(shares @ values / shares.sum(axis=-1, keepdims=True))
