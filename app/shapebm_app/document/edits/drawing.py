"""Edits in which the model draws: strokes, shuffling and classes. Also alternatives and pins."""

from collections.abc import Collection
from dataclasses import fields, replace

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import OFF
from shapebm.canvas.usual import frame_within, usual_frame
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.raster import Raster
from shapebm.editing.regions import without_cut_off_paint
from shapebm.editing.request import PLAIN_PAINT, WHOLE_SHAPE, GridShape, Start
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.resampling import fit_to_size
from shapebm.segmentation.segmenter import Proposer
from shapebm_app.document.document import MAX_PINS, Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import Artwork, require_artwork, to_artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Redraw


def paint(document: Document, stroke: Raster, reach: float, sam: Proposer | None = None) -> Edit:
    """Apply a stroke of the on or off brush. `stroke` has the background `FREE`."""
    if not stroke:
        return Edit("", document)
    layer = document.layer
    if reach > PLAIN_PAINT:
        layer = replace(layer, paint=without_cut_off_paint(layer.paint, stroke, layer.coverage))
    layer = layer.painted(stroke)
    name = "Off Stroke" if (stroke.cropped == OFF).any() else "On Stroke"
    redraw = layer.redraw(document.surroundings(sam), reach=reach)
    return Edit(name, document.with_layer(layer), redraw)


def free(document: Document, area: Raster) -> Edit:
    """Remove the paint in `area`, and redraw that area from noise."""
    if not area:
        return Edit("", document)
    layer, region = document.layer.freeing(area)
    redraw = layer.redraw(document.surroundings(), region=region, start=Start.NOISE)
    return Edit("Free", document.with_layer(layer), redraw)


def clear(document: Document) -> Edit:
    cleared = document.layer.cleared()
    values = {field.name: getattr(cleared, field.name) for field in fields(cleared)}
    return Edit("Clear", document.updated(**values))


def whole_redraw(layer: Layer, seen: GridShape | None = None) -> Redraw:
    """Return a redraw of the whole shape, under the layer's paint and sticks.

    If `seen` is given, the redraw only adds detail to that coarse shape.
    """
    start = Start.DETAILS if seen else Start.NOISE
    return Redraw(layer.request(reach=WHOLE_SHAPE, start=start, seen=seen))


def shuffle(document: Document, selection: Raster | None = None) -> Edit:
    """Redraw the selection from noise, or without a selection the whole shape."""
    redraw = _redraw_of(document, selection, Start.NOISE)
    if redraw.request.is_whole and not (document.layer.figure or document.clips):
        document = document.updated(is_draft=True)
    return Edit("Shuffle", document, redraw)


def new_details(
    document: Document, selection: Raster | None = None, original: Layer | None = None
) -> Edit:
    """Run the detail network on the same shape, with new noise.

    `original` is the layer before the previous New Details. Starting from it keeps repeated use
    from drifting.
    """
    if original:
        document = document.with_layer(document.layer.with_shape_of(original))
    document = document.updated(detail=True)
    return Edit("New Details", document, _redraw_of(document, selection, Start.DETAILS))


def set_detail(document: Document, detail: bool) -> Edit:
    """Turn the detail network on or off for later edits. A draft is redrawn to show the effect."""
    document = document.updated(detail=detail)
    redraw = _redraw_of(document, None, Start.DETAILS) if document.layer.is_draft else None
    return Edit("Detail", document, redraw)


def choose_class(document: Document, name: str | None, selection: Raster | None = None) -> Edit:
    constraints = replace(document.layer.constraints, class_name=name, blend=0)
    return _set_constraints(document, "Choose Class", constraints, selection, Start.NOISE)


def blend_classes(
    document: Document, second: str | None, share: float, selection: Raster | None = None
) -> Edit:
    """Blend the class prior, pi, by the fraction `share` toward that of the class `second`."""
    constraints = replace(document.layer.constraints, second_class=second, blend=share)
    edit = _set_constraints(document, "Blend Classes", constraints, selection, Start.NOISE)
    return edit._replace(in_stroke=True)


def force_units(document: Document, units: Collection[int], on: bool | None) -> Edit:
    """Clamp hidden units of the model on or off, or release them if `on` is None."""
    layer = document.layer
    constraints = layer.constraints.forcing(layer.require_model(), units, on)
    name = "Force Unit" if len(units) == 1 else "Force Units"
    return _set_constraints(document, name, constraints, None, Start.SHAPE)


def free_units(document: Document) -> Edit:
    constraints = replace(document.layer.constraints, forced=(), forced_in="")
    return Edit("Free Units", document.updated(constraints=constraints))


def show_chain(document: Document, chain: ChainSnapshot) -> Edit:
    """Replace the shape with that of `chain`, which is on the model's grid."""
    layer = require_artwork(document.layer)
    return Edit("Take Shape", document, whole_redraw(layer, GridShape(chain.planes, layer.frame)))


def load_shape(document: Document, mask: Labels, class_name: str) -> Edit:
    """Replace the shape with `mask`, of any size, and remove the paint and sticks.

    `class_name` becomes the layer's class, if the model has such a class.
    """
    layer = require_artwork(document.layer).with_independent_keys()
    model = layer.require_model()
    mask = mask if mask.max() < model.geometry.labels else np.sign(mask)
    pixels = fit_to_size(mask, model.size, model.card.is_padded)
    known = model.find_class(class_name) or layer.constraints.class_name
    layer = replace(
        layer.cleared(),
        frame=usual_frame(layer.canvas, model),
        constraints=HiddenConstraints(known),
        rig=None,
        is_draft=True,
    )
    edit = show_chain(document.with_layer(layer), ChainSnapshot.of_shape(pixels, model.geometry))
    return edit._replace(name="Load Shape")


def adopt(document: Document, alternative: Layer) -> Edit:
    """Take the shape of `alternative`. If the layer has a stick figure, it is no longer a draft."""
    layer = document.layer.with_shape_of(alternative)
    is_draft = layer.is_draft and not layer.figure
    layer = replace(layer, frame=alternative.frame, figure=alternative.figure, is_draft=is_draft)
    return Edit("Adopt Alternative", document.with_layer(layer))


def change_model(document: Document, model: Model, source: str) -> Edit:
    """Use another model for later edits. The shape is redrawn only if it is a draft."""
    layer = document.layer.with_model(model, source)
    if layer.constraints.class_in(model) is None:
        usual = HiddenConstraints.usual(model).class_name
        layer = replace(layer, constraints=replace(layer.constraints, class_name=usual))
    if not layer.is_draft:
        return Edit("", document.with_layer(layer))
    if len(document.layers) > 1:  # keep the layer's place among the others
        layer = replace(layer, frame=frame_within(layer.frame, model))
    else:
        layer = replace(layer, frame=usual_frame(layer.canvas, model))
    return Edit("Change Subject", document.with_layer(layer), whole_redraw(layer))


def pin(document: Document, layer: Layer | None = None) -> Edit:
    """Pin a copy of `layer`, by default the active layer, so that the user can return to it."""
    if len(document.pins) == MAX_PINS:
        raise ShapeBMError(f"a document holds up to {MAX_PINS} pins; remove one first")
    pinned = replace(to_artwork(layer or document.layer).without_clips(), model=None)
    return Edit("Pin", replace(document, pins=(*document.pins, pinned)))


def unpin(document: Document, removed: Artwork) -> Edit:
    pins = tuple(each for each in document.pins if each is not removed)
    return Edit("Remove Pin", replace(document, pins=pins))


def return_to_pin(document: Document, pinned: Artwork) -> Edit:
    """Restore a pin's shape, paint, sticks and class. Keys with other bones keep their shapes."""
    layer, artwork = document.layer, document.active_artwork
    if artwork and not (pinned.figure and pinned.figure.bones == artwork.figure.bones):
        layer = artwork.with_independent_keys()
    layer = replace(
        layer.with_shape_of(pinned),
        paint=pinned.paint,
        frame=pinned.frame,
        figure=pinned.figure,
        sketch=pinned.sketch,
        naturalness=pinned.naturalness,
        build=pinned.build,
        constraints=pinned.constraints,
    )
    return Edit("Return to Pin", document.with_layer(layer))


def _redraw_of(document: Document, selection: Raster | None, start: Start) -> Redraw:
    """Return a redraw of the selection, or else of the layer's default area."""
    layer = document.layer
    layer.require_model()
    region = selection or layer.area_to_redraw(document.surroundings())
    if region is None:
        return Redraw(layer.request(reach=WHOLE_SHAPE, start=start))
    return Redraw(layer.request(region=region, start=start, keeps_size=bool(selection)))


def _set_constraints(
    document: Document,
    name: str,
    constraints: HiddenConstraints,
    selection: Raster | None,
    start: Start,
) -> Edit:
    """Set the class or the forced units, and redraw the same area as Shuffle."""
    if constraints == document.layer.constraints:
        return Edit("", document)
    document = document.updated(constraints=constraints)
    try:
        return Edit(name, document, _redraw_of(document, selection, start))
    except ShapeBMError:  # nothing can be redrawn, but the choice still applies to later edits
        return Edit(name, document)
