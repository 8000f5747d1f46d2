"""Answering a request for a whole new shape from a sketch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapebm.arrays import sigmoid
from shapebm.canvas.frame import Frame, frame_around, frame_for
from shapebm.canvas.upsampler import Upsampler, oriented
from shapebm.editing.candidates import consensus_costs, draw_candidates
from shapebm.editing.merging import whole_patch
from shapebm.editing.request import Proposal, Request
from shapebm.editing.similarity import Similarity
from shapebm.model import Model
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeletonising import figure_inside
from shapebm.rigging.skin import Piece
from shapebm.sampling.annealing import Annealing
from shapebm.sampling.backends.base import Backend
from shapebm.sketching.drawing import SketchDrawer, reading_for
from shapebm.sketching.lines import lines_of
from shapebm.sketching.placing import place_on_sketch
from shapebm.sketching.reading import Reading, read_sketch, rotated_points

_CHAINS = 12
_BORDER = 0.01  # the margin that a new shape leaves, as a share of the canvas
_ANNEALING = Annealing(cooling_sweeps=130, settling_sweeps=30)


def quick_proposal(request: Request, subject: str | None) -> Proposal:
    """A preview from the sketch network alone, fast enough to follow the pointer."""
    reading = read_sketch(lines_of(request.sketch), subject, request.naturalness, is_careful=False)
    assert reading.logits is not None
    shape = place_on_sketch(Upsampler(sigmoid(reading.logits)[None], reading.view), reading)
    return Proposal(whole_patch(request, shape, has_parts=False), request.frame)


def sketched_proposals(
    model: Model, backend: Backend, request: Request, looseness: float = 0
) -> Iterator[Proposal]:
    """Yield proposals for the request's sketch indefinitely.

    looseness: from 0 for the best proposals, to 1 for the most varied.
    """
    reading = reading_for(model, lines_of(request.sketch), request.naturalness)
    drawer, rng = SketchDrawer(model), np.random.default_rng([request.seed, bool(looseness)])
    mirrored = request.frame.mirrored if request.facing_is_chosen else None
    on_grid = drawer.on_grid(reading, request.coverage.size, request.build, mirrored, looseness)
    evidence = replace(request.constraints.evidence(model), pixels=on_grid.pixels)
    annealing = replace(_ANNEALING, cold=request.temperature)
    while True:
        candidates = draw_candidates(backend, evidence, model.mean_shape, _CHAINS, annealing, rng)
        for row in np.argsort(consensus_costs(candidates))[: _CHAINS // 2]:
            planes, seed = candidates[row, 1:], int(rng.integers(2**32))
            shape = drawer.draw(reading, on_grid, planes, seed, request.detail)
            drawn = place_on_sketch(shape, reading)
            inward = _onto_canvas(drawn, request.coverage.size)
            drawn = replace(drawn, frame=inward.frame(drawn.frame))
            patch = whole_patch(request, drawn, len(planes) > 1)
            frame = _frame_on_canvas(model, request, reading, on_grid.frame)
            yield Proposal(
                patch, inward.frame(frame), figure=inward.figure(_skeleton(reading, shape))
            )


def _onto_canvas(shape: Upsampler, canvas: tuple[int, int]) -> Similarity:
    """The smallest move, with shrinking if needed, that fits `shape` inside the canvas."""
    if not (curves := shape.outlines(1)):
        return Similarity()
    points, size = np.concatenate(curves), np.array(canvas[::-1])
    least, greatest = points.min(axis=0), points.max(axis=0)
    scale = min(1, *((1 - 2 * _BORDER) * size / (greatest - least + 1)))
    room = _BORDER * size + scale * (greatest - least) / 2
    middle = (least + greatest) / 2
    return Similarity(scale, complex(*(middle.clip(room, size - room) - scale * middle)))


def _frame_on_canvas(model: Model, request: Request, reading: Reading, upright: Frame) -> Frame:
    if reading.turn == 1:
        return upright
    box = frame_around([request.sketch.points], request.coverage.size, upright.mirrored)
    return frame_for(model, box)


def _skeleton(reading: Reading, shape: Upsampler) -> Figure:
    """The stick figure of the upright `shape`, rotated back to the sketch's orientation."""
    figure, curves = reading.bones or Figure(), oriented(shape.outlines())
    if curves and not figure:
        figure = figure_inside([Piece(0, 0, curves)])
    return figure.at(rotated_points(figure.points, reading.turn))
