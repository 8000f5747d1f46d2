"""From a layer to its finished shape: the machine's, then the detail, the paint and the ink.

The canvas, the cards, exports and repairs all draw with this, on any thread.
"""

import threading
from functools import lru_cache, partial

import numpy as np

from shapebm.arrays import Floats
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.detail import beyond_canvas, detail_frame, known_from_paint
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.detail import STICK_FREEDOM, keep_whole, known_from_sticks
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.networks.detail import FREEDOM, DetailNetwork, detail_size
from shapebm_app.document.layer import Layer

_NETWORK_IN_USE = threading.Lock()


def shape_of_layer(layer: Layer) -> ChainSnapshot:
    if layer.shape is None:
        raise ShapeBMError("the document has no shape yet")
    return layer.shape


def drawn_shape(layer: Layer, planes: Floats | None = None) -> Upsampler:
    """The layer's shape, or `planes` in its place, in detail if that is on. Without any ink."""
    planes = shape_of_layer(layer).planes if planes is None else planes
    if not (layer.model and layer.shows_detail):
        return Upsampler(planes, layer.frame)
    model, frame, grid = layer.model, layer.frame, layer.model.size
    known = known_from_paint(layer.clamps, frame, grid)
    if layer.figure:  # paint lies on top of the sticks
        sticks = known_from_sticks(frame.to_grid(layer.figure.segments, grid), planes)
        known = np.where(known == 0, sticks, known)
    if layer.mask is None:  # so that the shape ends before the canvas does, and is not cut
        known = np.where(beyond_canvas(layer.clamps.shape, frame, grid), np.float32(-1), known)
    freedom = STICK_FREEDOM if layer.figure else FREEDOM
    with _NETWORK_IN_USE:
        fine = _detail(model, planes.tobytes(), known.tobytes(), layer.detail_seed, freedom)
    return Upsampler(fine, detail_frame(frame, grid))


def silhouette_of(layer: Layer, name: str, planes: Floats | None = None) -> Silhouette:
    """The finished curves of the layer's shape, or of `planes` in its place."""
    shape = drawn_shape(layer, planes)
    return Silhouette.on_canvas(
        name, shape.planes, shape.frame, layer.clamps, layer.parts, layer.ink
    )


@lru_cache(maxsize=32)
def _detail(model: Model, coarse: bytes, known: bytes, seed: int, freedom: float) -> Floats:
    """Remembered, so that adopting an alternative, undoing and exporting need not draw again."""
    planes = np.frombuffer(coarse, np.float32).reshape(-1, *model.size)
    fixed = np.frombuffer(known, np.float32).reshape(detail_size(model.size))
    return _network(model).draw(planes, fixed, seed, freedom, partial(keep_whole, planes))


@lru_cache(maxsize=1)
def _network(model: Model) -> DetailNetwork:
    assert model.detail
    return DetailNetwork(model.detail)
