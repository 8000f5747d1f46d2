"""The edits of a sketch, which the model reads and does not trace."""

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


def takes_sketch(layer: Layer) -> bool:
    """Whether strokes make a sketch. On any other shape they are new bones."""
    return bool(layer.is_draft and layer.model and not (layer.clamp_only or layer.paint))


def lines_so_far(layer: Layer) -> list[Points]:
    """The sketch to which a stroke is added. Bones that were clicked become part of it."""
    return lines_of(layer.live_sketch or layer.figure)


def draw(
    document: Document, lines: list[Points], guesses_subject: bool, is_unfinished: bool = False
) -> Edit:
    """Replace the sketch, within a stroke.

    guesses_subject: whether the layer takes the model that suits the sketch, once it is finished.
    """
    layer = replace(document.layer, sketch=figure_of_lines(lines), facing_is_chosen=False)
    if len(layer.sketch.bones) > MAX_BONES:
        raise ShapeBMError("the sketch has too many lines")
    if not lines:
        return Edit("Sketch", document.with_layer(replace(layer, figure=Figure())), in_stroke=True)
    if guesses_subject and not is_unfinished:
        layer = _with_likeliest_model(layer)
    subject = None if guesses_subject else subject_of(layer.needed_model())
    document, redraw = document.with_layer(layer), _redraw(layer, subject)
    return Edit("Sketch", document, redraw, in_stroke=True, guesses_model=guesses_subject)


def set_naturalness(document: Document, naturalness: float) -> Edit:
    """A drag of the slider is one step, as a stroke is."""
    layer = (document := document.updated(naturalness=naturalness)).layer
    redraw = _redraw(layer, subject_of(layer.model)) if layer.live_sketch and layer.model else None
    return Edit("Proportions", document, redraw, in_stroke=True)


def layer_of_drawing(
    lines: list[Points], like: Layer, guesses_subject: bool, canvas: tuple[int, int] | None = None
) -> Artwork:
    """A draft with `lines` from a picture in its middle. It has no shape yet."""
    if guesses_subject:
        like = _with_likeliest_model(replace(like, sketch=figure_of_lines(lines)))
    layer = Artwork.blank(like.needed_model(), like.model_reference.source, canvas)
    sketch, size = figure_of_lines(lines), np.array(layer.canvas[::-1])
    least, greatest = sketch.points.min(axis=0), sketch.points.max(axis=0)
    scale = POSE_SHARE * (size / (greatest - least).clip(min=1)).min()
    return replace(
        layer, sketch=sketch.at((sketch.points - (least + greatest) / 2) * scale + size / 2)
    )


def _with_likeliest_model(layer: Layer) -> Layer:
    name = likeliest_subject(lines_of(layer.sketch))
    if name == layer.model_reference.source:
        return layer
    return layer.with_model(load_model(name), name)


def _redraw(layer: Layer, subject: str | None) -> SketchRedraw:
    return SketchRedraw(layer.request(reach=WHOLE_SHAPE, start=Start.NOISE), subject)
