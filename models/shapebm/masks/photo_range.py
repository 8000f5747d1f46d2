"""Scaling a photo of 12 or 16 bits, or of floats, to 8 bits."""

import numpy as np

from shapebm.arrays import Labels
from shapebm.masks.entries import RawValues

_SAMPLED_SIDE = 512
_TAIL_PERCENT = 0.5
_MIN_USED_SHARE = 1 / 3  # a photo that spans this much of its type's range is not stretched
_NOISE_MARGIN = 16  # times the typical noise
_MAX_VALID = 1e30  # beyond this, a float marks missing data


def to_eight_bits(colours: RawValues) -> Labels:
    """Scale [height, width, channels], with one range for all channels. NaN comes out black."""
    black, white = _black_and_white(colours)
    result = np.empty(colours.shape, np.uint8)
    for channel in range(colours.shape[2]):
        values = colours[..., channel].astype(np.float64).clip(black, white)
        result[..., channel] = np.rint(np.nan_to_num((values - black) / (white - black)) * 255)
    return result


def _black_and_white(colours: RawValues) -> tuple[float, float]:
    """The values to show as black and as white."""
    nominal_white = 1.0 if colours.dtype.kind == "f" else float(np.iinfo(colours.dtype).max)
    samples, noise = _without_hot_pixels(colours)
    if not samples.size:
        return 0, nominal_white
    low, high = float(samples.min()), float(samples.max())
    # The extreme values are often a border without data, or saturated pixels.
    between = samples[(samples > low) & (samples < high)]
    if between.size:
        dark, light = np.percentile(between, [_TAIL_PERCENT, 100 - _TAIL_PERCENT])
        # The margin beyond the percentiles keeps small bright objects, as in thermal images.
        if margin := max(light - dark, _NOISE_MARGIN * noise):
            low, high = max(low, dark - margin), min(high, light + margin)
    fills_its_type = high - low >= _MIN_USED_SHARE * nominal_white
    if low == high or (fills_its_type and low >= 0 and high <= nominal_white):
        return 0, nominal_white
    return low, high


def _without_hot_pixels(colours: RawValues) -> tuple[RawValues, float]:
    """Return median-filtered samples of the valid values, as a flat array, and the noise level.

    The noise level is the median change that the filter makes to a value.
    """
    from scipy import ndimage

    step = max(min(colours.shape[:2]) // _SAMPLED_SIDE, 1)
    samples = colours[::step, ::step].astype(np.float64)
    is_valid = np.abs(samples) < _MAX_VALID
    if not is_valid.any():
        return np.empty(0), 0
    samples[~is_valid] = np.median(samples[is_valid])
    filtered = ndimage.median_filter(samples, (3, 3, 1), mode="mirror")[is_valid]
    return filtered, float(np.median(np.abs(filtered - samples[is_valid])))
