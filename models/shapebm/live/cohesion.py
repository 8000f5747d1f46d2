"""Soft fields that keep a live shape in one piece, and connected to the paint beside it.

To include an isolated painted pixel, a chain must first move a whole stretch of outline toward it.
Gibbs sampling rarely does that, and would usually leave the paint as an island.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_BRIDGE = 6.0  # logits, for the pixels in a gap
_REACH = 0.2  # a gap wider than this fraction of the image's longer side is not bridged
_HOLE_REACH = 0.13  # shorter, because a hole painted deep inside is probably intended
_SLACK = 1.5  # pixels by which a path may exceed the shortest, and still be favoured
_SPECK_FIELD = 2.5  # logits against a speck; weak enough that a confident model keeps it
_SPECK_AREA = 0.08  # a piece below this fraction of the largest piece's area is a speck

_SIDES = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
_SIDES_AND_CORNERS = np.ones((3, 3), bool)


def largest_piece(shape: Flags) -> Flags:
    """The largest 4-connected piece of `shape`, [height, width]."""
    pieces, count = scipy.ndimage.label(shape, _SIDES)
    if count < 2:
        return shape
    areas = np.bincount(pieces.ravel())[1:]  # without label 0, the background
    return np.asarray(pieces == areas.argmax() + 1)


def cohesion_field(
    shape: Flags, wanted: Flags, unwanted: Flags, former_body: Flags | bool = False
) -> Floats:
    """Logits that favour a shape in one piece. All arrays are [height, width].

    The logits connect the largest piece to pieces that contain `wanted` pixels, and to large pieces
    that were cut off from `former_body`. They discourage other specks, and connect holes that
    contain `unwanted` pixels to the outside.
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
    """Weights that are 1 on the shortest path between two regions, and fade to 0 beside it.

    All are 0 if the gap is wider than `reach`, a fraction of the image's longer side.
    """
    if one.any() and other.any():
        distance = scipy.ndimage.distance_transform_edt
        path = distance(~one) + distance(~other)
        if path.min() <= reach * max(one.shape):
            return np.asarray((1 - (path - path.min()) / _SLACK).clip(min=0), np.float32)
    return np.zeros(one.shape, np.float32)


def _specks(shape: Flags, wanted: Flags) -> Flags:
    """The pixels of small pieces of `shape` that contain no `wanted` pixel."""
    # Corners connect here, or a thin diagonal leg would be a row of specks.
    pieces, _ = scipy.ndimage.label(shape, _SIDES_AND_CORNERS)
    areas = np.bincount(pieces.ravel())
    is_speck = areas < _SPECK_AREA * areas[1:].max()
    is_speck[0] = is_speck[pieces[wanted]] = False
    return np.asarray(is_speck[pieces])
