"""The input features of the contour network, computed from a noisy outline.

An outline's spectrum falls steeply, so a linear (Wiener) filter removes most of the noise. The
network gets that filter's estimate with features of its surroundings, and predicts its error.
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
"""The number of consecutive points in one token."""

FEATURES = 74 + 3 * ATTRIBUTES
SETTINGS = 14

# Standard deviations of the noise, in units of half the shape's longer side, and the fraction of
# the passes that have less noise. Most passes have medium noise, which decides limbs and features.
_NOISES, _NOISE_SHARES = (0.008, 0.02, 0.1, 0.5, 2.5), (0, 0.13, 0.46, 0.87, 1)

# Frequencies are in cycles per `POINTS` points. These values were fitted to the training examples.
_TRUSTED_FREQUENCY = 48.0  # below this, the true outline follows the guide
_PEAK_POWER = 0.2  # of the difference between the true outline and the guide
# The frequencies at which that power falls off, and the exponents.
_KNEES, _FALLS = (5.0, 36.0), (2.2, 2.5)

TURNING_COST = 0.05  # the distance that is equivalent to one radian of difference in direction
ACROSS_RANGE = 0.25  # the search radius for the other side of a limb or a gap
OPPOSITE_COSINE = -0.3  # two directions with a lower cosine count as opposite
POSITION_FREQUENCIES = np.array([3, 6, 12], np.float32)
_SETTING_FREQUENCIES = np.array([0.25, 0.5, 1, 2], np.float32), np.array([1.5, 3, 6], np.float32)


class Description(NamedTuple):
    """The network's inputs for one noisy outline."""

    estimate: Contour  # from the linear filter
    features: Floats  # [tokens, FEATURES]
    neighbours: tuple[NDArray[np.intp], ...]  # for each level, the tokens that each token reads


def describe(guide: Guide, noisy: Contour, noise: float) -> Description:
    """Compute the features of `noisy`, whose x and y have noise of standard deviation `noise`."""
    estimate, whitened = _filtered(guide, noisy, noise)
    tangents = guide.chain.tangents(estimate)
    directions = tangents / (np.abs(tangents) + 1e-6)

    nearest = _nearest_on_guide(guide, estimate[::2], directions[::2])
    normals = 1j * guide.directions[nearest]
    offsets = normals * ((guide.points[nearest] - estimate[::2]) * normals.conjugate()).real
    across, thickness, gap = _opposite_sides(estimate[2::4], directions[2::4])
    middles = estimate[TOKEN // 2 :: TOKEN]
    angles = _channels(middles)[:, :, None] * POSITION_FREQUENCIES

    # The factors and scales bring each feature to a magnitude of about 1.
    rows = [
        _channels(whitened),
        _channels(60 * tangents[::2]),
        _channels(_soft_clipped(offsets, 0.02)),
        _channels(_soft_clipped(offsets[::2], 0.15)),
        _channels(guide.directions[nearest[::2]]),
        guide.attributes[nearest[::2]],
        _channels(5 * (guide.points - estimate)[TOKEN // 2 :: TOKEN]),
        _channels(guide.directions[::4]),
        guide.attributes[TOKEN // 2 :: TOKEN],
        _channels(_soft_clipped(thickness, 0.06)),
        _channels(_soft_clipped(gap, 0.06)),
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
    """Map `shares` to standard deviations of the noise, from the least at 0 to the most at 1."""
    return list(map(math.exp, np.interp(shares, _NOISE_SHARES, np.log(_NOISES))))


def setting_features(noise: ArrayLike, freedom: ArrayLike) -> Floats:
    """Sinusoidal features of the noise level and the freedom: [..., SETTINGS]."""
    of_noise, of_freedom = _SETTING_FREQUENCIES
    angles = np.concatenate(
        [np.multiply.outer(np.log(noise), of_noise), np.multiply.outer(freedom, of_freedom)], -1
    )
    return np.concatenate([np.sin(angles), np.cos(angles)], -1, dtype=np.float32)


def correction_scale(noise: ArrayLike) -> Floats:
    """The standard deviation of the linear filter's error: the unit of the network's output."""
    _, power = spectra(POINTS)
    variance = np.square(noise, dtype=np.float32)[..., None]
    return np.asarray(np.sqrt(np.mean(power * variance / (power + variance), axis=-1)))


def _filtered(guide: Guide, noisy: Contour, noise: float) -> tuple[Contour, Contour]:
    """The Wiener estimate, and the noisy points' difference from the guide, whitened."""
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
    """For each frequency: the gain from the guide to the true outline, and the residual's power."""
    frequencies = np.abs(np.fft.fftfreq(count, 1 / POINTS)).astype(np.float32)
    trust = 1 / (1 + (frequencies / _TRUSTED_FREQUENCY) ** 2.5)
    first, second = (1 + (frequencies / k) ** fall for k, fall in zip(_KNEES, _FALLS, strict=True))
    return trust, _PEAK_POWER / (first * second)


def _nearest_on_guide(guide: Guide, points: Contour, directions: Contour) -> NDArray[np.intp]:
    """For each point, the index of the nearest guide point that has a similar direction.

    Comparing the directions keeps the match on the same side of a limb.
    """
    own = _channels(points, TURNING_COST * directions)
    others = _channels(guide.points, TURNING_COST * guide.directions)
    scores = own @ others.T
    scores -= np.square(others).sum(axis=1) / 2
    return np.asarray(scores.argmax(axis=1))


def _opposite_sides(
    points: Contour, directions: Contour
) -> tuple[NDArray[np.intp], Contour, Contour]:
    """For each point, find the nearest points that run in the opposite direction.

    Returns the index of the one across the shape, the offset to it, and the offset to the one
    across the background. A point that has none within range gets its own index, and an offset of
    zero.
    """
    places, tangents = _channels(points), _channels(directions)
    own = np.arange(len(points))
    squares = np.square(places).sum(axis=1)
    distances = squares[:, None] + squares - 2 * places @ places.T
    distances[tangents @ tangents.T > OPPOSITE_COSINE] = np.inf
    normals = _channels(1j * directions)
    is_inward = normals @ places.T > (normals * places).sum(axis=1, keepdims=True)
    found = []
    for is_on_side in is_inward, ~is_inward:
        on_side = np.where(is_on_side, distances, np.float32(np.inf))
        nearest = on_side.argmin(axis=1)
        found.append(np.where(on_side[own, nearest] < ACROSS_RANGE**2, nearest, own))
    inward, outward = found
    return inward, points[inward] - points, points[outward] - points


def _soft_clipped(steps: Contour, scale: float) -> Contour:
    """Rescale `steps` so that a length of `scale` becomes 1, and no length reaches 2."""
    return np.asarray(2 * steps / (scale + np.abs(steps)))


def _channels(*paths: Contour) -> Floats:
    """The x and y of each of `paths`, as columns."""
    return np.stack(paths, axis=1).astype(np.complex64, copy=False).view(np.float32)
