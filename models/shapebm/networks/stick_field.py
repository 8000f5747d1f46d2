"""The stick field network, which predicts from a stick figure which pixels are in the shape.

It is defined once, and runs in torch for training and in NumPy for inference. For one small figure
NumPy is faster, which matters while a joint is being dragged.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shapebm.arrays import Array, Floats
from shapebm.networks.convolution import Convolutions, upsample_nearest
from shapebm.networks.u_net import run_u_net
from shapebm.networks.weights import FIELD_WIDTHS, StickWeights


def field_inputs(distances: Floats) -> Floats:
    """The input planes: the sticks, nearness to them at two scales, and x and y in the frame.

    distances: [..., height, width], in pixels to the nearest stick; gives [..., 5, height, width].
    """
    height, width = distances.shape[-2:]
    relative = distances / max(height, width)
    planes = np.empty((5, *distances.shape), np.float32)
    planes[0] = 2 * np.maximum(1 - distances, 0)
    planes[1] = 2 * np.exp(-16 * relative) - 0.5
    planes[2] = 4 * np.minimum(relative, 0.5) - 0.5
    planes[3], planes[4] = _coordinate_ramp(width), _coordinate_ramp(height)[:, None]
    return np.moveaxis(planes, 0, -3)


def u_net(
    inputs: Array,
    convolve: Callable[[str, Array, int, bool], Array],
    upsample: Callable[[Array, Array], Array],
) -> Array:
    """The field's U-Net. It returns 1 + GUESSES planes of logits, the best estimate first."""
    return run_u_net("field", len(FIELD_WIDTHS), inputs, convolve, upsample)


class StickField:
    """The U-Net in NumPy, for one thread: distances, [H, W], to logits, [1 + GUESSES, H, W]."""

    def __init__(self, weights: StickWeights) -> None:
        self._convolve = Convolutions(weights.arrays)

    def __call__(self, distances: Floats) -> Floats:
        return u_net(field_inputs(distances), self._convolve, upsample_nearest)


@lru_cache(maxsize=8)
def _coordinate_ramp(side: int) -> Floats:
    return np.linspace(-1, 1, side, dtype=np.float32)
