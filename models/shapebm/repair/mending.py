"""The consensus fill of a hole in a mask of any size."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Flags, Floats, Labels, as_mask
from shapebm.completion.frame import FREE, Frame, PaintCoverage
from shapebm.completion.holes import burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.repair.exemplars import exemplars
from shapebm.repair.filling import filled
from shapebm.repair.placing import Placement, Placer, likeliest_few, unlike_notice
from shapebm.sampling.backends import default_backend
from shapebm.sampling.evidence import Evidence

FRAMES, CHAINS_A_FRAME, SWEEPS = 8, 5, 100

_log = logging.getLogger(__name__)


class Mended(NamedTuple):
    shape: Flags
    placement: Placement | None  # None if nothing was freed


def repair(
    model: Model,
    mask: ArrayLike,
    free: ArrayLike,
    *,
    seed: int | np.random.Generator | None = None,
    device: str = "auto",
) -> Labels:
    """Fill the pixels of a mask of any size where `free` is non-zero: uint8 0 and 1, of that size.

    The model's place on the mask is found from the other pixels, none of which changes.
    """
    mended = Mender(model, device).mend(
        as_mask(mask, 2), as_mask(free, 2) != 0, np.random.default_rng(seed)
    )
    if mended.placement and mended.placement.is_unlike_the_model:
        _log.warning("%s", unlike_notice("the mask", model))
    return mended.shape.astype(np.uint8)


class Mender:
    """Keeps what masks can share."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        if model.geometry.labels != 2:
            raise ShapeBMError(f"{model.card.name} has several parts, and repair knows only one")
        self.model, self.backend = model, default_backend(model, device)
        self.placer = Placer(model, exemplars(model, self.backend.make))

    def mend(self, shape: Labels, free: Flags, rng: np.random.Generator) -> Mended:
        if shape.shape != free.shape:
            raise ShapeBMError(
                "the mask is {}x{}, but its freed pixels are {}x{}".format(
                    *shape.shape, *free.shape
                )
            )
        if not free.any():
            return Mended(shape != 0, None)
        clamps = np.where(free, np.uint8(FREE), shape != 0)
        placements = self.placer.placements(clamps)
        # Where the hole hides an extremity, the frame is in doubt; so several share the vote.
        frames = Counter(likeliest_few(placements, FRAMES))
        means = {frame: self._mean(clamps, frame, count, rng) for frame, count in frames.items()}
        return Mended(
            filled(clamps, [(means[each], each) for each in frames.elements()]), placements[0]
        )

    def _mean(self, clamps: Labels, frame: Frame, count: int, rng: np.random.Generator) -> Floats:
        coverage = PaintCoverage(clamps, frame, self.model.size, labels=2)
        (off, on), chains = coverage.shares(), count * CHAINS_A_FRAME
        known, free = (on > off).astype(np.uint8)[None], (on + off <= 0.5)[None]
        sampler = burned_in_chains(self.backend, self.model.mean_shape, known, free, chains, rng)
        sampler.set_evidence(Evidence(coverage.evidence()))
        return np.asarray(sampler.run(SWEEPS)[:, 1].mean(axis=0), np.float32)
