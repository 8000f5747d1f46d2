"""Turning shapes so that they all face one way."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.resampling import resize_by_area

_COARSE = (16, 16)
_NEIGHBOURS = 7
_MAX_ANCHORS = 600
_DISTANT_WEIGHT = 0.01  # enough to tie together poses that have no neighbours in common
_CHUNK = 2000


def find_mirrored(shapes: Labels, classes: Sequence[str]) -> Flags:
    """Flag the shapes, [n, height, width], that face away from the majority of their class."""
    turned, names = np.zeros(len(shapes), bool), np.array(classes)
    for name in set(classes):
        sides = _facing_signs(resize_by_area(shapes[names == name] != 0, _COARSE))
        # With as many one way as the other, the first lopsided shape decides.
        majority = np.sign(sides.sum()) or next(iter(sides[sides != 0]), 1)
        turned[names == name] = sides == -majority
    return turned


def _facing_signs(shapes: Floats) -> Floats:
    """Give each shape a side, 1 or -1, or 0 if it is symmetric.

    Each shape is compared with its nearest neighbours, as a rearing horse tells little about a
    grazing one. The leading eigenvector gives the sides that best satisfy all those comparisons.
    """
    anchors = shapes[:: -(-len(shapes) // _MAX_ANCHORS)]
    among = _agreements(anchors, anchors)
    among = among + among.T
    np.fill_diagonal(among, 0)
    scale = np.sqrt(np.abs(among).sum(axis=1)).clip(min=1e-6)
    sides = np.sign(np.linalg.eigh(among / scale / scale[:, None])[1][:, -1])
    chunks = (shapes[start : start + _CHUNK] for start in range(0, len(shapes), _CHUNK))
    votes = np.concatenate([_agreements(chunk, anchors) @ sides for chunk in chunks])
    return np.asarray(np.sign(votes.round(4)), np.float32)


def _agreements(shapes: Floats, anchors: Floats) -> Floats:
    """Towards 1 where a shape is like a near anchor, and -1 where it is like its mirror image."""
    rows = shapes.reshape(len(shapes), -1)
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(anchors).sum(axis=(1, 2))
    as_is, mirrored = (
        squares - 2 * rows @ way.reshape(len(anchors), -1).T
        for way in (anchors, anchors[..., ::-1])
    )
    distances = np.minimum(as_is, mirrored)
    reach = np.sort(distances, axis=1)[:, min(_NEIGHBOURS, len(anchors) - 1), None]
    weights = np.where(distances <= reach, 1, _DISTANT_WEIGHT * _NEIGHBOURS / len(anchors))
    return np.asarray(weights * (mirrored - as_is) / (mirrored + as_is).clip(min=1), np.float32)
