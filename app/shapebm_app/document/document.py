"""What the user has made: a canvas with layers, pins and a reference photo."""

import zlib
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Any, Self

import numpy as np

from shapebm.arrays import Labels
from shapebm.model import Model
from shapebm_app.document.fields import (
    Archive,
    Codec,
    Declaration,
    declarations,
    read_fields,
    require,
    whole_number_codec,
    write_fields,
)
from shapebm_app.document.layer import Layer, ModelReference
from shapebm_app.document.photo import ReferencePhoto

MAX_PINS = 64
MAX_LAYERS = 200
MAX_IN_BETWEENS, MAX_FRAME_RATE = 60, 50  # a GIF's frames cannot be shorter
_PHOTO_FILE = "photo.jpg"


class Playback(StrEnum):
    LOOP = "loop"
    ONCE = "once"
    BACK_AND_FORTH = "back and forth"


@dataclass(frozen=True, eq=False)
class Pin:
    """A layer at one moment: its pinned fields, and its paint, which compresses well."""

    values: dict[str, Any]
    canvas: tuple[int, ...]
    paint: bytes

    @classmethod
    def of(cls, layer: Layer) -> Self:
        pinned = (name for name, declared in declarations(Layer).items() if declared.pinned)
        values = {name: getattr(layer, name) for name in pinned}
        return cls(values, layer.clamps.shape, zlib.compress(layer.clamps.tobytes(), level=1))

    @property
    def clamps(self) -> Labels:
        return np.frombuffer(zlib.decompress(self.paint), np.uint8).reshape(self.canvas)

    def applied_to(self, layer: Layer) -> Layer:
        """`layer` as it was when this was pinned."""
        return replace(layer, clamps=self.clamps, **self.values)


def _read_pins(stored: Any, archive: Archive) -> tuple[Pin, ...]:
    require(len(stored) <= MAX_PINS, "pins")
    pins = []
    for number, header in enumerate(stored):
        values = read_fields(Layer, header, archive.below("pins", number))
        # As a layer, so that what an older file lacks gets its default. A pin has no model.
        layer = Layer(ModelReference("", ""), (1, 1), **values)
        require(layer.shape is not None, "pins")
        pins.append(Pin.of(layer))
    return tuple(pins)


def _write_pins(pins: tuple[Pin, ...], archive: Archive) -> Any:
    return [
        write_fields(Layer, {"clamps": pin.clamps, **pin.values}, archive.below("pins", number))
        for number, pin in enumerate(pins)
    ]


def _read_photo(_: None, archive: Archive) -> ReferencePhoto | None:
    if _PHOTO_FILE not in archive:
        return None
    photo = ReferencePhoto(archive.read(_PHOTO_FILE))
    photo.rgb()  # which refuses a damaged one
    return photo


def _write_photo(photo: ReferencePhoto | None, archive: Archive) -> None:
    if photo:
        archive.file.writestr(_PHOTO_FILE, photo.jpeg)


_PINS, _PHOTO = Codec(_read_pins, _write_pins), Codec(_read_photo, _write_photo, has_json=False)
_ACTIVE = whole_number_codec(0, MAX_LAYERS - 1, "layers")
_IN_BETWEENS = whole_number_codec(0, MAX_IN_BETWEENS, "timeline")
_FRAME_RATE = whole_number_codec(1, MAX_FRAME_RATE, "timeline")
_PLAYBACK = Codec(lambda stored, _: Playback(stored))


@dataclass(frozen=True, eq=False)
class Document:
    """A canvas with ordered layers, of which only the active one is edited and sampled."""

    layers: Annotated[tuple[Layer, ...], Declaration(None, conditions=False)]
    """From back to front."""
    active: Annotated[int, Declaration(_ACTIVE, conditions=False)] = 0
    pins: Annotated[tuple[Pin, ...], Declaration(_PINS, conditions=False)] = ()
    photo: Annotated[ReferencePhoto | None, Declaration(_PHOTO, conditions=False)] = None
    in_betweens: Annotated[int, Declaration(_IN_BETWEENS, conditions=False)] = 3
    """The frames between one key and the next."""
    frame_rate: Annotated[int, Declaration(_FRAME_RATE, conditions=False)] = 12
    playback: Annotated[Playback, Declaration(_PLAYBACK, conditions=False)] = Playback.LOOP

    @classmethod
    def blank(cls, model: Model, source: str) -> Self:
        return cls((Layer.blank(model, source),))

    @property
    def layer(self) -> Layer:
        """The active layer."""
        return self.layers[self.active]

    @property
    def is_blank(self) -> bool:
        drawn = (
            each.mask
            or each.has_paint
            or each.figure
            or each.base
            or each.ink
            or each.keys
            or each.home
            for each in self.layers
        )
        return not (self.pins or self.photo or any(drawn) or len(self.layers) > 1)

    @property
    def is_of_masks(self) -> bool:
        """Whether all its layers are objects of a picture, so that they can be saved as such."""
        return all(each.mask for each in self.layers)

    def with_layer(self, layer: Layer) -> Self:
        """This document, with `layer` in the place of the active one."""
        layers = *self.layers[: self.active], layer, *self.layers[self.active + 1 :]
        return replace(self, layers=layers)

    def updated(self, **values: Any) -> Self:
        """This document with new values for fields of its own, or of its active layer."""
        own = {name: values.pop(name) for name in declarations(Document) if name in values}
        document = replace(self, **own) if own else self
        return document.with_layer(replace(document.layer, **values)) if values else document

    def detached(self) -> Self:
        """A copy that later paint leaves alone, for work on another thread."""
        layers = (replace(layer, clamps=layer.clamps.copy()) for layer in self.layers)
        return replace(self, layers=tuple(layers))

    def detached_layer(self) -> Layer:
        """The active layer of `detached`, at no cost for the others."""
        return replace(self.layer, clamps=self.layer.clamps.copy())
