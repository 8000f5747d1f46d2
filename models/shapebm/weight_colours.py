"""The colour scale for weights: orange favours the shape, blue the background, and zero is pale."""

from functools import cache

import numpy as np

from shapebm.arrays import Floats, Labels, smoothstep

STOPS = (0.0, 0.27, 0.5, 0.73, 1.0)
STOP_COLOURS = ("#123f7d", "#5b9bd8", "#f4f4f4", "#f0a04b", "#a34400")
ZERO_LEVEL = 127
ABSENT_LEVEL = 255

_ABSENT_RGB = (0xDF, 0xE2, 0xE7)
_SATURATED_PERCENT = 0.2  # of the weights, so that a few large ones do not wash out the rest
_BACKDROP_DARKNESS = 0.17


def colour_limit(weights: Floats) -> float:
    """The positive weight at which a colour scale that is centred on zero should saturate."""
    magnitudes = np.abs(weights)
    if not magnitudes.any():
        return 1.0
    limit = np.percentile(magnitudes, 100 - _SATURATED_PERCENT)
    return float(limit or magnitudes.max())


def weight_levels(weights: Floats, reach: float) -> Labels:
    """Convert weights to indices into `weight_palette`, saturating at plus and minus `reach`.

    NaN becomes `ABSENT_LEVEL`.
    """
    levels = np.rint(ZERO_LEVEL * (1 + (weights / reach).clip(-1, 1)))
    return np.asarray(np.nan_to_num(levels, nan=ABSENT_LEVEL), np.uint8)


@cache
def weight_palette() -> Labels:
    """The red, green and blue of each level: [256, 3]."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in STOP_COLOURS]).T
    places = np.linspace(0, 1, 2 * ZERO_LEVEL + 1)
    shades = np.stack([np.interp(places, STOPS, channel) for channel in channels], axis=1)
    return np.vstack([shades.round(), _ABSENT_RGB]).astype(np.uint8)


def weight_pictures(weights: Floats, reach: float, backdrops: Floats | None = None) -> Labels:
    """Colour `weights`, [..., height, width], as red, green and blue on a new last axis.

    backdrops: mean shapes, from 0 to 1, that show faintly behind them.
    """
    colours = weight_palette()[weight_levels(weights, reach)]
    if backdrops is None:
        return colours
    shifted = backdrops - backdrops.min(axis=(-2, -1), keepdims=True)
    shares = shifted / shifted.max(axis=(-2, -1), keepdims=True).clip(min=1e-6)
    # The mean of many shapes is blurred. More contrast makes it look like a silhouette again.
    darkness = _BACKDROP_DARKNESS * smoothstep(smoothstep(shares))
    return np.asarray(colours * (1 - darkness[..., None]), np.uint8)
