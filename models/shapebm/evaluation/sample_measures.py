"""Whether samples are whole, detailed, new and varied. A good score alone can hide ugly shapes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist

from shapebm.arrays import Labels

SAMPLES = 1000


@dataclass(frozen=True)
class SampleMeasures:
    one_piece: float  # the share whose largest 8-connected part holds 98% of the area
    outline: float  # the mean count of unlike 4-neighbour pairs
    novelty: float  # the median Hamming distance to the nearest training shape
    variety: float  # the mean Hamming distance between samples


def measure_samples(samples: Labels, training_shapes: Labels) -> SampleMeasures:
    """Both are [n, height, width], at the same size."""
    flat, training = (shapes.reshape(len(shapes), -1) for shapes in (samples, training_shapes))
    pixels = flat.shape[1]
    unlike_pairs = sum(np.count_nonzero(np.diff(samples, axis=axis)) for axis in (1, 2))
    return SampleMeasures(
        one_piece=float(np.mean([is_one_piece(shape) for shape in samples])),
        outline=float(unlike_pairs / len(samples)),
        novelty=float(np.median(cdist(flat, training, "hamming").min(axis=1)) * pixels),
        variety=float(pdist(flat, "hamming").mean() * pixels),
    )


def is_one_piece(shape: Labels) -> bool:
    pieces, count = ndimage.label(shape, structure=np.ones((3, 3), bool))
    areas = np.bincount(pieces.ravel())[1:]
    return bool(count and areas.max() >= 0.98 * areas.sum())
