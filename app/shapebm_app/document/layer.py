"""One shape of a document: its model, frame, paint, sticks, ink and chain state."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame
from shapebm.canvas.ink import InkStroke
from shapebm.completion.build import BUILD_RANGE
from shapebm.live.chains import DEFAULT_TEMPERATURE
from shapebm.live.snapshot import ChainSnapshot
from shapebm.machines.geometry import MAX_SIDE
from shapebm.model import Model
from shapebm.parts import MAX_PARTS, ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm.rigging.poses import bundled_poses
from shapebm.sampling.chains import ChainState
from shapebm.segmentation.alternation import USUAL_SHAPE_WEIGHT
from shapebm.segmentation.segmenter import paint_over
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.base import (
    BASE,
    KEYS,
    MAX_COORDINATE,
    FrozenBase,
    Key,
    read_probabilities,
)
from shapebm_app.document.constraints import HiddenConstraints
from shapebm_app.document.cutouts import CUTOUT, KeptCutout, covered_pixels
from shapebm_app.document.fields import (
    FLAG,
    TEXT,
    Archive,
    Codec,
    Declaration,
    number_codec,
    require,
    whole_number_codec,
)
from shapebm_app.document.source_mask import SOURCE_MASK, SourceMask

TEMPERATURE_RANGE = (0.3, 1.5)
MAX_CANVAS_SIDE = 32_000
_FRAME_SIDE = 768
_ROOM = 1 / 8
_POSE_SHARE = 0.8  # of the usual frame
_LEAST_CANVAS = 544, 768  # height and width, without the room
_MAX_STRETCH = 1.2  # of a model's shapes, before they no longer fill the canvas
_STATE_ARRAYS = ("pixels", "hidden", "top")


@dataclass(frozen=True)
class ModelReference:
    """What a file says of a model, so that it can be found again."""

    source: str  # a bundled name or an absolute path
    fingerprint: str

    @classmethod
    def to(cls, model: Model, source: str) -> Self:
        bundled = source in bundled_models()
        return cls(source if bundled else str(Path(source).resolve()), model.fingerprint)


def _read_grid(stored: Any, _: Archive) -> tuple[int, int]:
    height, width = stored
    require(all(type(side) is int and 0 < side <= MAX_SIDE for side in (height, width)), "grid")
    return height, width


def _read_colour(stored: Any, _: Archive) -> str:
    require(re.fullmatch("(#[0-9a-fA-F]{6})?", stored) is not None, "colour")
    return str(stored)


def _read_parts(stored: Any, _: Archive) -> tuple[Part, ...]:
    require(len(stored) <= MAX_PARTS, "parts")
    return tuple(Part(**part) for part in stored) or ONE_PART


def _read_clamps(_: None, archive: Archive) -> Labels:
    clamps = archive.read_array("clamps", np.uint8, dimensions=2)
    require(all(0 < side <= MAX_CANVAS_SIDE for side in clamps.shape), "canvas")
    require(bool((clamps[clamps != FREE] <= ON + MAX_PARTS).all()), "paint")
    return clamps


def _read_shape(_: None, archive: Archive) -> ChainSnapshot | None:
    if "probabilities.npy" not in archive:
        return None
    probabilities = read_probabilities(archive, "probabilities", dimensions=4)
    chains, labels = probabilities.shape[:2]
    require(chains == 1 and 1 < labels <= MAX_PARTS + 1, "shape")
    arrays = [
        archive.read_array(name, np.uint8, dimensions)
        for name, dimensions in zip(_STATE_ARRAYS, (3, 2, 2), strict=True)
    ]
    require(arrays[0].shape[1:] == probabilities.shape[2:], "chain state")
    for array, states in zip(arrays, (labels, 2, 2), strict=True):
        require(len(array) == 1 and array.max(initial=0) < states, "chain state")
    return ChainSnapshot(probabilities, ChainState(*arrays))


def _write_shape(shape: ChainSnapshot | None, archive: Archive) -> None:
    if shape is not None:
        archive.write_array("probabilities", shape.probabilities)
        for name, array in zip(_STATE_ARRAYS, shape.state.layers, strict=True):
            archive.write_array(name, array)


_REFERENCE = Codec(
    lambda stored, _: ModelReference(str(stored["source"]), str(stored["fingerprint"]))
)
_FRAME = Codec(lambda stored, _: Frame(**stored))
_OPTIONAL_FRAME = Codec(lambda stored, _: stored and Frame(**stored))
_FIGURE = Codec(lambda stored, _: Figure.from_json(stored))
_CONSTRAINTS = Codec(lambda stored, _: HiddenConstraints.from_json(stored))
_CLAMPS = Codec(_read_clamps, lambda clamps, archive: archive.write_array("clamps", clamps), False)
_SHAPE = Codec(_read_shape, _write_shape, has_json=False)
_TEMPERATURE = number_codec(*TEMPERATURE_RANGE, "temperature")
_STRENGTH = number_codec(0, 1, "base")
_ROOM_CODEC = number_codec(0, 1, "room")
_SHAPE_WEIGHT = number_codec(0, 1, "weight of the shape")
_BUILD = number_codec(*BUILD_RANGE, "build")
_SEED = whole_number_codec(0, math.inf, "seed")
_INK = Codec(lambda stored, _: tuple(map(InkStroke.from_json, stored)))


@dataclass(frozen=True, eq=False)
class Layer:
    """Paint and sticks on the canvas, and the shape on show, which the frame places.

    An edit makes a new layer, which shares `clamps` with the old one: those are too large to copy,
    so they change in place, and the history keeps their differences.
    """

    model_reference: Annotated[ModelReference, Declaration(_REFERENCE, "model", undoable=False)]
    grid: Annotated[tuple[int, int], Declaration(Codec(_read_grid), undoable=False)]
    """The model's height and width."""
    frame: Annotated[Frame, Declaration(_FRAME, pinned=True)]
    clamps: Annotated[Labels, Declaration(_CLAMPS, undoable=False)]
    """The paint, [canvas height, canvas width]: see `FREE`."""
    model: Annotated[Model | None, Declaration(None, undoable=False)] = None
    """None if it cannot be opened."""
    parts: Annotated[tuple[Part, ...], Declaration(Codec(_read_parts), undoable=False)] = ONE_PART
    shape: Annotated[ChainSnapshot | None, Declaration(_SHAPE, pinned=True, conditions=False)] = (
        None
    )
    """The main chain; None until the sampler has started."""
    temperature: Annotated[float, Declaration(_TEMPERATURE, undoable=False)] = DEFAULT_TEMPERATURE
    figure: Annotated[Figure, Declaration(_FIGURE, pinned=True)] = field(default_factory=Figure)
    facing_is_chosen: Annotated[bool, Declaration(FLAG)] = False
    """By the user; otherwise it follows the figure."""
    clamp_only: Annotated[bool, Declaration(FLAG)] = False
    """Whether sticks work as in the paper, with no learned field."""
    build: Annotated[float, Declaration(_BUILD, pinned=True)] = 0
    """Of the shape around the sticks, from -1 for slim to 1 for heavy."""
    base: Annotated[FrozenBase | None, Declaration(BASE, pinned=True)] = None
    base_strength: Annotated[float, Declaration(_STRENGTH, undoable=False)] = 0.4
    constraints: Annotated[
        HiddenConstraints, Declaration(_CONSTRAINTS, "steering", pinned=True)
    ] = field(default_factory=HiddenConstraints)
    mask: Annotated[SourceMask | None, Declaration(SOURCE_MASK)] = None
    frame_is_chosen: Annotated[bool, Declaration(FLAG)] = False
    """By the user, on a mask; otherwise it is searched for."""
    room: Annotated[float, Declaration(_ROOM_CODEC, conditions=False)] = 0
    """The canvas on each side of the usual frame, as a share of that frame."""
    detail: Annotated[bool, Declaration(FLAG, conditions=False)] = False
    """Whether the model's detail network, if it has one, draws the shape."""
    detail_seed: Annotated[int, Declaration(_SEED, pinned=True, conditions=False)] = 0
    ink: Annotated[tuple[InkStroke, ...], Declaration(_INK, pinned=True, conditions=False)] = ()
    home: Annotated[Frame | None, Declaration(_OPTIONAL_FRAME, pinned=True, conditions=False)] = (
        None
    )
    """Where it was moved to: its frame for as long as no sticks and no base say otherwise."""
    keys: Annotated[tuple[Key, ...], Declaration(KEYS, conditions=False)] = ()
    name: Annotated[str, Declaration(TEXT, conditions=False)] = ""
    """Empty if it goes by its model's."""
    colour: Annotated[str, Declaration(Codec(_read_colour), conditions=False)] = ""
    """As #rrggbb; empty for the theme's, or the export's."""
    is_visible: Annotated[bool, Declaration(FLAG, conditions=False)] = True
    object_box: Annotated[Frame | None, Declaration(_OPTIONAL_FRAME)] = None
    """Around the object that is found in the photo."""
    shape_weight: Annotated[float, Declaration(_SHAPE_WEIGHT, conditions=False)] = (
        USUAL_SHAPE_WEIGHT
    )
    """From 0, where the photo alone decides the free pixels, to 1, where the model does."""
    cover: Annotated[tuple[InkStroke, ...], Declaration(_INK, pinned=True)] = ()
    """The strokes over what hides the object, and of their eraser."""
    cutout: Annotated[KeptCutout | None, Declaration(CUTOUT)] = None
    """What the photo says of the free pixels."""
    identity: object = field(default_factory=object)
    """What all its versions share, wherever it is moved among the layers."""

    @classmethod
    def blank(
        cls, model: Model, source: str, canvas: tuple[int, int] | None = None, room: float = _ROOM
    ) -> Self:
        """A frame of the class's aspect ratio, with room around it, by default on a new canvas."""
        aspect = model.card.aspect_ratio
        wanted = _FRAME_SIDE * min(1, 1 / aspect), _FRAME_SIDE * min(1, aspect)
        sides = np.array(model.size) * np.rint(np.divide(wanted, model.size)).clip(min=1)
        height, width = (round((1 + 2 * _ROOM) * side) for side in sides.clip(min=_LEAST_CANVAS))
        clamps = np.full(canvas or (height, width), FREE, np.uint8)
        reference, frame = ModelReference.to(model, source), usual_frame(clamps.shape, room, model)
        return cls(
            reference,
            model.size,
            frame,
            clamps,
            model,
            model.parts,
            constraints=HiddenConstraints.usual(model),
            room=room,
            detail=True,
        )

    @property
    def canvas(self) -> tuple[int, int]:
        """Its height and width."""
        return self.clamps.shape[0], self.clamps.shape[1]

    @property
    def title(self) -> str:
        return self.name or (
            self.model.card.name if self.model else Path(self.model_reference.source).stem
        )

    @property
    def usual_frame(self) -> Frame:
        """Its frame when nothing that is drawn says otherwise."""
        if self.home or self.model is None:
            return self.home or self.frame
        return usual_frame(self.canvas, self.room, self.model)

    @property
    def box(self) -> Box:
        """The whole canvas."""
        return slice(0, self.clamps.shape[0]), slice(0, self.clamps.shape[1])

    @property
    def cell(self) -> tuple[float, float]:
        """Width and height of a model pixel on the canvas."""
        return self.frame.width / self.grid[1], self.frame.height / self.grid[0]

    @property
    def is_part_map(self) -> bool:
        """Whether it repairs a map of its model's parts, or has found them in a photo."""
        if self.object_box:
            return len(self.parts) > 1 and bool(self.cutout and self.cutout.has_parts)
        return self.mask is not None and self.mask.is_map_of(self.parts)

    @property
    def is_found(self) -> bool:
        """Whether it is an object of whose free pixels the model fills only the hidden ones."""
        return bool(self.object_box or (self.mask and self.mask.is_new))

    @property
    def is_empty_object(self) -> bool:
        return self.is_found and not (self.object_box or self.has_paint)

    @property
    def covered(self) -> Flags | None:
        """Where its file, or the cover brush, says that something hides it."""
        given = self.mask.hidden if self.mask else None
        if not self.cover:
            return given
        marks = covered_pixels(self.cover, self.canvas)
        return np.asarray(marks == 1 if given is None else (marks == 1) | (given & (marks == 0)))

    @property
    def held(self) -> Labels:
        """The paint, and what the photo says where there is none. The model fills the rest."""
        return self.held_in(self.box) if self.cutout or self.is_found else self.clamps

    def held_in(self, box: Box) -> Labels:
        clamps = self.clamps[box]
        if kept := self.cutout:
            parts = len(self.parts) if self.is_part_map else 1
            found = kept.paint(self.canvas, kept.fits and self.shape_weight > 0, parts)
            return paint_over(found[box], clamps)
        if not self.is_found:
            return clamps
        covered = None if self.object_box else self.covered
        is_ground = (clamps == FREE) if covered is None else (clamps == FREE) & ~covered[box]
        return np.where(is_ground, np.uint8(OFF), clamps)

    @property
    def has_paint(self) -> bool:
        """Whether anything is painted, or on a mask also freed."""
        if self.mask:
            return not np.array_equal(self.clamps, self.mask.clamps())
        return bool(self.clamps.min() != FREE)

    @property
    def shows_detail(self) -> bool:
        """Whether detail is switched on, and there is a network that can draw this shape."""
        model, shape = self.model, self.shape
        if not (self.detail and model and model.detail and shape):
            return False
        return shape.probabilities.shape[1:] == model.mean_shape.shape

    def starting_poses(self) -> dict[str, Figure]:
        """Those of its model by name, placed on its canvas."""
        share = _POSE_SHARE / (1 + self.room)
        return (
            {}
            if self.mask
            else bundled_poses(self.model_reference.source, self.clamps.shape, share)
        )

    def with_model(self, model: Model, source: str) -> Self:
        reference = ModelReference.to(model, source)
        return replace(
            self, model=model, model_reference=reference, grid=model.size, parts=model.parts
        )

    def check(self) -> None:
        """Refuse a stored layer whose fields do not fit its canvas."""
        figures = [self.figure, *(key.figure for key in self.keys)]
        bases = [self.base, *(key.base for key in self.keys)]
        figures += [each for b in bases if b and b.skin for each in (b.pose, b.skin.figure)]
        require(
            all((np.abs(each.points) < MAX_COORDINATE).all() for each in figures), "stick figure"
        )
        require(self.mask is None or self.mask.original.shape == self.canvas, "mask")
        ends = [span.stop for span in self.cutout.region] if self.cutout else (0, 0)
        require(bool(np.less_equal(ends, self.canvas).all()), "cutout")


def usual_frame(canvas: tuple[int, ...], room: float, model: Model) -> Frame:
    """The frame in the middle of `canvas` that leaves `room` on each side.

    It leaves more on two of them, where it would otherwise stretch the shapes of `model`.
    """
    height, width = (round(side / (1 + 2 * room), 6) for side in canvas)
    aspect = model.card.aspect_ratio
    most = 1.02 if model.card.is_padded else _MAX_STRETCH
    if not 1 / most < width / height / aspect < most:
        height, width = min(height, width / aspect), min(width, height * aspect)
    return Frame((canvas[1] - width) / 2, (canvas[0] - height) / 2, max(width, 1), max(height, 1))
