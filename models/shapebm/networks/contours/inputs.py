"""What the contour network is told of a noisy outline.

An outline's spectrum falls steeply, so a linear (Wiener) filter removes most of the noise. The
network gets that filter's estimate with its surroundings, and predicts what the filter missed.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats
from shapebm.networks.contours.guide import ATTRIBUTES, POINTS, Guide
from shapebm.networks.contours.paths import Contour

TOKEN = 8
"""Points that the network takes and gives together, as one token."""

FEATURES = 74 + 3 * ATTRIBUTES
SETTINGS = 14

# The noise's deviation, in half the shape's longer side, and the share of the passes that have
# less. Most have middling noise, in which limbs and features are decided.
_NOISES, _NOISE_SHARES = (0.008, 0.02, 0.1, 0.5, 2.5), (0, 0.13, 0.46, 0.87, 1)

# Frequencies are in cycles for each `POINTS` points. These are fitted to the training examples.
_TRUSTED_FREQUENCY = 48.0  # up to which the true outline follows the guide
_PEAK_POWER = 0.2  # of their difference
_KNEES, _FALLS = (5.0, 36.0), (2.2, 2.5)  # from which that power falls, and the exponents

TURNING_COST = 0.05  # the distance that counts as much as a direction that differs by a radian
ACROSS_RANGE = 0.25  # beyond which the other side of a limb or a gap is not looked for
OPPOSITE_COSINE = -0.3  # of two directions, below which they run opposite ways
POSITION_FREQUENCIES = np.array([3, 6, 12], np.float32)
_SETTING_FREQUENCIES = np.array([0.25, 0.5, 1, 2], np.float32), np.array([1.5, 3, 6], np.float32)


class Description(NamedTuple):
    estimate: Contour  # the linear filter's
    features: Floats  # [tokens, FEATURES]
    neighbours: tuple[NDArray[np.intp], ...]  # for each level, the tokens that each token reads


def describe(guide: Guide, noisy: Contour, noise: float) -> Description:
    """Describe the points `noisy`, which have noise of the deviation `noise` in x and in y."""
    estimate, whitened = _filtered(guide, noisy, noise)
    tangents = guide.chain.tangents(estimate)
    directions = tangents / (np.abs(tangents) + 1e-6)

    nearest = _nearest_on_guide(guide, estimate[::2], directions[::2])
    normals = 1j * guide.directions[nearest]
    offsets = normals * ((guide.points[nearest] - estimate[::2]) * normals.conjugate()).real
    across, thickness, gap = _opposite_sides(estimate[2::4], directions[2::4])
    middles = estimate[TOKEN // 2 :: TOKEN]
    angles = _channels(middles)[:, :, None] * POSITION_FREQUENCIES

    rows = [
        _channels(whitened),
        _channels(60 * tangents[::2]),
        _channels(_limited(offsets, 0.02)),
        _channels(_limited(offsets[::2], 0.15)),
        _channels(guide.directions[nearest[::2]]),
        guide.attributes[nearest[::2]],
        _channels(5 * (guide.points - estimate)[TOKEN // 2 :: TOKEN]),
        _channels(guide.directions[::4]),
        guide.attributes[TOKEN // 2 :: TOKEN],
        _channels(_limited(thickness, 0.06)),
        _channels(_limited(gap, 0.06)),
        np.abs(60 * tangents[::4]),
        _channels(2 * middles),
        np.sin(angles),
        np.cos(angles),
        guide.kinds[::TOKEN],
        np.ones(len(middles)),
    ]
    features = np.concatenate([row.reshape(len(middles), -1) for row in rows], 1, dtype=np.float32)
    neighbours = tuple(
        np.column_stack([guide.chain.neighbours(TOKEN * size), across[:: 2 * size] // (2 * size)])
        for size in (1, 2, 4)
    )
    return Description(estimate, features, neighbours)


def noise_levels(shares: NDArray[np.float64]) -> list[float]:
    """The deviations of the noise, from the least at a share of 0 to the most at 1."""
    return list(map(math.exp, np.interp(shares, _NOISE_SHARES, np.log(_NOISES))))


def setting_features(noise: ArrayLike, freedom: ArrayLike) -> Floats:
    """Sines and cosines of the two numbers that tell the network what it is given."""
    of_noise, of_freedom = _SETTING_FREQUENCIES
    angles = np.concatenate(
        [np.multiply.outer(np.log(noise), of_noise), np.multiply.outer(freedom, of_freedom)], -1
    )
    return np.concatenate([np.sin(angles), np.cos(angles)], -1, dtype=np.float32)


def correction_scale(noise: ArrayLike) -> Floats:
    """The deviation of the linear filter's error, which is the unit of the network's answer."""
    power, variance = spectra(POINTS)[1], np.square(noise, dtype=np.float32)[..., None]
    return np.asarray(np.sqrt(np.mean(power * variance / (power + variance), axis=-1)))


def _filtered(guide: Guide, noisy: Contour, noise: float) -> tuple[Contour, Contour]:
    """The linear estimate, and the noisy points' departure from the guide at unit variance."""
    estimate, whitened = np.empty_like(noisy), np.empty_like(noisy)
    for span, count in zip(guide.chain.spans, guide.chain.counts, strict=True):
        trust, power = spectra(count)
        expected = trust * np.fft.fft(guide.points[span])
        departure, variance = np.fft.fft(noisy[span]) - expected, power + noise**2
        estimate[span] = np.fft.ifft(expected + departure * power / variance)
        whitened[span] = np.fft.ifft(departure / np.sqrt(variance))
    return estimate, whitened


@lru_cache(maxsize=128)
def spectra(count: int) -> tuple[Floats, Floats]:
    """For each frequency, the share of the guide that the outline has, and the rest's power."""
    frequencies = np.abs(np.fft.fftfreq(count, 1 / POINTS)).astype(np.float32)
    trust = 1 / (1 + (frequencies / _TRUSTED_FREQUENCY) ** 2.5)
    first, second = (1 + (frequencies / k) ** fall for k, fall in zip(_KNEES, _FALLS, strict=True))
    return trust, _PEAK_POWER / (first * second)


def _nearest_on_guide(guide: Guide, points: Contour, directions: Contour) -> NDArray[np.intp]:
    """The nearest point of the guide that runs the same way, and so is on that side of a limb."""
    own = _channels(points, TURNING_COST * directions)
    others = _channels(guide.points, TURNING_COST * guide.directions)
    scores = own @ others.T
    scores -= np.square(others).sum(axis=1) / 2
    return np.asarray(scores.argmax(axis=1))


def _opposite_sides(
    points: Contour, directions: Contour
) -> tuple[NDArray[np.intp], Contour, Contour]:
    """Look from each point to the nearest that runs the other way.

    Returns that point's number through the flesh, and the steps through the flesh and the air.
    A point that sees none gets its own number, and no step.
    """
    places, ways, own = _channels(points), _channels(directions), np.arange(len(points))
    squares = np.square(places).sum(axis=1)
    distances = squares[:, None] + squares - 2 * places @ places.T
    distances[ways @ ways.T > OPPOSITE_COSINE] = np.inf
    normals = _channels(1j * directions)
    is_inward = normals @ places.T > (normals * places).sum(axis=1, keepdims=True)
    found = []
    for is_on_side in is_inward, ~is_inward:
        on_side = np.where(is_on_side, distances, np.float32(np.inf))
        nearest = on_side.argmin(axis=1)
        found.append(np.where(on_side[own, nearest] < ACROSS_RANGE**2, nearest, own))
    return found[0], points[found[0]] - points, points[found[1]] - points


def _limited(steps: Contour, scale: float) -> Contour:
    """`steps` in units of `scale`, with the long ones shortened to under 2."""
    return np.asarray(2 * steps / (scale + np.abs(steps)))


def _channels(*paths: Contour) -> Floats:
    """The x and y of each of `paths`, as columns."""
    return np.stack(paths, axis=1).astype(np.complex64, copy=False).view(np.float32)
