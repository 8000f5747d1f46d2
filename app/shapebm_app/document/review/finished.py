"""An object that is ready to save: its layer, and the part that is hidden."""

from typing import NamedTuple

from shapebm.arrays import Flags, Labels
from shapebm.editing.raster import Raster
from shapebm.parts import Part
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import SourceMask


class FinishedObject(NamedTuple):
    """An object as it is to be saved."""

    layer: MaskObject
    hidden: Raster  # the pixels of the object that its covers and the layers in front hide

    @property
    def mask(self) -> SourceMask:
        return self.layer.source

    @property
    def labels(self) -> Labels:
        return self.layer.labels

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts that `labels` refers to, or none if the object is a plain silhouette."""
        return self.layer.parts if self.layer.has_model_parts else ()

    @property
    def is_as_read(self) -> bool:
        """Whether the object is unchanged since it was read from its file."""
        layer, source = self.layer, self.mask
        hidden = Raster(layer.canvas) if source.hidden is None else Raster.of(source.hidden)
        is_same = layer.shape == source.pixels and self.hidden == hidden
        return is_same and layer.name == source.label and not source.is_new

    @property
    def visible(self) -> Flags | None:
        """The visible pixels of the object, or None if nothing hides it."""
        return (self.labels != 0) & (self.hidden.array == 0) if self.hidden else None
