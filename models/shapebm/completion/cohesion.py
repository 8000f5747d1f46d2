"""Soft fields that keep a live shape in one piece with the paint beside it.

To take in a lone painted pixel, a chain must first raise a whole stretch of outline. Gibbs sampling
finds that step rarely, and would mostly leave the paint as an island.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_TETHER = 6.0  # logits, for the pixels in a gap
_REACH = 0.2  # a gap wider than this share of the image is left to the model
_SLACK = 1.5  # pixels by which a path may exceed the shortest, and still be favoured
_SPECK = 2.5  # logits against a speck: one that the model is sure of survives
_SPECK_AREA = 0.05  # of the largest piece

_SIDES = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
_SIDES_AND_CORNERS = np.ones((3, 3), bool)


def largest_piece(shape: Flags) -> Flags:
    """The largest 4-connected part of `shape`, [height, width]."""
    pieces, count = scipy.ndimage.label(shape, _SIDES)
    return shape if count < 2 else pieces == np.bincount(pieces.ravel())[1:].argmax() + 1


def cohesion_field(shape: Flags, wanted: Flags) -> Floats | None:
    """Logits that join the pieces holding `wanted` pixels to the body, and discourage other specks.

    Returns None if the shape is in one piece. All arrays are [height, width].
    """
    body = largest_piece(shape)
    if body is shape:
        return None
    field = _TETHER * _narrowest_gap(body, wanted & shape & ~body) - _SPECK * _specks(shape, wanted)
    return field.astype(np.float32)


def _narrowest_gap(body: Flags, stray: Flags) -> Floats:
    """From 0 to 1: how directly each pixel lies between the two, if they are within reach."""
    if stray.any():
        distance = scipy.ndimage.distance_transform_edt
        path = distance(~body) + distance(~stray)
        if path.min() <= _REACH * max(body.shape):
            return np.asarray((1 - (path - path.min()) / _SLACK).clip(min=0), np.float32)
    return np.zeros(body.shape, np.float32)


def _specks(shape: Flags, wanted: Flags) -> Flags:
    # Corners connect here, or a thin diagonal leg would be a row of specks.
    pieces, _ = scipy.ndimage.label(shape, _SIDES_AND_CORNERS)
    areas = np.bincount(pieces.ravel())
    is_speck = areas < _SPECK_AREA * areas[1:].max()
    is_speck[0] = is_speck[pieces[wanted]] = False
    return np.asarray(is_speck[pieces])
