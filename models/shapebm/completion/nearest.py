"""Looking the answer up among the training shapes (Eslami et al., Fig. 11)."""

import numpy as np

from shapebm.arrays import Flags, Floats
from shapebm.sticks.segments import pixel_distance_map
from shapebm.sticks.tracing import skeleton_of


class ShapeIndex:
    """Every array is [height, width], but for `shapes`, which stacks them."""

    def __init__(self, shapes: Flags) -> None:
        self.shapes = shapes
        self._pixels = _rows(shapes)
        skeletons = np.stack([skeleton_of(shape) for shape in shapes])
        self._skeleton_shares = _rows(skeletons) / _rows(skeletons).sum(axis=1)[:, None].clip(min=1)
        far = np.full(shapes.shape[1:], max(shapes.shape[1:]), np.float32)
        self._distances = _rows(
            np.stack([pixel_distance_map(bones) if bones.any() else far for bones in skeletons])
        )

    def mismatches(self, on: Flags, off: Flags) -> Floats:
        """For each shape, how many of the pixels that should be `on` or `off` are not."""
        return np.asarray(self._pixels @ (_flat(off) - _flat(on)) + on.sum(), np.float32)

    def chamfer_distances(self, sticks: Flags) -> Floats:
        """The mean distance from the sticks to each skeleton, plus the mean distance back."""
        there = self._distances @ _flat(sticks) / sticks.sum()
        back = self._skeleton_shares @ pixel_distance_map(sticks).ravel()
        return np.asarray(there + back, np.float32)

    def nearest(self, on: Flags, off: Flags, sticks: Flags, completion: Flags) -> int:
        """The shape that best obeys the paint and the sticks; of equals, the one most like
        `completion`. With no paint or sticks, that is the nearest to it, as in Fig. 6.
        """
        costs = self.mismatches(on, off).astype(np.float64)
        if sticks.any():
            # A stick that is one pixel off its skeleton costs as much as paint that is missed.
            costs += self.chamfer_distances(sticks) * sticks.sum() / 2
        return int(np.lexsort((self.mismatches(completion, ~completion), costs))[0])


def _rows(planes: Flags | Floats) -> Floats:
    return planes.reshape(len(planes), -1).astype(np.float32)


def _flat(plane: Flags) -> Floats:
    return plane.ravel().astype(np.float32)
