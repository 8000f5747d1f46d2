"""What the user has made, and what a document file holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import FREE, Frame
from shapebm.live.chains import DEFAULT_TEMPERATURE
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm.storage.model_file import bundled_models
from shapebm_app.editing.photo import Photo
from shapebm_app.editing.snapshot import PackedPaint, Snapshot
from shapebm_app.editing.source_mask import SourceMask
from shapebm_app.editing.steering import Steering

TEMPERATURE_RANGE = (0.3, 1.5)
MAX_PINS = 64
MAX_CANVAS_SIDE = 32_000

_CANVAS_SIDE = 768


@dataclass(frozen=True)
class ModelReference:
    source: str  # a bundled name or an absolute path
    fingerprint: str

    @classmethod
    def to(cls, model: Model, source: str) -> Self:
        bundled = source in bundled_models()
        return cls(source if bundled else str(Path(source).resolve()), model.fingerprint)


@dataclass(frozen=True, eq=False)
class Base:
    """A frozen shape that later edits keep near to."""

    planes: Floats  # [parts, height, width]
    frame: Frame


@dataclass(eq=False)
class Document:
    """Paint and sticks on a canvas of any size, and the shape on show, which the frame places."""

    model: ModelReference
    grid: tuple[int, int]  # the model's height and width
    frame: Frame
    clamps: Labels  # [canvas height, canvas width]: see `FREE`
    shape: ChainSnapshot | None = None  # of one chain; None until the sampler has started
    temperature: float = DEFAULT_TEMPERATURE
    figure: Figure = field(default_factory=Figure)
    facing_is_chosen: bool = False  # by the user; otherwise it follows the figure
    clamp_only: bool = False  # sticks as in the paper, with no learned field
    base: Base | None = None
    base_strength: float = 0.4  # from 0 to 1
    pins: tuple[Snapshot, ...] = ()
    photo: Photo | None = None
    steering: Steering = field(default_factory=Steering)
    mask: SourceMask | None = None
    frame_is_chosen: bool = False  # by the user, on a mask; otherwise it is searched for
    parts: tuple[Part, ...] = ONE_PART  # the model's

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
        reference, frame = ModelReference.to(model, source), Frame(0, 0, width, height)
        return cls(
            reference, model.size, frame, clamps, steering=Steering.usual(model), parts=model.parts
        )

    @property
    def cell(self) -> tuple[float, float]:
        """Width and height of a model pixel on the canvas."""
        return self.frame.width / self.grid[1], self.frame.height / self.grid[0]

    @property
    def has_paint(self) -> bool:
        """On a mask, whether anything is freed or painted."""
        if self.mask:
            return not np.array_equal(self.clamps, self.mask.clamps())
        return bool(self.clamps.min() != FREE)

    @property
    def is_blank(self) -> bool:
        return not any([self.mask, self.has_paint, self.figure, self.base, self.pins, self.photo])

    def snapshot(self, shape: ChainSnapshot | None = None) -> Snapshot | None:
        """The drawing, with `shape` or else the one on show; None if there is none yet."""
        shape = shape or self.shape
        if shape is None:
            return None
        return Snapshot(shape, self.frame, self.figure, PackedPaint.of(self.clamps), self.steering)
