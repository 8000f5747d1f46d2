"""A frozen layer as its model sees it: the skin in its pose, and where edits have opened that."""

from functools import lru_cache

import numpy as np

from shapebm.arrays import Floats
from shapebm.rigging.mending import PosedSkin
from shapebm.segments import distance_map, pixel_distance_map, rasterise
from shapebm_app.document.layer import Layer

_CONTRADICTION = 0.15  # the share of a model pixel by which paint must differ from the skin
_LEAST_REACH, _REACH = 0.05, 0.08  # of the grid's side: that of an edit at a Keep of 1, and of 1/2
_LOOSE_KEEP = 0.25  # below it, the whole shape begins to open
_GONE = 1.5  # model pixels from any bone

_posed_skin = lru_cache(maxsize=8)(PosedSkin)


def posed_skin(layer: Layer) -> PosedSkin | None:
    """None unless the layer has a model, and a base with a skin."""
    base = layer.base
    if layer.model is None or base is None or base.skin is None or layer.mask:
        return None
    return _posed_skin(layer.model, base.skin, base.pose, layer.frame)


def opened_zones(layer: Layer, posed: PosedSkin, paint: Floats) -> Floats | None:
    """How free each model pixel is to leave the skin, from 0 to 1; None if none is.

    It is free near paint that contradicts the skin, and near bones that were added or deleted.
    paint: the share of each pixel that has each label.
    """
    inside, grid, keep = posed.coarse.sum(axis=0), layer.grid, layer.base_strength
    edited = (paint[1:].sum(axis=0) > inside + _CONTRADICTION) | (
        paint[0] > 1 - inside + _CONTRADICTION
    )
    if layer.figure and layer.figure != posed.pose:
        sticks = layer.frame.to_grid(layer.figure.segments, grid)
        edited |= rasterise(sticks, grid) & (inside < _CONTRADICTION)
        if posed.pose:
            earlier = rasterise(layer.frame.to_grid(posed.pose.segments, grid), grid)
            edited |= earlier & (distance_map(sticks, grid) > _GONE)
    everywhere = max(1 - keep / _LOOSE_KEEP, 0)
    if not edited.any():
        return np.full(grid, everywhere, np.float32) if everywhere else None
    reach = max(grid) * (_LEAST_REACH + _REACH * (1 - keep) / max(keep, 1e-3))
    return np.asarray(
        (2 - pixel_distance_map(edited) / reach * 1.2).clip(everywhere, 1), np.float32
    )
