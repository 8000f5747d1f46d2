"""The flip-driven Gibbs sweep, compiled by Numba.

Few units change in a sweep. So each unit keeps the sum of its inputs, and a unit that flips adds
or subtracts its one row of weights. The sums are integers, so they never drift. Draws hash a
counter and use a polynomial for the exponential, which lets LLVM vectorise them.

A pixel is one binary unit for each part, in planes. Only its draw knows that at most one is on.

Numba notices edits only to the file of a cached function, so all compiled code stays in this one.
It imports no torch, so that a child process can fill the cache quickly.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels

Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Indices: TypeAlias = NDArray[np.uint32]

ROW_ALIGNMENT = 16
"""Rows of weights and sums are padded to a multiple of this many elements."""

# Infinite logits carry the clamps, so the options that assume finite numbers stay off.
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = numba.njit(inline="always")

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
    rows_in_patch: int  # over all its planes
    patch_width: int


class Chains(NamedTuple):
    """The states of the chains, the padded input sums that go with them, and their biases."""

    pixels: Labels  # [chains, pixel units], which are parts * height * width
    hidden: Labels  # [chains, patches, filters]
    top: Labels  # [chains, top_units]
    pixel_sums: Integers  # [chains, patches, patch units]
    bottom_up_sums: Integers  # [chains, patches, filters]
    top_down_sums: Integers  # [chains, patches, filters]
    top_sums: Integers  # [chains, top_units]
    pixel_bias: Floats  # biases include the evidence, and are shaped as the states
    hidden_bias: Floats
    top_bias: Floats
    background_bias: Floats  # [chains, height * width]; with one part it is in `pixel_bias`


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
def _draw(logits: Floats, beta: np.float32, key: np.uint64, drawn: Labels) -> None:
    for unit in range(len(drawn)):
        drawn[unit] = _is_on(_odds_against(beta * logits[unit]), key, unit)


@_compiled
def _draw_and_record(
    logits: Floats, beta: np.float32, key: np.uint64, drawn: Labels, off: Floats, on: Floats
) -> None:
    """As `_draw`, and add each unit's probabilities to `off` and `on`."""
    for unit in range(len(drawn)):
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
    """Eq. 15. `logits` and `drawn` are [parts, pixels], and `sums` [labels, pixels].

    Every loop runs along the pixels, so that it vectorises. `logits` are overwritten.
    """
    largest, total, weight, threshold = scratch[0], scratch[1], scratch[2], scratch[3]
    pixels = len(background)
    _copy(background, largest)
    for part in range(len(logits)):
        plane = logits[part]
        for i in range(pixels):
            largest[i] = max(largest[i], plane[i])
    for i in range(pixels):
        total[i] = weight[i] = _odds_against(beta * (largest[i] - background[i]))
    for part in range(len(logits)):
        plane = logits[part]
        for i in range(pixels):
            plane[i] = _odds_against(beta * (largest[i] - plane[i]))
            total[i] += plane[i]
    # `weight` grows label by label, as `total` did, and passes the threshold exactly once.
    off = sums[0]
    for i in range(pixels):
        threshold[i] = _uniform(key, i) * total[i]
        off[i] += weight[i] / total[i]
    for part in range(len(logits)):
        plane, on, states = logits[part], sums[part + 1], drawn[part]
        for i in range(pixels):
            above = weight[i] + plane[i]
            states[i] = np.uint8((weight[i] <= threshold[i]) & (threshold[i] < above))
            weight[i] = above
            on[i] += plane[i] / total[i]


@_inlined
def _list_flips(old: Labels, new: Labels, flips: Indices) -> int:
    """Write the numbers of the units that differ to `flips`, and count them."""
    count = np.uint64(0)
    for unit in range(len(new)):
        flips[count] = unit
        count += np.uint64(old[unit] ^ new[unit])
    return int(count)


@_compiled
def _add_rows(sums: Integers, rows: Integers, flips: Indices, count: int, states: Labels) -> None:
    """Add the rows of the units that came on, and subtract those of the units that went off."""
    length = len(sums) // ROW_ALIGNMENT * ROW_ALIGNMENT
    # Four rows at a time load and store the sums a quarter as often.
    for first in range(0, count - 3, 4):
        a, b, c, d = flips[first], flips[first + 1], flips[first + 2], flips[first + 3]
        sign_a, sign_b = 2 * np.int32(states[a]) - 1, 2 * np.int32(states[b]) - 1
        sign_c, sign_d = 2 * np.int32(states[c]) - 1, 2 * np.int32(states[d]) - 1
        for i in range(length):
            sums[i] += (
                sign_a * rows[a, i]
                + sign_b * rows[b, i]
                + sign_c * rows[c, i]
                + sign_d * rows[d, i]
            )
    for last in range(count - count % 4, count):
        a = flips[last]
        sign_a = 2 * np.int32(states[a]) - 1
        for i in range(length):
            sums[i] += sign_a * rows[a, i]


@_inlined
def _commit_hidden(w: Weights, s: Chains, chain: int, new: Labels, flips: Indices) -> None:
    """Make `new`, [patches, filters], the chain's h1, and update its neighbours' sums."""
    for patch in range(len(new)):
        old, states = s.hidden[chain, patch], new[patch]
        count = _list_flips(old, states, flips)
        _add_rows(s.pixel_sums[chain, patch], w.hidden_to_pixels, flips, count, states)
        _add_rows(s.top_sums[chain], w.hidden_to_top[patch], flips, count, states)
        _copy(states, old)


@_inlined
def _commit_pixels(
    w: Weights, s: Chains, chain: int, new: Labels, flips: Indices, patch_states: Labels
) -> None:
    """As `_commit_hidden`, for `new`, [pixel units]. `patch_states` is scratch space."""
    old = s.pixels[chain]
    count = _list_flips(old, new, flips)
    patch_flips = flips[len(new) :]
    for patch in range(len(w.place_in_patch)):
        inside = 0
        for flip in range(count):
            place = w.place_in_patch[patch, flips[flip]]
            patch_flips[inside] = place
            patch_states[place] = new[flips[flip]]
            inside += place < w.rows_in_patch * w.patch_width
        sums = s.bottom_up_sums[chain, patch]
        _add_rows(sums, w.pixels_to_hidden, patch_flips, inside, patch_states)
    _copy(new, old)


@_inlined
def _commit_top(w: Weights, s: Chains, chain: int, new: Labels, flips: Indices) -> None:
    """As `_commit_hidden`, for `new`, [top_units]."""
    count = _list_flips(s.top[chain], new, flips)
    if count:
        for patch in range(len(w.top_to_hidden)):
            _add_rows(s.top_down_sums[chain, patch], w.top_to_hidden[patch], flips, count, new)
        _copy(new, s.top[chain])


@_inlined
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    # Several times faster than slice assignment, which allows for broadcasting and overlap.
    for i in range(len(source)):
        target[i] = source[i]


@_inlined
def _hidden_logits(w: Weights, s: Chains, chain: int, logits: Floats) -> None:
    """Eq. 12, into `logits`, [patches, filters]."""
    for patch in range(logits.shape[0]):
        for unit in range(logits.shape[1]):
            logits[patch, unit] = (
                s.hidden_bias[chain, patch, unit]
                + w.filter_step * np.float32(s.bottom_up_sums[chain, patch, unit])
                + w.top_step * np.float32(s.top_down_sums[chain, patch, unit])
            )


@_inlined
def _pixel_logits(w: Weights, s: Chains, chain: int, logits: Floats) -> None:
    """Eq. 11, into `logits`, [pixel units]."""
    _copy(s.pixel_bias[chain], logits)
    for patch in range(len(w.row_starts)):
        for row in range(w.rows_in_patch):
            # Unsigned indices spare Numba the check for negative ones.
            source, target = np.uint64(row * w.patch_width), np.uint64(w.row_starts[patch, row])
            for x in range(w.patch_width):
                total = s.pixel_sums[chain, patch, source + np.uint64(x)]
                logits[target + np.uint64(x)] += w.filter_step * np.float32(total)


@_inlined
def _top_logits(w: Weights, s: Chains, chain: int, logits: Floats) -> None:
    """Eq. 13, into `logits`, [top_units]."""
    for unit in range(len(logits)):
        logits[unit] = s.top_bias[chain, unit] + w.top_step * np.float32(s.top_sums[chain, unit])


@_inlined
def _scratch(w: Weights, s: Chains) -> tuple[Indices, Labels]:
    longest = max(s.pixels.shape[1], s.hidden.shape[2], s.top.shape[1])
    return np.empty(2 * longest + 1, np.uint32), np.empty(longest + 1, np.uint8)


@_compiled
def assign(w: Weights, s: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
    """Move the chains to the given states, which are shaped as those in `s`."""
    flips, patch_states = _scratch(w, s)
    for chain in range(len(pixels)):
        _commit_hidden(w, s, chain, hidden[chain], flips)
        _commit_pixels(w, s, chain, pixels[chain], flips, patch_states)
        _commit_top(w, s, chain, top[chain], flips)


@_compiled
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
    flips, patch_states = _scratch(w, s)
    pixels, pixel_logits = np.empty_like(s.pixels[0]), np.empty_like(s.pixel_bias[0])
    hidden, hidden_logits = np.empty_like(s.hidden[0]), np.empty_like(s.hidden_bias[0])
    top, top_logits = np.empty_like(s.top[0]), np.empty_like(s.top_bias[0])
    flat_hidden, flat_hidden_logits = hidden.ravel(), hidden_logits.ravel()
    parts, area = probability_sums.shape[1] - 1, probability_sums.shape[2]
    planes, plane_logits = pixels.reshape(parts, area), pixel_logits.reshape(parts, area)
    scratch = np.empty((4, area), np.float32)

    # A chain runs all its sweeps before the next begins, so that its rows stay in the cache.
    for chain in range(first, stop):
        seed, sums, background = seeds[chain], probability_sums[chain], s.background_bias[chain]
        off, on = sums[0], sums[1]
        for sweep in range(len(betas)):
            beta = betas[sweep, chain]

            _hidden_logits(w, s, chain, hidden_logits)
            _draw(flat_hidden_logits, beta, _key(seed, 3 * sweep), flat_hidden)
            _commit_hidden(w, s, chain, hidden, flips)

            _pixel_logits(w, s, chain, pixel_logits)
            key = _key(seed, 3 * sweep + 1)
            if parts == 1:
                _draw_and_record(pixel_logits, beta, key, pixels, off, on)
            else:
                _draw_parts_and_record(background, plane_logits, beta, key, planes, sums, scratch)
            _commit_pixels(w, s, chain, pixels, flips, patch_states)

            _top_logits(w, s, chain, top_logits)
            _draw(top_logits, beta, _key(seed, 3 * sweep + 2), top)
            _commit_top(w, s, chain, top, flips)


def _argument_types(integer: Any) -> tuple[Any, Any]:
    """The Numba types of `Weights` and `Chains` whose weights and sums are of type `integer`."""
    rows, blocks = integer[:, ::1], integer[:, :, ::1]
    byte, real, indices = numba.uint8, numba.float32, numba.uint32[:, ::1]
    weights = [rows, blocks, rows, blocks, real, real, indices, indices, numba.int64, numba.int64]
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
