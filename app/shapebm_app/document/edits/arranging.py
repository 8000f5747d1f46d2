"""Edits of whole layers and the canvas: adding, ordering, naming, transforming and resizing."""

from dataclasses import replace

import numpy as np

from shapebm.canvas.frame import FREE, fit_frame
from shapebm.editing.raster import Raster
from shapebm.editing.similarity import Similarity
from shapebm.editing.strokes import CanvasPoint
from shapebm.errors import ShapeBMError
from shapebm.masks.limits import check_pixels
from shapebm.rigging.skeleton import separate_figures
from shapebm.sketching.lines import separate_sketches
from shapebm_app.document.document import MAX_LAYERS, Document
from shapebm_app.document.edits.drawing import whole_redraw
from shapebm_app.document.edits.edit import Edit, completed
from shapebm_app.document.growing import on_new_canvas
from shapebm_app.document.layers.artwork import Artwork, require_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.layers.redraw import Solver

MIN_CANVAS_SIDE = 32
_COLOURS = ("#b4552d", "#2f6f9f", "#4f8a4b", "#8a5a9e", "#b08a1e", "#2e8b86", "#a8436a")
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
"""The colours of mask objects. They are bright, so that they show on a photo."""
_NUDGE = 0.04  # the offset of a pasted copy, as a fraction of the canvas's width


def select_layer(document: Document, number: int) -> Edit:
    return Edit("", replace(document, active=number))


def select_layer_at(document: Document, point: CanvasPoint) -> Edit:
    """Select the front layer at `point`. Mask objects often nest, so select the smallest other."""
    under = [each for each in document.layers[::-1] if each.is_visible and each.covers(point)]
    if document.is_of_masks:
        others = [each for each in under if each is not document.layer]
        under = sorted(others, key=lambda each: np.count_nonzero(each.coverage.cropped))
    return select_layer(document, document.layers.index(under[0]) if under else document.active)


def add_layer(document: Document) -> Edit:
    """Add a layer: artwork above the active layer, or a mask object in front of all others."""
    layer = replace(document.layer.successor(document.layers), colour=_unused_colour(document))
    place = len(document.layers) if document.is_of_masks else document.active + 1
    return Edit("Add Layer", _inserted(document, layer, place))


def duplicate_layer(document: Document) -> Edit:
    return paste_layer(document, require_artwork(document.layer))._replace(name="Duplicate Layer")


def paste_layer(document: Document, layer: Artwork) -> Edit:
    """Add a copy of `layer`, which may come from a canvas of another size.

    The copy is shifted sideways if it would lie exactly on another layer.
    """
    canvas = require_artwork(document.layer).canvas
    copy = fitted_to_canvas(layer, canvas)
    while any(np.allclose(copy.corners, each.corners, atol=1) for each in document.layers):
        copy = copy.transformed(Similarity(shift=max(round(_NUDGE * canvas[1]), 2)))
    is_used = any(each.colour == layer.colour for each in document.layers)
    colour = _unused_colour(document) if is_used else layer.colour
    copy = replace(copy, identity=object(), colour=colour)
    return Edit("Paste Layer", _inserted(document, copy, document.active + 1))


def fitted_to_canvas(layer: Artwork, canvas: tuple[int, int]) -> Artwork:
    """Return `layer` centred on another canvas, and scaled down if its own canvas is larger."""
    if layer.canvas == canvas:
        return layer
    scale = min(1, *np.divide(canvas, layer.canvas))
    down, across = np.rint((canvas - scale * np.array(layer.canvas)) / 2)
    return layer.transformed(Similarity(scale, complex(across, down)), canvas)


def delete_layer(document: Document) -> Edit:
    """Delete the active layer. The last mask object is replaced by an empty one of its file."""
    layers = tuple(each for each in document.layers if each is not document.layer)
    if not layers and not document.is_of_masks:
        raise ShapeBMError("a document needs at least one layer")
    layers = layers or (document.layer.successor(()),)
    return Edit(
        "Delete Layer", replace(document, layers=layers, active=max(document.active - 1, 0))
    )


def move_layer(document: Document, number: int, place: int) -> Edit:
    """Move layer `number` to index `place`, counting from the back."""
    layers = list(document.layers)
    layers.insert(min(max(place, 0), len(layers) - 1), layers.pop(number))
    active = layers.index(document.layer)
    return Edit("Reorder Layers", replace(document, layers=tuple(layers), active=active))


def describe_layer(document: Document, /, number: int, **values: str | bool) -> Edit:
    """Set the `name`, the `colour` or `is_visible` of any layer."""
    step_names = {
        "name": "Rename Layer",
        "colour": "Layer Colour",
        "is_visible": "Show or Hide Layer",
    }
    first_field = next(iter(values))
    described = replace(document, active=number).updated(**values)
    return Edit(step_names[first_field], replace(described, active=document.active))


def split_figures(document: Document) -> Edit:
    """Move each separate stick figure of the active layer to its own layer, with a new shape."""
    layer = require_artwork(document.layer)
    model, sketch = layer.require_model(), layer.live_sketch
    figures = separate_sketches(sketch) if sketch else separate_figures(layer.figure)
    if len(figures) < 2:
        raise ShapeBMError("this layer does not have several separate stick figures")
    solver = Solver(model)
    for number, figure in enumerate(figures):
        # Each figure keeps the paint that lies in its frame.
        frame = fit_frame(model.sticks, figure.segments, layer.canvas)
        left, top, right, bottom = frame.corners.clip(min=0).astype(int).ravel()
        paint = np.full(layer.canvas, FREE, np.uint8)
        paint[top:bottom, left:right] = layer.paint.array[top:bottom, left:right]
        own = replace(layer.without_clips(), figure=figure, paint=Raster.of(paint, FREE), rig=None)
        if sketch:
            own = replace(own, sketch=figure)
        if number > 0:
            own = replace(own, identity=object(), colour=_unused_colour(document), name="")
            document = _inserted(document, own, document.active + 1)
        edit = Edit("", document.with_layer(own), whole_redraw(own))
        document = completed(edit, solver, seed=number)
    return Edit("Split Figures", document)


def transform_layer(
    document: Document, name: str, change: Similarity, with_keys: bool = True
) -> Edit:
    layer = require_artwork(document.layer).transformed(change, with_keys=with_keys)
    return Edit(name, document.with_layer(layer))


def transform_about_centre(
    document: Document, name: str, factor: complex = 1, flips: bool = False
) -> Edit:
    """Scale, rotate or mirror the active layer about its centre."""
    middle = np.rint(document.layer.corners.mean(axis=0))
    return transform_layer(document, name, Similarity.about(middle, factor, flips))


def resize_canvas(document: Document, canvas: tuple[int, int], scales: bool = False) -> Edit:
    """Resize the canvas about its centre to (height, width). If `scales`, scale the shapes too."""
    if not all(MIN_CANVAS_SIDE <= side <= MAX_CANVAS_SIDE for side in canvas):
        raise ShapeBMError(f"a side must be from {MIN_CANVAS_SIDE} to {MAX_CANVAS_SIDE:,} pixels")
    check_pixels(*canvas)
    old = np.array(document.layer.canvas)
    scale = float(min(canvas / old)) if scales else 1
    down, across = np.rint((canvas - scale * old) / 2)
    change = Similarity(scale, complex(across, down))
    return Edit("Canvas Size", on_new_canvas(document, change, canvas))


def _inserted(document: Document, layer: Layer, place: int) -> Document:
    if len(document.layers) == MAX_LAYERS:
        raise ShapeBMError(f"a document holds up to {MAX_LAYERS} layers")
    layers = *document.layers[:place], layer, *document.layers[place:]
    return replace(document, layers=layers, active=place)


def _unused_colour(document: Document) -> str:
    """Return the colour of the palette that the fewest layers have."""
    if document.is_of_masks:
        used = [layer.colour or OBJECT_COLOURS[0] for layer in document.layers]
        return min(OBJECT_COLOURS, key=used.count)
    used = [layer.colour for layer in document.layers]
    return min(_COLOURS, key=used.count)
