"""From a document, in canvas coordinates, to the frame and the guide that its model needs."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Points
from shapebm.canvas.fitting import fit_frame, frame_around
from shapebm.canvas.frame import Frame, PaintCoverage, is_on
from shapebm.completion.classes import class_starts
from shapebm.completion.conditioning import Conditioning, allowed_with_sticks
from shapebm.model import Model
from shapebm.resampling import bounding_box
from shapebm.sampling.evidence import Evidence
from shapebm.segments import rasterise
from shapebm_app.editing.document import Document

_STRONGEST_BASE = 12.0  # logits; more than a stick field can have


def measure_paint(document: Document) -> PaintCoverage:
    return PaintCoverage(document.clamps, document.frame, document.grid, len(document.parts) + 1)


def guide_of(document: Document, coverage: PaintCoverage, model: Model | None) -> Conditioning:
    """Paint lies on top of the sticks, so it wins where the two disagree."""
    frame, grid, pixels = document.frame, document.grid, coverage.evidence()
    steered = document.steering.evidence(model) if model else Evidence()
    guide = Conditioning(replace(steered, pixels=pixels), paint=coverage.shares())
    if document.figure and pixels.allowed is not None:
        sticks = frame.to_grid(document.figure.segments, grid)
        allowed = allowed_with_sticks(pixels.allowed, rasterise(sticks, grid)[None])
        evidence = replace(steered, pixels=replace(pixels, allowed=allowed))
        guide = Conditioning(evidence, None if document.clamp_only else sticks, guide.paint)
    if model and (name := document.steering.class_in(model)) is not None:
        guide = replace(guide, mean_shape=class_starts(model, [name])[0])
    if base := document.base:
        planes = frame.resample(base.planes, base.frame, grid)
        if len(planes) != len(document.parts):
            planes = planes.sum(axis=0, keepdims=True)
        # Cubed, as most of the difference lies among the weak fields.
        guide = guide.leaning_to(planes, _STRONGEST_BASE * document.base_strength**3)
    return guide


def fitting_frame(document: Document, model: Model, may_turn: bool) -> Frame:
    """The base's frame if there is one, or else the figure's, or else the whole canvas.

    It grows to hold whatever must be part of the shape.
    """
    canvas, mirrored, figure = document.clamps.shape, document.frame.mirrored, document.figure
    if not (figure or document.base):
        return Frame(0, 0, canvas[1], canvas[0], mirrored)
    painted: list[Points] = []
    if document.has_paint and (on := is_on(document.clamps)).any():
        rows, columns = bounding_box(on)
        painted.append(np.array([(columns.start, rows.start), (columns.stop, rows.stop)], float))
    if document.base:
        return frame_around(
            [document.base.frame.corners, figure.points, *painted], canvas, mirrored
        )
    may_turn = may_turn and not document.facing_is_chosen
    return fit_frame(model.sticks, figure.segments, canvas, mirrored, may_turn, painted)
