"""Finding the shapes that must be mirrored so that all of a class face the same way."""

import math
from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.resampling import resize_by_area

_COMPARISON_SIZE = (16, 16)
_NEIGHBOURS = 7
_MAX_ANCHORS = 600  # the anchors are the sample of shapes with which every shape is compared
_DISTANT_WEIGHT = 0.01  # small, but links groups of poses that share no neighbours
_BATCH_SIZE = 2000


def find_mirrored(shapes: Labels, classes: Sequence[str]) -> Flags:
    """Flag the shapes, [n, height, width], that face away from the majority of their class."""
    is_mirrored = np.zeros(len(shapes), bool)
    names = np.array(classes)
    for name in set(classes):
        signs = _facing_signs(resize_by_area(shapes[names == name] != 0, _COMPARISON_SIZE))
        majority = np.sign(signs.sum())
        if majority == 0:  # in a tie, the first asymmetric shape decides
            majority = next(iter(signs[signs != 0]), 1)
        is_mirrored[names == name] = signs == -majority
    return is_mirrored


def _facing_signs(shapes: Floats) -> Floats:
    """Return 1 or -1 for the direction that each shape faces, or 0 if it is symmetric.

    Each shape is compared mainly with its nearest neighbours, because unlike poses say little about
    each other. The leading eigenvector of the comparisons gives the signs that best fit them all.
    """
    anchors = shapes[:: math.ceil(len(shapes) / _MAX_ANCHORS)]
    affinity = _agreements(anchors, anchors)
    affinity = affinity + affinity.T
    np.fill_diagonal(affinity, 0)
    scale = np.sqrt(np.abs(affinity).sum(axis=1)).clip(min=1e-6)
    _, eigenvectors = np.linalg.eigh(affinity / scale / scale[:, None])
    anchor_signs = np.sign(eigenvectors[:, -1])
    batches = (shapes[start : start + _BATCH_SIZE] for start in range(0, len(shapes), _BATCH_SIZE))
    votes = np.concatenate([_agreements(batch, anchors) @ anchor_signs for batch in batches])
    return np.asarray(np.sign(votes.round(4)), np.float32)


def _agreements(shapes: Floats, anchors: Floats) -> Floats:
    """Compare each shape with each anchor, giving [shapes, anchors].

    A value is near 1 if the shape resembles the anchor, and near -1 if it resembles the anchor's
    mirror image. Anchors that are not among the shape's nearest get values near 0.
    """
    rows = shapes.reshape(len(shapes), -1)
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(anchors).sum(axis=(1, 2))
    as_is = squares - 2 * rows @ anchors.reshape(len(anchors), -1).T
    mirrored = squares - 2 * rows @ anchors[..., ::-1].reshape(len(anchors), -1).T
    distances = np.minimum(as_is, mirrored)
    reach = np.sort(distances, axis=1)[:, min(_NEIGHBOURS, len(anchors) - 1), None]
    weights = np.where(distances <= reach, 1, _DISTANT_WEIGHT * _NEIGHBOURS / len(anchors))
    return np.asarray(weights * (mirrored - as_is) / (mirrored + as_is).clip(min=1), np.float32)
