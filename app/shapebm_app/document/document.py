"""What the user has made: a canvas with layers, pins and a reference photo."""

from dataclasses import dataclass, replace
from typing import Any, Self

from shapebm.animation.clips import Clip, Key
from shapebm.artwork.silhouette import Silhouette
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.segmentation.segmenter import Proposer
from shapebm_app.document.layers.artwork import Artwork, artworks_among
from shapebm_app.document.layers.layer import Layer, Surroundings
from shapebm_app.document.layers.mask_object import MaskObject, masks_among
from shapebm_app.document.photo import ReferencePhoto

MAX_PINS = 64
MAX_LAYERS = 200


@dataclass(frozen=True)
class Document:
    """A canvas with ordered layers, of which the active one is edited. It never changes."""

    layers: tuple[Layer, ...]  # from back to front
    active: int = 0
    pins: tuple[Artwork, ...] = ()  # layers as they were at one moment, without their models
    photo: ReferencePhoto | None = None

    @classmethod
    def blank(cls, model: Model, source: str) -> Self:
        return cls((Artwork.blank(model, source),))

    @property
    def layer(self) -> Layer:
        """The active layer."""
        return self.layers[self.active]

    @property
    def artworks(self) -> list[Artwork]:
        return artworks_among(self.layers)

    @property
    def objects(self) -> list[MaskObject]:
        return masks_among(self.layers)

    @property
    def active_artwork(self) -> Artwork | None:
        return next(iter(artworks_among([self.layer])), None)

    @property
    def active_object(self) -> MaskObject | None:
        return next(iter(masks_among([self.layer])), None)

    @property
    def keys(self) -> tuple[Key, ...]:
        """Those of the active layer's clip."""
        return self.clip.keys

    @property
    def clips(self) -> tuple[Clip, ...]:
        """Those of the active layer."""
        return artwork.clips if (artwork := self.active_artwork) else ()

    @property
    def clip(self) -> Clip:
        """The one that is being edited; an empty one if the active layer has none."""
        return artwork.clip if (artwork := self.active_artwork) else Clip()

    @property
    def has_photo_of_objects(self) -> bool:
        """Whether the active layer is an object in the photo."""
        layer = self.active_object
        return bool(layer and layer.photo_in(self.surroundings()))

    @property
    def is_blank(self) -> bool:
        """Whether it holds nothing that the user has made."""
        layer = self.layer
        is_untouched = layer.is_draft and not (
            layer.paint or layer.figure or layer.sketch or self.clips
        )
        return is_untouched and len(self.layers) == 1 and not (self.pins or self.photo)

    @property
    def is_of_masks(self) -> bool:
        """Whether all its layers are objects of a picture, so that they can be saved as such."""
        return not self.artworks

    def surroundings(self, sam: Proposer | None = None) -> Surroundings:
        """Those of the active layer."""
        return Surroundings(self.photo, self.layers[self.active + 1 :], sam)

    def with_layer(self, layer: Layer, number: int | None = None) -> Self:
        """This document with `layer` in the place of another, by default of the active one."""
        layers = list(self.layers)
        layers[self.active if number is None else number] = layer
        return replace(self, layers=tuple(layers))

    def updated(self, **values: Any) -> Self:
        """This document with new values for fields of its active layer."""
        if all(getattr(self.layer, name) == value for name, value in values.items()):
            return self
        return self.with_layer(replace(self.layer, **values))

    def scene(self, name: str) -> Silhouette:
        """All visible layers as one picture."""
        if not (layers := [layer for layer in self.layers if layer.is_visible]):
            raise ShapeBMError("every layer is hidden")
        return scene_of(name, [(layer, layer.silhouette) for layer in layers])


def scene_of(name: str, shapes: list[tuple[Layer, Silhouette]]) -> Silhouette:
    """`shapes` as one picture, each in its layer's colour and under its name."""
    members = [replace(shape, name=layer.title, colour=layer.colour) for layer, shape in shapes]
    return Silhouette.scene(name, members) if len(members) > 1 else replace(members[0], name=name)
