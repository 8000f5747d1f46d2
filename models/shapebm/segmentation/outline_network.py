"""The network that combines a photo's colours and edges, the strokes and the machine's shape.

The same network is used with every model. It runs in NumPy, and `training/recipes/outlines.py`
trains it.
"""

import numpy as np

import shapebm_resources
from shapebm.arrays import Floats
from shapebm.networks.convolution import Convolutions, from_patches, to_patches, upsample_nearest
from shapebm.networks.u_net import run_u_net, u_net_layers
from shapebm.storage.tensor_file import read_network

FORMAT, VERSION = "shapebm-outline-network", 2

SIDE = 160
"""The side of the square to which the surroundings of a box are resized, in pixels."""

PATCH = 2
WIDTHS = (32, 48, 64, 96, 128)
_FINE_PLANES, _COARSE_PLANES = 8, 6
LAYERS = u_net_layers("outline", _FINE_PLANES * PATCH**2 + _COARSE_PLANES, WIDTHS, PATCH**2)


def outline_inputs(fine: Floats, coarse: Floats) -> Floats:
    """The network's input: the `fine` planes as patches, and the `coarse` at half resolution."""
    halved = to_patches(coarse, PATCH).mean(axis=1)
    patches = to_patches(fine, PATCH).reshape(-1, *halved.shape[1:])
    return np.concatenate([patches, halved], dtype=np.float32)


class OutlineNetwork:
    """Maps `outline_inputs` to each pixel's logit of being in the object. For one thread."""

    def __init__(self) -> None:
        self._convolve = Convolutions(
            read_network(shapebm_resources.OUTLINE_NETWORK, FORMAT, VERSION, tuple(LAYERS))
        )

    def __call__(self, inputs: Floats) -> Floats:
        """Average the logits for the crop and its mirror image, which is more stable."""
        return (self._logits(inputs) + self._logits(_mirrored(inputs))[:, ::-1]) / 2

    def _logits(self, inputs: Floats) -> Floats:
        patches = run_u_net("outline", len(WIDTHS), inputs, self._convolve, upsample_nearest)
        return np.asarray(from_patches(patches, PATCH)[0])


def _mirrored(inputs: Floats) -> Floats:
    """Mirror the inputs left to right, including the channels within each patch."""
    fine, coarse = np.split(inputs, [_FINE_PLANES * PATCH**2])
    swapped = fine.reshape(-1, PATCH, *fine.shape[1:])[:, ::-1].reshape(fine.shape)
    return np.concatenate([swapped, coarse])[..., ::-1]
