"""The flip-driven Gibbs sweep, compiled by Numba.

Few units change in a sweep. So each unit keeps the sum of its inputs, and a unit that flips adds
or subtracts its one row of weights. The sums are integers, so they never drift. Draws hash a
counter and use a polynomial for the exponential, which lets LLVM vectorise them.

A pixel is one binary unit for each part, in planes. Only its draw knows that at most one is on.

Numba notices edits only to the file of a cached function, so the whole sweep stays in this one.
It imports no torch, so that a child process can fill the cache quickly.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels
from shapebm.sampling.lanes import as_floats, differences, load, store

Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Indices: TypeAlias = NDArray[np.uint32]

ROW_ALIGNMENT = 32
"""Rows are padded to a multiple of this many elements, so that no loop has a remainder."""

LANES = 8
"""How many units are compared, and how many pixels are gathered, at once."""

# Infinite logits carry the clamps, so the options that assume finite numbers stay off.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# Inner functions allocate nothing, and so need not count references, which threads fight over.
_INNER: dict[str, Any] = {"_nrt": False, "forceinline": True}
_Decorator: TypeAlias = Callable[[Callable[..., Any]], Any]
_entry: _Decorator = numba.njit(cache=True, **_OPTIONS)
_compiled: _Decorator = numba.njit(**_OPTIONS, **_INNER)
_inlined = numba.njit(inline="always")

_BITS = np.unpackbits(np.arange(2**LANES, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BIT_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)
_SET_BITS_FIRST = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32)

_LOG2_E = np.float32(1 / math.log(2))
_LN_2 = np.float32(math.log(2))
_LARGEST_POWER = np.float32(100)


class Weights(NamedTuple):
    """Integer weights, laid out so that each flip reads one contiguous, padded row."""

    hidden_to_pixels: Integers  # [filters, patch units]
    hidden_to_top: Integers  # [patches, filters, top_units]
    pixels_to_hidden: Integers  # [patch units, filters]
    top_to_hidden: Integers  # [patches, top_units, filters]
    filter_step: np.float32  # the weight that an integer 1 stands for
    top_step: np.float32
    row_starts: Indices  # [patches, rows_in_patch]: the first unit of each row of each patch
    place_in_patch: Indices  # [patches, pixel units]: `patch units` for one that lies outside
    row_steps: Floats  # `filter_step` for each pixel of a patch's row, and then zeros
    patch_width: int
    filters: int


class Chains(NamedTuple):
    """The chains' states, input sums and biases. A unit of padding has a bias of minus infinity."""

    pixels: Labels  # [chains, pixel units], which are parts * height * width
    hidden: Labels  # [chains, patches, filters]
    top: Labels  # [chains, top_units]
    pixel_sums: Integers  # [chains, patches, patch units + LANES]
    bottom_up_sums: Integers  # [chains, patches, filters]
    top_down_sums: Integers  # [chains, patches, filters]
    top_sums: Integers  # [chains, top_units]
    pixel_bias: Floats  # biases include the evidence, and are shaped as the states
    hidden_bias: Floats
    top_bias: Floats
    background_bias: Floats  # [chains, height * width]; with one part it is in `pixel_bias`


class _Scratch(NamedTuple):
    drawn: Labels  # the new states of a layer, or of one patch of h1
    flips: Indices
    patch_flips: Indices
    patch_states: Labels
    pixel_logits: Floats
    softmax: Floats  # [4, height * width]


@_inlined
def _odds_against(logit: np.float32) -> np.float32:
    """exp(-logit) to a relative 4e-6, saturating at two to the power of plus or minus 100."""
    power = min(max(-logit * _LOG2_E, -_LARGEST_POWER), _LARGEST_POWER)
    whole = np.rint(power)
    x = (power - whole) * _LN_2
    series = np.float32(1 / 24) + x * np.float32(1 / 120)
    series = np.float32(1 / 2) + x * (np.float32(1 / 6) + x * series)
    series = np.float32(1) + x * (np.float32(1) + x * series)
    two_to_the_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(series * two_to_the_whole)


@_inlined
def _key(seed: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator."""
    z = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@_inlined
def _uniform(key: np.uint64, unit: int) -> np.float32:
    """A number strictly between 0 and 1, from MurmurHash3's 32-bit finaliser keyed twice."""
    # Numba's operators widen to 64 bits, which halves the vector lanes; its ufuncs do not.
    x = np.add(np.uint32(key), np.multiply(np.uint32(unit), np.uint32(0x9E3779B9)))
    x = np.multiply(np.bitwise_xor(x, np.right_shift(x, np.uint32(16))), np.uint32(0x85EBCA6B))
    x = np.bitwise_xor(x, np.uint32(key >> np.uint64(32)))
    x = np.multiply(np.bitwise_xor(x, np.right_shift(x, np.uint32(13))), np.uint32(0xC2B2AE35))
    odd = np.bitwise_or(np.right_shift(x, np.uint32(8)), np.uint32(1))
    return np.float32(np.int32(odd)) * np.float32(2**-24)


@_inlined
def _is_on(odds_against: np.float32, key: np.uint64, unit: int) -> np.uint8:
    return np.uint8(_uniform(key, unit) * (np.float32(1) + odds_against) < np.float32(1))


@_compiled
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


@_compiled
def _draw_parts_and_record(
    background: Floats,
    logits: Floats,
    beta: np.float32,
    key: np.uint64,
    drawn: Labels,
    sums: Floats,
    scratch: Floats,
) -> None:
    """Eq. 15. `logits` and `drawn` hold a plane for each part; `sums` is [labels, pixels].

    Every loop runs along the pixels, so that it vectorises. `logits` are overwritten.
    """
    largest, total, weight, threshold = scratch[0], scratch[1], scratch[2], scratch[3]
    parts, pixels = len(sums) - 1, len(background)
    _copy(background, largest)
    for part in range(parts):
        plane = logits[part * pixels :]
        for i in range(pixels):
            largest[i] = max(largest[i], plane[i])
    for i in range(pixels):
        total[i] = weight[i] = _odds_against(beta * (largest[i] - background[i]))
    for part in range(parts):
        plane = logits[part * pixels :]
        for i in range(pixels):
            plane[i] = _odds_against(beta * (largest[i] - plane[i]))
            total[i] += plane[i]
    # `weight` grows label by label, as `total` did, and passes the threshold exactly once.
    off = sums[0]
    for i in range(pixels):
        threshold[i] = _uniform(key, i) * total[i]
        off[i] += weight[i] / total[i]
    for part in range(parts):
        plane, on, states = logits[part * pixels :], sums[part + 1], drawn[part * pixels :]
        for i in range(pixels):
            above = weight[i] + plane[i]
            states[i] = np.uint8((weight[i] <= threshold[i]) & (threshold[i] < above))
            weight[i] = above
            on[i] += plane[i] / total[i]


@_compiled
def _commit(new: Labels, old: Labels, flips: Indices) -> int:
    """Copy `new` over `old`, write the numbers of the units that differed to `flips`, and count."""
    count = 0
    for first in range(0, len(old), LANES):
        # Without a branch: what is written beyond the count, the next round overwrites.
        states = load(new, first, LANES)
        changed = differences(states, load(old, first, LANES))
        store(flips, count, load(_SET_BITS_FIRST, changed * LANES, LANES) + first)
        store(old, first, states)
        count += _SET_BIT_COUNTS[np.uint64(changed)]
    return count


@_inlined
def _signed_row(flips: Indices, flip: int, states: Labels, length: int) -> tuple[int, int]:
    """Where a flip's row starts, and 1 if its unit came on, or -1. Beyond the last flip, 0."""
    unit = flips[np.uint64(min(flip, len(flips) - 1))]
    return int(unit * length), int((2 * np.int64(states[unit]) - 1) * (flip < len(flips)))


@_compiled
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


@_compiled
def _commit_hidden(
    w: Weights, s: Chains, chain: int, patch: int, new: Labels, scratch: _Scratch
) -> None:
    """Make `new` the states of one patch of h1, and update its neighbours' sums."""
    flips = scratch.flips[: _commit(new, s.hidden[chain, patch], scratch.flips)]
    _add_rows(s.pixel_sums[chain, patch], w.hidden_to_pixels, flips, new)
    _add_rows(s.top_sums[chain], w.hidden_to_top[patch], flips, new)


@_compiled
def _commit_pixels(w: Weights, s: Chains, chain: int, new: Labels, scratch: _Scratch) -> None:
    flips = scratch.flips[: _commit(new, s.pixels[chain], scratch.flips)]
    for patch in range(len(w.place_in_patch)):
        inside = np.uint64(0)
        for unit in flips:
            place = w.place_in_patch[patch, unit]
            scratch.patch_flips[inside] = place
            scratch.patch_states[place] = new[unit]
            inside += np.uint64(place < len(w.pixels_to_hidden))
        sums, patch_flips = s.bottom_up_sums[chain, patch], scratch.patch_flips[:inside]
        _add_rows(sums, w.pixels_to_hidden, patch_flips, scratch.patch_states)


@_compiled
def _commit_top(w: Weights, s: Chains, chain: int, new: Labels, scratch: _Scratch) -> None:
    flips = scratch.flips[: _commit(new, s.top[chain], scratch.flips)]
    for patch in range(len(w.top_to_hidden)):
        _add_rows(s.top_down_sums[chain, patch], w.top_to_hidden[patch], flips, new)


@_inlined
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    # Several times faster than slice assignment, which allows for broadcasting and overlap.
    for i in range(len(source)):
        target[i] = source[i]


@_compiled
def _draw_hidden(
    w: Weights, s: Chains, chain: int, patch: int, beta: np.float32, key: np.uint64, drawn: Labels
) -> None:
    """Eq. 12, for one patch."""
    for unit in range(s.hidden.shape[2]):
        logit = (
            s.hidden_bias[chain, patch, unit]
            + w.filter_step * np.float32(s.bottom_up_sums[chain, patch, unit])
            + w.top_step * np.float32(s.top_down_sums[chain, patch, unit])
        )
        drawn[unit] = _is_on(_odds_against(beta * logit), key, patch * w.filters + unit)


@_compiled
def _pixel_logits(w: Weights, s: Chains, chain: int, logits: Floats) -> None:
    """Eq. 11."""
    _copy(s.pixel_bias[chain], logits)
    for patch in range(len(w.row_starts)):
        sums = s.pixel_sums[chain, patch]
        for x in range(0, w.patch_width, LANES):
            steps = load(w.row_steps, x, LANES)
            for row in range(w.row_starts.shape[1]):
                target = w.row_starts[patch, row] + x
                inputs = as_floats(load(sums, row * w.patch_width + x, LANES)) * steps
                store(logits, target, load(logits, target, LANES) + inputs)


@_compiled
def _draw_top(
    w: Weights, s: Chains, chain: int, beta: np.float32, key: np.uint64, drawn: Labels
) -> None:
    """Eq. 13."""
    for unit in range(s.top.shape[1]):
        logit = s.top_bias[chain, unit] + w.top_step * np.float32(s.top_sums[chain, unit])
        drawn[unit] = _is_on(_odds_against(beta * logit), key, unit)


@_compiled
def _sweep(
    w: Weights,
    s: Chains,
    chain: int,
    beta: np.float32,
    keys: tuple[np.uint64, np.uint64, np.uint64],
    sums: Floats,
    scratch: _Scratch,
) -> None:
    drawn, logits = scratch.drawn, scratch.pixel_logits
    for patch in range(s.hidden.shape[1]):
        _draw_hidden(w, s, chain, patch, beta, keys[0], drawn)
        _commit_hidden(w, s, chain, patch, drawn, scratch)

    _pixel_logits(w, s, chain, logits)
    if len(sums) == 2:
        _draw_and_record(logits, beta, keys[1], drawn, sums[0], sums[1])
    else:
        background = s.background_bias[chain]
        _draw_parts_and_record(background, logits, beta, keys[1], drawn, sums, scratch.softmax)
    for padding in range(w.place_in_patch.shape[1], s.pixels.shape[1]):
        drawn[padding] = 0
    _commit_pixels(w, s, chain, drawn, scratch)

    _draw_top(w, s, chain, beta, keys[2], drawn)
    _commit_top(w, s, chain, drawn, scratch)


@_inlined
def _scratch(s: Chains) -> _Scratch:
    longest = max(s.pixels.shape[1], s.hidden.shape[2], s.top.shape[1]) + LANES
    return _Scratch(
        np.empty(longest, np.uint8),
        np.empty(longest, np.uint32),
        np.empty(longest, np.uint32),
        np.empty(longest, np.uint8),
        np.zeros(longest, np.float32),
        np.empty((4, s.background_bias.shape[1]), np.float32),
    )


@_entry
def assign(w: Weights, s: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
    """Move the chains to the given states, which are shaped and padded as those in `s`."""
    scratch = _scratch(s)
    for chain in range(len(pixels)):
        for patch in range(hidden.shape[1]):
            _commit_hidden(w, s, chain, patch, hidden[chain, patch], scratch)
        _commit_pixels(w, s, chain, pixels[chain], scratch)
        _commit_top(w, s, chain, top[chain], scratch)


@_entry
def run(
    w: Weights,
    s: Chains,
    first: int,
    stop: int,
    betas: Floats,
    seeds: NDArray[np.uint64],
    probability_sums: Floats,
) -> None:
    """Sweep chains `first` up to `stop` once for each row of `betas`, [sweeps, chains].

    Adds each sweep's p(v | h1) to `probability_sums`, [chains, labels, height * width].
    """
    scratch = _scratch(s)
    # A chain runs all its sweeps before the next begins, so that its rows stay in the cache.
    for chain in range(first, stop):
        seed, sums = seeds[chain], probability_sums[chain]
        for sweep in range(len(betas)):
            keys = _key(seed, 3 * sweep), _key(seed, 3 * sweep + 1), _key(seed, 3 * sweep + 2)
            _sweep(w, s, chain, betas[sweep, chain], keys, sums, scratch)


def _argument_types(integer: Any) -> tuple[Any, Any]:
    """The Numba types of `Weights` and `Chains` whose weights and sums are of type `integer`."""
    rows, blocks = integer[:, ::1], integer[:, :, ::1]
    byte, real, indices, count = numba.uint8, numba.float32, numba.uint32[:, ::1], numba.int64
    weights = [rows, blocks, rows, blocks, real, real, indices, indices, real[::1], count, count]
    states, biases = ([kind[:, ::1], kind[:, :, ::1], kind[:, ::1]] for kind in (byte, real))
    chains = [*states, blocks, blocks, blocks, rows, *biases, real[:, ::1]]
    named: Any = numba.types.NamedTuple
    return named(weights, Weights), named(chains, Chains)


def compile_for(integer_type: str) -> None:
    """Compile for "int16" or "int32" weights, or load that from the cache."""
    weights, chains = _argument_types(getattr(numba, integer_type))
    byte, real, count = numba.uint8, numba.float32, numba.int64
    assign.compile((weights, chains, byte[:, ::1], byte[:, :, ::1], byte[:, ::1]))
    run.compile((weights, chains, count, count, real[:, ::1], numba.uint64[::1], real[:, :, ::1]))
