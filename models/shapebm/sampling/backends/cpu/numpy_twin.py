"""The CPU kernel's sweep in NumPy, which needs no compiler.

It has the kernel's integer sums, hashed noise and float32 arithmetic, step for step, and so draws
the very same states. A seed therefore gives one result whether or not the kernel is ready. It
multiplies whole matrices where the kernel follows flips, and is many times slower.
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


def assign(w: Weights, s: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
    """`Engine.assign`, in NumPy."""
    _Products(w).store(s, slice(None), pixels, hidden[..., : w.filters], top)


def run(w: Weights, s: Chains, share: range, betas: Floats, seeds: Seeds, sums: Floats) -> None:
    """`Engine.run`, in NumPy."""
    own, products = slice(share.start, share.stop), _Products(w)
    pixel_bias = s.pixel_bias[own, : w.place_in_patch.shape[1]]
    hidden_bias = s.hidden_bias[own, :, : w.filters].reshape(len(share), -1)
    pixels: Labels | Flags = s.pixels[own]
    top: Labels | Flags = s.top[own]
    for sweep, beta in enumerate(betas[:, own, None]):
        keys = _keys(seeds[own], sweep)

        logits = hidden_bias + _scaled(products.bottom_up(pixels), w.filter_step)
        logits += _scaled(products.top_down(top), w.top_step)
        hidden = products.exact(_are_on(_odds_against(beta * logits), keys[0]))

        logits = products.pixel_logits(hidden, pixel_bias)
        if sums.shape[1] == 2:
            pixels = _draw_and_record(beta * logits, keys[1], sums[own])
        else:
            background = s.background_bias[own]
            pixels = _draw_parts_and_record(background, logits, beta, keys[1], sums[own])

        logits = s.top_bias[own] + _scaled(products.top_sums(hidden), w.top_step)
        top = _are_on(_odds_against(beta * logits), keys[2])
    products.store(s, own, pixels, hidden, top)


class _Products:
    """The integer sums, as matrix products in floats that are wide enough to be exact."""

    def __init__(self, w: Weights) -> None:
        self._w, self._patches = w, len(w.row_starts)
        self._float = np.float32 if w.hidden_to_pixels.itemsize == 2 else np.float64
        self._filters = self.exact(w.hidden_to_pixels[:, : len(w.pixels_to_hidden)])
        self._top = self.exact(w.hidden_to_top).reshape(self._patches * w.filters, -1)
        # BLAS is quicker with few rows when the other matrix needs no transposing.
        self._filters_up, self._top_down = self._filters.T.copy(), self._top.T.copy()
        columns = np.arange(w.patch_width)
        self._index = (w.row_starts[..., None] + columns).reshape(self._patches, -1)

    def exact(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values, self._float)

    def bottom_up(self, pixels: NDArray[Any]) -> NDArray[Any]:
        patches = self.exact(pixels.take(self._index, axis=1)).reshape(-1, self._index.shape[1])
        return np.reshape(patches @ self._filters_up, (len(pixels), -1))

    def top_down(self, top: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.exact(top) @ self._top_down)

    def top_sums(self, hidden: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(hidden @ self._top)

    def pixel_sums(self, hidden: NDArray[Any]) -> NDArray[Any]:
        patches = hidden.reshape(-1, self._w.filters) @ self._filters
        return np.reshape(patches, (len(hidden), self._patches, -1))

    def pixel_logits(self, hidden: NDArray[Any], bias: Floats) -> Floats:
        """Eq. 11. Patches are added in the kernel's order, since rounding depends on it."""
        # With the chains last, each index moves a whole row.
        logits = bias.T.copy()
        inputs = _scaled(self.pixel_sums(hidden), self._w.filter_step).transpose(1, 2, 0)
        for index, of_patch in zip(self._index, inputs, strict=True):
            logits[index] = logits.take(index, axis=0) + of_patch
        return np.ascontiguousarray(logits.T)

    def store(
        self, s: Chains, own: slice, pixels: NDArray[Any], hidden: NDArray[Any], top: NDArray[Any]
    ) -> None:
        """Write these states to the chains `own` of `s`, with the sums that go with them."""
        hidden = self.exact(hidden).reshape(len(pixels), -1)
        by_patch = len(pixels), self._patches, -1
        for target, values in [
            (s.pixels, pixels),
            (s.hidden, hidden.reshape(by_patch)),
            (s.top, top),
            (s.pixel_sums, self.pixel_sums(hidden)),
            (s.bottom_up_sums, self.bottom_up(pixels).reshape(by_patch)),
            (s.top_down_sums, self.top_down(top).reshape(by_patch)),
            (s.top_sums, self.top_sums(hidden)),
        ]:
            target[own, ..., : values.shape[-1]] = values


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
    weights = _odds_against(beta[..., None] * (logits.max(axis=1, keepdims=True) - logits))
    bounds = weights.copy()
    for label in range(1, sums.shape[1]):  # far quicker than `cumsum` along a middle axis
        bounds[:, label] += bounds[:, label - 1]
    total = bounds[:, -1:]
    sums += weights * (1 / total)
    passed = bounds <= _uniforms(keys, sums.shape[2])[:, None] * total
    return np.reshape(passed[:, :-1] & ~passed[:, 1:], (len(sums), -1))
