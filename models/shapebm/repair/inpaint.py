"""Filling holes in masks of any size, with the consensus of many chains or with one sample."""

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

_CONSENSUS_FREEDOM = 0.9  # high, because the mean of many chains is blurred
_MAX_BATCH_PIXELS = 50_000_000  # of the full-size masks that wait in memory
_EXEMPLARS = 384
_CPU_BATCH = 32  # small, so that the work can be cancelled promptly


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
    """Fills holes with one model. It draws samples once, and uses them to place the model on masks.

    needs_samples: pass false to skip those samples, if every hole will come with its frame.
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
        if needs_samples and not model.card.is_general:
            batches = []
            for batch in quick_samples(model, backend, _EXEMPLARS):
                batches.append(1 - batch[:, 0])
                progress(sum(map(len, batches)), _EXEMPLARS)
            exemplars = np.concatenate(batches)
        else:
            exemplars = 1 - model.mean_shape[:1]
        self.placer = Placer(model, exemplars)

    @classmethod
    def for_device(cls, device: str, model: Model, masks: int = 1000) -> Self:
        """An inpainter on `device`, whose back end is chosen for this number of `masks`."""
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
        """Find where the model's grid lies on a mask whose `free` pixels are unknown.

        shape: non-zero on the object; or, if `is_part_map`, the labels of its parts.
        frame: where the grid lies, if that is already known.
        """
        if shape.shape != free.shape:
            sizes = *shape.shape, *free.shape
            raise ShapeBMError("the mask is {}x{}, but its freed pixels are {}x{}".format(*sizes))
        shape = shape if is_part_map else np.sign(shape)
        paint = labels_to_paint(shape, self.model.geometry.parts if is_part_map else 1)
        clamps = np.where(free, np.uint8(FREE), paint)
        if frame:
            return Hole(shape, clamps, [Placement(frame, cost=0, misfit=0)], is_part_map)
        placements = self.placer.placements(clamps) if free.any() else []
        return Hole(shape, clamps, placements, is_part_map)

    def fill(
        self, holes: Sequence[Hole], rng: np.random.Generator, sample: bool
    ) -> list[Inpainting]:
        """Fill `holes`, whose chains all run together.

        sample: use one sample instead of the consensus. It is less accurate, but has whole limbs.
        """
        if self._fill_network:
            return [self._fill_by_network(hole, self._fill_network, rng, sample) for hole in holes]
        weighted_frames = [_weighted_frames(hole, sample) for hole in holes]
        rows = [
            PaintCoverage(hole.clamps, frame, self.model.size, self.model.geometry.labels)
            for hole, frames in zip(holes, weighted_frames, strict=True)
            for frame in frames
        ]
        counts = [count for frames in weighted_frames for count in frames.values()]
        planes = iter(self._sample_planes(rows, counts, rng, sample) if rows else ())
        results = []
        for hole, frames in zip(holes, weighted_frames, strict=True):
            if not frames:
                results.append(Inpainting(hole.shape, None))
                continue
            drawn = {
                frame: self._frame_completions(hole, next(planes), frame, rng, sample)
                for frame in frames
            }
            # `elements` repeats each frame by its weight.
            completions = [each for frame in frames.elements() for each in drawn[frame]]
            labels = fill_parts(hole.clamps, completions)
            shape = labels if hole.is_part_map else np.sign(labels)
            results.append(Inpainting(shape, hole.placements[0]))
        return results

    def _fill_by_network(
        self, hole: Hole, network: FillNetwork, rng: np.random.Generator, sample: bool
    ) -> Inpainting:
        """Fill a hole by continuing the outline around it, for a model that has no class."""
        if not hole.placements:
            return Inpainting(hole.shape, None)
        free, placement = hole.clamps == FREE, hole.placements[0]
        if (drawn := network(hole.shape != 0, free)) is None:
            return Inpainting(hole.shape * ~free, placement)
        if sample and self._network:
            planes = drawn.frame.resample(drawn.planes, drawn.frame, self.model.size)
            (drawn,) = self._frame_completions(hole, planes, drawn.frame, rng, sample)
        return Inpainting(fill_parts(hole.clamps, [drawn]), placement)

    def _frame_completions(
        self, hole: Hole, planes: Floats, frame: Frame, rng: np.random.Generator, sample: bool
    ) -> list[Upsampler]:
        """The completions in one frame, which are averaged to give the fill.

        A sample uses only the detail network's result. A consensus also includes the machine's own,
        which lowers its error.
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

    def _sample_planes(
        self, rows: list[PaintCoverage], counts: list[int], rng: np.random.Generator, sample: bool
    ) -> list[Floats]:
        """Each part's probability for each row, which gets chains in proportion to its count."""
        pixels = LayerEvidence.stack([row.evidence() for row in rows])
        evidence = Evidence(pixels.select(np.arange(len(rows)).repeat(counts)))
        backend, mean_shape = self.backend, self.model.mean_shape
        if sample:
            sampler = backend.make(len(rows), rng)
            return list(restart_chains(sampler, mean_shape, evidence, Annealing(), rng)[:, 1:])
        sampler = burn_in_chains(backend, mean_shape, evidence, _CHAINS_PER_FRAME, rng)
        by_chain = sampler.run(_SWEEPS)
        ends = _CHAINS_PER_FRAME * np.cumsum(counts)
        return [chains.mean(axis=0) for chains in np.split(by_chain[:, 1:], ends[:-1])]


def _weighted_frames(hole: Hole, sample: bool) -> Counter[Frame]:
    """The frames in which to fill a hole, with their weights.

    A consensus uses several, because a hole over an extremity makes the frame uncertain.
    """
    if sample or not hole.placements:
        return Counter(placement.frame for placement in hole.placements[:1])
    return Counter(likely_frames(hole.placements, _FRAMES))


def quick_samples(model: Model, backend: Backend, count: int) -> Iterator[Floats]:
    """Quickly annealed samples of all classes, in batches of p(v | h1): [n, labels, *size].

    The seed is fixed, so that measurements against these samples depend only on the model.
    """
    rng, names = np.random.default_rng(0), spread_classes(model, count)
    size = backend.batch_chains if backend.gpu else _CPU_BATCH
    for first in range(0, count, size):
        sampler = backend.make(min(size, count - first), rng)
        yield restart_in_classes(sampler, model, names[first : first + size], QUICK_ANNEALING, rng)
