"""The framing network, which predicts a shape's bounding box from its stick figure.

It is small enough to run in NumPy on every move of the pointer.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Array, Floats, Points
from shapebm.networks.weights import FRAMING_WIDTHS, THUMBNAIL_SIDE, StickWeights
from shapebm.segments import distance_map

FRAME_ROOM = 0.02
"""The fraction of each side that is added around the predicted box, in case that is too small."""

_THUMBNAIL_MARGIN = 1  # pixel
_DEFAULT_MARGIN = 0.06  # times the figure's length; for a model without a framing network


class BoxPrediction(NamedTuple):
    """A shape's margins around its sticks: left, top, right, bottom, over the figure's length."""

    margins: Points  # [2, 4]: if the shape faces as the model's shapes do, and if it is mirrored
    mirrored_logit: float


def figure_bounds(segments: Points) -> tuple[Points, Points, float]:
    """The top left and bottom right of the figure's box, and its length: the longer side."""
    least, greatest = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    return least, greatest, max(float((greatest - least).max()), 1e-6)


def thumbnails(segments: Points) -> Floats:
    """The network's inputs: a blurred thumbnail of the figure, and its width and height.

    Returns two rows: one for the figure, and one for its mirror image.
    """
    least, greatest, length = figure_bounds(segments)
    scale = (THUMBNAIL_SIDE - 2 * _THUMBNAIL_MARGIN) / length
    centred = (segments - (least + greatest) / 2) * scale + THUMBNAIL_SIDE / 2
    thumbnail = np.exp(-0.5 * distance_map(centred, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)) ** 2) - 0.25
    extents = 4 * (greatest - least) / length - 3
    rows = [np.append(view, extents) for view in (thumbnail, thumbnail[:, ::-1])]
    return np.array(rows, np.float32)


def framing_outputs(weights: Mapping[str, Array], inputs: Array) -> Array:
    """Run the perceptron: for each row of `thumbnails`, four margins and a score for facing."""
    for depth in range(len(FRAMING_WIDTHS) - 1):
        if depth > 0:
            inputs = inputs.clip(min=0)  # ReLU
        inputs = inputs @ weights[f"framing.{depth}.weight"].T + weights[f"framing.{depth}.bias"]
    return inputs


def predict_box(weights: StickWeights | None, segments: Points) -> BoxPrediction:
    """Predict the box around sticks, [n, 2 ends, 2]; without `weights`, use default margins."""
    if weights is None:
        return BoxPrediction(np.full((2, 4), _DEFAULT_MARGIN), 0.0)
    usual, mirrored = framing_outputs(weights.arrays, thumbnails(segments)).astype(np.float64)
    # Mirroring swaps the left and right margins.
    margins = np.array([usual[:4], mirrored[[2, 1, 0, 3]]])
    return BoxPrediction(margins.clip(min=0), float(mirrored[4] - usual[4]))
