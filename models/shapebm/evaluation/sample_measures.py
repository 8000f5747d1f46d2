"""Whether samples are whole, detailed, new and varied. A good score alone can hide ugly shapes."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Labels

MEASURED_SAMPLES = 1000


@dataclass(frozen=True)
class SampleMeasures:
    """Whether samples are whole, detailed, new and varied, which a good score alone can hide."""

    one_piece: float  # the share whose largest 8-connected part holds 98% of the area
    outline: float  # the mean count of unlike 4-neighbour pairs
    novelty: float  # the median Hamming distance to the nearest training shape
    variety: float  # the mean Hamming distance between samples


def measure_samples(samples: Labels, training_shapes: Labels) -> SampleMeasures:
    """Measure samples beside the training shapes. Both are [n, height, width], at one size."""
    flat, training = (shapes.reshape(len(shapes), -1) for shapes in (samples, training_shapes))
    pixels, distance = flat.shape[1], scipy.spatial.distance
    unlike_pairs = sum(np.count_nonzero(np.diff(samples, axis=axis)) for axis in (1, 2))
    return SampleMeasures(
        one_piece=float(np.mean([is_one_piece(shape) for shape in samples])),
        outline=float(unlike_pairs / len(samples)),
        novelty=float(np.median(distance.cdist(flat, training, "hamming").min(axis=1)) * pixels),
        variety=float(distance.pdist(flat, "hamming").mean() * pixels),
    )


def is_one_piece(shape: Labels) -> bool:
    """Whether the largest 8-connected piece holds 98% of a shape's area."""
    pieces, count = scipy.ndimage.label(shape, structure=np.ones((3, 3), bool))
    areas = np.bincount(pieces.ravel())[1:]
    return bool(count and areas.max() >= 0.98 * areas.sum())
