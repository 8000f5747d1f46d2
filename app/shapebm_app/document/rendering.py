"""From a layer to its finished shape: the machine's, then the detail, the paint and the ink.

The canvas, the cards, exports and repairs all draw with this, on any thread.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from shapebm.arrays import Floats, Labels, Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.detail import beyond_canvas, detail_frame, known_from_paint
from shapebm.canvas.filling import fill_holes, fill_parts
from shapebm.canvas.frame import FREE, ON
from shapebm.canvas.upsampler import Upsampler, oriented
from shapebm.completion.detail import STICK_FREEDOM, keep_whole, known_from_sticks
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.networks.detail import FREEDOM, DetailNetwork, detail_size
from shapebm.rigging.figure import Figure
from shapebm.rigging.mending import FULL_SIDE, PosedSkin
from shapebm.rigging.skin import Piece, piece_planes
from shapebm_app.document.document import Document
from shapebm_app.document.layer import Layer
from shapebm_app.document.posed import opened_zones, posed_skin

_NETWORK_IN_USE = threading.Lock()


def shape_of_layer(layer: Layer) -> ChainSnapshot:
    if layer.shape is None:
        raise ShapeBMError("the document has no shape yet")
    return layer.shape


def drawn_shape(layer: Layer, planes: Floats | None = None, side: int = FULL_SIDE) -> Upsampler:
    """The layer's shape, or `planes` in its place, in detail if that is on. Without any ink.

    side: the pixels in which a frozen shape is finished.
    """
    if posed := posed_skin(layer):
        return _drawn_skin(layer, posed, planes, side)
    if layer.model is None and layer.base and layer.base.skin:  # its model has gone
        pieces, frame = (
            layer.base.skin.posed(layer.base.pose),
            detail_frame(layer.frame, layer.grid),
        )
        return Upsampler(piece_planes(pieces, frame, (side, side), len(layer.parts)), frame)
    planes = shape_of_layer(layer).planes if planes is None else planes
    if not (layer.model and layer.shows_detail):
        return Upsampler(planes, layer.frame)
    known = _known(layer, layer.model, planes)
    if layer.mask is None and not layer.home:  # so that it ends before the canvas, and is not cut
        known[beyond_canvas(layer.canvas, layer.frame, layer.model.size) > 0] = -1
    return Upsampler(_in_detail(layer, planes, known), detail_frame(layer.frame, layer.model.size))


def _drawn_skin(layer: Layer, posed: PosedSkin, planes: Floats | None, side: int) -> Upsampler:
    if planes is None:
        fits = layer.shape and layer.shape.planes.shape == posed.coarse.shape
        planes = layer.shape.planes if layer.shape and fits else posed.coarse
    opened = opened_zones(layer, posed, layer.frame.shares(layer.clamps, layer.grid))
    redrawn = None
    if layer.shows_detail and opened is not None:
        drawn, kept = _known(layer, posed.model, planes), posed.known(opened)
        redrawn = _in_detail(layer, planes, np.where(kept == 0, drawn, kept)).sum(axis=0)
    elif layer.shows_detail and posed.broken.any():
        with _NETWORK_IN_USE:
            redrawn = posed.mend_joints(_network(posed.model), planes)
    return posed.finished(planes, redrawn, opened, side)


def _known(layer: Layer, model: Model, planes: Floats) -> Floats:
    """What the paint and the sticks fix of a detailed shape. Paint lies on top."""
    known = known_from_paint(layer.held, layer.frame, model.size)
    if not layer.figure:
        return known
    sticks = known_from_sticks(layer.frame.to_grid(layer.figure.segments, model.size), planes)
    return np.where(known == 0, sticks, known)


def _in_detail(layer: Layer, planes: Floats, known: Floats) -> Floats:
    freedom = STICK_FREEDOM if layer.figure else FREEDOM
    with _NETWORK_IN_USE:
        return _detail(layer.model, planes.tobytes(), known.tobytes(), layer.detail_seed, freedom)


def silhouette_of(layer: Layer, name: str, planes: Floats | None = None) -> Silhouette:
    """The finished curves of the layer's shape, or of `planes` in its place."""
    return finish(layer, name, drawn_shape(layer, planes))


def finish(layer: Layer, name: str, shape: Upsampler) -> Silhouette:
    """The curves of a `drawn_shape`, under the layer's paint and ink."""
    return Silhouette.on_canvas(name, shape.planes, shape.frame, layer.held, layer.parts, layer.ink)


def repaired_mask(layer: Layer) -> Labels:
    """The mask at full size, with its freed pixels filled from the shape on show.

    It holds 0 and 1, or for a map of parts their numbers.
    """
    clamps = layer.held
    if clamps.max() != FREE and not (layer.is_part_map and layer.shape and (clamps == ON).any()):
        return (
            np.asarray(clamps - (clamps > ON), np.uint8) if layer.is_part_map else np.sign(clamps)
        )
    if layer.shape is None:
        raise ShapeBMError("the freed pixels have no completion yet")
    if layer.is_part_map:
        return fill_parts(clamps, [drawn_shape(layer)])
    return fill_holes(clamps, [drawn_shape(layer)]).view(np.uint8)


def quick_silhouette(layer: Layer) -> Silhouette:
    """A likeness of the layer's shape that takes a millisecond: without detail, paint or ink."""
    if layer.base and layer.base.skin:
        return skin_outline(layer, layer.base.skin.posed(layer.base.pose))
    curves = oriented(Upsampler(layer.shape.planes, layer.frame).outlines(2)) if layer.shape else ()
    return Silhouette("", (layer.canvas[1], layer.canvas[0]), curves)


def skin_outline(layer: Layer, pieces: Sequence[Piece]) -> Silhouette:
    """A scene of the pieces of a skin, just as they overlap."""
    size, parts = (layer.canvas[1], layer.canvas[0]), layer.parts
    colours = [part.colour for part in parts] if len(parts) > 1 else [""]
    members = [
        Silhouette("", size, p.curves, colour=colours[p.part % len(colours)]) for p in pieces
    ]
    return Silhouette.scene("", members)


def corners_of(layer: Layer) -> Points:
    """The least and the greatest corner of the layer's shape."""
    shape = quick_silhouette(layer)
    return shape.corners if shape.curves else layer.frame.corners


def scene(name: str, layers: Sequence[Layer], shapes: Sequence[Silhouette]) -> Silhouette:
    """The `shapes` of `layers` as one picture, each in its layer's colour and under its name."""
    pairs = zip(layers, shapes, strict=True)
    members = [replace(shape, name=layer.title, colour=layer.colour) for layer, shape in pairs]
    return Silhouette.scene(name, members) if len(members) > 1 else replace(members[0], name=name)


def scene_of(document: Document, name: str) -> Silhouette:
    """All visible layers, finished."""
    if not (layers := [layer for layer in document.layers if layer.is_visible]):
        raise ShapeBMError("every layer is hidden")
    return scene(name, layers, [silhouette_of(layer, name) for layer in layers])


def bare(layer: Layer) -> Layer:
    """`layer` without its paint, sticks, ink and base, which would not fit another shape."""
    return replace(
        layer, clamps=np.full_like(layer.clamps, FREE), figure=Figure(), ink=(), base=None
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
