"""The base class of layers: a stored shape, its paint and sticks, and a model to edit it with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from shapebm.arrays import Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, OFF, Frame, is_on
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.patch import Patch
from shapebm.editing.raster import Raster
from shapebm.editing.request import Request
from shapebm.errors import ShapeBMError
from shapebm.live.chains import DEFAULT_TEMPERATURE
from shapebm.model import Model
from shapebm.parts import ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm.segmentation.segmenter import Proposer
from shapebm.sketching.reading import NATURALNESS
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.layers.redraw import Answer, Redraw
from shapebm_app.document.photo import ReferencePhoto

TEMPERATURE_RANGE = (0.3, 1.5)
MAX_CANVAS_SIDE = 32_000
SETTINGS = "model", "model_reference", "parts", "temperature"
"""The fields of a layer that undo does not restore."""


@dataclass(frozen=True)
class ModelReference:
    """Identifies a model in a saved document, so that the model can be loaded again."""

    source: str  # a bundled name or an absolute path
    fingerprint: str

    @classmethod
    def to(cls, model: Model, source: str) -> Self:
        bundled = source in bundled_models()
        return cls(source if bundled else str(Path(source).resolve()), model.fingerprint)


class Surroundings(NamedTuple):
    """What a layer needs to know about the rest of its document."""

    photo: ReferencePhoto | None = None
    in_front: Sequence["Layer"] = ()
    sam: Proposer | None = None  # SAM, prepared for this photo


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(ABC):
    """One shape of a document. A layer is immutable: an edit makes a new layer.

    The finished shape is stored, so drawing, exporting and saving need no model.
    """

    kind: ClassVar[str]  # the name of the subclass in saved documents

    shape: Silhouette | Raster
    paint: Raster  # strokes that later edits must obey, on a background of `FREE`
    frame: Frame  # where the model's grid lay in the last edit
    model_reference: ModelReference
    model: Model | None = None  # None if it cannot be opened
    parts: tuple[Part, ...] = ONE_PART  # of the model
    facing_is_chosen: bool = False  # whether the user has decided `frame.mirrored`
    # whether the model drew the shape, so that `frame.mirrored` is not a guess
    facing_is_known: bool = False
    figure: Figure = field(default_factory=Figure)
    sketch: Figure = field(default_factory=Figure)  # the freehand lines from which a draft is made
    naturalness: float = NATURALNESS
    build: float = 0  # of the shape around the sticks, from -1 for slim to 1 for heavy
    clamp_only: bool = False  # whether sticks work as in the paper, with no learned field
    constraints: HiddenConstraints = field(default_factory=HiddenConstraints)
    temperature: float = DEFAULT_TEMPERATURE
    detail: bool = True  # whether edits use the model's detail network
    is_draft: bool = False
    """Whether the shape is an untouched sample, which drawing sticks replaces entirely."""
    name: str = ""  # if empty, the layer is shown under its model's name
    colour: str = ""  # #rrggbb; if empty, the colour of the theme or the export is used
    is_visible: bool = True
    identity: object = field(default_factory=object)  # shared by all versions of a layer

    @property
    @abstractmethod
    def coverage(self) -> Raster:
        """How much of each canvas pixel the shape covers, from 0 to `FULL`."""

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """The shape as canvas pixels: 0 for background, and 1 or the number of a part."""

    @property
    @abstractmethod
    def has_model_parts(self) -> bool:
        """Whether the shape is divided into its model's parts."""

    @property
    @abstractmethod
    def silhouette(self) -> Silhouette:
        """The shape's outline."""

    @property
    @abstractmethod
    def corners(self) -> Points:
        """The shape's bounding box, as [[left, top], [right, bottom]]."""

    @property
    @abstractmethod
    def file_name(self) -> str:
        """The file name to suggest for this layer, without a suffix. It may be empty."""

    @abstractmethod
    def covers(self, point: tuple[float, float]) -> bool:
        """Return whether the shape contains the point (x, y)."""

    @abstractmethod
    def patched(self, patch: Patch) -> Self:
        """Return this layer with a region of its shape replaced."""

    @abstractmethod
    def with_shape_of(self, other: "Layer") -> Self:
        """Return this layer with the shape of `other`, which may be of either kind."""

    @abstractmethod
    def cleared(self) -> Self:
        """Return this layer without its paint and sticks."""

    @abstractmethod
    def area_to_redraw(self, around: Surroundings) -> Raster | None:
        """Return the area that Shuffle redraws when nothing is selected, or None for everything."""

    @abstractmethod
    def successor(self, others: Sequence["Layer"]) -> "Layer":
        """Return a new, empty layer of the same kind and model, to be added to `others`."""

    def freeing(self, area: Raster) -> tuple[Self, Raster]:
        """Return this layer with no paint in `area`, and the region to redraw."""
        paint = np.where(area.array, np.uint8(FREE), self.paint.array)
        return replace(self, paint=Raster.of(paint, FREE)), area

    def painted(self, stroke: Raster) -> Self:
        """Return this layer with `stroke` added to its paint. The shape is not changed."""
        paint = np.where(stroke.array == FREE, self.paint.array, stroke.array)
        return replace(self, paint=Raster.of(paint, FREE))

    def redraw(self, around: Surroundings, **values: Any) -> Redraw:
        """Return the redraw for a stroke or a freed region. `values` are fields of `Request`."""
        return Redraw(self.request(**values))

    def posed(self, figure: Figure) -> tuple[Self, Redraw] | None:
        """Return this layer with its sticks in a new pose, and the redraw that bends the shape.

        Returns None if the shape cannot be bent.
        """
        return None

    @property
    def canvas(self) -> tuple[int, int]:
        """The height and width of the canvas."""
        return self.paint.size

    @property
    def live_sketch(self) -> Figure:
        """The sketch, while the shape is still a draft made from it. Otherwise an empty figure."""
        return self.sketch if self.is_draft and not (self.clamp_only or self.paint) else Figure()

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        return self.model.card.name if self.model else Path(self.model_reference.source).stem

    def require_model(self) -> Model:
        """Return the layer's model, or raise ShapeBMError if it could not be loaded."""
        if self.model is None:
            raise ShapeBMError(f"this needs the model {self.model_reference.source}")
        return self.model

    def with_model(self, model: Model, source: str) -> Self:
        reference = ModelReference.to(model, source)
        return replace(self, model=model, model_reference=reference, parts=model.parts)

    def request(self, **values: Any) -> Request:
        """Return a request for this shape with its paint and sticks. `values` override fields."""
        request = Request(
            coverage=self.coverage,
            paint=self.paint,
            frame=self.frame,
            parts=Raster.of(self.labels) if self.has_model_parts else None,
            facing_is_chosen=self.facing_is_chosen,
            figure=self.figure,
            sketch=self.live_sketch,
            naturalness=self.naturalness,
            build=self.build,
            clamp_only=self.clamp_only,
            constraints=self.constraints,
            temperature=self.temperature,
            detail=self.detail,
        )
        request = replace(request, **values)
        # A new whole shape may be mirrored, to face the same way as the sticks.
        may_turn = request.is_whole and bool(request.figure or request.sketch)
        if (self.facing_is_known or self.is_draft) and not may_turn:
            return replace(request, facing_is_chosen=True)
        return request

    def taking(self, answer: Answer) -> Self:
        """Return this layer with the result of a `Redraw` applied."""
        patch = answer.proposal.patch
        layer = self.patched(patch) if patch else self
        layer = replace(layer, frame=answer.proposal.frame, **answer.values)
        if answer.proposal.figure is not None:
            layer = replace(layer, figure=answer.proposal.figure)
        if answer.request is None:
            return layer.without_contradicted_paint()
        is_whole = patch is not None and patch.replaces_all
        return replace(layer, facing_is_known=True) if is_whole else layer

    def edited(self, patch: Patch | None) -> Self:
        """Return this layer with the patch of an exact tool applied, such as ink, fill or cut."""
        return self.patched(patch).without_contradicted_paint() if patch else self

    def without_contradicted_paint(self) -> Self:
        """Remove paint that contradicts the shape, which the next stroke would enforce again."""
        if not self.paint:
            return self
        paint, box = self.paint.array.copy(), self.paint.box
        is_inside = self.labels[box] != 0
        is_contradicted = np.where(is_inside, paint[box] == OFF, is_on(paint[box]))
        paint[box][is_contradicted] = FREE
        return replace(self, paint=Raster.of(paint, FREE))
