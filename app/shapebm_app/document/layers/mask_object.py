"""A layer that is one object of a picture: exact pixels, their source, and a hidden part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from shapebm.arrays import Flags, Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, Box, Frame, frame_for, widen_box
from shapebm.editing import outlines
from shapebm.editing.correcting import frame_of_box
from shapebm.editing.morphology import pieces_touching
from shapebm.editing.patch import FULL, Patch
from shapebm.editing.raster import Raster
from shapebm.editing.request import WHOLE_SHAPE, Request, Start
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.photos import has_proportions
from shapebm.masks.readers.object_pictures import UNNAMED
from shapebm.parts import ONE_PART
from shapebm.rigging.figure import Figure
from shapebm.segmentation.alternation import USUAL_SHAPE_WEIGHT
from shapebm_app.document.layers.layer import SETTINGS, Layer, Surroundings
from shapebm_app.document.layers.photo_cut import Claim, CoveredCut, PhotoCorrection, PhotoCut
from shapebm_app.document.layers.redraw import Redraw
from shapebm_app.document.layers.source_mask import OTHER, SourceMask
from shapebm_app.document.photo import ReferencePhoto

USUAL_LABEL = UNNAMED
_HIDDEN_REACH = 0.3  # how far an object may extend behind others, as a fraction of its size


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskObject(Layer):
    """A layer whose shape is the exact pixels of one object in a picture."""

    kind = "mask"

    shape: Raster  # the whole object, hidden part included: 0, and 1 or the number of a part
    source: SourceMask
    covered: Raster  # where the file or the cover brush marks the object as hidden
    freed: Raster  # the area that the user has freed, for the model or the photo to fill
    box: Frame | None = None  # the box in which the object was found in the photo
    shape_weight: float = USUAL_SHAPE_WEIGHT  # from 0, for the photo alone, to 1, for the model
    fits: bool = True  # whether the object that was found resembles the model's shapes
    frame_is_chosen: bool = False  # whether the user placed the frame

    @classmethod
    def of_source(cls, source: SourceMask, like: Layer, **values: Any) -> Self:
        """Return the object as it was read from `source`, with the settings of `like`."""
        canvas = source.pixels.size
        frame = frame_of_box(source.pixels.box) if source.pixels else Frame(0, 0, *canvas[::-1])
        return cls(
            shape=source.pixels,
            source=source,
            covered=Raster(canvas) if source.hidden is None else Raster.of(source.hidden),
            freed=Raster(canvas),
            paint=Raster(canvas, FREE),
            frame=frame_for(like.model, frame) if like.model else frame,
            constraints=like.constraints,
            **{setting: getattr(like, setting) for setting in SETTINGS},
            **values,
        )

    @cached_property
    def coverage(self) -> Raster:
        return Raster.of(np.sign(self.shape.array) * np.uint8(FULL))

    @property
    def labels(self) -> Labels:
        return self.shape.array if self.has_model_parts else np.sign(self.shape.array)

    @cached_property
    def has_model_parts(self) -> bool:
        if self.source.labels is None or self.box:
            return 1 < self._highest_label <= len(self.parts)
        return self.source.is_map_of(self.parts)

    @cached_property
    def silhouette(self) -> Silhouette:
        return outlines.trace_labels(self.labels, self.parts if self.has_model_parts else ONE_PART)

    @property
    def corners(self) -> Points:
        rows, columns = self.shape.box
        return np.array([(columns.start, rows.start), (columns.stop, rows.stop)], float)

    @property
    def file_name(self) -> str:
        return Path(self.source.path).stem

    @property
    def _highest_label(self) -> int:
        return int(self.shape.cropped.max(initial=0))

    def covers(self, point: tuple[float, float]) -> bool:
        (x, y), (top, bottom, left, right) = point, self.shape.bounds
        is_near = left <= x < right and top <= y < bottom
        return is_near and bool(self.shape.cropped[int(y) - top, int(x) - left])

    def patched(self, patch: Patch) -> Self:
        labels = patch.applied_to(self.shape.array, has_parts=self._highest_label > 1)
        return replace(self, shape=Raster.of(labels))

    def with_shape_of(self, other: Layer) -> Self:
        return replace(self, shape=Raster.of(other.labels))

    def cleared(self) -> Self:
        """Remove the paint, sticks and marks. An object from a file regains its original shape."""
        fresh = self.of_source(self.source, self)
        layer = replace(
            self, paint=fresh.paint, freed=fresh.freed, covered=fresh.covered, figure=Figure()
        )
        return layer if self.source.is_new else replace(layer, shape=fresh.shape, box=None)

    def area_to_redraw(self, around: Surroundings) -> Raster:
        """Return the freed and hidden pixels. The rest of a mask is data, so Shuffle keeps it."""
        area = Raster.of(self.freed.array | self.hidden_area(around.in_front).array)
        if not area:
            raise ShapeBMError("select or free the part of the mask to redraw first")
        return area

    def successor(self, others: Sequence[Layer]) -> Self:
        taken = np.zeros(self.canvas, np.uint8)
        for other in masks_among(others):
            if other.source.original.max() == OTHER:  # in such a file, objects cannot overlap
                taken[other.shape.array != 0] = OTHER
        source = replace(self.source, original=taken, title="", label="", labels=None, hidden=None)
        return self.of_source(
            replace(source, not_hidden_by=()),
            self,
            name=self.name or USUAL_LABEL,
            detail=self.detail,
            shape_weight=self.shape_weight if self.box else USUAL_SHAPE_WEIGHT,
        )

    def freeing(self, area: Raster) -> tuple[Self, Raster]:
        """Free `area`.

        Touching freed areas are redrawn together, so a hole may take many strokes.
        """
        layer, _ = super().freeing(area)
        freed = Raster.of(self.freed.array | np.sign(area.array))
        return replace(layer, freed=freed), connected_area(freed, area)

    def painted(self, stroke: Raster) -> Self:
        freed = Raster.of(self.freed.array & (stroke.array == FREE)) if self.freed else self.freed
        return replace(super().painted(stroke), freed=freed)

    def request(self, **values: Any) -> Request:
        # An object that was found in a box keeps the frame that it got then.
        is_placed = self.frame_is_chosen or (self.box is not None and "region" in values)
        return super().request(**{"frame_is_chosen": is_placed, **values})

    def redraw(self, around: Surroundings, **values: Any) -> Redraw:
        """Return a redraw from the photo where the object is visible, and else from the model."""
        request, photo = self.request(**values), self.photo_in(around)
        if photo is None or not request.reach or self.shape_weight == 1:
            return Redraw(request)
        hidden = self.hidden_area(around.in_front)
        if request.region is None:
            return PhotoCorrection(request, photo, self.shape, hidden, around.sam)
        if hidden.array[request.region.array != 0].mean() > 0.5:
            return Redraw(request)
        return PhotoCut(request, photo, self.shape, hidden, None, self.shape_weight)

    def completion(self, around: Surroundings, region: Raster) -> Redraw | None:
        """Return the redraw that fills a hidden `region`, or None to keep the current pixels."""
        if not (region and self.model and self.shape and self.shape_weight):
            return None
        request = self.request(region=region, start=Start.NOISE, is_hidden=True)
        if self.fits:
            return Redraw(request)
        if not (self.box and (photo := self.photo_in(around))):
            return None
        hidden = self.hidden_area(around.in_front)
        return CoveredCut(request, photo, self.shape, hidden, self.box, self.shape_weight)

    def redraw_for_settings(self, around: Surroundings) -> Redraw | None:
        """Return the redraw after a change of settings, if any.

        It segments the object's box again. Without a box, it refills the freed or covered area.
        """
        if self.box and (photo := self.photo_in(around)):
            hidden, taken = self.covered, self.behind(around.in_front)
            if (taken.array[self.shape.box] & np.sign(self.shape.cropped)).any():
                # The object already continues behind the others, so the new mask should too.
                hidden = self.hidden_area(around.in_front)
            request = self.request(reach=WHOLE_SHAPE)
            return PhotoCut(
                request,
                photo,
                self.shape,
                hidden,
                box=self.box,
                shape_weight=self.shape_weight,
                sam=around.sam,
                taken=taken,
            )
        if area := self.freed or self.covered:
            return self.redraw(around, region=area, start=Start.NOISE)
        return None

    def claim(self, around: Surroundings, area: Raster) -> Redraw | None:
        """Return the redraw that segments an `area` which other objects hid until now, if any."""
        if not (area and self.box and (photo := self.photo_in(around))):
            return None
        request = self.request(reach=WHOLE_SHAPE)
        return Claim(
            request,
            photo,
            self.shape,
            hidden=self.covered,
            box=self.box,
            shape_weight=self.shape_weight,
            sam=around.sam,
            taken=area,
        )

    def photo_in(self, around: Surroundings) -> ReferencePhoto | None:
        """Return the document's photo if it has this mask's proportions, and otherwise None."""
        photo = around.photo
        return photo if photo and has_proportions(photo.rgb().size[::-1], self.canvas) else None

    def hiders(self, in_front: Sequence[Layer]) -> list["MaskObject"]:
        """Return the layers among `in_front` that hide this object where they overlap it."""
        others = masks_among(in_front)
        return [each for each in others if each.source.title not in self.source.not_hidden_by]

    def hidden_area(self, in_front: Sequence[Layer]) -> Raster:
        """Return the pixels that are covered, or that are near the object and behind another."""
        behind = self.behind(in_front)
        return Raster.of(self.covered.array | behind.array) if behind else self.covered

    def behind(self, in_front: Sequence[Layer]) -> Raster:
        """Return the pixels near this object that the layers `in_front` hide."""
        if not (self.shape or self.box):
            return Raster(self.canvas)
        corners = self.box.corners if self.box else self.corners
        if self.shape:
            corners = np.vstack([corners, self.corners])
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        margin = round(_HIDDEN_REACH * max(right - left, bottom - top))
        box = slice(int(top), int(bottom)), slice(int(left), int(right))
        near = widen_box(box, margin, self.canvas)
        hiders = [each for each in self.hiders(in_front) if _boxes_overlap(near, each.shape.box)]
        if not hiders:
            return Raster(self.canvas)
        behind, hidden = np.zeros((2, *self.canvas), np.uint8)
        for each in hiders:
            behind[each.shape.box] |= each.shape.cropped != 0
        hidden[near] = behind[near]
        return Raster.of(hidden)


def masks_among(layers: Sequence[Layer]) -> list[MaskObject]:
    return [layer for layer in layers if isinstance(layer, MaskObject)]


def require_mask(layer: Layer) -> MaskObject:
    """Return `layer` if it is a mask object, and otherwise raise ShapeBMError."""
    if not isinstance(layer, MaskObject):
        raise ShapeBMError("this is for masks; open a photo or a mask first")
    return layer


def in_order_of_depth(objects: Sequence[MaskObject]) -> list[MaskObject]:
    """Sort a file's objects from back to front, which may differ from their order in the file."""
    behind = {
        one: {other for other in objects if _hides(one, other) and not _hides(other, one)}
        for one in objects
    }
    remaining = list(objects)
    ordered = []
    while remaining:
        # If objects hide each other in a cycle, none is at the back, so the first is taken.
        at_back = (each for each in remaining if behind[each].isdisjoint(remaining))
        backmost = next(at_back, remaining[0])
        ordered.append(backmost)
        remaining.remove(backmost)
    return ordered


def with_occlusions_assigned(objects: Sequence[MaskObject]) -> list[MaskObject]:
    """Decide which later objects hide each object, from the hidden parts in their file.

    A later object hides an earlier one only if the file marks their overlap as hidden. That overlap
    is removed from `covered`, so that it follows the later object when that is edited, reordered or
    deleted.
    """
    result = []
    for number, layer in enumerate(objects):
        covered, unrelated = layer.covered, []
        for later in objects[number + 1 :]:
            if _hides(later, layer):
                covered = Raster.of((covered.array != 0) & (later.source.original != 1))
            elif _overlap(layer, later).any():
                unrelated.append(later.source.title)
        source = replace(layer.source, not_hidden_by=tuple(unrelated))
        result.append(replace(layer, source=source, covered=covered))
    return result


def _hides(front: MaskObject, back: MaskObject) -> bool:
    """Return whether the objects overlap, and their file marks the overlap as hidden in `back`."""
    hidden = back.source.hidden
    if hidden is None or not (overlap := _overlap(back, front)).any():
        return False
    return bool(hidden[back.source.pixels.box][overlap].all())


def _overlap(one: MaskObject, other: MaskObject) -> Flags:
    """Return the pixels that both objects have in their file, within the bounding box of `one`.

    The array is empty if their bounding boxes do not overlap.
    """
    box = one.source.pixels.box
    if not _boxes_overlap(box, other.source.pixels.box):
        return np.zeros(0, bool)
    return np.asarray((one.source.original[box] == 1) & (other.source.original[box] == 1))


def connected_area(area: Raster, seed: Raster) -> Raster:
    """Return the connected pieces of `area` that overlap `seed`."""
    pixels = np.zeros(area.size, bool)
    pixels[area.box] = pieces_touching(area.cropped != 0, seed.array[area.box] != 0)
    return Raster.of(pixels)


def _boxes_overlap(one: Box, other: Box) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(one, other, strict=True))
