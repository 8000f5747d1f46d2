"""Fitting the model's frame to a stick figure, wherever and however large it is drawn."""

from collections.abc import Sequence

import numpy as np

from shapebm.arrays import Points
from shapebm.canvas.frame import Frame
from shapebm.networks.framing import FRAME_ROOM, bounds, predict_box
from shapebm.networks.weights import StickWeights

_MIN_SIDE = 0.25  # of the longer one
_MIN_PIXELS = 16
_RELUCTANCE_TO_TURN = 1.0  # logits


def fit_frame(
    weights: StickWeights | None,
    segments: Points,
    canvas: tuple[int, ...],
    mirrored: bool = False,
    may_turn: bool = True,
    also_around: Sequence[Points] = (),
) -> Frame:
    """The likely bounding box, within the canvas, of the shape whose sticks are `segments`.

    It stays `mirrored` or not, unless it `may_turn` and the figure clearly faces the other way.
    """
    margins, mirrored_logit = predict_box(weights, segments)
    if may_turn and abs(mirrored_logit) > _RELUCTANCE_TO_TURN:
        mirrored = mirrored_logit > 0
    least, greatest, length = bounds(segments)
    before, after = length * margins[int(mirrored)].reshape(2, 2)
    least, greatest = least - before, greatest + after
    room = FRAME_ROOM * (greatest - least)
    return frame_around([least - room, greatest + room, *also_around], canvas, mirrored)


def frame_around(points: Sequence[Points], canvas: tuple[int, ...], mirrored: bool) -> Frame:
    """The box of all `points`, cut to the canvas, and widened if it is a mere sliver."""
    limit = np.array(canvas[::-1], np.float64)
    together = np.concatenate([some.reshape(-1, 2) for some in points]).clip(0, limit)
    least, greatest = together.min(axis=0), together.max(axis=0)
    sides = greatest - least
    sides = sides.clip(min=max(_MIN_SIDE * sides.max(), _MIN_PIXELS)).clip(max=limit)
    left, top = ((least + greatest - sides) / 2).clip(0, limit - sides).tolist()
    width, height = sides.tolist()
    return Frame(left, top, width, height, mirrored)
