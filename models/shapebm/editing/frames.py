"""Where the model's grid lies for a request, and which way it faces."""

import numpy as np

from shapebm.arrays import Floats, Points, likeliest
from shapebm.canvas.frame import Box, Frame, fit_frame, frame_around, frame_for, is_on
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import box_in_canvas, is_empty_box
from shapebm.editing.request import Request
from shapebm.machines.kinds import FACTOR_ANALYSIS
from shapebm.model import Model
from shapebm.resampling import bounding_box

_OVERHANG = 0.03  # of the frame: paint may stick out so far, as the detail network's ears do
_BORDER = 0.04  # of the canvas, which a figure's frame leaves clear for the same reason
_NATS_TO_TURN = 5.0  # by which the other facing must be likelier than the first guess


def on_paint_box(paint: Raster) -> Box:
    """The box of the paint that holds the shape."""
    return box_in_canvas(bounding_box(is_on(paint.cropped)), paint.box)


def whole_frame(model: Model, request: Request, painted: Box) -> Frame:
    """The frame of a new shape: around its sticks, or else the last one. It holds `painted`."""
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
    """The frame of a shape under edit: the box of the shape, of `painted` and of edited sticks."""
    if request.frame_is_chosen:
        return request.frame
    if is_empty_box(shape_box):
        return whole_frame(model, request, painted)
    points = [_corners(box) for box in (shape_box, painted) if not is_empty_box(box)]
    if request.earlier_figure is not None:
        points.append(request.figure.points)
    return frame_for(model, frame_around(points, request.coverage.size, request.frame.mirrored))


def faces_mirrored(model: Model, request: Request, coverage: Floats, place: Frame) -> bool:
    """Whether the shape faces away from the model's shapes. Its `coverage` fills `place`."""
    guess, shape_box = request.frame.mirrored, request.coverage.box
    if request.facing_is_chosen or is_empty_box(shape_box):
        return guess
    frame = frame_for(model, frame_around([_corners(shape_box)], request.coverage.size, guess))
    inside = frame.resample(coverage, place, model.size) > 0.5
    both = np.stack([inside, inside[:, ::-1]])
    if model.kind == FACTOR_ANALYSIS:  # which has no energy
        mean = (1 - model.mean_shape[0]).clip(0.02, 0.98)
        as_guessed, turned = -np.log(np.where(both, mean, 1 - mean)).sum(axis=(1, 2))
    else:
        labels = np.where(both, 1 + likeliest(model.mean_shape[1:]), 0).astype(np.uint8)
        as_guessed, turned = model.numpy_machine().free_energy(labels)
    return not guess if turned < as_guessed - _NATS_TO_TURN else guess


def _corners(box: Box) -> Points:
    rows, columns = box
    return np.array([(columns.start, rows.start), (columns.stop, rows.stop)], np.float64)
