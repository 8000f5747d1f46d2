"""What the user has made, and what a document file holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shapebm.arrays import Labels
from shapebm.completion.frame import FREE, Frame
from shapebm.completion.live import DEFAULT_TEMPERATURE
from shapebm.completion.shown import Shapes
from shapebm.files.model_file import bundled_models
from shapebm.model import Model

OFF, ON = 0, 1
TEMPERATURE_RANGE = (0.3, 1.5)

_CANVAS_SIDE = 768


@dataclass(frozen=True)
class ModelReference:
    source: str  # a bundled name or an absolute path
    fingerprint: str

    @classmethod
    def to(cls, model: Model, source: str) -> Self:
        bundled = source in bundled_models()
        return cls(source if bundled else str(Path(source).resolve()), model.fingerprint)


@dataclass(eq=False)
class Document:
    """Paint on a canvas of any size, and the shape on show. The frame places the model on it."""

    model: ModelReference
    grid: tuple[int, int]  # the model's height and width
    frame: Frame
    clamps: Labels  # [canvas height, canvas width]: OFF, ON or FREE
    shape: Shapes | None = None  # of one chain; None until the sampler has started
    temperature: float = DEFAULT_TEMPERATURE

    @classmethod
    def blank(cls, model: Model, source: str) -> Self:
        """A canvas of the class's aspect ratio, with whole canvas pixels to a model pixel."""
        aspect = model.card.aspect_ratio
        wanted = _CANVAS_SIDE * min(1, 1 / aspect), _CANVAS_SIDE * min(1, aspect)
        height, width = (
            cells * max(1, round(side / cells))
            for side, cells in zip(wanted, model.size, strict=True)
        )
        clamps = np.full((height, width), FREE, np.uint8)
        return cls(ModelReference.to(model, source), model.size, Frame(0, 0, width, height), clamps)

    @property
    def cell(self) -> tuple[float, float]:
        """Width and height of a model pixel on the canvas."""
        return self.frame.width / self.grid[1], self.frame.height / self.grid[0]

    @property
    def has_paint(self) -> bool:
        return bool((self.clamps != FREE).any())
