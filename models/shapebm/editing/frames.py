"""Choosing the frame for a request: where the model's grid lies, and which way it faces."""

import numpy as np

from shapebm.arrays import Floats, Points, likeliest
from shapebm.canvas.frame import Box, Frame, fit_frame, frame_around, frame_for, is_on
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import box_in_canvas, is_empty_box
from shapebm.editing.request import Request
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.resampling import bounding_box

_OVERHANG = 0.03  # share of the frame by which paint may stick out, as detail such as ears does
_BORDER = 0.04  # share of the canvas that a figure's frame leaves clear, for such detail
_NATS_TO_TURN = 5.0  # the opposite facing must be likelier than the first guess by this much


def on_paint_box(paint: Raster) -> Box:
    """The bounding box of the on paint, in canvas pixels."""
    return box_in_canvas(bounding_box(is_on(paint.cropped)), paint.box)


def whole_frame(model: Model, request: Request, painted: Box) -> Frame:
    """The frame of a new shape: around its sticks, or else the last frame, including `painted`."""
    frame, canvas = request.frame, request.coverage.size
    if request.frame_is_chosen:
        return frame
    points = []
    if not is_empty_box(painted):
        corners, overhang = _corners(painted), _OVERHANG * np.array([frame.width, frame.height])
        points.append(corners - (corners - frame.corners.mean(axis=0)).clip(-overhang, overhang))
    if request.figure:
        segments, may_turn = request.figure.segments, not request.facing_is_chosen
        box = fit_frame(model.sticks, segments, canvas, frame.mirrored, may_turn, points, _BORDER)
        return frame_for(model, box)
    if all(np.array_equal(each, each.clip(*frame.corners)) for each in points):
        return frame
    return frame_for(model, frame_around([frame.corners, *points], canvas, frame.mirrored))


def local_frame(model: Model, request: Request, shape_box: Box, painted: Box) -> Frame:
    """The frame of a local edit: around the shape, the `painted` box and any edited sticks."""
    if request.frame_is_chosen:
        return request.frame
    if is_empty_box(shape_box):
        return whole_frame(model, request, painted)
    points = [_corners(box) for box in (shape_box, painted) if not is_empty_box(box)]
    if request.earlier_figure is not None:
        points.append(request.figure.points)
    return frame_for(model, frame_around(points, request.coverage.size, request.frame.mirrored))


def faces_mirrored(model: Model, request: Request, coverage: Floats, place: Frame) -> bool:
    """Whether the shape faces the opposite way to the model's shapes. `coverage` fills `place`."""
    guess, shape_box = request.frame.mirrored, request.coverage.box
    if request.facing_is_chosen or is_empty_box(shape_box):
        return guess
    frame = frame_for(model, frame_around([_corners(shape_box)], request.coverage.size, guess))
    inside = frame.resample(coverage, place, model.size) > 0.5
    both = np.stack([inside, inside[:, ::-1]])
    if model.kind == FACTOR_ANALYSIS:  # has no energy function, so compare with the mean shape
        mean = (1 - model.mean_shape[0]).clip(0.02, 0.98)
        as_guessed, turned = -np.log(np.where(both, mean, 1 - mean)).sum(axis=(1, 2))
    else:
        labels = np.where(both, 1 + likeliest(model.mean_shape[1:]), 0).astype(np.uint8)
        as_guessed, turned = model.numpy_machine().free_energy(labels)
    if turned < as_guessed - _NATS_TO_TURN:
        return not guess
    return guess


def _corners(box: Box) -> Points:
    rows, columns = box
    return np.array([(columns.start, rows.start), (columns.stop, rows.stop)], np.float64)
