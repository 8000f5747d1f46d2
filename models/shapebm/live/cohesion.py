"""Soft fields that keep a live shape in one piece with the paint beside it.

To take in a lone painted pixel, a chain must first raise a whole stretch of outline. Gibbs sampling
finds that step rarely, and would mostly leave the paint as an island.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_BRIDGE = 6.0  # logits, for the pixels in a gap
_REACH = 0.2  # a gap wider than this share of the image is left to the model
_HOLE_REACH = 0.13  # shorter, as a hole painted deep inside is probably meant
_SLACK = 1.5  # pixels by which a path may exceed the shortest, and still be favoured
_SPECK_FIELD = 2.5  # logits against a speck: one that the model is sure of survives
_SPECK_AREA = 0.08  # of the largest piece

_SIDES = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
_SIDES_AND_CORNERS = np.ones((3, 3), bool)


def largest_piece(shape: Flags) -> Flags:
    """The largest piece of `shape`, [height, width], whose pixels share sides."""
    pieces, count = scipy.ndimage.label(shape, _SIDES)
    return shape if count < 2 else pieces == np.bincount(pieces.ravel())[1:].argmax() + 1


def cohesion_field(
    shape: Flags, wanted: Flags, unwanted: Flags, former_body: Flags | bool = False
) -> Floats:
    """Logits that favour a shape in one piece. All arrays are [height, width].

    They join to the body the pieces that hold `wanted` pixels, and large ones that were cut from
    `former_body`. They discourage other specks, and open holes that hold `unwanted` pixels.
    """
    field = np.zeros(shape.shape, np.float32)
    body = largest_piece(shape)
    if (stray := shape & ~body).any():
        specks = _specks(shape, wanted)
        field += _BRIDGE * _narrowest_gap(body, stray & (wanted | former_body) & ~specks, _REACH)
        field -= _SPECK_FIELD * specks
    if unwanted.any():
        # The padding joins up the parts of the background that touch the border.
        pieces, _ = scipy.ndimage.label(np.pad(~shape, 1, constant_values=True), _SIDES)
        outside = pieces[1:-1, 1:-1] == pieces[0, 0]
        field -= _BRIDGE * _narrowest_gap(outside, unwanted & ~shape & ~outside, _HOLE_REACH)
    return field


def _narrowest_gap(one: Flags, other: Flags, reach: float) -> Floats:
    """From 0 to 1: how directly each pixel lies between the two, if they are within reach."""
    if one.any() and other.any():
        distance = scipy.ndimage.distance_transform_edt
        path = distance(~one) + distance(~other)
        if path.min() <= reach * max(one.shape):
            return np.asarray((1 - (path - path.min()) / _SLACK).clip(min=0), np.float32)
    return np.zeros(one.shape, np.float32)


def _specks(shape: Flags, wanted: Flags) -> Flags:
    # Corners connect here, or a thin diagonal leg would be a row of specks.
    pieces, _ = scipy.ndimage.label(shape, _SIDES_AND_CORNERS)
    areas = np.bincount(pieces.ravel())
    is_speck = areas < _SPECK_AREA * areas[1:].max()
    is_speck[0] = is_speck[pieces[wanted]] = False
    return np.asarray(is_speck[pieces])
