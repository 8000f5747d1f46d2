"""The models that a ShapeBM is compared with (Eslami et al., 5.1), and how they differ from it."""

from enum import Enum

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, one_hot
from shapebm.machines.kinds import FACTOR_ANALYSIS, RBM
from shapebm.rigging.tracing import skeleton_of
from shapebm.segments import pixel_distance_map

NEITHER, ONLY_FIRST, ONLY_SECOND, BOTH, OTHER_PART = range(5)
DIFFERENCE_COLOURS = {ONLY_FIRST: "#d92b2b", ONLY_SECOND: "#f2c500", OTHER_PART: "#3f8fe0"}
"""Red and yellow as in Fig. 6."""

BASELINE_SETTINGS: dict[str, dict[str, int | float | bool]] = {
    FACTOR_ANALYSIS: {"sticks": False},
    # The paper's size. Samples need longer-lived chains than learning features does.
    RBM: {"sticks": False, "filters": 500, "sweeps": 3, "restart_share": 0.02},
}
"""Changes to the `quick` preset of each kind."""


class Baseline(Enum):
    """A method that the ShapeBM is compared with: its title, and any kind of model to train."""

    NEAREST = "Nearest neighbour", None
    MEAN = "Mean shape", None
    FACTORS = "Factor analysis", FACTOR_ANALYSIS
    ONE_LAYER = "RBM", RBM

    def __init__(self, title: str, kind: str | None) -> None:
        self.title, self.kind = title, kind


def shape_difference(first: Labels, second: Labels) -> Labels:
    """Compare two shapes, giving each pixel a level from `NEITHER` to `OTHER_PART`."""
    levels = np.full(first.shape, NEITHER, np.uint8)
    levels[first != 0] = ONLY_FIRST
    levels[second != 0] = ONLY_SECOND
    in_both = (first != 0) & (second != 0)
    levels[in_both] = BOTH
    levels[in_both & (first != second)] = OTHER_PART
    return levels


class ShapeIndex:
    """Nearest-neighbour search among shapes, by paint and by sticks.

    shapes: [n, height, width]; allowed: the labels that paint permits, [labels, height, width].
    """

    def __init__(self, shapes: Labels, labels: int = 2) -> None:
        self.shapes = shapes
        self._planes = _flattened(one_hot(shapes, labels)[:, 1:])
        skeletons = np.stack([skeleton_of(shape != 0) for shape in shapes])
        self._skeleton_shares = _flattened(skeletons) / _flattened(skeletons).sum(axis=1)[
            :, None
        ].clip(min=1)
        far = np.full(shapes.shape[1:], max(shapes.shape[1:]), np.float32)
        self._distances = _flattened(
            np.stack([pixel_distance_map(bones) if bones.any() else far for bones in skeletons])
        )

    def mismatches(self, allowed: Flags) -> Floats:
        """For each shape, how many pixels have a label that is not allowed."""
        costs = (~allowed).astype(np.float32)
        return np.asarray(self._planes @ (costs[1:] - costs[0]).ravel() + costs[0].sum())

    def chamfer_distances(self, sticks: Flags) -> Floats:
        """The mean distance from the sticks to each skeleton, plus the mean distance back."""
        to_skeletons = self._distances @ sticks.ravel().astype(np.float32) / sticks.sum()
        to_sticks = self._skeleton_shares @ pixel_distance_map(sticks).ravel()
        return np.asarray(to_skeletons + to_sticks, np.float32)

    def nearest(self, allowed: Flags, sticks: Flags, completion: Labels) -> int:
        """The index of the shape that best obeys the paint and the sticks.

        Ties go to the shape most like `completion`. Without paint or sticks all shapes tie, so the
        result is the nearest neighbour of `completion`, as in Fig. 6.
        """
        costs = self.mismatches(allowed | sticks).astype(np.float64)
        if sticks.any():
            # A stick pixel that is one pixel off the skeleton costs as much as one wrong pixel.
            costs += self.chamfer_distances(sticks) * sticks.sum() / 2
        distances = self.mismatches(one_hot(completion[None], len(allowed))[0])
        return int(np.lexsort((distances, costs))[0])


def _flattened(planes: Flags | Floats) -> Floats:
    return planes.reshape(len(planes), -1).astype(np.float32)
