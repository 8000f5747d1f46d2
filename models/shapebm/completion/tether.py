"""A field that keeps a shape in one piece with the paint beside it.

To take in a lone painted pixel, a chain must first raise a whole stretch of outline. Gibbs sampling
finds that step rarely, and would mostly leave the paint as an island.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_REACH = 0.2
"""A gap wider than this share of the image is left to the model."""

_SLACK = 1.5  # in pixels: how much longer than the shortest a path may be, and still be favoured


def largest_piece(shape: Flags) -> Flags:
    """The largest 4-connected part of `shape`, [height, width]."""
    pieces, count = scipy.ndimage.label(shape)
    return shape if count < 2 else pieces == np.bincount(pieces.ravel())[1:].argmax() + 1


def tether(shape: Flags, wanted: Flags) -> Floats | None:
    """From 0 to 1: how directly each pixel lies in the narrowest gap that ought to close.

    That is a gap between the largest piece of `shape` and `wanted` pixels of its other pieces.
    Returns None if there is none within reach. All arrays are [height, width].
    """
    body = largest_piece(shape)
    stray = wanted & shape & ~body
    if not stray.any():
        return None
    distance = scipy.ndimage.distance_transform_edt
    path = distance(~body) + distance(~stray)
    if path.min() > _REACH * max(shape.shape):
        return None
    return np.asarray((1 - (path - path.min()) / _SLACK).clip(min=0), np.float32)
