"""Shapes as an editor shows and stores them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapebm.arrays import Floats, Labels, likeliest, one_hot
from shapebm.machines.geometry import Geometry
from shapebm.resampling import resize_by_area
from shapebm.sampling.chains import ChainState


@dataclass(frozen=True, eq=False)
class Shapes:
    """What chains show, with the state to carry on from."""

    probabilities: Floats  # [chains, labels, height, width]: p(v | h1), averaged over recent frames
    state: ChainState

    @classmethod
    def still(cls, shape: Labels, geometry: Geometry) -> Self:
        """One given shape, [height, width], with its hidden units off."""
        state = replace(ChainState.zeros(geometry, 1), pixels=shape[None])
        return cls(one_hot(shape[None], geometry.labels).astype(np.float32), state)

    def select(self, chain: int) -> Self:
        return type(self)(self.probabilities[[chain]], self.state.select([chain]))

    def fitted_to(self, geometry: Geometry) -> Self:
        """These shapes for a model that may not be the one that made them."""
        chains = len(self.probabilities)
        if self.state.fits(geometry, chains):
            return self
        probabilities = resize_by_area(self.probabilities, geometry.size)
        state = replace(ChainState.zeros(geometry, chains), pixels=likeliest(probabilities))
        return type(self)(probabilities, state)
