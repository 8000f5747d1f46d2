"""Completing a drawing with baselines that are built from a folder of masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels, likeliest
from shapebm.completion.conditioning import Conditioning
from shapebm.editing.request import GridShape
from shapebm.evaluation.baselines import ShapeIndex
from shapebm.masks.datasets import MaskReader
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.progress import Progress
from shapebm.rigging.figure import Figure
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segments import rasterise

_ANNEALING = Annealing(cooling_sweeps=60, settling_sweeps=20)

MAX_BASELINE_SHAPES = 2000


class MaskGrid(NamedTuple):
    """How masks are fitted to a model: its grid size, padding and parts."""

    size: tuple[int, int]
    pad: bool
    parts: tuple[Part, ...]


class BaselineQuery(NamedTuple):
    """A drawing on the model's grid, in the labels of a collection."""

    allowed: Flags  # [labels, height, width]
    sticks: Flags
    completion: Labels

    @property
    def held(self) -> int:
        """The number of pixels that the paint constrains."""
        return int((~self.allowed.all(axis=0)).sum())

    def violated_pixels(self, shape: Labels) -> int:
        """The number of pixels at which `shape` violates the paint."""
        return int((~np.take_along_axis(self.allowed, shape[None], axis=0)).sum())


class MaskCollection:
    """The training masks of a folder. They are read as silhouettes, unless they have parts."""

    def __init__(self, folder: Path, grid: MaskGrid, progress: Progress) -> None:
        self.folder, self.grid = folder, grid
        self.shapes = self._read(ONE_PART, progress)
        if 1 < self.report.highest_label <= len(grid.parts):
            self.shapes = self._read(grid.parts, progress)
        self._index = ShapeIndex(self.shapes.shapes, self.shapes.labels)
        self._mean_shape = self.shapes.mean_shape()

    def query(self, shape: GridShape, asked: Conditioning, figure: Figure) -> BaselineQuery | None:
        """Convert a drawing to a query, or return None if its `shape` is not on this grid."""
        size, allowed = self.grid.size, asked.evidence.pixels.allowed
        wanted = (len(self.grid.parts) + 1, *size)
        if allowed is None or allowed.shape[1:] != wanted or shape.planes.shape[1:] != size:
            return None
        background = 1 - shape.planes.sum(axis=0, keepdims=True)
        allowed, completion = allowed[0], likeliest(np.concatenate([background, shape.planes]))
        if self.shapes.labels == 2:
            allowed, completion = np.stack([allowed[0], allowed[1:].any(0)]), np.sign(completion)
        sticks = rasterise(shape.frame.to_grid(figure.segments, size), size)
        return BaselineQuery(allowed, sticks & ~allowed[0], completion)

    def nearest(self, query: BaselineQuery) -> int:
        """The index of the mask that best fits the query."""
        return self._index.nearest(*query)

    def mean(self, query: BaselineQuery) -> Labels:
        """The mean shape, constrained by the query's paint."""
        return likeliest(LayerEvidence(query.allowed[None]).restrict(self._mean_shape[None])[0])

    def _read(self, parts: tuple[Part, ...], progress: Progress) -> ShapeSet:
        reader = MaskReader([self.folder])
        self.report = reader.report
        self.names: list[str] = []

        def masks() -> Iterator[Labels]:
            for mask in reader.masks():
                self.names.append(mask.stem.as_posix())
                yield mask.labels
                progress(len(self.names), 0)

        return ShapeSet.from_masks(masks(), self.grid.size, self.grid.pad, parts)


def complete_with(model: Model, query: BaselineQuery) -> Labels:
    """Complete a query from its clamps alone.

    The seed is fixed, so the result changes only when the query does.
    """
    rng, evidence = np.random.default_rng(0), Evidence(LayerEvidence(query.allowed[None]))
    sampler = cpu_backend(model).make(1, rng)
    return likeliest(restart_chains(sampler, model.mean_shape, evidence, _ANNEALING, rng)[0])


def train_baseline(
    shapes: ShapeSet, kind: str, settings: dict[str, Any], progress: Progress
) -> Model:
    """Train a baseline of the given `kind` with the quick preset, without writing any files."""
    from shapebm.training.plan import Plan
    from shapebm.training.shape_model import train_model

    plan = Plan.of("quick", settings, kind)
    return train_model(shapes, plan, seed=0, device="cpu", progress=progress)
