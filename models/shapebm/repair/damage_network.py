"""The network that detects where a silhouette has a cut, a hole or a blot.

The same network is used with every model. It runs in NumPy, and `training/recipes/damage.py` trains
it.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

import shapebm_resources
from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import Box
from shapebm.networks.convolution import Convolutions, to_patches, upsample_nearest
from shapebm.networks.u_net import run_u_net, u_net_layers
from shapebm.resampling import bounding_box
from shapebm.storage.tensor_file import read_network

FORMAT, VERSION = "shapebm-damage-network", 1

SIDE, PATCH = 128, 4
"""The side of the network's square input, and of the patch that makes one output, in pixels."""

WIDTHS = (24, 32, 48, 64)
LAYERS = u_net_layers("damage", PATCH**2 + 1, WIDTHS, 2)
_MARGIN = 0.12  # added on each side of the shape's bounding box, as a fraction of it
_REGION_PADDING = 1.5  # patches, on each side of the damage that is found
_EXTENSION = 0.15  # of the input's side; added where the damage touches the margin


class Damage(NamedTuple):
    logit: float  # of the probability that the mask is damaged
    region: Box  # the part of the mask that is most likely damaged


def surroundings(mask: Labels) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of the network's input. It may extend beyond the mask."""
    rows, columns = bounding_box(mask)
    across, down = (_MARGIN * (span.stop - span.start) for span in (columns, rows))
    return columns.start - across, rows.start - down, columns.stop + across, rows.stop + down


def stretched(mask: Labels, around: tuple[float, ...], side: int = SIDE) -> Floats:
    """Resize the box `around` of `mask` to a square of coverage from 0 to 1: [side, side]."""
    left, top, right, bottom = around
    corner = math.floor(left), math.floor(top)
    image = Image.fromarray((mask != 0) * np.uint8(255))
    image = image.crop((*corner, math.ceil(right), math.ceil(bottom)))
    box = left - corner[0], top - corner[1], right - corner[0], bottom - corner[1]
    levels = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box))
    return np.asarray(levels / 255, np.float32)


def damage_inputs(mask: Labels, around: tuple[float, ...]) -> Floats:
    """The network's input: the stretched shape as patches, and the log of its aspect ratio."""
    patches = to_patches(2 * stretched(mask, around)[None] - 1, PATCH)[0]
    aspect = math.log((around[2] - around[0]) / (around[3] - around[1]))
    return np.concatenate([patches, np.full_like(patches[:1], aspect)], dtype=np.float32)


class DamageNetwork:
    """The network in NumPy, for one thread.

    Its first output plane is pooled into one logit, and its second locates the damage.
    """

    def __init__(self) -> None:
        self._convolve = Convolutions(
            read_network(shapebm_resources.DAMAGE_NETWORK, FORMAT, VERSION, tuple(LAYERS))
        )

    def __call__(self, mask: Labels) -> Damage:
        """Average the predictions for `mask` and for its mirror image."""
        around = surroundings(mask)
        outputs = self._outputs(mask, around)
        mirrored = self._outputs(mask[:, ::-1], surroundings(mask[:, ::-1]))
        logit = np.mean([_log_mean_exp(outputs[0]), _log_mean_exp(mirrored[0])])
        return Damage(float(logit), _region(outputs[1] + mirrored[1, :, ::-1], around, mask.shape))

    def _outputs(self, mask: Labels, around: tuple[float, ...]) -> Floats:
        inputs = damage_inputs(mask, around)
        return run_u_net("damage", len(WIDTHS), inputs, self._convolve, upsample_nearest)


def _log_mean_exp(logits: Floats) -> np.float32:
    return np.float32(scipy.special.logsumexp(logits) - math.log(logits.size))


def _region(logits: Floats, around: tuple[float, ...], size: tuple[int, ...]) -> Box:
    """The box of the likeliest damage, in a mask of `size`, with room for a missing part.

    logits: the sum of two predictions, over the box `around`.
    """
    probabilities = scipy.special.expit(logits / 2)
    pieces, _ = scipy.ndimage.label(probabilities >= 0.3 * probabilities.max())
    rows, columns = bounding_box(pieces == pieces.flat[probabilities.argmax()])
    left, top, right, bottom = around

    def in_mask(patches: slice, low: float, high: float, length: int) -> slice:
        first = (patches.start - _REGION_PADDING) / len(logits)
        last = (patches.stop + _REGION_PADDING) / len(logits)
        if first < _MARGIN / 2:
            first -= _EXTENSION
        if last > 1 - _MARGIN / 2:
            last += _EXTENSION
        start, stop = (round(low + fraction * (high - low)) for fraction in (first, last))
        return slice(min(max(start, 0), length - 1), max(min(stop, length), 1))

    return in_mask(rows, top, bottom, size[0]), in_mask(columns, left, right, size[1])
