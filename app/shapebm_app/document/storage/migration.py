"""Converting the layers of documents of versions 1 to 5, which did not store their shapes.

Such a layer holds the machine's coarse shape and what was laid over it. Its finished shape is
drawn here once, just as those releases drew it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from shapebm.arrays import Flags, Floats, Labels
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.detail import beyond_canvas, detail_frame, known_from_paint
from shapebm.canvas.filling import fill_holes, fill_parts
from shapebm.canvas.frame import FREE, OFF, ON, Frame, is_on, labels_to_paint
from shapebm.canvas.ink import InkKind, InkStroke, lay_ink_over
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.detail import STICK_FREEDOM, keep_whole, known_from_sticks
from shapebm.editing.raster import Raster
from shapebm.machines.geometry import MAX_SIDE
from shapebm.model import Model
from shapebm.networks.detail import FREEDOM, DetailNetwork
from shapebm.parts import MAX_PARTS
from shapebm.rasterising import polygon_coverage
from shapebm.rigging.mending import FULL_SIDE, PosedSkin
from shapebm.rigging.skin import piece_planes
from shapebm.segmentation.segmenter import Cutout, paint_over
from shapebm.segments import distance_map, pixel_distance_map, rasterise
from shapebm_app.document.layers.artwork import Artwork, to_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.rig import MAX_KEYS, Key, Rig
from shapebm_app.document.storage import codecs
from shapebm_app.document.storage.archive import Archive, read_fields, require

_RENAMED = {"model": "model_reference", "steering": "constraints", "object_box": "box"}
_PINNED = "frame", "figure", "build", "base", "steering", "detail_seed", "ink", "home", "cover"
_HIDDEN = 0x80  # added to a cutout's labels

_CONTRADICTION = 0.15  # the share of a model pixel by which paint had to differ from a skin
_LEAST_REACH, _REACH = 0.05, 0.08  # of the grid's side: that of an edit at a Keep of 1, and of 1/2
_LOOSE_KEEP = 0.25  # below it, the whole shape began to open
_GONE = 1.5  # model pixels from any bone


def read_old_layer(header: Any, archive: Archive) -> "OldLayer":
    """The layer in `archive`, as yet without its shape and its model."""
    clamps = archive.read_array("clamps", np.uint8, dimensions=2)
    require(all(0 < side <= MAX_CANVAS_SIDE for side in clamps.shape), "canvas")
    require(bool((clamps[clamps != FREE] <= ON + MAX_PARTS).all()), "paint")
    archive = replace(archive, canvas=(clamps.shape[0], clamps.shape[1]))
    header = {"detail": False} | {_RENAMED.get(key, key): value for key, value in header.items()}
    layer = Artwork(
        shape=Silhouette("", archive.canvas[::-1], ()),
        paint=Raster.of(clamps, FREE),
        **read_fields(codecs.LAYER_FIELDS, header, archive),
    )
    planes = None
    if "probabilities.npy" in archive:
        stored = archive.read_array("probabilities", np.float32, dimensions=4)
        require(all(0 < side <= MAX_SIDE for side in stored.shape), "shape")
        require(len(stored) == 1 and 1 < stored.shape[1] <= MAX_PARTS + 1, "shape")
        require(bool((np.abs(stored - 0.5) <= 0.501).all()), "shape")
        planes = stored[0, 1:]
    return OldLayer(layer, planes, header, archive, archive)


@dataclass(frozen=True, eq=False)
class OldLayer:
    """A layer as it was stored."""

    layer: Artwork  # with the fields that have not changed
    planes: Floats | None  # the machine's shape, [parts, height, width]
    header: dict[str, Any]
    archive: Archive
    mask_archive: Archive  # for a pin, that of the layer whose mask it is of

    def pin(self, header: Any, archive: Archive) -> Artwork:
        """A pin, which was shown with the model and the other settings of this layer."""
        pinned = {_RENAMED.get(key, key) for key in _PINNED} | {"keys"}
        shared = {key: value for key, value in self.header.items() if key not in pinned}
        old = read_old_layer(shared | header, archive)
        require(old.planes is not None and old.layer.canvas == self.layer.canvas, "pins")
        layer = replace(old.layer, model=self.layer.model, parts=self.layer.parts)
        old = replace(old, layer=layer, mask_archive=self.mask_archive)
        return replace(to_artwork(old.converted()), model=None)

    def converted(self) -> Layer:
        return self._as_mask() if self.header.get("mask") else self._as_artwork()

    def _as_artwork(self) -> Artwork:
        layer, base = self.layer, self.header.get("base")
        rig, keys = _read_base(base, self.archive), self._keys()
        if self.planes is None and rig is None:
            return replace(layer, keys=keys, is_draft=True)
        ink, opened = _read_strokes(self.header.get("ink", ())), None
        if rig and layer.model:
            drawn, opened = self._drawn_skin(
                PosedSkin(layer.model, rig.skin, rig.pose, layer.frame)
            )
        elif rig:
            grid = codecs.whole_number_codec(1, MAX_SIDE, "grid")
            height, width = (grid.read(side, self.archive) for side in self.header["grid"])
            frame, size = detail_frame(layer.frame, (height, width)), (FULL_SIDE, FULL_SIDE)
            drawn = Upsampler(piece_planes(rig.pieces, frame, size, len(layer.parts)), frame)
        else:
            drawn = self._drawn(layer.paint.array, ends_on_canvas=not self.header.get("home"))
        shape = Silhouette.on_canvas(
            "", drawn.planes, drawn.frame, layer.paint.array, layer.parts, ink
        )
        paint = layer.paint.array.copy()
        if rig:
            is_edited = bool(layer.paint or ink) or opened is not None or layer.figure != rig.pose
            rig = replace(rig, is_stale=is_edited, mirrored=layer.frame.mirrored)
            ink = (*self._take_marks(rig, paint), *ink)
        _add_ink(paint, ink)
        is_draft = not (base or keys or (paint != FREE).any() or layer.figure)
        converted = replace(
            layer, shape=shape, paint=Raster.of(paint, FREE), rig=rig, keys=keys, is_draft=is_draft
        )
        return converted.without_broken_paint()

    def _keys(self) -> tuple[Key, ...]:
        stored, figure = self.header.get("keys", ()), codecs.LAYER_FIELDS["figure"]
        require(len(stored) <= MAX_KEYS, "keys")
        archives = (self.archive.below("keys", number) for number in range(len(stored)))
        return tuple(
            Key(figure.read(each["figure"], archive), _read_base(each["base"], archive))
            for each, archive in zip(stored, archives, strict=True)
        )

    def _take_marks(self, rig: Rig, paint: Labels) -> list[InkStroke]:
        """Add to `paint` what freezing had made part of the skin, and return such ink."""
        base, carry = self.header["base"], partial(rig.skin.carry, pose=rig.pose)
        outlines = codecs.read_curves(base["paint_curves"], self.archive, "skin_paint")
        for code, curves in zip(base["paint"], outlines, strict=True):
            require(code in range(ON + MAX_PARTS + 1), "paint")
            inside = polygon_coverage(list(map(carry, curves)), self.layer.canvas) > 0.5
            paint[inside & (self.layer.paint.array == FREE)] = code
        return [stroke.moved(carry) for stroke in _read_strokes(base["ink"])]

    def _as_mask(self) -> MaskObject:
        header, archive, clamps = self.header, self.mask_archive, self.layer.paint.array
        source = codecs.MASK_FIELDS["source"].read(header["mask"], archive)
        names = "box", "shape_weight", "frame_is_chosen"
        values = read_fields({name: codecs.MASK_FIELDS[name] for name in names}, header, archive)
        kept = {name: getattr(self.layer, name) for name in (*codecs.LAYER_FIELDS, "model")}
        layer = replace(MaskObject.of_source(source, self.layer), **kept, **values)
        marks = _cover_marks(_read_strokes(header.get("cover", ())), layer.canvas)
        covered = (marks == 1) | ((layer.covered.array != 0) & (marks == 0))

        is_found = bool(layer.box or source.is_new)
        cutout, hidden = self._cutout()
        is_map = source.is_map_of(layer.parts)
        if layer.box:
            is_map = len(layer.parts) > 1 and cutout is not None and cutout.labels.max() > 1
        if cutout:
            freed = hidden if cutout.fits and layer.shape_weight > 0 else None
            found = cutout.as_paint(layer.canvas, freed, len(layer.parts) if is_map else 1)
            held = paint_over(found, clamps)
        elif is_found:
            is_ground = (clamps == FREE) if layer.box else (clamps == FREE) & ~covered
            held = np.where(is_ground, np.uint8(OFF), clamps)
        else:
            held = clamps

        # The file's own pixels were stored as paint too.
        as_read = labels_to_paint(source.pixels.array, 1 if source.labels is None else MAX_PARTS)
        paint = clamps if is_found else np.where(clamps == as_read, np.uint8(FREE), clamps)
        return replace(
            layer,
            shape=Raster.of(self._filled(held, is_map)),
            paint=Raster.of(paint, FREE),
            covered=Raster.of(covered),
            freed=Raster(layer.canvas) if is_found else Raster.of((clamps == FREE) & ~covered),
            fits=cutout is None or cutout.fits,
        )

    def _cutout(self) -> tuple[Cutout | None, Flags | None]:
        """What the photo had said of the object, and the pixels that were hidden then."""
        if not (stored := self.header.get("cutout")):
            return None, None
        codes, (left, top) = self.mask_archive.read_array("cutout", np.uint8, 2), stored["corner"]
        labels, region = (
            codes % _HIDDEN,
            np.s_[top : top + len(codes), left : left + codes.shape[1]],
        )
        require(min(left, top) >= 0 and labels.max() <= MAX_PARTS, "cutout")
        hidden = np.zeros(self.layer.canvas, bool)
        hidden[region] = codes >= _HIDDEN
        return Cutout(region, labels, Frame(**stored["frame"]), bool(stored["fits"])), hidden

    def _filled(self, held: Labels, is_map: bool) -> Labels:
        """The mask, with its free pixels filled from the machine's shape."""
        has_unnamed_parts = is_map and (held == ON).any()
        if self.planes is None or not (held.max() == FREE or has_unnamed_parts):
            return np.where(is_on(held), held - (held > ON), 0).astype(np.uint8)
        drawn = [self._drawn(held, ends_on_canvas=False)]
        return fill_parts(held, drawn) if is_map else fill_holes(held, drawn).view(np.uint8)

    def _detail_network(self) -> DetailNetwork | None:
        model, planes = self.layer.model, self.planes
        if not (self.layer.detail and model and model.detail and planes is not None):
            return None
        return DetailNetwork(model.detail) if planes.shape == model.mean_shape[1:].shape else None

    def _drawn(self, held: Labels, ends_on_canvas: bool) -> Upsampler:
        """The machine's shape, in detail if that was on."""
        layer, planes, network = self.layer, self.planes, self._detail_network()
        assert planes is not None
        if not (network and layer.model):
            return Upsampler(planes, layer.frame)
        known = self._known(layer.model, held, planes)
        if ends_on_canvas:
            known[beyond_canvas(layer.canvas, layer.frame, layer.model.size) > 0] = -1
        fine = self._in_detail(network, planes, known)
        return Upsampler(fine, detail_frame(layer.frame, layer.model.size))

    def _drawn_skin(self, posed: PosedSkin) -> tuple[Upsampler, Floats | None]:
        """A frozen shape, and the zones in which edits had let the model redraw it."""
        planes, network, redrawn = self.planes, self._detail_network(), None
        if planes is None or planes.shape != posed.coarse.shape:
            planes = posed.coarse
        opened = self._opened_zones(posed)
        if network and opened is not None:
            drawn, kept = (
                self._known(posed.model, self.layer.paint.array, planes),
                posed.known(opened),
            )
            redrawn = self._in_detail(network, planes, np.where(kept == 0, drawn, kept)).sum(axis=0)
        elif network and posed.broken.any():
            redrawn = posed.mend_joints(network, planes)
        return posed.finished(planes, redrawn, opened), opened

    def _opened_zones(self, posed: PosedSkin) -> Floats | None:
        layer, inside, grid = self.layer, posed.coarse.sum(axis=0), posed.model.size
        keep = codecs.number_codec(0, 1, "base").read(self.header["base_strength"], self.archive)
        off, on = layer.frame.shares(layer.paint.array, grid)
        edited = (on > inside + _CONTRADICTION) | (off > 1 - inside + _CONTRADICTION)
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
        zones = (2 - pixel_distance_map(edited) / reach * 1.2).clip(everywhere, 1)
        return np.asarray(zones, np.float32)

    def _known(self, model: Model, held: Labels, planes: Floats) -> Floats:
        """What the paint and the sticks fixed of a detailed shape."""
        layer = self.layer
        known = known_from_paint(held, layer.frame, model.size)
        if not layer.figure:
            return known
        sticks = known_from_sticks(layer.frame.to_grid(layer.figure.segments, model.size), planes)
        return np.where(known == 0, sticks, known)

    def _in_detail(self, network: DetailNetwork, planes: Floats, known: Floats) -> Floats:
        seeds = codecs.whole_number_codec(0, math.inf, "seed")
        seed = seeds.read(self.header.get("detail_seed", 0), self.archive)
        freedom = STICK_FREEDOM if self.layer.figure else FREEDOM
        return network.draw(planes, known, seed, freedom, partial(keep_whole, planes))


def _read_base(stored: Any, archive: Archive) -> Rig | None:
    """Before version 5, a base had no skin, and was only a field on the machine."""
    if stored is None or "pieces" not in stored:
        return None
    return codecs.read_rig(stored | {"mirrored": Frame(**stored["frame"]).mirrored}, archive)


def _read_strokes(stored: Any) -> tuple[InkStroke, ...]:
    return tuple(map(InkStroke.from_json, stored))


def _add_ink(paint: Labels, strokes: tuple[InkStroke, ...]) -> None:
    """Hold what the pen and the eraser drew as paint, so that later edits keep it."""
    if strokes := tuple(each for each in strokes if each.kind is not InkKind.SMOOTH):
        inked = lay_ink_over(np.full(paint.shape, 0.5, np.float32), strokes)
        paint[inked > 0.5], paint[inked < 0.5] = ON, OFF


def _cover_marks(strokes: tuple[InkStroke, ...], canvas: tuple[int, int]) -> Labels:
    """1 where the last of `strokes` to pass was the cover brush, 2 for its eraser, and else 0."""
    image = Image.new("L", canvas[::-1])
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        path, radius = [point[:2] for point in stroke.points], stroke.points[0][2]
        code = 2 if stroke.kind is InkKind.ERASER else 1
        draw.line(path, code, round(2 * radius))
        for point in path:
            draw.circle(point, radius, code)
    return np.asarray(image)
