"""The network that continues a silhouette of no known class into a hole.

Its only input is the known pixels; it uses no Boltzmann machine. It runs in NumPy, and
`training/recipes/fill.py` trains it.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import shapebm_resources
from shapebm.arrays import Flags, Floats, sigmoid
from shapebm.canvas.frame import Frame, widen_box
from shapebm.canvas.upsampler import Upsampler
from shapebm.networks.convolution import Convolutions, from_patches, to_patches, upsample_nearest
from shapebm.networks.u_net import run_u_net, u_net_layers
from shapebm.resampling import bounding_box
from shapebm.storage.tensor_file import read_network

FORMAT, VERSION = "shapebm-fill-network", 1

SIDE, PATCH = 96, 3
"""The side of the network's square input, and of one patch of it, in pixels."""

WIDTHS = (32, 56, 80, 96)
LAYERS = u_net_layers("fill", 2 * PATCH**2, WIDTHS, PATCH**2)

_REACH = 0.6  # how far the shape may extend into a hole, as a fraction of its known size
_CONTEXT = 2.4  # the view's side, times the hole's; so a small hole gets a higher resolution
_MARGIN = 1.1
_LEAST_SIDE = 24  # pixels


def view_of_hole(shape: Flags, free: Flags) -> Frame | None:
    """The square of the mask that is the network's input; None if the hole is far from `shape`."""
    known = bounding_box(shape & ~free)
    size = max(span.stop - span.start for span in known)
    if size == 0:
        return None
    near = np.zeros_like(free)
    near[widen_box(known, round(_REACH * size), free.shape)] = True
    if not (free & near).any():
        return None
    hole = _extents(free & near)
    whole = _extents((shape & ~free) | (free & near))
    side = max(min(_CONTEXT * np.ptp(hole, axis=1).max(), np.ptp(whole, axis=1).max()), _LEAST_SIDE)
    # Centre the view on the whole shape, as far as that keeps the hole inside it.
    centre = whole.mean(axis=1).clip(hole[:, 1] - side / 2, hole[:, 0] + side / 2)
    spare = (side - np.ptp(hole, axis=1)) / 4
    if side < np.ptp(whole, axis=1).max():
        centre = centre.clip(hole.mean(axis=1) - spare, hole.mean(axis=1) + spare)
    left, top = (centre - _MARGIN * side / 2).tolist()
    return Frame(left, top, _MARGIN * side, _MARGIN * side)


def _extents(pixels: Flags) -> NDArray[np.float64]:
    """The bounding box of `pixels`, as [[left, right], [top, bottom]]."""
    rows, columns = bounding_box(pixels)
    return np.array([(columns.start, columns.stop), (rows.start, rows.stop)], float)


def resize_to_view(view: Frame, pixels: Flags) -> Floats:
    """Resize the part of `pixels` in `view` to coverage from 0 to 1: [SIDE, SIDE]."""
    least, greatest = np.floor(view.corners[0]), np.ceil(view.corners[1])
    image = Image.fromarray(pixels).crop((*least, *greatest)).convert("L")
    box = tuple((view.corners - least).ravel())
    levels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box))
    return np.asarray(levels / 255, np.float32)


def fill_inputs(known: Floats, free: Floats) -> Floats:
    """The network's input: patches of the known pixels, from -1 to 1, and of the hole."""
    planes = np.stack([2 * known + free - 1, 2 * free])
    return to_patches(planes, PATCH).reshape(-1, SIDE // PATCH, SIDE // PATCH)


class FillNetwork:
    """The network in NumPy, for one thread."""

    def __init__(self) -> None:
        self._convolve = Convolutions(
            read_network(shapebm_resources.FILL_NETWORK, FORMAT, VERSION, tuple(LAYERS))
        )

    def __call__(self, shape: Flags, free: Flags) -> Upsampler | None:
        """The likeliest whole shape around the hole `free`; None if nothing is known near it."""
        if (view := view_of_hole(shape, free)) is None:
            return None
        inputs = np.stack([resize_to_view(view, shape & ~free), resize_to_view(view, free)])
        predictions = []
        # Averaging over all eight rotations and reflections gives a more stable prediction.
        for turns in range(4):
            for direction in 1, -1:
                known, hole = np.rot90(inputs, turns, (1, 2))[..., ::direction]
                prediction = self._probabilities(known, hole)[:, ::direction]
                predictions.append(np.rot90(prediction, -turns))
        known, hole = inputs
        return Upsampler((known + hole * np.mean(predictions, axis=0))[None], view)

    def _probabilities(self, known: Floats, free: Floats) -> Floats:
        patches = run_u_net(
            "fill", len(WIDTHS), fill_inputs(known, free), self._convolve, upsample_nearest
        )
        return sigmoid(from_patches(patches, PATCH)[0])
