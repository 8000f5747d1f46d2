"""The edits in which the model draws: strokes, shuffling, classes, and choosing among shapes."""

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
from shapebm_app.document.layers.artwork import Artwork, needed_artwork, to_artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Redraw


def paint(document: Document, stroke: Raster, reach: float, sam: Proposer | None = None) -> Edit:
    """A stroke of the on or the off brush, on a background of `FREE`."""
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
    """Remove the paint in `area`, and have it drawn afresh."""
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
    """A new shape under the layer's paint and sticks; or if one was `seen`, that one in detail."""
    start = Start.DETAILS if seen else Start.NOISE
    return Redraw(layer.request(reach=WHOLE_SHAPE, start=start, seen=seen))


def shuffle(document: Document, selection: Raster | None = None) -> Edit:
    """Draw the selection afresh, or else everything."""
    redraw = _redraw_of(document, selection, Start.NOISE)
    if redraw.request.is_whole and not (document.layer.figure or document.clips):
        document = document.updated(is_draft=True)
    return Edit("Shuffle", document, redraw)


def new_details(
    document: Document, selection: Raster | None = None, original: Layer | None = None
) -> Edit:
    """Let the detail network draw the same shape from other noise.

    original: the layer before the last New Details. A copy of a copy would drift from it.
    """
    if original:
        document = document.with_layer(document.layer.with_shape_of(original))
    document = document.updated(detail=True)
    return Edit("New Details", document, _redraw_of(document, selection, Start.DETAILS))


def set_detail(document: Document, detail: bool) -> Edit:
    """Switch the detail network for later edits. A draft is drawn again to show the difference."""
    document = document.updated(detail=detail)
    redraw = _redraw_of(document, None, Start.DETAILS) if document.layer.is_draft else None
    return Edit("Detail", document, redraw)


def choose_class(document: Document, name: str | None, selection: Raster | None = None) -> Edit:
    constraints = replace(document.layer.constraints, class_name=name, blend=0)
    return _steer(document, "Choose Class", constraints, selection, Start.NOISE)


def blend_classes(
    document: Document, second: str | None, share: float, selection: Raster | None = None
) -> Edit:
    """Move pi that `share` of the way to a `second` class's."""
    constraints = replace(document.layer.constraints, second_class=second, blend=share)
    edit = _steer(document, "Blend Classes", constraints, selection, Start.NOISE)
    return edit._replace(in_stroke=True)


def force_units(document: Document, units: Collection[int], on: bool | None) -> Edit:
    """Hold hidden units of the model on or off, or for None free them."""
    layer = document.layer
    constraints = layer.constraints.forcing(layer.needed_model(), units, on)
    name = "Force Unit" if len(units) == 1 else "Force Units"
    return _steer(document, name, constraints, None, Start.SHAPE)


def free_units(document: Document) -> Edit:
    constraints = replace(document.layer.constraints, forced=(), forced_in="")
    return Edit("Free Units", document.updated(constraints=constraints))


def show_chain(document: Document, chain: ChainSnapshot) -> Edit:
    """Take the shape of a chain on the model's grid."""
    layer = needed_artwork(document.layer)
    return Edit("Take Shape", document, whole_redraw(layer, GridShape(chain.planes, layer.frame)))


def load_shape(document: Document, mask: Labels, class_name: str) -> Edit:
    """Show a mask of any size, with no paint or sticks, and under its class if that is known."""
    layer = needed_artwork(document.layer).with_independent_keys()
    model = layer.needed_model()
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
    """A shape that was chosen for a stick figure is the user's, and no longer a draft."""
    layer = document.layer.with_shape_of(alternative)
    is_draft = layer.is_draft and not layer.figure
    layer = replace(layer, frame=alternative.frame, figure=alternative.figure, is_draft=is_draft)
    return Edit("Adopt Alternative", document.with_layer(layer))


def change_model(document: Document, model: Model, source: str) -> Edit:
    """Edit with another model from now on. Only a draft is drawn again by it."""
    layer = document.layer.with_model(model, source)
    if layer.constraints.class_in(model) is None:
        usual = HiddenConstraints.usual(model).class_name
        layer = replace(layer, constraints=replace(layer.constraints, class_name=usual))
    if not layer.is_draft:
        return Edit("", document.with_layer(layer))
    if len(document.layers) > 1:  # it keeps its place in the scene
        layer = replace(layer, frame=frame_within(layer.frame, model))
    else:
        layer = replace(layer, frame=usual_frame(layer.canvas, model))
    return Edit("Change Subject", document.with_layer(layer), whole_redraw(layer))


def pin(document: Document, layer: Layer | None = None) -> Edit:
    """Keep the active layer, or an alternative of it, to come back to."""
    if len(document.pins) == MAX_PINS:
        raise ShapeBMError(f"a document holds up to {MAX_PINS} pins; remove one first")
    pinned = replace(to_artwork(layer or document.layer).without_clips(), model=None)
    return Edit("Pin", replace(document, pins=(*document.pins, pinned)))


def unpin(document: Document, removed: Artwork) -> Edit:
    pins = tuple(each for each in document.pins if each is not removed)
    return Edit("Remove Pin", replace(document, pins=pins))


def return_to_pin(document: Document, pinned: Artwork) -> Edit:
    """Take a pin's shape, paint, sticks and class. Keys of other bones keep their own shapes."""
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
    layer = document.layer
    layer.needed_model()
    region = selection or layer.area_to_redraw(document.surroundings())
    if region is None:
        return Redraw(layer.request(reach=WHOLE_SHAPE, start=start))
    return Redraw(layer.request(region=region, start=start, keeps_size=bool(selection)))


def _steer(
    document: Document,
    name: str,
    constraints: HiddenConstraints,
    selection: Raster | None,
    start: Start,
) -> Edit:
    """Set the class or the forced units, and redraw whatever Shuffle would."""
    if constraints == document.layer.constraints:
        return Edit("", document)
    document = document.updated(constraints=constraints)
    try:
        return Edit(name, document, _redraw_of(document, selection, start))
    except ShapeBMError:  # there is nothing to redraw, and the choice still holds for later edits
        return Edit(name, document)
