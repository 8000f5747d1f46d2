"""The network that weighs a photo's colours, its edges, the strokes and the machine's shape.

One serves every model. It is run in NumPy, and `training/recipes/outlines.py` trains it.
"""

import numpy as np

import shapebm_resources
from shapebm.arrays import Floats
from shapebm.networks.convolution import Convolutions, enlarge, to_patches
from shapebm.networks.u_net import run_u_net, u_net_layers
from shapebm.storage.tensor_file import read_network

FORMAT, VERSION = "shapebm-outline-network", 2

SIDE = 160
"""Of the square to which the surroundings of a box are stretched."""

PATCH = 2
WIDTHS = (32, 48, 64, 96, 128)
_FINE_PLANES, _COARSE_PLANES = 8, 6
LAYERS = u_net_layers("outline", _FINE_PLANES * PATCH**2 + _COARSE_PLANES, WIDTHS, PATCH**2)


def outline_inputs(fine: Floats, coarse: Floats) -> Floats:
    """Join the `fine` planes as patches, and those for which half the resolution is enough."""
    halved = to_patches(coarse, PATCH).mean(axis=1)
    patches = to_patches(fine, PATCH).reshape(-1, *halved.shape[1:])
    return np.concatenate([patches, halved], dtype=np.float32)


class OutlineNetwork:
    """From `outline_inputs` to the logit that each pixel is the object's. For one thread."""

    def __init__(self) -> None:
        self._convolve = Convolutions(
            read_network(shapebm_resources.OUTLINE_NETWORK, FORMAT, VERSION, tuple(LAYERS))
        )

    def __call__(self, inputs: Floats) -> Floats:
        """The mean over the crop and its mirror image, which is steadier than either."""
        return (self._logits(inputs) + self._logits(_mirrored(inputs))[:, ::-1]) / 2

    def _logits(self, inputs: Floats) -> Floats:
        patches = run_u_net("outline", len(WIDTHS), inputs, self._convolve, enlarge)
        split = patches.reshape(PATCH, PATCH, *patches.shape[1:])
        return split.transpose(2, 0, 3, 1).reshape(SIDE, SIDE)


def _mirrored(inputs: Floats) -> Floats:
    """Left and right also change places within each patch."""
    fine, coarse = np.split(inputs, [_FINE_PLANES * PATCH**2])
    swapped = fine.reshape(-1, PATCH, *fine.shape[1:])[:, ::-1].reshape(fine.shape)
    return np.concatenate([swapped, coarse])[..., ::-1]
