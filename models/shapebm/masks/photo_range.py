"""Choosing black and white for a photo of 12 or 16 bits, or of floats."""

import numpy as np

from shapebm.arrays import Labels
from shapebm.masks.entries import RawValues

_SAMPLED_SIDE = 512
_TAIL_PERCENT = 0.5
_MIN_USED_SHARE = 1 / 3  # of its type's range, for a photo to keep its look
_NOISE_ROOM = 16  # times the typical noise
_LARGEST = 1e30  # beyond this, a float marks missing data


def to_eight_bits(colours: RawValues) -> Labels:
    """Scale [height, width, channels], with one range for all channels. NaN comes out black."""
    black, white = _black_and_white(colours)
    result = np.empty(colours.shape, np.uint8)
    for channel in range(colours.shape[2]):
        values = colours[..., channel].astype(np.float64).clip(black, white)
        result[..., channel] = np.rint(np.nan_to_num((values - black) / (white - black)) * 255)
    return result


def _black_and_white(colours: RawValues) -> tuple[float, float]:
    usual_white = 1.0 if colours.dtype.kind == "f" else float(np.iinfo(colours.dtype).max)
    samples, noise = _without_hot_pixels(colours)
    if not samples.size:
        return 0, usual_white
    low, high = float(samples.min()), float(samples.max())
    # The very ends are often a border without data, or where the sensor is saturated.
    between = samples[(samples > low) & (samples < high)]
    if between.size:
        dark, light = np.percentile(between, [_TAIL_PERCENT, 100 - _TAIL_PERCENT])
        # The room beyond the tails lets a small warm object stand out from a noisy ground.
        if room := max(light - dark, _NOISE_ROOM * noise):
            low, high = max(low, dark - room), min(high, light + room)
    fills_its_type = high - low >= _MIN_USED_SHARE * usual_white
    if low == high or (fills_its_type and low >= 0 and high <= usual_white):
        return 0, usual_white
    return low, high


def _without_hot_pixels(colours: RawValues) -> tuple[RawValues, float]:
    """A line of valid values after a median filter, and the filter's typical change to one."""
    from scipy import ndimage

    step = max(min(colours.shape[:2]) // _SAMPLED_SIDE, 1)
    samples = colours[::step, ::step].astype(np.float64)
    is_valid = np.abs(samples) < _LARGEST
    if not is_valid.any():
        return np.empty(0), 0
    samples[~is_valid] = np.median(samples[is_valid])
    filtered = ndimage.median_filter(samples, (3, 3, 1), mode="mirror")[is_valid]
    return filtered, float(np.median(np.abs(filtered - samples[is_valid])))
