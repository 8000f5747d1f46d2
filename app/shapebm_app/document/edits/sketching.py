"""Edits of a sketch: freehand lines that the model interprets, and does not trace exactly."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Points
from shapebm.canvas.usual import POSE_SHARE
from shapebm.editing.request import WHOLE_SHAPE, Start
from shapebm.errors import ShapeBMError
from shapebm.rigging.figure import MAX_BONES, Figure
from shapebm.sketching.drawing import subject_of
from shapebm.sketching.lines import figure_of_lines, lines_of
from shapebm.sketching.reading import likeliest_subject
from shapebm.storage.model_file import load_model
from shapebm_app.document.document import Document
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import SketchRedraw


def accepts_sketch(layer: Layer) -> bool:
    """Return whether stick strokes on `layer` form a sketch. Otherwise they add bones."""
    return bool(layer.is_draft and layer.model and not (layer.clamp_only or layer.paint))


def lines_so_far(layer: Layer) -> list[Points]:
    """Return the lines to which a new stroke is added: the sketch, or else the existing bones."""
    return lines_of(layer.live_sketch or layer.figure)


def draw(
    document: Document, lines: list[Points], guesses_subject: bool, is_unfinished: bool = False
) -> Edit:
    """Replace the sketch with `lines`, as part of a stroke.

    If `guesses_subject`, the layer switches to the model that best suits the sketch when the stroke
    is finished.
    """
    layer = replace(document.layer, sketch=figure_of_lines(lines), facing_is_chosen=False)
    if len(layer.sketch.bones) > MAX_BONES:
        raise ShapeBMError("the sketch has too many lines")
    if not lines:
        return Edit("Sketch", document.with_layer(replace(layer, figure=Figure())), in_stroke=True)
    if guesses_subject and not is_unfinished:
        layer = _with_likeliest_model(layer)
    subject = None if guesses_subject else subject_of(layer.require_model())
    document, redraw = document.with_layer(layer), _redraw(layer, subject)
    return Edit("Sketch", document, redraw, in_stroke=True, guesses_model=guesses_subject)


def set_naturalness(document: Document, naturalness: float) -> Edit:
    """Set how far a sketch's proportions are made natural. One drag is one undo step."""
    document = document.updated(naturalness=naturalness)
    layer = document.layer
    redraw = _redraw(layer, subject_of(layer.model)) if layer.live_sketch and layer.model else None
    return Edit("Proportions", document, redraw, in_stroke=True)


def layer_of_drawing(
    lines: list[Points], like: Layer, guesses_subject: bool, canvas: tuple[int, int] | None = None
) -> Artwork:
    """Return a draft with no shape yet, whose sketch is `lines`, scaled and centred."""
    if guesses_subject:
        like = _with_likeliest_model(replace(like, sketch=figure_of_lines(lines)))
    layer = Artwork.blank(like.require_model(), like.model_reference.source, canvas)
    sketch, size = figure_of_lines(lines), np.array(layer.canvas[::-1])
    least, greatest = sketch.points.min(axis=0), sketch.points.max(axis=0)
    scale = POSE_SHARE * (size / (greatest - least).clip(min=1)).min()
    centred = (sketch.points - (least + greatest) / 2) * scale + size / 2
    return replace(layer, sketch=sketch.at(centred))


def _with_likeliest_model(layer: Layer) -> Layer:
    name = likeliest_subject(lines_of(layer.sketch))
    if name == layer.model_reference.source:
        return layer
    return layer.with_model(load_model(name), name)


def _redraw(layer: Layer, subject: str | None) -> SketchRedraw:
    return SketchRedraw(layer.request(reach=WHOLE_SHAPE, start=Start.NOISE), subject)
