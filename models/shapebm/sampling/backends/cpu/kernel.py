"""The flip-driven Gibbs sweep, compiled by Numba.

Few units change in a sweep. So each unit keeps the sum of its inputs, and a unit that flips adds
or subtracts its one row of weights. The sums are integers, so they never drift. Draws hash a
counter and use a polynomial for the exponential, which lets LLVM vectorise them.

A pixel is stored as one binary unit for each part, in planes. The function that draws pixels
ensures that at most one of these units is on.

No operations are fused or reordered, so that `numpy_twin` can repeat each one exactly.

Numba's cache notices edits only to the file of a cached function, so the whole sweep is in this
file. Numba optimises a function again inside each caller, so calls are nested as little as
possible.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.sampling.backends.cpu.lanes import as_floats, differences, load, store
from shapebm.sampling.backends.cpu.layout import (
    LANES,
    ROW_ALIGNMENT,
    Chains,
    Indices,
    Seeds,
    Weights,
)
from shapebm.sampling.backends.quantisation import Integers

GAINS_FROM_THREADS = True

# Nothing here allocates, so reference counting (`_nrt`) is off. Threads would contend for it.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_Decorator: TypeAlias = Callable[[Callable[..., Any]], Any]
_entry: _Decorator = numba.njit(cache=True, nogil=True, **_OPTIONS)
_INNER: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
_inner: _Decorator = numba.njit(**_INNER, **_OPTIONS)

# Tables for each LANES-bit mask: how many of its bits are set, and the positions of those bits.
_BITS = np.unpackbits(np.arange(2**LANES, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BIT_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)
_SET_BITS_FIRST = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32)

_LOG2_E = np.float32(1 / math.log(2))
_LN_2 = np.float32(math.log(2))
_MAX_POWER = np.float32(100)


class _Scratch(NamedTuple):
    """Working memory for one thread."""

    drawn: Labels  # the new states of a layer, or of one patch of h1
    flips: Indices
    patch_flips: Indices
    patch_states: Labels
    pixel_logits: Floats
    softmax: Floats  # [4, height * width]


@_inner
def _odds_against(logit: np.float32) -> np.float32:
    """exp(-logit) to a relative 4e-6, saturating at two to the power of plus or minus 100."""
    power = min(max(-logit * _LOG2_E, -_MAX_POWER), _MAX_POWER)
    whole = np.rint(power)
    # The remainder's exponential, by its Taylor series.
    x = (power - whole) * _LN_2
    series = np.float32(1 / 24) + x * np.float32(1 / 120)
    series = np.float32(1 / 2) + x * (np.float32(1 / 6) + x * series)
    series = np.float32(1) + x * (np.float32(1) + x * series)
    # Adding to the exponent's bits multiplies by two to the power of `whole`.
    bits = (np.int32(whole) << 23) + np.float32(series).view(np.int32)
    return np.int32(bits).view(np.float32)


@_inner
def _key(seed: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator."""
    z = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@_inner
def _uniform(key: np.uint64, unit: int) -> np.float32:
    """A uniform number strictly between 0 and 1: MurmurHash3's finaliser, mixed with `key`."""
    # Numba's operators widen to 64 bits, which halves the vector lanes; its ufuncs do not.
    x = np.add(np.uint32(key), np.multiply(np.uint32(unit), np.uint32(0x9E3779B9)))
    x = np.multiply(np.bitwise_xor(x, np.right_shift(x, np.uint32(16))), np.uint32(0x85EBCA6B))
    x = np.bitwise_xor(x, np.uint32(key >> np.uint64(32)))
    x = np.multiply(np.bitwise_xor(x, np.right_shift(x, np.uint32(13))), np.uint32(0xC2B2AE35))
    odd = np.bitwise_or(np.right_shift(x, np.uint32(8)), np.uint32(1))
    return np.float32(np.int32(odd)) * np.float32(2**-24)


@_inner
def _is_on(odds_against: np.float32, key: np.uint64, unit: int) -> np.uint8:
    return np.uint8(_uniform(key, unit) * (np.float32(1) + odds_against) < np.float32(1))


@_inner
def _draw_and_record(
    logits: Floats, beta: np.float32, key: np.uint64, drawn: Labels, off: Floats, on: Floats
) -> None:
    """Draw binary pixels, and add their probabilities to `off` and `on`."""
    for unit in range(len(on)):
        odds = _odds_against(beta * logits[unit])
        drawn[unit] = _is_on(odds, key, unit)
        probability = np.float32(1) / (np.float32(1) + odds)
        on[unit] += probability
        # Not 1 - p, which would round the small probabilities that log-likelihoods depend on.
        off[unit] += odds * probability


@_inner
def _draw_parts_and_record(
    background: Floats,
    logits: Floats,
    beta: np.float32,
    key: np.uint64,
    drawn: Labels,
    sums: Floats,
    scratch: Floats,
) -> None:
    """Draw labels (Eq. 15) into planes, and add their probabilities to `sums`, [labels, pixels].

    Every loop runs along the pixels, so that it vectorises. `logits`, a plane for each part, are
    overwritten.
    """
    largest, total, cumulative, threshold = scratch[0], scratch[1], scratch[2], scratch[3]
    parts, pixels = len(sums) - 1, len(background)
    _copy(background, largest)
    for part in range(parts):
        plane = logits[part * pixels :]
        for i in range(pixels):
            largest[i] = plane[i] if plane[i] > largest[i] else largest[i]
    for i in range(pixels):
        total[i] = cumulative[i] = _odds_against(beta * (largest[i] - background[i]))
    for part in range(parts):
        plane = logits[part * pixels :]
        for i in range(pixels):
            plane[i] = _odds_against(beta * (largest[i] - plane[i]))
            total[i] += plane[i]
    # `cumulative` grows label by label, as `total` did, and crosses the threshold exactly once.
    off, scale = sums[0], largest
    for i in range(pixels):
        threshold[i] = _uniform(key, i) * total[i]
        scale[i] = np.float32(1) / total[i]
        off[i] += cumulative[i] * scale[i]
    for part in range(parts):
        plane, on, states = logits[part * pixels :], sums[part + 1], drawn[part * pixels :]
        for i in range(pixels):
            above = cumulative[i] + plane[i]
            states[i] = np.uint8((cumulative[i] <= threshold[i]) & (threshold[i] < above))
            cumulative[i] = above
            on[i] += plane[i] * scale[i]


@_inner
def _commit(new: Labels, old: Labels, flips: Indices) -> int:
    """Copy `new` over `old`, list the changed units in `flips`, and return how many there are."""
    count = 0
    for first in range(0, len(old), LANES):
        # Branch-free: entries written beyond `count` are overwritten by the next iteration.
        states = load(new, first, LANES)
        changed = differences(states, load(old, first, LANES))
        store(flips, count, load(_SET_BITS_FIRST, changed * LANES, LANES) + first)
        store(old, first, states)
        count += _SET_BIT_COUNTS[np.uint64(changed)]
    return count


@_inner
def _signed_row(flips: Indices, flip: int, states: Labels, length: int) -> tuple[int, int]:
    """Return the offset of a flipped unit's row of weights, and the sign with which to add it.

    The sign is 1 if the unit turned on, -1 if it turned off, and 0 if `flip` is past the last flip.
    """
    unit = flips[np.uint64(min(flip, len(flips) - 1))]
    sign = 2 * np.int64(states[unit]) - 1
    # A product instead of an `if` keeps the caller's loop free of branches.
    return int(unit * length), int(sign * (flip < len(flips)))


@_inner
def _add_rows(sums: Integers, rows: Integers, flips: Indices, states: Labels) -> None:
    """Add the rows of the units that came on, and subtract those of the units that went off."""
    length = rows.shape[1]
    # Four rows at a time touch the sums a quarter as often, and are few enough to be prefetched.
    for flip in range(0, len(flips), 4):
        a, sign_a = _signed_row(flips, flip, states, length)
        b, sign_b = _signed_row(flips, flip + 1, states, length)
        c, sign_c = _signed_row(flips, flip + 2, states, length)
        d, sign_d = _signed_row(flips, flip + 3, states, length)
        for i in range(0, length, ROW_ALIGNMENT):
            change = (
                load(rows, a + i, ROW_ALIGNMENT) * sign_a
                + load(rows, b + i, ROW_ALIGNMENT) * sign_b
                + load(rows, c + i, ROW_ALIGNMENT) * sign_c
                + load(rows, d + i, ROW_ALIGNMENT) * sign_d
            )
            store(sums, i, load(sums, i, ROW_ALIGNMENT) + change)


@_inner
def _commit_hidden(
    weights: Weights, arrays: Chains, chain: int, patch: int, new: Labels, scratch: _Scratch
) -> None:
    """Set the states of one patch of h1 to `new`, and update the sums of the pixels and h2."""
    flips = scratch.flips[: _commit(new, arrays.hidden[chain, patch], scratch.flips)]
    _add_rows(arrays.pixel_sums[chain, patch], weights.hidden_to_pixels, flips, new)
    _add_rows(arrays.top_sums[chain], weights.hidden_to_top[patch], flips, new)


@_inner
def _commit_pixels(
    weights: Weights, arrays: Chains, chain: int, new: Labels, scratch: _Scratch
) -> None:
    """Set the pixels to `new`, and update the bottom-up sums of each patch of h1."""
    flips = scratch.flips[: _commit(new, arrays.pixels[chain], scratch.flips)]
    for patch in range(len(weights.place_in_patch)):
        inside = np.uint64(0)
        for unit in flips:
            place = weights.place_in_patch[patch, unit]
            scratch.patch_flips[inside] = place
            scratch.patch_states[place] = new[unit]
            # Branch-free: the entry is kept only if the pixel lies inside this patch.
            inside += np.uint64(place < len(weights.pixels_to_hidden))
        sums, patch_flips = arrays.bottom_up_sums[chain, patch], scratch.patch_flips[:inside]
        _add_rows(sums, weights.pixels_to_hidden, patch_flips, scratch.patch_states)


@_inner
def _commit_top(
    weights: Weights, arrays: Chains, chain: int, new: Labels, scratch: _Scratch
) -> None:
    """Set h2 to `new`, and update the top-down sums of each patch of h1."""
    flips = scratch.flips[: _commit(new, arrays.top[chain], scratch.flips)]
    for patch in range(len(weights.top_to_hidden)):
        _add_rows(arrays.top_down_sums[chain, patch], weights.top_to_hidden[patch], flips, new)


@_inner
def _copy(source: Floats, target: Floats) -> None:
    # Several times faster than slice assignment, which allows for broadcasting and overlap.
    for i in range(len(source)):
        target[i] = source[i]


@_inner
def _draw_units(
    bias: Floats,
    below: tuple[Integers, np.float32],
    above: tuple[Integers, np.float32],
    beta: np.float32,
    key: np.uint64,
    first: int,
    drawn: Labels,
) -> None:
    """Draw units of h1 or h2 (Eqs. 12, 13) into `drawn`.

    below, above: the integer input sums from each neighbouring layer, with the weight of one step.
    first: the index of the first unit within its layer, which selects the noise.
    """
    for unit in range(len(bias)):
        logit = bias[unit] + below[1] * np.float32(below[0][unit])
        logit += above[1] * np.float32(above[0][unit])
        drawn[unit] = _is_on(_odds_against(beta * logit), key, first + unit)


@_inner
def _pixel_logits(weights: Weights, arrays: Chains, chain: int, logits: Floats) -> None:
    """Write one chain's pixel logits (Eq. 11) to `logits`."""
    _copy(arrays.pixel_bias[chain], logits)
    for patch in range(len(weights.row_starts)):
        sums = arrays.pixel_sums[chain, patch]
        for x in range(0, weights.patch_width, LANES):
            steps = load(weights.row_steps, x, LANES)
            for row in range(weights.row_starts.shape[1]):
                target = weights.row_starts[patch, row] + x
                inputs = as_floats(load(sums, row * weights.patch_width + x, LANES)) * steps
                store(logits, target, load(logits, target, LANES) + inputs)


@_entry
def _assign(
    weights: Weights, arrays: Chains, scratch: _Scratch, pixels: Labels, hidden: Labels, top: Labels
) -> None:
    for chain in range(len(pixels)):
        for patch in range(hidden.shape[1]):
            _commit_hidden(weights, arrays, chain, patch, hidden[chain, patch], scratch)
        _commit_pixels(weights, arrays, chain, pixels[chain], scratch)
        _commit_top(weights, arrays, chain, top[chain], scratch)


@_entry
def _run(
    weights: Weights,
    arrays: Chains,
    scratch: _Scratch,
    first: int,
    stop: int,
    betas: Floats,
    seeds: Seeds,
    probability_sums: Floats,
) -> None:
    drawn, logits = scratch.drawn, scratch.pixel_logits
    # Each chain runs all its sweeps before the next starts, so that its data stays in the cache.
    for chain in range(first, stop):
        seed, sums = seeds[chain], probability_sums[chain]
        for sweep in range(len(betas)):
            beta, key = betas[sweep, chain], _key(seed, 3 * sweep)
            for patch in range(arrays.hidden.shape[1]):
                below = arrays.bottom_up_sums[chain, patch], weights.filter_step
                above = arrays.top_down_sums[chain, patch], weights.top_step
                bias = arrays.hidden_bias[chain, patch]
                _draw_units(bias, below, above, beta, key, patch * weights.filters, drawn)
                _commit_hidden(weights, arrays, chain, patch, drawn, scratch)

            key = _key(seed, 3 * sweep + 1)
            _pixel_logits(weights, arrays, chain, logits)
            if len(sums) == 2:
                _draw_and_record(logits, beta, key, drawn, sums[0], sums[1])
            else:
                background = arrays.background_bias[chain]
                _draw_parts_and_record(background, logits, beta, key, drawn, sums, scratch.softmax)
            for padding in range(weights.place_in_patch.shape[1], arrays.pixels.shape[1]):
                drawn[padding] = 0
            _commit_pixels(weights, arrays, chain, drawn, scratch)

            key = _key(seed, 3 * sweep + 2)
            below = arrays.top_sums[chain], weights.top_step
            above = arrays.top_sums[chain], np.float32(0)  # h2 has no layer above, so weigh by zero
            _draw_units(arrays.top_bias[chain], below, above, beta, key, np.int64(0), drawn)
            _commit_top(weights, arrays, chain, drawn, scratch)


def assign(weights: Weights, arrays: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
    """`Engine.assign`, compiled."""
    _assign(weights, arrays, _scratch(arrays), pixels, hidden, top)


def run(
    weights: Weights, arrays: Chains, chains: range, betas: Floats, seeds: Seeds, sums: Floats
) -> None:
    """`Engine.run`, compiled. It releases the GIL."""
    _run(weights, arrays, _scratch(arrays), chains.start, chains.stop, betas, seeds, sums)


def _scratch(arrays: Chains) -> _Scratch:
    longest = max(arrays.pixels.shape[1], arrays.hidden.shape[2], arrays.top.shape[1]) + LANES
    return _Scratch(
        drawn=np.empty(longest, np.uint8),
        flips=np.empty(longest, np.uint32),
        patch_flips=np.empty(longest, np.uint32),
        patch_states=np.empty(longest, np.uint8),
        pixel_logits=np.empty(longest, np.float32),
        softmax=np.empty((4, arrays.background_bias.shape[1]), np.float32),
    )


def compile_for(weights: Weights, arrays: Chains) -> None:
    """Compile the kernel for these arrays' integer type, or load it from Numba's cache."""
    shared = tuple(map(numba.typeof, (weights, arrays, _scratch(arrays))))
    real, count = numba.float32, numba.int64
    _assign.compile((*shared, *map(numba.typeof, arrays.states)))
    _run.compile((*shared, count, count, real[:, ::1], numba.uint64[::1], real[:, :, ::1]))
