"""The consensus fill of a hole in a mask of any size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.detail import detail_frame, known_from_paint
from shapebm.canvas.filling import fill_parts
from shapebm.canvas.frame import FREE, Frame, PaintCoverage, labels_to_paint
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.classes import restart_in_classes, spread_classes
from shapebm.completion.holes import BURN_IN, burn_in_chains
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.networks.detail import FINENESS
from shapebm.progress import Progress, no_progress
from shapebm.repair.fill_network import FillNetwork
from shapebm.repair.placement import Placement, Placer, likely_frames
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, restart_chains
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.choice import default_backend
from shapebm.sampling.backends.rates import Workload
from shapebm.sampling.evidence import Evidence, LayerEvidence

_FRAMES, _CHAINS_PER_FRAME, _SWEEPS = 12, 5, 100
CHAINS_PER_HOLE = _FRAMES * _CHAINS_PER_FRAME

_CONSENSUS_FREEDOM = 0.9  # a mean of many chains is vague, and the network has to read it loosely
_MAX_BATCH_PIXELS = 50_000_000  # of the full-size masks that wait in memory
_EXEMPLARS = 384
_CPU_BATCH = 32  # small, so that a task can soon stop


class Inpainting(NamedTuple):
    """A mask whose hole has been filled."""

    shape: Labels  # 0 and 1, or for a part map its parts
    placement: Placement | None  # None if nothing was freed


class Hole(NamedTuple):
    """A mask that is ready to be filled."""

    shape: Labels  # 0 and 1, or for a part map its parts
    clamps: Labels
    placements: list[Placement]  # best first; none if nothing was freed
    is_part_map: bool


class Inpainter:
    """Fills holes with one model, whose samples it draws once for all masks.

    needs_samples: false if every hole will come with its frame.
    """

    def __init__(
        self,
        model: Model,
        backend: Backend,
        progress: Progress = no_progress,
        needs_samples: bool = True,
    ) -> None:
        self.model, self.backend = model, backend
        self._network = model.detail_network()
        self._fill_network = FillNetwork() if model.card.is_general else None
        needs_samples = needs_samples and not model.card.is_general
        batches = [] if needs_samples else [1 - model.mean_shape[:1]]
        for batch in quick_samples(model, backend, _EXEMPLARS * needs_samples):
            batches.append(1 - batch[:, 0])
            progress(sum(map(len, batches)), _EXEMPLARS)
        self.placer = Placer(model, np.concatenate(batches))

    @classmethod
    def for_device(cls, device: str, model: Model, masks: int = 1000) -> Self:
        """An inpainter on the back end of `device` that suits about so many `masks`."""
        workload = Workload(max(masks * CHAINS_PER_HOLE, 256), BURN_IN + _SWEEPS)
        return cls(model, default_backend(model, device, workload))

    def is_batch_full(self, masks: Sequence[Labels], chains_each: int) -> bool:
        """Whether `masks` should be sampled now. A GPU takes many at once, and the CPU one."""
        if not self.backend.gpu or sum(mask.size for mask in masks) >= _MAX_BATCH_PIXELS:
            return True
        return (len(masks) + 1) * chains_each > self.backend.batch_chains

    def inpaint(
        self,
        shape: Labels,
        free: Flags,
        rng: np.random.Generator,
        sample: bool = False,
        is_part_map: bool = False,
    ) -> Inpainting:
        """Fill the `free` pixels of one mask: `prepare_hole` and then `fill`."""
        return self.fill([self.prepare_hole(shape, free, is_part_map)], rng, sample)[0]

    def prepare_hole(
        self, shape: Labels, free: Flags, is_part_map: bool = False, frame: Frame | None = None
    ) -> Hole:
        """Place the model on a mask: non-zero on the object, or if `is_part_map` its labels.

        frame: where its grid lies, if that is known.
        """
        if shape.shape != free.shape:
            sizes = *shape.shape, *free.shape
            raise ShapeBMError("the mask is {}x{}, but its freed pixels are {}x{}".format(*sizes))
        shape = shape if is_part_map else np.sign(shape)
        paint = labels_to_paint(shape, self.model.geometry.parts if is_part_map else 1)
        clamps = np.where(free, np.uint8(FREE), paint)
        if frame:
            return Hole(shape, clamps, [Placement(frame, 0, 0)], is_part_map)
        placements = self.placer.placements(clamps) if free.any() else []
        return Hole(shape, clamps, placements, is_part_map)

    def fill(
        self, holes: Sequence[Hole], rng: np.random.Generator, sample: bool
    ) -> list[Inpainting]:
        """Fill `holes`, whose chains all run together.

        sample: take one sample, not the consensus: further from the truth, but with whole limbs.
        """
        if self._fill_network:
            return [self._continued(hole, self._fill_network, rng, sample) for hole in holes]
        votes = [_frame_votes(hole, sample) for hole in holes]
        rows = [
            PaintCoverage(hole.clamps, frame, self.model.size, self.model.geometry.labels)
            for hole, frames in zip(holes, votes, strict=True)
            for frame in frames
        ]
        counts = [count for frames in votes for count in frames.values()]
        planes = iter(self._completions(rows, counts, rng, sample) if rows else ())
        results = []
        for hole, frames in zip(holes, votes, strict=True):
            if not frames:
                results.append(Inpainting(hole.shape, None))
                continue
            drawn = {frame: self._drawn(hole, next(planes), frame, rng, sample) for frame in frames}
            labels = fill_parts(
                hole.clamps, [one for frame in frames.elements() for one in drawn[frame]]
            )
            shape = labels if hole.is_part_map else np.sign(labels)
            results.append(Inpainting(shape, hole.placements[0]))
        return results

    def _continued(
        self, hole: Hole, network: FillNetwork, rng: np.random.Generator, sample: bool
    ) -> Inpainting:
        """Fill a hole from the outline around it, since the model has no class to go by."""
        if not hole.placements:
            return Inpainting(hole.shape, None)
        free, placement = hole.clamps == FREE, hole.placements[0]
        if (drawn := network(hole.shape != 0, free)) is None:
            return Inpainting(hole.shape * ~free, placement)
        if sample and self._network:
            planes = drawn.frame.resample(drawn.planes, drawn.frame, self.model.size)
            (drawn,) = self._drawn(hole, planes, drawn.frame, rng, sample)
        return Inpainting(fill_parts(hole.clamps, [drawn]), placement)

    def _drawn(
        self, hole: Hole, planes: Floats, frame: Frame, rng: np.random.Generator, sample: bool
    ) -> list[Upsampler]:
        """The completions of one frame, whose mean is the fill.

        A sample is the detail network's alone. A consensus errs less if the machine has a vote too.
        """
        machine, fine_frame = Upsampler(planes, frame), detail_frame(frame, self.model.size)
        if self._network is None:
            return [machine]
        known = known_from_paint(hole.clamps, frame, self.model.size)
        if sample:
            seed = int(rng.integers(2**32))
            return [
                Upsampler(self._network.draw(planes, known, seed, fineness=FINENESS), fine_frame)
            ]
        fine = self._network.mean(planes, known, _CONSENSUS_FREEDOM)
        return [machine, Upsampler(fine, fine_frame)]

    def _completions(
        self, rows: list[PaintCoverage], counts: list[int], rng: np.random.Generator, sample: bool
    ) -> list[Floats]:
        """Each part's probability for each row, which gets chains in proportion to its count."""
        pixels = LayerEvidence.stack([row.evidence() for row in rows])
        evidence = Evidence(pixels.select(np.arange(len(rows)).repeat(counts)))
        backend, mean_shape = self.backend, self.model.mean_shape
        if sample:
            sampler = backend.make(len(rows), rng)
            return list(restart_chains(sampler, mean_shape, evidence, Annealing(), rng)[:, 1:])
        each = burn_in_chains(backend, mean_shape, evidence, _CHAINS_PER_FRAME, rng).run(_SWEEPS)
        ends = _CHAINS_PER_FRAME * np.cumsum(counts)
        return [chains.mean(axis=0) for chains in np.split(each[:, 1:], ends[:-1])]


def _frame_votes(hole: Hole, sample: bool) -> Counter[Frame]:
    """The frames to fill in, with their weights. A hole over an extremity leaves them in doubt."""
    if sample or not hole.placements:
        return Counter(placement.frame for placement in hole.placements[:1])
    return Counter(likely_frames(hole.placements, _FRAMES))


def quick_samples(model: Model, backend: Backend, count: int) -> Iterator[Floats]:
    """Quickly annealed samples of all classes, in batches of p(v | h1): [n, labels, *size].

    The seed is fixed, so that whatever is measured against them depends on the model alone.
    """
    rng, names = np.random.default_rng(0), spread_classes(model, count)
    size = backend.batch_chains if backend.gpu else _CPU_BATCH
    for first in range(0, count, size):
        sampler = backend.make(min(size, count - first), rng)
        yield restart_in_classes(sampler, model, names[first : first + size], QUICK_ANNEALING, rng)
