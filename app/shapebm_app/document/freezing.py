"""Turning the shape on show into a skin that follows its figure, and letting it go again."""

from dataclasses import replace
from functools import partial

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE, OFF, Frame, is_on
from shapebm.canvas.upsampler import trace_coverage
from shapebm.errors import ShapeBMError
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.binding import bind_shape
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import carry_figure
from shapebm.rigging.skin import Piece, piece_planes
from shapebm_app.document.base import FrozenBase, Key, Marks
from shapebm_app.document.layer import Layer
from shapebm_app.document.posed import opened_zones, posed_skin
from shapebm_app.document.rendering import repaired_mask, shape_of_layer, silhouette_of


def pieces_on_show(layer: Layer) -> list[Piece]:
    """The finished shape's outlines, by part."""
    if layer.mask:
        labels = repaired_mask(layer)
        planes = ((labels == part).astype(np.float32) for part in range(1, int(labels.max()) + 1))
        outlines = [trace_coverage(plane) for plane in planes]
    else:
        shape = silhouette_of(layer, "")
        outlines = [curves for _, curves in shape.layers] or [shape.curves]
    if not any(outlines):
        raise ShapeBMError("there is no shape yet")
    return [Piece(0, part, curves) for part, curves in enumerate(outlines) if curves]


def frozen_base(layer: Layer) -> FrozenBase:
    """A base of the shape on show. The layer's ink stays on top, and its paint stays as it is."""
    if layer.mask:  # whose pixels are its paint, so that a skin would add nothing
        return FrozenBase(shape_of_layer(layer).planes, layer.frame)
    return _bound(layer, layer.figure, pieces_on_show(replace(layer, ink=())), _carried(layer.base))


def settled(layer: Layer, figure: Figure | None = None) -> Layer:
    """`layer` with all that it shows in its skin, so that posing takes everything along.

    figure: the bones to bind to, if not its own.
    """
    figure, base, posed = layer.figure if figure is None else figure, layer.base, posed_skin(layer)
    has_paint = layer.has_paint and not layer.mask
    is_whole = posed is not None and figure == posed.pose == layer.figure and not layer.ink
    if posed and is_whole:
        is_whole = opened_zones(layer, posed, layer.frame.shares(layer.clamps, layer.grid)) is None
    if base and is_whole and not has_paint:
        return layer
    earlier = _carried(base)
    marks = Marks(
        earlier.paint + (_paint_outlines(layer.clamps) if has_paint else ()),
        earlier.ink + layer.ink,
    )
    if base and base.skin and is_whole and base.pose == base.skin.figure:
        base = replace(base, marks=marks)
    else:
        base = _bound(layer, figure, pieces_on_show(layer), marks)
    keys = tuple(_for_creature(key, layer.base, figure) for key in layer.keys)
    clamps = np.full_like(layer.clamps, FREE) if has_paint or layer.mask else layer.clamps
    layer = replace(layer, mask=None, object_box=None, cutout=None, cover=())
    return replace(layer, base=base, figure=figure, keys=keys, clamps=clamps, ink=())


def released(layer: Layer) -> Layer:
    """`layer` without its base, with the paint and ink of that where the pose has taken them."""
    marks, clamps, base = _carried(layer.base), layer.clamps, layer.base
    if marks.paint and base and base.skin:
        clamps, canvas = clamps.copy(), (clamps.shape[0], clamps.shape[1])
        whole = Frame(0, 0, *canvas[::-1])
        inside = piece_planes(base.skin.posed(base.pose), whole, canvas, 1)[0] > 0.5
        for code, curves in marks.paint:  # but none that would now cut a limb, or lie beside one
            is_apt = ~inside if code == OFF else inside
            clamps[(polygon_coverage(curves, canvas) > 0.5) & is_apt & (layer.clamps == FREE)] = (
                code
            )
    return replace(
        layer, base=None, keys=keys_apart(layer), clamps=clamps, ink=marks.ink + layer.ink
    )


def keys_apart(layer: Layer) -> tuple[Key, ...]:
    """The layer's keys, each with a shape of its own, so that they outlast its base."""
    return tuple(Key(key.figure, base_of_key(layer, key)) for key in layer.keys)


def base_of_key(layer: Layer, key: Key) -> FrozenBase | None:
    base = layer.base
    if key.base or not (base and base.skin and base.pose.bones == key.figure.bones):
        return key.base
    return replace(base, pose=key.figure)


def _bound(layer: Layer, figure: Figure, shape: list[Piece], marks: Marks) -> FrozenBase:
    base = layer.base
    has_limbs = base and base.skin and figure and base.pose == figure
    earlier = base.skin.posed(figure) if base and base.skin and has_limbs else ()
    blank = np.zeros((len(layer.parts), *layer.grid), np.float32)
    planes = layer.shape.planes if layer.shape else blank
    return FrozenBase(planes, layer.frame, bind_shape(shape, figure, earlier), figure, marks)


def _carried(base: FrozenBase | None) -> Marks:
    if not (base and base.skin and base.marks):
        return Marks()
    return base.marks.moved(partial(base.skin.carry, pose=base.pose))


def _paint_outlines(clamps: Labels) -> tuple[tuple[int, tuple[np.ndarray, ...]], ...]:
    codes = [OFF, *np.unique(clamps[is_on(clamps)]).tolist()]
    traced = ((code, trace_coverage((clamps == code).astype(np.float32))) for code in codes)
    return tuple(each for each in traced if each[1])


def _for_creature(key: Key, old: FrozenBase | None, figure: Figure) -> Key:
    """`key` for a layer whose skin now has the bones of `figure`."""
    if figure and key.figure.bones == figure.bones:
        return Key(key.figure)
    if key.base or not (old and old.pose and old.pose.bones == key.figure.bones):
        return key
    if not figure:
        return Key(key.figure, replace(old, pose=key.figure))
    return Key(carry_figure(figure, old.pose, key.figure))
