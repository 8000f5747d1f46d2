"""Skeletons and stick figures traced from small masks, mainly for training and evaluation."""

import numpy as np
import skimage  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Points
from shapebm.rigging.figure import Figure
from shapebm.segments import centres_of, pixel_distance_map, pixel_indices, squared_distances

_CANDIDATES_AT_ONCE = 4096


def skeleton_of(shape: Flags) -> Flags:
    return np.asarray(skimage.morphology.skeletonize(np.array(shape, bool)))


def exact_figure(skeleton: Flags) -> Figure:
    """The figure with a joint on every pixel of `skeleton`, and a bone to each neighbour."""
    points = centres_of(skeleton)
    touching = np.abs(points[:, None] - points).max(axis=2) <= 1
    linked = np.triu(touching, 1) | np.diag(touching.sum(axis=1) == 1)  # a dot is a bone too
    return Figure.from_arrays(points, [(a, b) for a, b in np.argwhere(linked).tolist()])


def straight_figure(
    skeleton: Flags, bones: int = 8, tolerance: float = 1.5, stride: int = 1
) -> Figure:
    """Greedily cover a skeleton, which is not empty, with connected straight bones.

    Each is the one that most lowers the skeleton's summed squared distance to the figure, of those
    between its pixels that stay within `tolerance` of it. To save time, the first may be sought
    among every `stride`-th pixel only.
    """
    points, is_near = centres_of(skeleton), pixel_distance_map(skeleton) <= tolerance
    everywhere = np.arange(len(points))
    pairs = stride * np.transpose(np.triu_indices(len(everywhere[::stride])))
    pairs, errors = _candidates(pairs, points, is_near)
    best = errors.sum(axis=1).argmin()
    remaining, chosen = errors[best], [pairs[best].tolist()]

    joints: list[int] = []
    pairs, errors = pairs[:0], errors[:0]
    while True:
        for joint in dict.fromkeys(end for end in chosen[-1] if end not in joints):
            joints.append(joint)
            fan = np.column_stack([np.full_like(everywhere, joint), everywhere])
            new_pairs, new_errors = _candidates(fan, points, is_near)
            pairs, errors = np.vstack([pairs, new_pairs]), np.vstack([errors, new_errors])
        gains = (remaining - errors).clip(min=0).sum(axis=1)
        if len(chosen) == bones or gains.max() < 1e-3:
            linked = [(joints.index(start), joints.index(end)) for start, end in chosen]
            return Figure.from_arrays(points[joints], linked)
        chosen.append(pairs[gains.argmax()].tolist())
        remaining = np.minimum(remaining, errors[gains.argmax()])


def jitter_joints(figure: Figure, size: tuple[int, int], rng: np.random.Generator) -> Figure:
    """Move each joint by -1, 0 or 1 pixel on each axis, within a grid of `size`."""
    moved = figure.points + rng.integers(-1, 2, figure.points.shape)
    return figure.at(moved.clip(0.5, np.array(size[::-1]) - 0.5))


def _candidates(pairs: np.ndarray, points: Points, is_near: Flags) -> tuple[np.ndarray, Floats]:
    """The `pairs` whose segments stay within `is_near`, and all points' squared distances to
    each."""
    along = np.linspace(0, 1, max(is_near.shape))
    kept = []
    for start in range(0, len(pairs), _CANDIDATES_AT_ONCE):
        some = pairs[start : start + _CANDIDATES_AT_ONCE]
        samples = points[some].transpose(0, 2, 1) @ np.array([1 - along, along])
        near = is_near[pixel_indices(samples.transpose(0, 2, 1), is_near.shape)]
        kept.append(some[near.all(axis=1)])
    pairs = np.concatenate(kept)
    return pairs, squared_distances(points[pairs], points)
