"""What every layer has: a stored shape, the paint and sticks on it, and a model to edit it with."""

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
"""The fields of a layer that undo leaves alone."""


@dataclass(frozen=True)
class ModelReference:
    """What a file says of a model, so that it can be found again."""

    source: str  # a bundled name or an absolute path
    fingerprint: str

    @classmethod
    def to(cls, model: Model, source: str) -> Self:
        bundled = source in bundled_models()
        return cls(source if bundled else str(Path(source).resolve()), model.fingerprint)


class Surroundings(NamedTuple):
    """What a layer needs to know of the rest of its document."""

    photo: ReferencePhoto | None = None
    in_front: Sequence["Layer"] = ()
    sam: Proposer | None = None  # the photo as SAM sees it


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(ABC):
    """One shape of a document. It never changes: an edit makes a new layer.

    The shape is stored whole, so drawing, exporting and saving it need no model.
    """

    kind: ClassVar[str]  # its name in files

    shape: Silhouette | Raster
    paint: Raster  # strokes that later edits must obey, on a background of `FREE`
    frame: Frame  # where the model's grid lay in the last edit
    model_reference: ModelReference
    model: Model | None = None  # None if it cannot be opened
    parts: tuple[Part, ...] = ONE_PART  # of the model
    facing_is_chosen: bool = False  # whether the user has decided `frame.mirrored`
    facing_is_known: bool = False  # whether the model drew the shape, and so need not guess that
    figure: Figure = field(default_factory=Figure)
    sketch: Figure = field(default_factory=Figure)  # the lines from which a draft is read
    naturalness: float = NATURALNESS
    build: float = 0  # of the shape around the sticks, from -1 for slim to 1 for heavy
    clamp_only: bool = False  # whether sticks work as in the paper, with no learned field
    constraints: HiddenConstraints = field(default_factory=HiddenConstraints)
    temperature: float = DEFAULT_TEMPERATURE
    detail: bool = True  # whether edits use the model's detail network
    is_draft: bool = False
    """Whether the shape is still only the model's first offer, which sticks replace whole."""
    name: str = ""  # empty if it goes by its model's
    colour: str = ""  # as #rrggbb; empty for the theme's, or the export's
    is_visible: bool = True
    identity: object = field(default_factory=object)  # which all versions of a layer share

    @property
    @abstractmethod
    def coverage(self) -> Raster:
        """How much of each canvas pixel the shape covers, from 0 to `FULL`."""

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """The shape on the canvas: 0, and 1 or the number of a part."""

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
        """The least and the greatest corner of the shape's box."""

    @property
    @abstractmethod
    def file_name(self) -> str:
        """The name to suggest for a file of it, without a suffix; empty if it has none."""

    @abstractmethod
    def covers(self, point: tuple[float, float]) -> bool:
        """Whether the shape lies at x and y."""

    @abstractmethod
    def patched(self, patch: Patch) -> Self:
        """This layer with a region of its shape replaced."""

    @abstractmethod
    def with_shape_of(self, other: "Layer") -> Self:
        """This layer with the shape of `other`, which may be of either kind."""

    @abstractmethod
    def cleared(self) -> Self:
        """This layer without its paint and sticks."""

    @abstractmethod
    def area_to_redraw(self, around: Surroundings) -> Raster | None:
        """What Shuffle acts on when nothing is selected. None is everything."""

    @abstractmethod
    def successor(self, others: Sequence["Layer"]) -> "Layer":
        """A new layer of the same kind and model, to go among `others`."""

    def freeing(self, area: Raster) -> tuple[Self, Raster]:
        """This layer with no paint in `area`, and the region that is then to be redrawn."""
        paint = np.where(area.array, np.uint8(FREE), self.paint.array)
        return replace(self, paint=Raster.of(paint, FREE)), area

    def painted(self, stroke: Raster) -> Self:
        """This layer with `stroke` added to its paint. The shape has yet to follow."""
        paint = np.where(stroke.array == FREE, self.paint.array, stroke.array)
        return replace(self, paint=Raster.of(paint, FREE))

    def redraw(self, around: Surroundings, **values: Any) -> Redraw:
        """How to follow a stroke, or fill a freed region. values: for the `Request`."""
        return Redraw(self.request(**values))

    def posed(self, figure: Figure) -> tuple[Self, Redraw] | None:
        """This layer with its sticks in another pose, and the work that bends the shape to them.

        None if its shape does not bend.
        """
        return None

    @property
    def canvas(self) -> tuple[int, int]:
        """Its height and width."""
        return self.paint.size

    @property
    def live_sketch(self) -> Figure:
        """The sketch, for as long as the shape is only a reading of it."""
        return self.sketch if self.is_draft and not (self.clamp_only or self.paint) else Figure()

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        return self.model.card.name if self.model else Path(self.model_reference.source).stem

    def needed_model(self) -> Model:
        if self.model is None:
            raise ShapeBMError(f"this needs the model {self.model_reference.source}")
        return self.model

    def with_model(self, model: Model, source: str) -> Self:
        reference = ModelReference.to(model, source)
        return replace(self, model=model, model_reference=reference, parts=model.parts)

    def request(self, **values: Any) -> Request:
        """A request for this shape, under its paint and sticks. values: its other fields."""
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
        may_turn = request.is_whole and bool(request.figure or request.sketch)  # to face as they do
        if (self.facing_is_known or self.is_draft) and not may_turn:
            return replace(request, facing_is_chosen=True)
        return request

    def taking(self, answer: Answer) -> Self:
        """This layer with the result of a `Redraw`."""
        patch = answer.proposal.patch
        layer = self.patched(patch) if patch else self
        layer = replace(layer, frame=answer.proposal.frame, **answer.values)
        if answer.proposal.figure is not None:
            layer = replace(layer, figure=answer.proposal.figure)
        if answer.request is None:
            return layer.without_broken_paint()
        is_whole = patch is not None and patch.replaces_all
        return replace(layer, facing_is_known=True) if is_whole else layer

    def edited(self, patch: Patch | None) -> Self:
        """This layer after an exact tool."""
        return self.patched(patch).without_broken_paint() if patch else self

    def without_broken_paint(self) -> Self:
        """Drop the paint that the shape no longer obeys, or the next stroke would bring it back."""
        if not self.paint:
            return self
        paint, box = self.paint.array.copy(), self.paint.box
        inside = self.labels[box] != 0
        paint[box][np.where(inside, paint[box] == OFF, is_on(paint[box]))] = FREE
        return replace(self, paint=Raster.of(paint, FREE))
