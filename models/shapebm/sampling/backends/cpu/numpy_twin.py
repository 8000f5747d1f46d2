"""The CPU kernel's sweep in NumPy, which needs no compiler.

It repeats the kernel's integer sums, hashed noise and float32 arithmetic exactly, and so draws
identical states. A seed therefore gives the same result whether or not the kernel is loaded. It
multiplies whole matrices instead of following flips, and is many times slower.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels
from shapebm.sampling.backends.cpu.layout import Chains, Seeds, Weights

GAINS_FROM_THREADS = False

_LOG2_E = np.float32(1 / math.log(2))
_LN_2 = np.float32(math.log(2))
_SERIES = np.array([1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1], np.float32)


def assign(weights: Weights, arrays: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
    """`Engine.assign`, in NumPy."""
    _Products(weights).store(arrays, slice(None), pixels, hidden[..., : weights.filters], top)


def run(
    weights: Weights, arrays: Chains, chains: range, betas: Floats, seeds: Seeds, sums: Floats
) -> None:
    """`Engine.run`, in NumPy."""
    selected = slice(chains.start, chains.stop)
    products = _Products(weights)
    pixel_bias = arrays.pixel_bias[selected, : weights.place_in_patch.shape[1]]
    hidden_bias = arrays.hidden_bias[selected, :, : weights.filters].reshape(len(chains), -1)
    pixels: Labels | Flags = arrays.pixels[selected]
    top: Labels | Flags = arrays.top[selected]
    for sweep, beta in enumerate(betas[:, selected, None]):
        keys = _keys(seeds[selected], sweep)

        logits = hidden_bias + _scaled(products.bottom_up(pixels), weights.filter_step)
        logits += _scaled(products.top_down(top), weights.top_step)
        hidden = products.exact(_are_on(_odds_against(beta * logits), keys[0]))

        logits = products.pixel_logits(hidden, pixel_bias)
        if sums.shape[1] == 2:
            pixels = _draw_and_record(beta * logits, keys[1], sums[selected])
        else:
            background = arrays.background_bias[selected]
            pixels = _draw_parts_and_record(background, logits, beta, keys[1], sums[selected])

        logits = arrays.top_bias[selected] + _scaled(products.top_sums(hidden), weights.top_step)
        top = _are_on(_odds_against(beta * logits), keys[2])
    products.store(arrays, selected, pixels, hidden, top)


class _Products:
    """The integer sums, as matrix products in floats that are wide enough to be exact."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._patches = weights, len(weights.row_starts)
        self._float = np.float32 if weights.hidden_to_pixels.itemsize == 2 else np.float64
        self._filters = self.exact(weights.hidden_to_pixels[:, : len(weights.pixels_to_hidden)])
        self._top = self.exact(weights.hidden_to_top).reshape(self._patches * weights.filters, -1)
        # BLAS is quicker with few rows when the other matrix needs no transposing.
        self._filters_up, self._top_down = self._filters.T.copy(), self._top.T.copy()
        columns = np.arange(weights.patch_width)
        self._index = (weights.row_starts[..., None] + columns).reshape(self._patches, -1)

    def exact(self, values: NDArray[Any]) -> NDArray[Any]:
        """Convert to the float type in which the sums are exact."""
        return np.asarray(values, self._float)

    def bottom_up(self, pixels: NDArray[Any]) -> NDArray[Any]:
        patches = self.exact(pixels.take(self._index, axis=1)).reshape(-1, self._index.shape[1])
        return np.reshape(patches @ self._filters_up, (len(pixels), -1))

    def top_down(self, top: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.exact(top) @ self._top_down)

    def top_sums(self, hidden: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(hidden @ self._top)

    def pixel_sums(self, hidden: NDArray[Any]) -> NDArray[Any]:
        patches = hidden.reshape(-1, self._weights.filters) @ self._filters
        return np.reshape(patches, (len(hidden), self._patches, -1))

    def pixel_logits(self, hidden: NDArray[Any], bias: Floats) -> Floats:
        """Eq. 11. Patches are added in the kernel's order, since rounding depends on it."""
        # With the chains on the last axis, each index copies one contiguous row.
        logits = bias.T.copy()
        inputs = _scaled(self.pixel_sums(hidden), self._weights.filter_step).transpose(1, 2, 0)
        for index, of_patch in zip(self._index, inputs, strict=True):
            logits[index] = logits.take(index, axis=0) + of_patch
        return np.ascontiguousarray(logits.T)

    def store(
        self,
        arrays: Chains,
        selected: slice,
        pixels: NDArray[Any],
        hidden: NDArray[Any],
        top: NDArray[Any],
    ) -> None:
        """Write these states, and their input sums, to the `selected` chains of `arrays`."""
        hidden = self.exact(hidden).reshape(len(pixels), -1)
        by_patch = len(pixels), self._patches, -1
        for target, values in [
            (arrays.pixels, pixels),
            (arrays.hidden, hidden.reshape(by_patch)),
            (arrays.top, top),
            (arrays.pixel_sums, self.pixel_sums(hidden)),
            (arrays.bottom_up_sums, self.bottom_up(pixels).reshape(by_patch)),
            (arrays.top_down_sums, self.top_down(top).reshape(by_patch)),
            (arrays.top_sums, self.top_sums(hidden)),
        ]:
            target[selected, ..., : values.shape[-1]] = values


def _scaled(sums: NDArray[Any], step: np.float32) -> Floats:
    return np.asarray(sums, np.float32) * step


def _odds_against(logits: Floats) -> Floats:
    """exp(-logits), by the kernel's polynomial."""
    x = logits * -_LOG2_E
    np.clip(x, -100, 100, out=x)
    whole = np.rint(x)
    x -= whole
    x *= _LN_2
    series = x * _SERIES[0]
    for coefficient in _SERIES[1:-1]:
        series += coefficient
        series *= x
    series += _SERIES[-1]
    exponent = whole.astype(np.int32)
    # Adding to the exponent's bits multiplies by two to the power of `whole`.
    exponent <<= 23
    exponent += series.view(np.int32)
    return np.asarray(exponent.view(np.float32))


def _keys(seeds: Seeds, sweep: int) -> Seeds:
    """SplitMix64's outputs for the three layers of each chain: [3, chains, 1]."""
    counters = np.arange(3 * sweep, 3 * sweep + 3, dtype=np.uint64)[:, None]
    z = seeds + counters * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> 31), np.uint64)[..., None]


def _uniforms(keys: Seeds, units: int) -> Floats:
    """The kernel's hashed noise, [chains, units]. keys: [chains, 1]."""
    x = keys.astype(np.uint32) + np.arange(units, dtype=np.uint32) * np.uint32(0x9E3779B9)
    x ^= x >> 16
    x *= np.uint32(0x85EBCA6B)
    x ^= (keys >> 32).astype(np.uint32)
    x ^= x >> 13
    x *= np.uint32(0xC2B2AE35)
    x >>= 8
    x |= 1
    return np.multiply(x.view(np.int32), np.float32(2**-24), dtype=np.float32)


def _are_on(odds_against: Floats, keys: Seeds) -> Flags:
    scaled = _uniforms(keys, odds_against.shape[1])
    scaled *= 1 + odds_against
    return scaled < 1


def _draw_and_record(logits: Floats, keys: Seeds, sums: Floats) -> Flags:
    """Draw binary pixels, and add their probabilities to `sums`, [chains, 2, pixels]."""
    odds = _odds_against(logits)
    probabilities = 1 / (1 + odds)
    sums[:, 1] += probabilities
    sums[:, 0] += odds * probabilities
    return _are_on(odds, keys)


def _draw_parts_and_record(
    background: Floats, logits: Floats, beta: Floats, keys: Seeds, sums: Floats
) -> Flags:
    """Draw labels (Eq. 15); returns a plane for each part, [chains, parts * pixels]."""
    logits = np.hstack([background, logits]).reshape(sums.shape)
    label_weights = _odds_against(beta[..., None] * (logits.max(axis=1, keepdims=True) - logits))
    bounds = label_weights.copy()
    for label in range(1, sums.shape[1]):  # far quicker than `cumsum` along a middle axis
        bounds[:, label] += bounds[:, label - 1]
    total = bounds[:, -1:]
    sums += label_weights * (1 / total)
    passed = bounds <= _uniforms(keys, sums.shape[2])[:, None] * total
    return np.reshape(passed[:, :-1] & ~passed[:, 1:], (len(sums), -1))
