"""`ChainSnapshot`: the displayed probabilities of some chains, and their state."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapebm.arrays import Floats, Labels, likeliest, one_hot
from shapebm.machines.geometry import Geometry
from shapebm.resampling import resize_by_area
from shapebm.sampling.chains import ChainState


@dataclass(frozen=True, eq=False)
class ChainSnapshot:
    """The shapes that are displayed for some chains, and the state from which they can resume."""

    probabilities: Floats  # [chains, labels, height, width]: p(v | h1) over recent updates
    state: ChainState

    @classmethod
    def of_shape(cls, shape: Labels, geometry: Geometry) -> Self:
        """The snapshot of one given shape, [height, width], with its hidden units off."""
        state = replace(ChainState.zeros(geometry, 1), pixels=shape[None])
        return cls(one_hot(shape[None], geometry.labels).astype(np.float32), state)

    @property
    def planes(self) -> Floats:
        """Each part's probability in the first chain: [parts, height, width]."""
        return np.asarray(self.probabilities[0, 1:])

    @property
    def inside(self) -> Floats:
        """The probability of any part, in the first chain: [height, width]."""
        return np.asarray(self.planes.sum(axis=0))

    def select(self, chain: int) -> Self:
        return type(self)(self.probabilities[[chain]], self.state.select([chain]))

    def fits(self, geometry: Geometry) -> bool:
        chains, labels = self.probabilities.shape[:2]
        return labels == geometry.labels and self.state.fits(geometry, chains)

    def fitted_to(self, geometry: Geometry) -> Self:
        """This snapshot for a model of `geometry`.

        If it must be resized, its hidden units are off.
        """
        if self.fits(geometry):
            return self
        probabilities = resize_probabilities(self.probabilities, geometry)
        blank = ChainState.zeros(geometry, len(probabilities))
        return type(self)(probabilities, replace(blank, pixels=likeliest(probabilities)))


def resize_probabilities(probabilities: Floats, geometry: Geometry) -> Floats:
    """Resize probabilities, [n, labels, height, width], to `geometry`.

    If the numbers of labels differ, all the parts are merged into the first.
    """
    resized = resize_by_area(probabilities, geometry.size)
    if resized.shape[1] == geometry.labels:
        return resized
    joined = np.zeros((len(resized), geometry.labels, *geometry.size), np.float32)
    joined[:, 0], joined[:, 1] = resized[:, 0], resized[:, 1:].sum(axis=1)
    return joined
