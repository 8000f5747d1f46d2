"""An object's layer, together with what hides it in the present order of the layers."""

from typing import NamedTuple

from shapebm.arrays import Flags, Labels
from shapebm.editing.raster import Raster
from shapebm.parts import Part
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import SourceMask


class FinishedObject(NamedTuple):
    """An object as it is to be saved."""

    layer: MaskObject
    hidden: Raster  # the part of it that its covers and the layers in front hide

    @property
    def mask(self) -> SourceMask:
        return self.layer.source

    @property
    def labels(self) -> Labels:
        return self.layer.labels

    @property
    def parts(self) -> tuple[Part, ...]:
        """Those whose numbers `labels` holds; none for a silhouette."""
        return self.layer.parts if self.layer.has_model_parts else ()

    @property
    def is_as_read(self) -> bool:
        layer, source = self.layer, self.mask
        hidden = Raster(layer.canvas) if source.hidden is None else Raster.of(source.hidden)
        is_same = layer.shape == source.pixels and self.hidden == hidden
        return is_same and layer.name == source.label and not source.is_new

    @property
    def visible(self) -> Flags | None:
        """None if all of it is."""
        return (self.labels != 0) & (self.hidden.array == 0) if self.hidden else None
