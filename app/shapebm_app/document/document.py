"""The document: a canvas with layers, pinned shapes and a reference photo."""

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
    """An immutable canvas with ordered layers. Edits apply to the active layer."""

    layers: tuple[Layer, ...]  # from back to front
    active: int = 0
    pins: tuple[Artwork, ...] = ()  # snapshots of layers to return to, without their models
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
        artworks = artworks_among([self.layer])
        return artworks[0] if artworks else None

    @property
    def active_object(self) -> MaskObject | None:
        objects = masks_among([self.layer])
        return objects[0] if objects else None

    @property
    def keys(self) -> tuple[Key, ...]:
        """The keys of the active clip."""
        return self.clip.keys

    @property
    def clips(self) -> tuple[Clip, ...]:
        """The clips of the active layer."""
        return artwork.clips if (artwork := self.active_artwork) else ()

    @property
    def clip(self) -> Clip:
        """The clip that is being edited, or an empty clip if the active layer has none."""
        return artwork.clip if (artwork := self.active_artwork) else Clip()

    @property
    def has_photo_of_objects(self) -> bool:
        """Whether the active layer is an object in the photo."""
        layer = self.active_object
        return bool(layer and layer.photo_in(self.surroundings()))

    @property
    def is_blank(self) -> bool:
        """Whether the document holds only an untouched draft, and nothing that the user made."""
        layer = self.layer
        is_untouched = layer.is_draft and not (
            layer.paint or layer.figure or layer.sketch or self.clips
        )
        return is_untouched and len(self.layers) == 1 and not (self.pins or self.photo)

    @property
    def is_of_masks(self) -> bool:
        """Whether every layer is a mask object, so that the document can be saved as masks."""
        return not self.artworks

    def surroundings(self, sam: Proposer | None = None) -> Surroundings:
        """Return what the active layer needs to know about the rest of the document."""
        return Surroundings(self.photo, self.layers[self.active + 1 :], sam)

    def with_layer(self, layer: Layer, number: int | None = None) -> Self:
        """Return a copy with `layer` at index `number`, by default that of the active layer."""
        layers = list(self.layers)
        layers[self.active if number is None else number] = layer
        return replace(self, layers=tuple(layers))

    def updated(self, **values: Any) -> Self:
        """Return a copy with new values for the active layer's fields; `self` if none differs."""
        if all(getattr(self.layer, name) == value for name, value in values.items()):
            return self
        return self.with_layer(replace(self.layer, **values))

    def scene(self, name: str) -> Silhouette:
        """Return all visible layers as one picture."""
        if not (layers := [layer for layer in self.layers if layer.is_visible]):
            raise ShapeBMError("every layer is hidden")
        return scene_of(name, [(layer, layer.silhouette) for layer in layers])


def scene_of(name: str, shapes: list[tuple[Layer, Silhouette]]) -> Silhouette:
    """Combine `shapes` into one picture. Each shape takes the colour and name of its layer."""
    members = [replace(shape, name=layer.title, colour=layer.colour) for layer, shape in shapes]
    return Silhouette.scene(name, members) if len(members) > 1 else replace(members[0], name=name)
