"""Synthetic masks for tests that need data."""

from dataclasses import asdict, replace

import numpy as np

from shapebm.live.snapshot import ChainSnapshot
from shapebm.machines.geometry import Geometry


def brackets(count, side=12, seed=0):
    """Squares that lack either their left or their right side, so one half predicts the other."""
    rng = np.random.default_rng(seed)
    shapes = np.zeros((count, side, side), np.uint8)
    for shape in shapes:
        thickness = rng.integers(2, 5)
        shape[:thickness] = shape[-thickness:] = shape[:, :thickness] = 1
        if rng.random() < 0.5:
            shape[:] = shape[:, ::-1].copy()
    return shapes


def sides_of(brackets):
    """The class of each bracket: the side that it keeps."""
    return ["left" if shape[:, 0].all() else "right" for shape in brackets]


def letter_f():
    """An upright F with a hole, which no flip or turn maps to itself."""
    mask = np.zeros((60, 44), np.uint8)
    mask[6:54, 8:20] = mask[6:18, 8:38] = mask[28:36, 8:30] = 1
    mask[9:14, 12:17] = 0
    return mask


def still_shape(mask, geometry=None):
    """`mask` as the shape on show, with its hidden units off."""
    return ChainSnapshot.of_shape(mask, geometry or Geometry())


def contents(document):
    """Its values, for a comparison with a copy."""
    layers = tuple(replace(layer, identity=None) for layer in document.layers)
    return asdict(replace(document, layers=layers))


def overlap(a, b):
    """Intersection over union."""
    return np.logical_and(a, b).sum() / np.logical_or(a, b).sum()


def part_map():
    """`letter_f` in three parts, numbered from the top."""
    labels = letter_f()
    labels[20:40] *= 2
    labels[40:] *= 3
    return labels


def blobs(count, size=(20, 20), seed=0):
    """Different lopsided shapes that leave their border clear."""
    rng = np.random.default_rng(seed)
    shapes = np.zeros((count, *size), np.uint8)
    for shape in shapes:
        top, left = rng.integers(1, 8, 2)
        shape[top : top + rng.integers(7, 12), left : left + 3] = 1
        shape[top : top + 3, left : left + rng.integers(5, 12)] = 1
    return shapes


def flags(count, side=12, seed=0):
    """Two halves, in parts 1 and 2 or in parts 3 and 1, so that one half predicts the other."""
    shapes = np.zeros((count, side, side), np.uint8)
    for shape, way in zip(shapes, np.random.default_rng(seed).integers(2, size=count), strict=True):
        shape[:, : side // 2], shape[:, side // 2 :] = [(1, 2), (3, 1)][way]
        shape[1:3, 1:-1] = 0
    return shapes
