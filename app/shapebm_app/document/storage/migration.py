"""Convert documents of versions 1 to 5, which did not store their finished shapes.

Their layers hold the Boltzmann machine's coarse shape, and the paint, ink, skin or cutout that was
laid over it. This module reads those, and draws the finished shape once, exactly as those releases
did. So its constants must never change. Drawing the detail needs the model. A mask gets the pixels
that saving it would have written, ink becomes paint, and a frozen base becomes a rig.

docs/formats.md describes the current format. The old versions differ from it as follows.

Layout: before version 5 there is one layer, whose keys and members are at the top of the archive.
A pin has only its own shape, paint, sticks, ink and class, and shares the rest with the active
layer. A layer's `keys` are its timeline; `rigs.with_old_timelines` adds their timing.

Renamed keys: `model` is now `model_reference`, `steering` is `constraints`, `object_box` is `box`,
and `mask` is `source`.

Keys and members that no longer exist, by the version that introduced them:

1   `clamps.npy`: the paint, the size of the canvas. A mask's own pixels are paint too.
1   `probabilities.npy`: the machine's shape within the `frame`, float32 [1, labels, height, width].
1   `grid`: the model's height and width.
1   `pixels.npy`, `hidden.npy`, `top.npy`: the state of the Gibbs chain. They are not read.
2   `base`: a frozen shape. In version 5 it has the keys of a rig, and also the `paint` codes, their
    outlines `paint_curves` (with the points in `skin_paint.npy`) and the `ink` that were merged
    into it when it was frozen. Each key of the timeline has a `base` too.
2   `base_strength`: how firmly the frozen shape was kept, from 0 to 1. The editor called it Keep.
4   `detail_seed`: the seed of the detail network's noise.
4   `room`: the margin of the canvas. It is not read.
4   `ink`: strokes, each with a `kind` (`pen`, `eraser` or `smooth`), its `points` (x, y and
    radius), and whether it `tapers`.
5   `home`: the frame that the layer was moved to.
5   `cover`: the strokes of the cover brush, in the form of `ink`.
5   `cutout`: the segmentation of the photo, with its `corner`, its `frame`, and whether it `fits`
    the model. `cutout.npy` holds its uint8 labels, plus 128 where the object is hidden.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from shapebm.animation.clips import MAX_KEYS, Clip, Key
from shapebm.arrays import Curve, Flags, Floats, Labels
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.detail import beyond_canvas, detail_frame, known_from_paint
from shapebm.canvas.filling import fill_holes, fill_parts
from shapebm.canvas.frame import FREE, OFF, ON, is_on, labels_to_paint
from shapebm.canvas.ink import InkKind, InkStroke, lay_ink_over
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.detail import keep_whole, known_from_sticks
from shapebm.editing.raster import Raster
from shapebm.editing.rig import Rig
from shapebm.machines.geometry import MAX_SIDE
from shapebm.model import Model
from shapebm.networks.detail import FREEDOM, DetailNetwork
from shapebm.networks.raster import RasterNetwork
from shapebm.parts import MAX_PARTS
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.mending import FULL_SIDE, PosedSkin
from shapebm.rigging.skin import piece_planes
from shapebm.segmentation.segmenter import Cutout, paint_over
from shapebm.segments import distance_map, pixel_distance_map, rasterise
from shapebm.storage.retired import FORMERLY_WITHOUT_NETWORK, retired_network
from shapebm_app.document.layers.artwork import Artwork, to_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.layers.mask_object import (
    MaskObject,
    masks_among,
    with_occlusions_assigned,
)
from shapebm_app.document.storage import codecs, rigs, values
from shapebm_app.document.storage.archive import Archive, read_fields, require

_RENAMED = {"model": "model_reference", "steering": "constraints", "object_box": "box"}
_SHARED_WITH_PINS = "model", "grid", "parts", "detail", "base_strength", "name", "colour"
_MASK_SETTINGS = "box", "shape_weight", "frame_is_chosen"
_HIDDEN = 0x80  # added to a cutout's labels where the object is hidden

_SEED = values.whole_number_codec(0, math.inf, "seed")
_GRID_SIDE = values.whole_number_codec(1, MAX_SIDE, "grid")
_KEEP = values.number_codec(0, 1, "base")

_CONTRADICTION = 0.15  # paint contradicted a skin if they differed by this share of a model pixel
# As fractions of the grid's side: the reach of an edit at a Keep of 1, and how much it grew at 1/2.
_LEAST_REACH, _REACH = 0.05, 0.08
_LOOSE_KEEP = 0.25  # below this Keep, the whole shape was partly redrawn
_DELETED_BONE = 1.5  # model pixels; an old bone further than this from all bones counts as deleted

_Strokes = tuple[InkStroke, ...]


class _Base(NamedTuple):
    """A frozen shape, with the paint and ink that were merged into its skin when it was frozen."""

    rig: Rig
    paint: list[tuple[int, tuple[Curve, ...]]]  # each paint code, with the outlines of its area
    ink: _Strokes


class _Object(NamedTuple):
    """The extra data of a layer that was an object of a picture."""

    as_read: MaskObject  # with its box and its settings, and none of its edits
    cutout: Cutout | None  # the segmentation of the photo
    hidden: Flags | None  # the pixels that were hidden for that cutout


@dataclass(frozen=True, eq=False)
class _OldLayer:
    """A layer or a pin as it was stored."""

    layer: Artwork  # with the fields that version 6 still has, and no shape
    planes: Floats | None  # the machine's shape, [parts, height, width]
    grid: tuple[int, ...]  # the model's height and width
    detail_seed: int
    ink: _Strokes
    cover: _Strokes
    base: _Base | None
    keep: float  # how firmly the base was held, from 0 to 1
    was_moved: bool
    object: _Object | None


def read_old_contents(
    header: Any, archive: Archive, with_model: Callable[[Artwork], Artwork]
) -> tuple[list[Layer], list[Artwork]]:
    """Return the layers and the pins of an old document. `with_model` loads a layer's model."""
    stored = [(header, archive)]  # before version 5, there was one layer
    if archive.version == 5:
        stored = [(each, archive.below("layers", n)) for n, each in enumerate(header["layers"])]
    old_layers = [_read_layer(*each, with_model) for each in stored]
    layers = list(map(_convert, old_layers))
    objects = masks_among(layers)
    explained: dict[Layer, Layer] = dict(
        zip(objects, with_occlusions_assigned(objects), strict=True)
    )

    # A pin was drawn with the model, the settings and the source of the active layer.
    active, pins = header.get("active", 0), []
    active_header, _ = stored[active]
    shared = {key: value for key, value in active_header.items() if key in _SHARED_WITH_PINS}
    for number, pin_header in enumerate(header.get("pins", ())):
        pin = _read_layer(shared | pin_header, archive.below("pins", number), with_model)
        require(pin.planes is not None and pin.layer.canvas == layers[active].canvas, "pins")
        converted = _convert(replace(pin, object=old_layers[active].object))
        pins.append(replace(to_artwork(converted), model=None))
    return [explained.get(layer, layer) for layer in layers], pins


# Reading


def _read_layer(
    header: Any, archive: Archive, with_model: Callable[[Artwork], Artwork]
) -> _OldLayer:
    paint = archive.read_array("clamps", np.uint8, dimensions=2)
    require(all(0 < side <= MAX_CANVAS_SIDE for side in paint.shape), "canvas")
    require(bool((paint[paint != FREE] <= ON + MAX_PARTS).all()), "paint")
    archive = replace(archive, canvas=(paint.shape[0], paint.shape[1]))
    header = {"detail": False} | {_RENAMED.get(key, key): value for key, value in header.items()}
    layer = Artwork(
        shape=Silhouette("", archive.canvas[::-1], ()),
        paint=Raster.of(paint, FREE),
        clips=_read_clips(header.get("keys", ()), archive),
        **read_fields(codecs.COMMON_FIELDS, header, archive),
    )
    layer = with_model(layer)
    return _OldLayer(
        layer=layer,
        planes=_read_planes(archive),
        grid=tuple(_GRID_SIDE.read(side, archive) for side in header["grid"]),
        detail_seed=_SEED.read(header.get("detail_seed", 0), archive),
        ink=_read_strokes(header.get("ink", ())),
        cover=_read_strokes(header.get("cover", ())),
        base=_read_base(header.get("base"), archive),
        keep=_KEEP.read(header.get("base_strength", 0.4), archive),
        was_moved=bool(header.get("home")),
        object=_read_object(header, archive, layer) if header.get("mask") else None,
    )


def _read_planes(archive: Archive) -> Floats | None:
    if "probabilities.npy" not in archive:
        return None
    stored = archive.read_array("probabilities", np.float32, dimensions=4)
    require(all(0 < side <= MAX_SIDE for side in stored.shape), "shape")
    require(len(stored) == 1 and 1 < stored.shape[1] <= MAX_PARTS + 1, "shape")
    # probabilities from 0 to 1, allowing for rounding; this also rejects NaN
    require(bool((np.abs(stored - 0.5) <= 0.501).all()), "shape")
    return np.asarray(stored[0, 1:])


def _read_strokes(stored: Any) -> _Strokes:
    return tuple(map(InkStroke.from_json, stored))


def _read_base(stored: Any, archive: Archive) -> _Base | None:
    """Read a frozen shape. One from before version 5 had no skin, only a bias, and is dropped."""
    if stored is None or "pieces" not in stored:
        return None
    mirrored = codecs.read_frame(stored["frame"], archive).mirrored
    outlines = values.read_curves(stored["paint_curves"], archive, "skin_paint")
    require(all(code in range(ON + MAX_PARTS + 1) for code in stored["paint"]), "paint")
    return _Base(
        rig=replace(rigs.read_rig(stored, archive), mirrored=mirrored),
        paint=list(zip(stored["paint"], outlines, strict=True)),
        ink=_read_strokes(stored["ink"]),
    )


def _read_clips(stored: Any, archive: Archive) -> tuple[Clip, ...]:
    require(len(stored) <= MAX_KEYS, "keys")
    keys = []
    for number, each in enumerate(stored):
        base = _read_base(each["base"], archive.below("keys", number))
        keys.append(Key(values.read_figure(each["figure"], archive), base.rig if base else None))
    return (Clip(keys=tuple(keys)),) if keys else ()


def _read_object(header: Any, archive: Archive, like: Layer) -> _Object:
    settings = {name: codecs.MASK_FIELDS[name] for name in _MASK_SETTINGS}
    source = codecs.read_source(header["mask"], archive)
    as_read = MaskObject.of_source(source, like, **read_fields(settings, header, archive))
    if not (stored := header.get("cutout")):
        return _Object(as_read, None, None)
    codes, (left, top) = archive.read_array("cutout", np.uint8, dimensions=2), stored["corner"]
    labels, (height, width) = codes % _HIDDEN, codes.shape
    require(min(left, top) >= 0 and labels.max() <= MAX_PARTS, "cutout")
    region = slice(top, top + height), slice(left, left + width)
    hidden = np.zeros(like.canvas, bool)
    hidden[region] = codes >= _HIDDEN
    frame = codecs.read_frame(stored["frame"], archive)
    return _Object(as_read, Cutout(region, labels, frame, bool(stored["fits"])), hidden)


# Artwork


def _convert(old: _OldLayer) -> Layer:
    return _to_mask(old, old.object) if old.object else _to_artwork(old)


def _to_artwork(old: _OldLayer) -> Artwork:
    layer, rig = old.layer, None
    if old.base:
        drawn, was_redrawn = _draw_frozen_shape(old, old.base.rig)
        is_edited = bool(was_redrawn or layer.paint or old.ink) or layer.figure != old.base.rig.pose
        rig = replace(old.base.rig, is_stale=is_edited, mirrored=layer.frame.mirrored)
    elif old.planes is not None:
        drawn = _draw_shape(old, old.planes, layer.paint.array, fits_canvas=not old.was_moved)
    else:  # it was saved before its first sample
        return replace(layer, is_draft=True)
    shape = Silhouette.on_canvas(
        "", drawn.planes, drawn.frame, layer.paint.array, layer.parts, old.ink
    )
    paint = _all_paint(old)
    is_draft = not (rig or layer.clips or paint or layer.figure or old.ink)
    layer = replace(layer, shape=shape, paint=paint, rig=rig, is_draft=is_draft)
    return replace(layer, facing_is_known=True).without_contradicted_paint()


def _all_paint(old: _OldLayer) -> Raster:
    """Return the layer's paint merged with its skin's, and with its ink so that edits keep it."""
    own = old.layer.paint.array
    paint, ink = own.copy(), old.ink
    if old.base:
        to_pose = partial(old.base.rig.skin.carry, pose=old.base.rig.pose)
        for code, curves in old.base.paint:
            inside = polygon_coverage(list(map(to_pose, curves)), old.layer.canvas) > 0.5
            paint[inside & (own == FREE)] = code
        ink = (*(stroke.moved(to_pose) for stroke in old.base.ink), *ink)
    if strokes := [stroke for stroke in ink if stroke.kind is not InkKind.SMOOTH]:
        inked = lay_ink_over(np.full(paint.shape, 0.5, np.float32), strokes)
        paint[inked > 0.5], paint[inked < 0.5] = ON, OFF
    return Raster.of(paint, FREE)


def _draw_shape(old: _OldLayer, planes: Floats, paint: Labels, fits_canvas: bool) -> Upsampler:
    """Draw the machine's shape, with detail if that was on.

    If `fits_canvas`, the detail may not extend beyond the canvas.
    """
    layer, model, network = old.layer, old.layer.model, _detail_network(old)
    if not (model and network):
        return Upsampler(planes, layer.frame)
    known = _known_pixels(layer, model, planes, paint)
    if fits_canvas:
        known[beyond_canvas(layer.canvas, layer.frame, model.size) > 0] = -1
    return Upsampler(
        _draw_detail(old, network, planes, known), detail_frame(layer.frame, model.size)
    )


def _draw_frozen_shape(old: _OldLayer, rig: Rig) -> tuple[Upsampler, bool]:
    """Draw the posed skin. Also return whether later edits had let the model redraw part of it."""
    layer, model, network = old.layer, old.layer.model, _detail_network(old)
    if model is None:
        height, width = old.grid
        frame, size = detail_frame(layer.frame, (height, width)), (FULL_SIDE, FULL_SIDE)
        return Upsampler(piece_planes(rig.pieces, frame, size, len(layer.parts)), frame), False
    posed, planes, redrawn = PosedSkin(model, rig.skin, rig.pose, layer.frame), old.planes, None
    if planes is None or planes.shape != posed.coarse.shape:
        planes = posed.coarse
    opened = _freedom_from_skin(layer, posed, old.keep)
    if network and opened is not None:
        from_skin = posed.known(opened)
        from_edits = _known_pixels(layer, model, planes, layer.paint.array)
        known = np.where(from_skin == 0, from_edits, from_skin)
        redrawn = _draw_detail(old, network, planes, known).sum(axis=0)
    elif network and posed.broken.any():
        redrawn = posed.mend_joints(network, planes)
    return posed.finished(planes, redrawn, opened), opened is not None


def _freedom_from_skin(layer: Layer, posed: PosedSkin, keep: float) -> Floats | None:
    """Return how freely each model pixel could differ from the skin, from 0 to 1.

    Pixels were free near paint that contradicted the skin, and near bones that were added or
    deleted. Returns None if no pixel was free.
    """
    inside, grid = posed.coarse.sum(axis=0), posed.model.size
    off, on = layer.frame.shares(layer.paint.array, grid)
    edited = (on > inside + _CONTRADICTION) | (off > 1 - inside + _CONTRADICTION)
    if layer.figure and layer.figure != posed.pose:
        sticks = layer.frame.to_grid(layer.figure.segments, grid)
        edited |= rasterise(sticks, grid) & (inside < _CONTRADICTION)
        if posed.pose:
            earlier = rasterise(layer.frame.to_grid(posed.pose.segments, grid), grid)
            edited |= earlier & (distance_map(sticks, grid) > _DELETED_BONE)
    everywhere = max(1 - keep / _LOOSE_KEEP, 0)
    if not edited.any():
        return np.full(grid, everywhere, np.float32) if everywhere else None
    reach = max(grid) * (_LEAST_REACH + _REACH * (1 - keep) / max(keep, 1e-3))
    zones = (2 - pixel_distance_map(edited) / reach * 1.2).clip(everywhere, 1)
    return np.asarray(zones, np.float32)


def _detail_network(old: _OldLayer) -> DetailNetwork | None:
    """Return the network that the old release used, or None if it drew this shape without one."""
    model, planes = old.layer.model, old.planes
    if not (old.layer.detail and model and model.detail) or planes is None:
        return None
    if planes.shape != model.mean_shape[1:].shape:
        return None
    if old.layer.model_reference.source in FORMERLY_WITHOUT_NETWORK:
        return None
    retired = retired_network(old.layer.model_reference.source)
    return RasterNetwork(retired) if retired else model.detail_network()


def _known_pixels(layer: Layer, model: Model, planes: Floats, paint: Labels) -> Floats:
    """Return the detailed pixels that the paint and sticks fixed: 1 on, -1 off, and 0 free."""
    known = known_from_paint(paint, layer.frame, model.size)
    if not layer.figure:
        return known
    sticks = known_from_sticks(layer.frame.to_grid(layer.figure.segments, model.size), planes)
    return np.where(known == 0, sticks, known)


def _draw_detail(old: _OldLayer, network: DetailNetwork, planes: Floats, known: Floats) -> Floats:
    freedom = network.close_freedom if old.layer.figure else FREEDOM
    return network.draw(planes, known, old.detail_seed, freedom, partial(keep_whole, planes))


# Masks


def _to_mask(old: _OldLayer, stored: _Object) -> MaskObject:
    layer, cutout, paint = stored.as_read, stored.cutout, old.layer.paint.array
    source, covered = layer.source, _covered_pixels(old.cover, layer.covered.array)
    is_free, is_from_file = paint == FREE, not (layer.box or source.is_new)
    if layer.box:
        is_map = len(layer.parts) > 1 and cutout is not None and cutout.labels.max() > 1
    else:
        is_map = source.is_map_of(layer.parts)

    # `decided` combines the paint and the photo's segmentation. The model filled its free pixels.
    if cutout:
        left_free = stored.hidden if cutout.fits and layer.shape_weight > 0 else None
        found = cutout.as_paint(layer.canvas, left_free, len(layer.parts) if is_map else 1)
        decided = paint_over(found, paint)
    elif is_from_file:
        decided = paint
    else:
        is_off = is_free if layer.box else is_free & ~covered
        decided = np.where(is_off, np.uint8(OFF), paint)

    if is_from_file:  # the file's own pixels were stored as paint too
        as_read = labels_to_paint(source.pixels.array, 1 if source.labels is None else MAX_PARTS)
        paint = np.where(paint == as_read, np.uint8(FREE), paint)
        layer = replace(layer, freed=Raster.of(is_free & ~covered))
    return replace(
        layer,
        **{name: getattr(old.layer, name) for name in codecs.COMMON_FIELDS},
        shape=Raster.of(_fill_mask(old, decided, is_map)),
        paint=Raster.of(paint, FREE),
        covered=Raster.of(covered),
        fits=cutout is None or cutout.fits,
    )


def _fill_mask(old: _OldLayer, decided: Labels, is_map: bool) -> Labels:
    """Return the labels of `decided`, taking free pixels and missing parts from the machine."""
    needs_model = decided.max() == FREE or (is_map and (decided == ON).any())
    if old.planes is None or not needs_model:
        labels = np.where(decided > ON, decided - ON, decided)
        return np.where(is_on(decided), labels, 0).astype(np.uint8)
    drawn = [_draw_shape(old, old.planes, decided, fits_canvas=False)]
    return fill_parts(decided, drawn) if is_map else fill_holes(decided, drawn).view(np.uint8)


def _covered_pixels(strokes: _Strokes, in_file: Labels) -> Flags:
    """Return the file's hidden pixels, after the strokes of the cover brush and its eraser."""
    image = Image.fromarray(in_file).copy()
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        path, radius = [point[:2] for point in stroke.points], stroke.points[0][2]
        value = 0 if stroke.kind is InkKind.ERASER else 1
        draw.line(path, value, round(2 * radius))
        for point in path:
            draw.circle(point, radius, value)
    return np.asarray(image).astype(bool)
