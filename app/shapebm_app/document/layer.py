"""One shape of a document: its model, frame, paint, sticks, ink and chain state."""

import math
import re
from collections.abc import Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE, ON, Box, Frame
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

TEMPERATURE_RANGE = (0.3, 1.5)
MAX_CANVAS_SIDE = 32_000
OTHER = 2
"""In `SourceMask.original`, a pixel of another object, which this one cannot take."""
_FRAME_SIDE = 768
_ROOM = 1 / 8
_POSE_SHARE = 0.8  # of the usual frame
_LEAST_CANVAS = 544, 768  # height and width, without the room
_MAX_STRETCH = 1.2  # of a model's shapes, before they no longer fill the canvas
_MASK_FILE, _MAX_STORED_SOURCE = "mask_file", 16_000_000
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


@dataclass(frozen=True, eq=False)
class SourceMask:
    """The mask that a layer repairs. Its clamps start as this, so only edits change it."""

    original: Labels  # the size of the canvas: 0, 1 for the object, or OTHER
    path: str = ""  # empty if it was pasted
    title: str = ""  # of the object in that file
    is_inverted: bool | None = None  # None leaves that to the reader's guess
    neighbours: tuple[str, ...] = ()  # the titles of all objects in its picture, its own too
    labels: Labels | None = None  # if it is a map of the model's parts
    content: bytes | None = None  # its file as it was read, in case that moves or changes

    def is_map_of(self, parts: Sized) -> bool:
        """Whether it is a map of `parts`. To a model of fewer, a map is one silhouette."""
        return self.labels is not None and self._highest_label <= len(parts)

    @cached_property
    def _highest_label(self) -> int:
        return 0 if self.labels is None else int(self.labels.max())

    def clamps(self) -> Labels:
        on = np.asarray(self.original == 1, np.uint8)
        return on if self.labels is None else on + self.labels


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


def _read_mask(stored: Any, archive: Archive) -> SourceMask | None:
    if not stored:
        return None
    original, labels = archive.read_array("mask", np.uint8, dimensions=2), None
    require(original.max() <= OTHER and stored["is_inverted"] in (None, True, False), "mask")
    path, title, *neighbours = map(str, [stored["path"], stored["title"], *stored["neighbours"]])
    if "mask_labels.npy" in archive:
        labels = archive.read_array("mask_labels", np.uint8, dimensions=2)
        require(labels.shape == original.shape and labels.max() <= MAX_PARTS, "mask")
    content = archive.read(_MASK_FILE) if _MASK_FILE in archive else None
    is_inverted = stored["is_inverted"]
    return SourceMask(original, path, title, is_inverted, tuple(neighbours), labels, content)


def _write_mask(mask: SourceMask | None, archive: Archive) -> Any:
    if mask is None:
        return None
    archive.write_array("mask", mask.original)
    if mask.labels is not None:
        archive.write_array("mask_labels", mask.labels)
    if mask.content is not None and len(mask.content) <= _MAX_STORED_SOURCE:
        archive.file.writestr(archive.folder + _MASK_FILE, mask.content, compresslevel=1)
    return {key: getattr(mask, key) for key in ("path", "title", "is_inverted", "neighbours")}


_REFERENCE = Codec(
    lambda stored, _: ModelReference(str(stored["source"]), str(stored["fingerprint"]))
)
_FRAME = Codec(lambda stored, _: Frame(**stored))
_HOME = Codec(lambda stored, _: stored and Frame(**stored))
_FIGURE = Codec(lambda stored, _: Figure.from_json(stored))
_CONSTRAINTS = Codec(lambda stored, _: HiddenConstraints.from_json(stored))
_CLAMPS = Codec(_read_clamps, lambda clamps, archive: archive.write_array("clamps", clamps), False)
_SHAPE = Codec(_read_shape, _write_shape, has_json=False)
_TEMPERATURE = number_codec(*TEMPERATURE_RANGE, "temperature")
_STRENGTH = number_codec(0, 1, "base")
_ROOM_CODEC = number_codec(0, 1, "room")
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
    mask: Annotated[SourceMask | None, Declaration(Codec(_read_mask, _write_mask))] = None
    frame_is_chosen: Annotated[bool, Declaration(FLAG)] = False
    """By the user, on a mask; otherwise it is searched for."""
    room: Annotated[float, Declaration(_ROOM_CODEC, conditions=False)] = 0
    """The canvas on each side of the usual frame, as a share of that frame."""
    detail: Annotated[bool, Declaration(FLAG, conditions=False)] = False
    """Whether the model's detail network, if it has one, draws the shape."""
    detail_seed: Annotated[int, Declaration(_SEED, pinned=True, conditions=False)] = 0
    ink: Annotated[tuple[InkStroke, ...], Declaration(_INK, pinned=True, conditions=False)] = ()
    home: Annotated[Frame | None, Declaration(_HOME, pinned=True, conditions=False)] = None
    """Where it was moved to: its frame for as long as no sticks and no base say otherwise."""
    keys: Annotated[tuple[Key, ...], Declaration(KEYS, conditions=False)] = ()
    name: Annotated[str, Declaration(TEXT, conditions=False)] = ""
    """Empty if it goes by its model's."""
    colour: Annotated[str, Declaration(Codec(_read_colour), conditions=False)] = ""
    """As #rrggbb; empty for the theme's, or the export's."""
    is_visible: Annotated[bool, Declaration(FLAG, conditions=False)] = True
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
        """Whether it repairs a map of its model's parts."""
        return self.mask is not None and self.mask.is_map_of(self.parts)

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
