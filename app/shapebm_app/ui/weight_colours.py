"""Weights as colours: orange wants the shape, blue the ground, and zero is pale."""

from functools import cache

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm_app.ui.picture import colour_table

_ZERO = 127
_ABSENT = 255


def weight_levels(weights: Floats, reach: float) -> Labels:
    """Indices into `weight_colours`, whose ends are plus and minus `reach`. NaN is left blank."""
    levels = np.rint(_ZERO * (1 + (weights / reach).clip(-1, 1)))
    return np.asarray(np.nan_to_num(levels, nan=_ABSENT), np.uint8)


@cache
def weight_colours(see_through: bool = False) -> list[int]:
    """With `see_through`, weak weights fade out, for drawing over a shape."""
    from pyqtgraph import ColorMap  # late, as it takes a while to import

    stops = ["#123f7d", "#5b9bd8", "#f4f4f4", "#f0a04b", "#a34400"]
    if see_through:
        stops = ["#1f7fff", "#1f7fff", "#808080", "#ff8a00", "#ff8a00"]
    shades = colour_table(ColorMap([0, 0.27, 0.5, 0.73, 1], stops), 2 * _ZERO + 1)
    if see_through:
        alphas = np.abs(np.arange(len(shades)) / _ZERO - 1) * 170
        shades = [rgb & 0xFFFFFF | round(a) << 24 for rgb, a in zip(shades, alphas, strict=True)]
    return [*shades, 0]
