"""The mean shapes of groups of similar training shapes, from which free chains start.

One mean of herons and sparrows is a blur, and chains that start from it cool into lumps.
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

_MIN_MEMBERS = 2  # so that no mean is a training shape
_MIN_SHAPES = 8  # different ones, of which clusters are made
_MAX_SHAPES = 4000  # that are grouped, at even steps
_MAX_VALUES = 1_000_000  # of all the means, or they would swell the file of a large model
_COMPARED_SIZE = 16, 16  # at which a limb that has moved a little still overlaps
_SMOOTHING = 0.004  # keeps every label possible at every pixel


@dataclass(frozen=True, eq=False)
class Clusters:
    shares: Floats  # of the training shapes, in each cluster
    means: Floats = field(repr=False)  # [clusters, labels, height, width]

    def __post_init__(self) -> None:
        are_sound = np.isfinite(self.shares).all() and (self.shares > 0).all()
        if not (are_sound and len(self.means) and self.shares.shape == self.means.shape[:1]):
            raise ShapeBMError("each of the model's clusters must have a positive share")

    def draw(self, count: int, rng: np.random.Generator, allowed: Flags | None = None) -> Floats:
        """The means of `count` random clusters: [count, labels, height, width].

        allowed: the labels that clamps leave, [labels, height, width]. Those that fit are likelier.
        """
        logits = np.log(self.shares, dtype=np.float64)
        if allowed is not None and (clamped := ~allowed.all(axis=0)).any():
            chances = (self.means[..., clamped] * allowed[:, clamped]).sum(axis=1)
            # Neighbouring pixels say much the same, so their evidence is not simply added.
            logits += np.log(chances.clip(min=1e-6)).sum(axis=1) / np.sqrt(clamped.sum())
        odds = np.exp(logits - logits.max())
        return self.means[rng.choice(len(odds), count, p=odds / odds.sum())]


def cluster_shapes(shapes: Labels, labels: int, most: int) -> Clusters | None:
    """Group `shapes` into at most `most` clusters by k-means. None if there are too few."""
    shapes = shapes[:: math.ceil(len(shapes) / _MAX_SHAPES)]
    rows = resize_by_area(shapes != 0, _COMPARED_SIZE).reshape(len(shapes), -1).astype(np.float64)
    most = min(most, _MAX_VALUES // (labels * shapes[0].size))
    different = len(np.unique(rows, axis=0))
    count = min(most, different // _MIN_MEMBERS)
    if count < 2 or different < _MIN_SHAPES:
        return None
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is dropped below
        numbers = scipy.cluster.vq.kmeans2(rows, count, minit="++", seed=0)[1]
    groups = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    sizes = np.array([len(group) for group in groups], np.float32)
    members = (shapes[_with_company(group, rows)] for group in groups)
    means = np.array([one_hot(each, labels).mean(axis=0) for each in members], np.float32)
    return Clusters(sizes / sizes.sum(), (1 - _SMOOTHING) * means + _SMOOTHING / labels)


def _with_company(group: NDArray[np.intp], rows: NDArray[np.float64]) -> NDArray[np.intp]:
    """`group`, or if it has only one shape, that and the nearest other. So a rare pose is kept."""
    distances = np.square(rows - rows[group[0]]).sum(axis=1)
    if distances[group].any():
        return group
    return np.array([group[0], np.where(distances > 0, distances, np.inf).argmin()])
