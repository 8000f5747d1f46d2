"""The canvas and the frame in which a model draws a new shape."""

import numpy as np

from shapebm.canvas.frame import Frame
from shapebm.model import Model

_FRAME_SIDE = 768
_ROOM = 1 / 8  # the margin on each side of the usual frame, as a share of that frame
_LEAST_CANVAS = 544, 768  # height and width, without that margin
_MAX_STRETCH = 1.2  # if a frame would stretch a model's shapes by more, it is narrowed
_MAX_PADDED_STRETCH = 1.02
POSE_SHARE = 0.8 / (1 + _ROOM)
"""The share of the canvas that a starting pose takes."""


def usual_frame(canvas: tuple[int, int], model: Model) -> Frame:
    """The frame in the middle of `canvas` that leaves room on each side."""
    height, width = (round(side / (1 + 2 * _ROOM), 6) for side in canvas)
    box = Frame((canvas[1] - width) / 2, (canvas[0] - height) / 2, width, height)
    return frame_within(box, model)


def frame_within(box: Frame, model: Model) -> Frame:
    """`box`, narrowed about its middle if it would stretch the shapes of `model`."""
    aspect, height, width = model.card.aspect_ratio, box.height, box.width
    most = _MAX_PADDED_STRETCH if model.card.is_padded else _MAX_STRETCH
    if not 1 / most < width / height / aspect < most:
        height, width = min(height, width / aspect), min(width, height * aspect)
    left, top = box.left + (box.width - width) / 2, box.top + (box.height - height) / 2
    return Frame(left, top, max(width, 1), max(height, 1), box.mirrored)


def usual_canvas(model: Model) -> tuple[int, int]:
    """The height and width of a canvas that suits the proportions of the model's shapes."""
    aspect = model.card.aspect_ratio
    wanted = _FRAME_SIDE * min(1, 1 / aspect), _FRAME_SIDE * min(1, aspect)
    sides = np.array(model.size) * np.rint(np.divide(wanted, model.size)).clip(min=1)
    height, width = (round((1 + 2 * _ROOM) * side) for side in sides.clip(min=_LEAST_CANVAS))
    return height, width
