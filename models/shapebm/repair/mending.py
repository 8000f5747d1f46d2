"""The consensus fill of a hole in a mask of any size."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.completion.frame import FREE, Frame, PaintCoverage
from shapebm.completion.holes import burned_in_chains
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.repair.exemplars import exemplars
from shapebm.repair.filling import filled
from shapebm.repair.placing import Placement, Placer, likeliest_few
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends import Backend, default_backend
from shapebm.sampling.evidence import Evidence

FRAMES, CHAINS_A_FRAME, SWEEPS = 8, 5, 100


class Mended(NamedTuple):
    shape: Flags
    placement: Placement | None  # None if nothing was freed


class Mender:
    """Keeps what masks can share."""

    def __init__(self, model: Model, backend: Backend, give_up: Callable[[], bool] = bool) -> None:
        if model.geometry.labels != 2:
            raise ShapeBMError(f"{model.card.name} has several parts, and repair knows only one")
        self.model, self.backend = model, backend
        self.placer = Placer(model, exemplars(model, backend.make, give_up))

    @classmethod
    def on(cls, device: str, model: Model) -> Self:
        return cls(model, default_backend(model, device))

    def mend(
        self, shape: Labels, free: Flags, rng: np.random.Generator, sample: bool = False
    ) -> Mended:
        """With the consensus, or one `sample`: further from the truth, but with whole limbs."""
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
        if sample:
            frame = placements[0].frame
            return Mended(
                filled(clamps, [(self._sample(clamps, frame, rng), frame)]), placements[0]
            )
        # Where the hole hides an extremity, the frame is in doubt; so several share the vote.
        frames = Counter(likeliest_few(placements, FRAMES))
        means = {frame: self._mean(clamps, frame, count, rng) for frame, count in frames.items()}
        return Mended(
            filled(clamps, [(means[each], each) for each in frames.elements()]), placements[0]
        )

    def _sample(self, clamps: Labels, frame: Frame, rng: np.random.Generator) -> Floats:
        evidence = Evidence(PaintCoverage(clamps, frame, self.model.size, labels=2).evidence())
        drawn = restart(
            self.backend.make(1, rng), self.model.mean_shape, evidence, Annealing(), rng
        )
        return np.asarray(drawn[0, 1], np.float32)

    def _mean(self, clamps: Labels, frame: Frame, count: int, rng: np.random.Generator) -> Floats:
        coverage = PaintCoverage(clamps, frame, self.model.size, labels=2)
        (off, on), chains = coverage.shares(), count * CHAINS_A_FRAME
        known, free = (on > off).astype(np.uint8)[None], (on + off <= 0.5)[None]
        sampler = burned_in_chains(self.backend, self.model.mean_shape, known, free, chains, rng)
        sampler.set_evidence(Evidence(coverage.evidence()))
        return np.asarray(sampler.run(SWEEPS)[:, 1].mean(axis=0), np.float32)
