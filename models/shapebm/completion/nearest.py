"""Looking the answer up among the training shapes (Eslami et al., Fig. 11)."""

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, one_hot
from shapebm.sticks.segments import pixel_distance_map
from shapebm.sticks.tracing import skeleton_of


class ShapeIndex:
    """`shapes` are [n, height, width], and `allowed` [labels, height, width]."""

    def __init__(self, shapes: Labels, labels: int = 2) -> None:
        self.shapes = shapes
        self._planes = _rows(one_hot(shapes, labels)[:, 1:])
        skeletons = np.stack([skeleton_of(shape != 0) for shape in shapes])
        self._skeleton_shares = _rows(skeletons) / _rows(skeletons).sum(axis=1)[:, None].clip(min=1)
        far = np.full(shapes.shape[1:], max(shapes.shape[1:]), np.float32)
        self._distances = _rows(
            np.stack([pixel_distance_map(bones) if bones.any() else far for bones in skeletons])
        )

    def mismatches(self, allowed: Flags) -> Floats:
        """For each shape, how many pixels have a label that is not allowed."""
        costs = (~allowed).astype(np.float32)
        return np.asarray(self._planes @ (costs[1:] - costs[0]).ravel() + costs[0].sum())

    def chamfer_distances(self, sticks: Flags) -> Floats:
        """The mean distance from the sticks to each skeleton, plus the mean distance back."""
        there = self._distances @ sticks.ravel().astype(np.float32) / sticks.sum()
        back = self._skeleton_shares @ pixel_distance_map(sticks).ravel()
        return np.asarray(there + back, np.float32)

    def nearest(self, allowed: Flags, sticks: Flags, completion: Labels) -> int:
        """The shape that best obeys the paint and the sticks; of equals, the one most like
        `completion`. With no paint or sticks, that is the nearest to it, as in Fig. 6.
        """
        costs = self.mismatches(allowed | sticks).astype(np.float64)
        if sticks.any():
            # A stick that is one pixel off its skeleton costs as much as paint that is missed.
            costs += self.chamfer_distances(sticks) * sticks.sum() / 2
        distances = self.mismatches(one_hot(completion[None], len(allowed))[0])
        return int(np.lexsort((distances, costs))[0])


def _rows(planes: Flags | Floats) -> Floats:
    return planes.reshape(len(planes), -1).astype(np.float32)
