"""Edits that change exactly the pixels that the user chose, and joining a part to a shape."""

from dataclasses import replace

import numpy as np

from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, OFF, ON, widen_box
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.editing import exact, outlines
from shapebm.editing.coverage import box_around_curves
from shapebm.editing.painting import PATCH_MARGIN
from shapebm.editing.patch import Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.editing.regions import join_region
from shapebm.editing.reshaping import patch_toward
from shapebm.errors import ShapeBMError
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.edits.props import with_stroke_as_prop
from shapebm_app.document.layers.artwork import Artwork, require_artwork
from shapebm_app.document.layers.redraw import Redraw

_INK_NAMES = {InkKind.PEN: "Ink Stroke", InkKind.ERASER: "Erase", InkKind.SMOOTH: "Smooth"}


def fill(document: Document, area: Raster) -> Edit:
    return _patch(document, "Fill", exact.fill_area(document.layer.coverage, area))


def cut(document: Document, area: Raster) -> Edit:
    return _patch(document, "Cut", exact.cut_area(document.layer.coverage, area))


def remove_specks(document: Document, selection: Raster | None = None) -> Edit:
    if not (patch := exact.remove_specks(document.layer.coverage, selection)):
        raise ShapeBMError("there are no specks; select a larger piece to remove it")
    return _patch(document, "Remove Specks", patch)


def fill_holes(document: Document, selection: Raster | None = None) -> Edit:
    if not (patch := exact.close_holes(document.layer.coverage, selection)):
        raise ShapeBMError("there are no small holes; select a larger one to fill it")
    return _patch(document, "Fill Holes", patch)


def ink(document: Document, stroke: InkStroke) -> Edit:
    """Draw, erase or smooth. Pixels that the pen or eraser changes also become paint."""
    before = document.layer
    layer = before.edited(exact.lay_ink(before.coverage, stroke))
    if layer is before:
        return Edit("", document)
    if stroke.kind is not InkKind.SMOOTH:
        changed = (before.labels != 0) != (layer.labels != 0)
        code = ON if stroke.kind is InkKind.PEN else OFF
        layer = layer.painted(Raster.of(np.where(changed, code, FREE), FREE))
    layer = layer.without_contradicted_paint()
    if stroke.kind is InkKind.PEN and document.active_artwork:
        layer = with_stroke_as_prop(require_artwork(layer), document.active_artwork, stroke)
    return Edit(_INK_NAMES[stroke.kind], document.with_layer(layer))


def push(document: Document, pushed: Silhouette) -> Edit:
    """Replace the layer's outline with `pushed`, the result of the push brush."""
    before, canvas = document.layer.silhouette, document.layer.canvas
    box = widen_box(box_around_curves(before.curves + pushed.curves, canvas), PATCH_MARGIN, canvas)
    patch = patch_toward(before, pushed, box)
    return _patch(document, "Push", patch if patch.changed.any() else None)


def move_vertex(document: Document, patch: Patch | None) -> Edit:
    return _patch(document, "Move Vertex", patch)


def copy_of_part(document: Document, selection: Raster) -> Artwork:
    """Return the selected part of the active layer as a new layer."""
    layer = document.layer
    part = outlines.part_within(layer.silhouette, selection)
    if not part.curves:
        raise ShapeBMError("the selection holds nothing of this layer")
    return replace(Artwork.of_shape(part, layer, "part"), colour=layer.colour)


def join(document: Document, part: Artwork) -> Edit:
    """Add `part` to the active layer's shape, and redraw the seam with the model."""
    body = document.layer
    patch = exact.fill_area(body.coverage, part.coverage)
    if patch and body.has_model_parts and part.has_model_parts and part.parts == body.parts:
        patch = replace(patch, parts=nearest_parts(part.labels[patch.box]))
    layer = body.edited(patch)
    seam = join_region(body.coverage, part.coverage)
    redraw = Redraw(layer.request(region=seam)) if seam and layer.model else None
    return Edit("Join", document.with_layer(layer), redraw)


def join_to_layer_below(document: Document) -> Edit:
    if document.active == 0:
        raise ShapeBMError("there is no layer below this one")
    part = require_artwork(document.layer)
    layers = tuple(each for each in document.layers if each is not part)
    return join(replace(document, layers=layers, active=document.active - 1), part)


def _patch(document: Document, name: str, patch: Patch | None) -> Edit:
    return Edit(name, document.with_layer(document.layer.edited(patch)))
