"""The models that a ShapeBM is compared with (Eslami et al., 5.1), and how they differ from it."""

from enum import Enum

import numpy as np

from shapebm.arrays import Labels
from shapebm.machines.kinds import FACTOR_ANALYSIS, RBM

NEITHER, ONLY_FIRST, ONLY_SECOND, BOTH, OTHER_PART = range(5)
DIFFERENCE_COLOURS = {ONLY_FIRST: "#d92b2b", ONLY_SECOND: "#f2c500", OTHER_PART: "#3f8fe0"}
"""Red and yellow as in Fig. 6."""

SETTINGS: dict[str, dict[str, int | float | bool]] = {
    FACTOR_ANALYSIS: {"sticks": False},
    # The paper's size. Its chains persist for longer than those of an RBM that is after features.
    RBM: {"sticks": False, "filters": 500, "sweeps": 3, "restart_share": 0.02},
}
"""Changes to the `quick` preset of each kind."""


class Baseline(Enum):
    """Each value is a title, and the kind of model that has to be trained for it, if any."""

    NEAREST = "Nearest neighbour", None
    MEAN = "Mean shape", None
    FACTORS = "Factor analysis", FACTOR_ANALYSIS
    ONE_LAYER = "RBM", RBM

    def __init__(self, title: str, kind: str | None) -> None:
        self.title, self.kind = title, kind


def difference(first: Labels, second: Labels) -> Labels:
    """Of two shapes, from `NEITHER` to `OTHER_PART` for each pixel."""
    levels = (first != 0) * np.uint8(ONLY_FIRST) + (second != 0) * np.uint8(ONLY_SECOND)
    return np.asarray(levels + ((levels == BOTH) & (first != second)), np.uint8)
