"""The detail network's picture on a canvas: its frame, its paint, and fast updates to it."""

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import Frame
from shapebm.networks.detail import MARGIN, detail_scale, detail_size, upsample_linear

_UNCHANGED, _CHANGED = 0.25, 0.55  # differences of probability, between which detail fades out
_SHARPNESS = 3.0  # an enlarged edge is this many times softer than a detailed one


def detail_frame(frame: Frame, grid: tuple[int, int]) -> Frame:
    """The box of the detailed picture, with its margins, around the machine's `frame`."""
    corners = (np.array([(0, 0), detail_size(grid)[::-1]]) - MARGIN) / detail_scale(grid)
    least, greatest = np.sort(frame.to_canvas(corners, grid), axis=0)
    (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
    return Frame(left, top, width, height, frame.mirrored)


def known_from_paint(clamps: Labels, frame: Frame, grid: tuple[int, int]) -> Floats:
    """The pixels of a detailed shape that paint fixes: -1 for off, 1 for on, and 0 for free."""
    off, on = detail_frame(frame, grid).shares(clamps, detail_size(grid))
    return np.asarray(on - off, np.float32)


def beyond_canvas(canvas: tuple[int, ...], frame: Frame, grid: tuple[int, int]) -> Floats:
    """1 at the pixels of a detailed shape that do not lie wholly on the canvas, and else 0."""
    size = canvas[0], canvas[1]
    rows, columns = detail_frame(frame, grid).weights(detail_size(grid), size)
    return np.asarray(np.outer(rows.sum(axis=1), columns.sum(axis=1)) < 0.999, np.float32)


def update_changed_detail(fine: Floats, drawn_from: Floats, coarse: Floats) -> Floats:
    """Update the detailed silhouette `fine` where the machine's shape has changed.

    This takes a hundredth of the detail network's time, and unchanged parts stay sharp.
    drawn_from: the machine's shape from which `fine` was drawn.
    coarse: the machine's shape now.
    """
    change = np.abs(coarse - drawn_from)
    if change.max() <= _UNCHANGED:
        return fine
    change = ((change - _UNCHANGED) / (_CHANGED - _UNCHANGED)).clip(0, 1)
    # The network moves an outline by up to two pixels of the grid, so the change reaches as far.
    padded = np.pad(change, 1)
    rows = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    change = np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1])
    weight, shape = upsample_linear(np.stack([2 * change, coarse]))
    shape = (0.5 + _SHARPNESS * (shape - 0.46)).clip(0, 1)
    return np.asarray(fine + weight.clip(max=1) * (shape - fine), np.float32)
