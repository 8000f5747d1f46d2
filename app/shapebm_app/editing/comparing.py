"""A folder of masks, and what baselines that know only those make of a drawing."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels, likeliest
from shapebm.evaluation.baselines import ShapeIndex
from shapebm.masks.datasets import MaskReader
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends.choice import cpu_backend
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segments import rasterise
from shapebm_app.editing.drawing import Drawing

_ANNEALING = Annealing(cooling_sweeps=60, settling_sweeps=20)


class Grid(NamedTuple):
    """How a model sees masks."""

    size: tuple[int, int]
    pad: bool
    parts: tuple[Part, ...]


class Question(NamedTuple):
    """A drawing on the model's grid, in the labels of a collection."""

    allowed: Flags  # [labels, height, width]
    sticks: Flags
    completion: Labels

    @property
    def held(self) -> int:
        return int((~self.allowed.all(axis=0)).sum())

    def broken_by(self, shape: Labels) -> int:
        return int((~np.take_along_axis(self.allowed, shape[None], axis=0)).sum())


class MaskCollection:
    """The training masks of a folder. Unless they hold the model's parts, they are silhouettes."""

    def __init__(self, folder: Path, grid: Grid, give_up: Callable[[], bool]) -> None:
        self.folder, self.grid, self._give_up = folder, grid, give_up
        self.shapes = self._read(ONE_PART)
        if 1 < self.report.highest_label <= len(grid.parts):
            self.shapes = self._read(grid.parts)
        self._index = ShapeIndex(self.shapes.shapes, self.shapes.labels)
        self._mean_shape = self.shapes.mean_shape()

    def question(self, drawing: Drawing) -> Question | None:
        """None unless the drawing shows a shape on this grid."""
        document, size = drawing.document, self.grid.size
        wanted = (len(self.grid.parts) + 1, *size)
        if document.shape is None or document.shape.probabilities.shape[1:] != wanted:
            return None
        allowed = drawing.guide().evidence.pixels.allowed
        if allowed is None or allowed.shape[1:] != wanted:
            return None
        allowed, completion = allowed[0], likeliest(document.shape.probabilities[0])
        if self.shapes.labels == 2:
            allowed, completion = np.stack([allowed[0], allowed[1:].any(0)]), np.sign(completion)
        sticks = rasterise(document.frame.to_grid(document.figure.segments, size), size)
        return Question(allowed, sticks & ~allowed[0], completion)

    def nearest(self, question: Question) -> int:
        return self._index.nearest(*question)

    def mean(self, question: Question) -> Labels:
        return likeliest(LayerEvidence(question.allowed[None]).restrict(self._mean_shape[None])[0])

    def _read(self, parts: tuple[Part, ...]) -> ShapeSet:
        reader = MaskReader([self.folder])
        self.report, self.names = reader.report, list[str]()

        def masks() -> Iterator[Labels]:
            for mask in reader.masks():
                self.names.append(mask.stem.as_posix())
                yield mask.labels
                if self._give_up():
                    return

        return ShapeSet.from_masks(masks(), self.grid.size, self.grid.pad, parts)


def completed_by(model: Model, question: Question) -> Labels:
    """One completion under the clamps alone. The seed is fixed, so that it changes with cause."""
    rng, evidence = np.random.default_rng(0), Evidence(LayerEvidence(question.allowed[None]))
    sampler = cpu_backend(model).make(1, rng)
    return likeliest(restart(sampler, model.mean_shape, evidence, _ANNEALING, rng)[0])
