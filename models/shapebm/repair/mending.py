"""The consensus fill of a hole in a mask of any size."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.completion.frame import FREE, Frame, PaintCoverage, paint_of
from shapebm.completion.holes import burned_in_under
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.repair.exemplars import exemplars
from shapebm.repair.filling import filled_parts
from shapebm.repair.placing import Placement, Placer, likeliest_few
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends import Backend, default_backend
from shapebm.sampling.evidence import Evidence

FRAMES, CHAINS_A_FRAME, SWEEPS = 8, 5, 100


class Mended(NamedTuple):
    shape: Labels  # 0 and 1, or for a part map its parts
    placement: Placement | None  # None if nothing was freed


class Mender:
    """Keeps what masks can share."""

    def __init__(self, model: Model, backend: Backend, give_up: Callable[[], bool] = bool) -> None:
        self.model, self.backend = model, backend
        self.placer = Placer(model, exemplars(model, backend.make, give_up))

    @classmethod
    def on(cls, device: str, model: Model) -> Self:
        return cls(model, default_backend(model, device))

    def mend(
        self,
        shape: Labels,
        free: Flags,
        rng: np.random.Generator,
        sample: bool = False,
        is_part_map: bool = False,
    ) -> Mended:
        """With the consensus, or one `sample`: further from the truth, but with whole limbs.

        `shape` is non-zero on the object, or if it `is_part_map` holds the model's labels.
        """
        if shape.shape != free.shape:
            raise ShapeBMError(
                "the mask is {}x{}, but its freed pixels are {}x{}".format(
                    *shape.shape, *free.shape
                )
            )
        shape = shape if is_part_map else np.sign(shape)
        if not free.any():
            return Mended(shape, None)
        paint = paint_of(shape, self.model.geometry.parts if is_part_map else 1)
        clamps = np.where(free, np.uint8(FREE), paint)
        placements = self.placer.placements(clamps)
        if sample:
            completions = [(self._sample(clamps, placements[0].frame, rng), placements[0].frame)]
        else:
            # Where the hole hides an extremity, the frame is in doubt; so several share the vote.
            frames = Counter(likeliest_few(placements, FRAMES))
            means = {each: self._mean(clamps, each, count, rng) for each, count in frames.items()}
            completions = [(means[each], each) for each in frames.elements()]
        labels = filled_parts(clamps, completions)
        return Mended(labels if is_part_map else np.sign(labels), placements[0])

    def _sample(self, clamps: Labels, frame: Frame, rng: np.random.Generator) -> Floats:
        evidence = Evidence(self._coverage(clamps, frame).evidence())
        drawn = restart(
            self.backend.make(1, rng), self.model.mean_shape, evidence, Annealing(), rng
        )
        return np.asarray(drawn[0, 1:], np.float32)

    def _mean(self, clamps: Labels, frame: Frame, count: int, rng: np.random.Generator) -> Floats:
        evidence = Evidence(self._coverage(clamps, frame).evidence())
        sampler = burned_in_under(
            self.backend, self.model.mean_shape, evidence, count * CHAINS_A_FRAME, rng
        )
        return np.asarray(sampler.run(SWEEPS)[:, 1:].mean(axis=0), np.float32)

    def _coverage(self, clamps: Labels, frame: Frame) -> PaintCoverage:
        return PaintCoverage(clamps, frame, self.model.size, self.model.geometry.labels)
