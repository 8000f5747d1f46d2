"""The objects of a picture as layers: adding and covering them, and what a photo is asked."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, OFF, Box, Frame, is_on
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.photos import has_proportions
from shapebm.repair.from_photos import checked_box
from shapebm.resampling import bounding_box
from shapebm.rigging.figure import Figure
from shapebm.segmentation.segmenter import Request
from shapebm_app.document import arranging, edits
from shapebm_app.document.cutouts import KeptCutout
from shapebm_app.document.document import Document
from shapebm_app.document.edits import Edit, Reaction
from shapebm_app.document.layer import Layer
from shapebm_app.document.rendering import repaired_mask
from shapebm_app.document.source_mask import OTHER
from shapebm_app.document.tools import CanvasPoint, Tool

OBJECT_COLOURS = (
    "#ff3d9a",
    "#19d3f3",
    "#ffd21f",
    "#7cf03d",
    "#b57bff",
    "#ff7a2f",
    "#2ff0c0",
    "#ff5252",
    "#6f9bff",
    "#f5a8ff",
)
"""They are bright, so that they show on a photo."""
USUAL_LABEL = "object"


class ObjectPixels(NamedTuple):
    """The finished mask of an object, within its box."""

    box: Box
    labels: Labels

    def on_canvas(self, canvas: tuple[int, ...]) -> Labels:
        labels = np.zeros(canvas, np.uint8)
        labels[self.box] = self.labels
        return labels

    def covers(self, point: CanvasPoint) -> bool:
        row, column = int(point.y) - self.box[0].start, int(point.x) - self.box[1].start
        height, width = self.labels.shape
        return 0 <= row < height and 0 <= column < width and bool(self.labels[row, column])


class FinishedObjects:
    """The masks of the layers that are not being edited, each worked out once."""

    def __init__(self) -> None:
        self._made: dict[object, tuple[Layer, ObjectPixels]] = {}

    def beside(self, document: Document) -> list[tuple[Layer, ObjectPixels]]:
        """From back to front. The active one is forgotten, as its paint may change in place."""
        others = [each for each in document.layers if each.mask and each is not document.layer]
        self._made = {layer.identity: self._of(layer) for layer in others}
        return list(self._made.values())

    def in_front(self, document: Document) -> list[ObjectPixels]:
        front = document.layers[document.active + 1 :]
        return [pixels for layer, pixels in self.beside(document) if layer in front]

    def _of(self, layer: Layer) -> tuple[Layer, ObjectPixels]:
        if (made := self._made.get(layer.identity)) and made[0] is layer:
            return made
        labels = repaired_mask(layer) if layer.shape else is_on(layer.held).view(np.uint8)
        return layer, ObjectPixels(box := bounding_box(labels), labels[box].copy())


def new_object(like: Layer, others: tuple[Layer, ...] = ()) -> Layer:
    """An empty layer for the picture, the model and the label of `like`."""
    assert like.mask
    taken = np.zeros(like.canvas, np.uint8)
    for each in others:
        if each.mask and each.mask.original.max() == OTHER:  # a pixel has one label there
            taken[is_on(each.held)] = OTHER
    mask = replace(like.mask, original=taken, title="", label="", labels=None, hidden=None)
    return Layer(
        like.model_reference,
        like.grid,
        Frame(0, 0, *like.canvas[::-1]),
        mask.clamps(),
        like.model,
        like.parts,
        constraints=like.constraints,
        mask=mask,
        detail=like.detail,
        name=like.name or USUAL_LABEL,
        shape_weight=like.shape_weight if like.object_box else Layer.shape_weight,
    )


def add_object(document: Document, box: Frame | None = None) -> Edit:
    """Add an object in front, which is found in `box`, or else is painted."""
    layer = document.layer
    if box and layer.is_empty_object:
        return set_box(box)
    added = replace(new_object(layer, document.layers), object_box=box, frame=box or layer.frame)
    used = [each.colour or OBJECT_COLOURS[0] for each in document.layers]
    added = replace(added, colour=min(OBJECT_COLOURS, key=used.count))
    return arranging.insert_layer(document, "Add Object", added, len(document.layers))


def delete_object(document: Document) -> Edit:
    """The last one leaves an empty layer, which still knows its file."""
    if len(document.layers) > 1:
        return arranging.delete_layer(document)._replace(name="Delete Object")
    return edits.replace_layer(document, "Delete Object", new_object(document.layer))


def drag_box(document: Document, corner: CanvasPoint, opposite: CanvasPoint, again: bool) -> Edit:
    """Box a new object; or, `again`, the active one."""
    if not has_photo(document):
        raise ShapeBMError("a box finds an object in a photo, and this mask has none")
    corners = np.sort([corner, opposite], axis=0)
    box = checked_box(corners.ravel().tolist(), document.layer.canvas)
    if not again:
        return add_object(document, box)
    patch = None if document.layer.object_box else edits.Patch(document.layer.box, FREE)
    return set_box(box)._replace(patch=patch)


def set_box(box: Frame) -> Edit:
    return Edit("Box", {"object_box": box, "frame": box, "cutout": None, "figure": Figure()})


def cover(layer: Layer, earlier: tuple[InkStroke, ...], stroke: InkStroke) -> Edit:
    """A stroke over what hides the object, as far as it has come. It frees what it covers."""
    *start, radius = stroke.points[-2:][0]
    ends = CanvasPoint(*start), CanvasPoint(*stroke.points[-1][:2])
    values = {"cover": (*earlier, stroke)}
    if stroke.kind is InkKind.ERASER:
        return Edit("Uncover", values, in_stroke=True)
    freeing = edits.paint(layer, Tool.FREE_BRUSH, *ends, 2 * radius)
    return freeing._replace(name="Cover", values=values)


def set_shape_weight(weight: float) -> Edit:
    return Edit("Photo or Shape", {"shape_weight": weight}, in_stroke=True)


def take_cutout(document: Document, number: int, kept: KeptCutout | None) -> Edit:
    """Give any layer its cutout, as part of the last step."""
    layers = list(document.layers)
    layer = layers[number]
    moves = layer.object_box and not layer.frame_is_chosen
    layers[number] = replace(
        layer, cutout=kept, frame=kept.frame if kept and moves else layer.frame
    )
    reaction = Reaction.RESTART if number == document.active else Reaction.FOLLOW
    return Edit("", {"layers": tuple(layers)}, reaction=reaction)


def awaits_cutout(layer: Layer) -> bool:
    """Whether it has a box, and no cutout that has heard of all its strokes."""
    if layer.object_box is None or layer.cutout is None:
        return layer.object_box is not None
    return layer.cutout.inputs != f"{layer.cutout.setting}{zlib.crc32(layer.clamps.tobytes())}"


def has_photo(document: Document) -> bool:
    """Whether the active layer is an object in a photo."""
    layer, photo = document.layer, document.photo
    return bool(layer.mask and photo and has_proportions(photo.rgb(), layer.canvas))


def photo_request(document: Document, front: list[ObjectPixels]) -> Request | None:
    """What the photo is asked of the active layer, safe to read on another thread.

    None if the photo has no say. front: the objects that hide its free pixels.
    """
    layer, hidden = document.layer, document.layer.covered
    if not (document.photo and has_photo(document)):
        return None
    free = layer.clamps == FREE
    if not layer.object_box:
        is_seen = free if hidden is None else free & ~hidden
        is_asked = layer.shape_weight < 1 and layer.mask and not layer.mask.is_new
        if not (is_asked and is_seen.any() and is_on(layer.clamps).any()):
            return None
    near = layer.object_box.corners.astype(int) if layer.object_box else None
    for box, labels in front:
        ends = np.array([(box[1].start, box[0].start), (box[1].stop, box[0].stop)])
        if near is None or ((ends[0] < near[1]) & (near[0] < ends[1])).all():
            hidden = np.zeros(layer.canvas, bool) if hidden is None else hidden.copy()
            hidden[box] |= (labels != OFF) & free[box]
    hidden = hidden if hidden is not None and hidden.any() else None
    way = layer.frame.mirrored if layer.facing_is_chosen else None
    photo, clamps = document.photo.rgb(), layer.clamps.copy()
    return Request(photo, clamps, layer.object_box, hidden, layer.shape_weight, way)


def digest_of(request: Request, document: Document) -> str:
    """The `inputs` of a `KeptCutout`."""
    assert document.photo
    hidden = b"" if request.hidden is None else request.hidden.tobytes()
    sums = [zlib.crc32(each) for each in (hidden, document.photo.jpeg)]
    box = request.box and [float(side) for side in request.box.corners.ravel()]
    model = document.layer.model_reference.fingerprint[:16]
    setting = sums, box, float(request.shape_weight), request.faces_one_way, model
    return f"{zlib.crc32(repr(setting).encode())}|{zlib.crc32(request.clamps.tobytes())}"


def hidden_part(layer: Layer) -> Flags | None:
    """Where something covers the object: by the file, by brush, or as a layer in front."""
    planes = layer.covered, layer.cutout.hidden(layer.canvas) if layer.cutout else None
    present = [each for each in planes if each is not None]
    return np.logical_or.reduce(present) if present else None
