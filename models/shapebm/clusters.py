"""The mean shapes of clusters of similar training shapes, from which new chains start.

The overall mean of very different shapes, such as herons and sparrows, is a blur. Chains that start
from it anneal into featureless blobs.
"""

import math
import warnings
from dataclasses import dataclass, field

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats, Labels, one_hot
from shapebm.errors import ShapeBMError
from shapebm.resampling import resize_by_area

_MIN_MEMBERS = 2  # so that no mean is a copy of one training shape
_MIN_SHAPES = 8  # with fewer distinct shapes, no clusters are made
_MAX_SHAPES = 4000  # a larger set is subsampled evenly
_MAX_VALUES = 1_000_000  # in all the means together, to limit the size of the model's file
_COMPARED_SIZE = 16, 16  # coarse, so that a limb that has moved a little still overlaps
_SMOOTHING = 0.004  # keeps every label possible at every pixel


@dataclass(frozen=True, eq=False)
class Clusters:
    """The relative size and the mean shape of each cluster of training shapes."""

    shares: Floats  # [clusters]: the fraction of the training shapes in each
    means: Floats = field(repr=False)  # [clusters, labels, height, width]

    def __post_init__(self) -> None:
        are_positive = np.isfinite(self.shares).all() and (self.shares > 0).all()
        if not (are_positive and len(self.means) and self.shares.shape == self.means.shape[:1]):
            raise ShapeBMError("each of the model's clusters must have a positive share")

    def draw(self, count: int, rng: np.random.Generator, allowed: Flags | None = None) -> Floats:
        """The means of `count` random clusters: [count, labels, height, width].

        allowed: the labels that each pixel may take, [labels, height, width]. Clusters that agree
        with these clamps are drawn more often.
        """
        logits = np.log(self.shares, dtype=np.float64)
        if allowed is not None and (clamped := ~allowed.all(axis=0)).any():
            chances = (self.means[..., clamped] * allowed[:, clamped]).sum(axis=1)
            # Neighbouring pixels are strongly correlated, so the summed evidence is scaled down.
            logits += np.log(chances.clip(min=1e-6)).sum(axis=1) / np.sqrt(clamped.sum())
        odds = np.exp(logits - logits.max())
        return self.means[rng.choice(len(odds), count, p=odds / odds.sum())]


def cluster_shapes(shapes: Labels, labels: int, most: int) -> Clusters | None:
    """Group `shapes` into at most `most` clusters by k-means. None if there are too few."""
    shapes = shapes[:: math.ceil(len(shapes) / _MAX_SHAPES)]
    rows = resize_by_area(shapes != 0, _COMPARED_SIZE).reshape(len(shapes), -1).astype(np.float64)
    most = min(most, _MAX_VALUES // (labels * shapes[0].size))
    distinct = len(np.unique(rows, axis=0))
    count = min(most, distinct // _MIN_MEMBERS)
    if count < 2 or distinct < _MIN_SHAPES:
        return None
    # SciPy warns about empty clusters, which are dropped below.
    with warnings.catch_warnings(action="ignore"):
        _, assignments = scipy.cluster.vq.kmeans2(rows, count, minit="++", seed=0)
    groups = [np.flatnonzero(assignments == cluster) for cluster in np.unique(assignments)]
    sizes = np.array([len(group) for group in groups], np.float32)
    members = (shapes[_with_second_shape(group, rows)] for group in groups)
    means = np.array([one_hot(each, labels).mean(axis=0) for each in members], np.float32)
    return Clusters(sizes / sizes.sum(), (1 - _SMOOTHING) * means + _SMOOTHING / labels)


def _with_second_shape(group: NDArray[np.intp], rows: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the indices `group`, plus the nearest other shape if all its shapes are identical.

    A rare pose thus keeps a cluster of its own, whose mean is not a copy of a training shape.
    """
    distances = np.square(rows - rows[group[0]]).sum(axis=1)
    if distances[group].any():
        return group
    return np.array([group[0], np.where(distances > 0, distances, np.inf).argmin()])
