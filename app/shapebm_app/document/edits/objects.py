"""Edits that apply only to mask objects: boxes, covers, depth order and the model's frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from shapebm.canvas.frame import FREE, OFF, Frame
from shapebm.editing.raster import Raster
from shapebm.editing.request import Start
from shapebm.editing.strokes import CanvasPoint
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.repair.from_photos import checked_box
from shapebm.segmentation.segmenter import Proposer
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.mask_object import connected_area, require_mask
from shapebm_app.document.layers.redraw import Redraw

# A new box lies on a larger object if that object fills at least this fraction of the box, ...
_MIN_FILL_OF_BOX = 0.7
# ... and the box holds at most this fraction of that object.
_MAX_SHARE_OF_OBJECT = 0.5


def box_object(
    document: Document,
    corner: CanvasPoint,
    opposite: CanvasPoint,
    again: bool = False,
    sam: Proposer | None = None,
) -> Edit:
    """Segment a new object in a box of the photo, or with `again` the active object.

    A new object usually goes behind the others, so that its mask excludes theirs.
    """
    if not document.has_photo_of_objects:
        raise ShapeBMError("a box finds an object in a photo, and this mask has none")
    layer = require_mask(document.layer)
    box = checked_box(np.sort([corner, opposite], axis=0).ravel().tolist(), layer.canvas)
    is_empty = layer.source.is_new and not (layer.shape or layer.paint)
    if not (again or is_empty):
        document = arranging.add_layer(document).document
    if not again:
        depth = _depth_for(box, document)
        document = arranging.move_layer(document, document.active, depth).document
    values = {"box": box, "frame": box, "freed": Raster(layer.canvas), "frame_is_chosen": False}
    return _redrawn(document, "Box", sam, **values)


def cut_again(document: Document, sam: Proposer | None = None) -> Edit:
    """Segment the active object again, since SAM or the layers in front may have changed."""
    layer = require_mask(document.layer)
    corners = layer.box.corners if layer.box else layer.corners
    return box_object(
        document, CanvasPoint(*corners[0]), CanvasPoint(*corners[1]), again=True, sam=sam
    )


def put_in_front(document: Document, sam: Proposer | None = None) -> Edit:
    """Move the active object to the front, and segment the area that other objects hid."""
    layer, around = require_mask(document.layer), document.surroundings(sam)
    moved = arranging.move_layer(document, document.active, len(document.layers)).document
    contested = layer.behind(around.in_front)
    return Edit("Put in Front", moved, layer.claim(moved.surroundings(sam), contested))


def put_behind(document: Document) -> Edit:
    return arranging.move_layer(document, document.active, 0)._replace(name="Put Behind")


def set_class(
    document: Document,
    number: int,
    name: str,
    model: Model,
    source: str,
    cuts_again: bool = False,
    sam: Proposer | None = None,
) -> Edit:
    """Give an object a class, and that class's model.

    Set `cuts_again` if the mask has not been edited since it was boxed. It is then segmented again
    with the new model.
    """
    before = require_mask(document.layers[number])
    layer = replace(before.with_model(model, source), name=name)
    has_new_model = layer.model_reference != before.model_reference
    if name == before.name and not has_new_model:
        return Edit("", document)
    document, redraw = document.with_layer(layer, number), None
    if cuts_again and has_new_model and number == document.active:
        redraw = layer.redraw_for_settings(document.surroundings(sam))
    return Edit("Class", document, redraw, guesses_model=True)


def rename_class(document: Document, old: str, new: str) -> Edit:
    for number, layer in enumerate(document.layers):
        if layer.name == old:
            document = document.with_layer(replace(layer, name=new), number)
    return Edit("Rename Class", document)


def cover(document: Document, area: Raster) -> Edit:
    """Mark what hides the object, and let the model complete the shape behind it."""
    layer = require_mask(document.layer)
    if not area:
        return Edit("", document)
    paint = np.where(area.array, np.uint8(FREE), layer.paint.array)
    covered = Raster.of(layer.covered.array | area.array)
    layer = replace(layer, covered=covered, paint=Raster.of(paint, FREE))
    redraw = layer.completion(document.surroundings(), connected_area(covered, area))
    return Edit("Cover", document.with_layer(layer), redraw)


def uncover(document: Document, area: Raster) -> Edit:
    """Remove the cover marks in `area`. If there is a photo, segment those pixels again."""
    layer = require_mask(document.layer)
    if not (shown := Raster.of(layer.covered.array & area.array)):
        return Edit("", document)
    layer = replace(layer, covered=Raster.of(layer.covered.array ^ shown.array))
    document = document.with_layer(layer)
    if not document.has_photo_of_objects:
        return Edit("Uncover", document)
    redraw = layer.redraw(document.surroundings(), region=shown, start=Start.NOISE)
    return Edit("Uncover", document, redraw)


def complete_hidden_part(document: Document) -> Edit:
    """Complete the active object with the model, behind its covers and the layers in front.

    If nothing hides the object yet, it is first moved behind all others, since the command implies
    that something does. Off paint in the hidden area is removed, because it was most likely meant
    to erase the object in front.
    """
    layer = require_mask(document.layer)
    layer.require_model()
    layer = replace(layer, source=replace(layer.source, not_hidden_by=()))
    if not layer.hidden_area(document.surroundings().in_front):
        document = put_behind(document).document
    if not (hidden := layer.hidden_area(document.surroundings().in_front)):
        raise ShapeBMError("nothing hides this object; cover it, or box what is in front")
    is_dropped = (hidden.array != 0) & (layer.paint.array == OFF)
    paint = np.where(is_dropped, np.uint8(FREE), layer.paint.array)
    layer = replace(layer, paint=Raster.of(paint, FREE))
    redraw = Redraw(layer.request(region=hidden, start=Start.NOISE, is_hidden=True))
    return Edit("Complete Hidden Part", document.with_layer(layer), redraw)


def set_shape_weight(document: Document, weight: float, sam: Proposer | None = None) -> Edit:
    return _redrawn(document, "Photo or Shape", sam, shape_weight=weight)._replace(in_stroke=True)


def drag_frame(document: Document, frame: Frame) -> Edit:
    """Place the model's frame on a mask where the user dragged it."""
    edit = _refilled(document, "Move Frame", frame=frame, frame_is_chosen=True)
    return edit._replace(in_stroke=True)


def release_frame(document: Document) -> Edit:
    return _refilled(document, "Place Frame", frame_is_chosen=False, facing_is_chosen=False)


def turn_around(document: Document, sam: Proposer | None = None) -> Edit:
    """Mirror the model's frame, so that the model treats the mask as facing the other way."""
    frame = replace(document.layer.frame, mirrored=not document.layer.frame.mirrored)
    return _redrawn(document, "Turn Around", sam, frame=frame, facing_is_chosen=True)


def _depth_for(box: Frame, document: Document) -> int:
    """Return the layer index for a new object: the back, unless its box lies on a larger object.

    For example, a cup goes in front of the table that it stands on, even if the table was labelled
    first.
    """
    (left, top), (right, bottom) = box.corners.round().astype(int)
    others = [each for each in document.objects if each is not document.layer]
    place = 0
    for number, other in enumerate(others, start=1):
        within = other.shape.array[top:bottom, left:right]
        shared, area = np.count_nonzero(within), np.count_nonzero(other.shape.cropped)
        if shared >= _MIN_FILL_OF_BOX * within.size and shared <= _MAX_SHARE_OF_OBJECT * area:
            place = number
    return place


def _refilled(document: Document, name: str, **values: Any) -> Edit:
    """Set fields of the active object, and fill its freed and covered pixels again."""
    layer = replace(require_mask(document.layer), **values)
    region = Raster.of(layer.freed.array | layer.covered.array)
    return Edit(name, document.updated(**values), layer.completion(document.surroundings(), region))


def _redrawn(document: Document, name: str, sam: Proposer | None, **values: Any) -> Edit:
    """Set fields of the active object, and segment its box or refill its freed area again."""
    layer = replace(require_mask(document.layer), **values)
    redraw = layer.redraw_for_settings(document.surroundings(sam))
    return Edit(name, document.updated(**values), redraw)
