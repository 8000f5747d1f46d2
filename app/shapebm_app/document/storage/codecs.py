"""How each field of a document and of its layers is stored. See docs/formats.md."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from shapebm.arrays import Curve, Labels
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.completion.build import BUILD_RANGE
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.raster import Raster
from shapebm.editing.rig import MAX_KEYS, Key, Rig
from shapebm.parts import MAX_PARTS, ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm.rigging.skeleton import limbs_of
from shapebm.rigging.skin import Piece, Skin
from shapebm_app.document.document import MAX_FRAME_RATE, MAX_IN_BETWEENS, MAX_LAYERS, Playback
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import TEMPERATURE_RANGE, Layer, ModelReference
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import OTHER, SourceMask
from shapebm_app.document.storage.archive import Archive, Codec, require
from shapebm_app.document.storage.links import follow_link, link_to

MAX_COORDINATE = 1e6
_MASK_FILE, _MAX_STORED_SOURCE = "mask_file", 16_000_000


def whole_number_codec(least: int, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> int:
        require(type(stored) is int and least <= stored <= most, what)
        return int(stored)

    return Codec(read)


def number_codec(least: float, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> float:
        require(least <= float(stored) <= most, what)
        return float(stored)

    return Codec(read)


def _optional(codec: Codec) -> Codec:
    """A codec that also takes None, which is stored as null."""
    return Codec(
        lambda stored, archive: None if stored is None else codec.read(stored, archive),
        lambda value, archive: None if value is None else codec.write(value, archive),
    )


def _raster_codec(name: str, most: int, background: int = 0) -> Codec:
    """Only the box around the pixels that are not `background` is stored."""

    def read(stored: Any, archive: Archive) -> Raster:
        if stored is None:
            return Raster(archive.canvas, background)
        (left, top), cropped = stored["corner"], archive.read_array(name, np.uint8, dimensions=2)
        require(min(left, top) >= 0 and cropped[cropped != background].max(initial=0) <= most, name)
        pixels = np.full(archive.canvas, background, np.uint8)
        pixels[top : top + cropped.shape[0], left : left + cropped.shape[1]] = cropped
        return Raster.of(pixels, background)

    def write(raster: Raster, archive: Archive) -> Any:
        if not raster:
            return None
        archive.write_array(name, raster.cropped)
        return {"corner": [raster.box[1].start, raster.box[0].start]}

    return Codec(read, write)


def _write_curves(groups: Sequence[Sequence[Curve]], archive: Archive, name: str) -> list[Any]:
    """Store the points of all curves as one array; returns their lengths, group by group."""
    points = np.vstack([np.empty((0, 2)), *(curve for group in groups for curve in group)])
    archive.write_array(name, points)
    return [list(map(len, group)) for group in groups]


def read_curves(lengths: Any, archive: Archive, name: str) -> list[tuple[Curve, ...]]:
    points, flat = archive.read_array(name, np.float64, 2), [n for each in lengths for n in each]
    require(points.shape == (sum(flat), 2) and min(flat, default=2) > 1, name)
    require(bool((np.abs(points) < MAX_COORDINATE).all()), name)
    curves = iter(np.split(points, np.cumsum(flat, dtype=int)))
    return [tuple(next(curves) for _ in group) for group in lengths]


def _read_outline(stored: Any, archive: Archive) -> Silhouette:
    whole, *by_part = read_curves(stored["curves"], archive, "outline")
    parts = _read_parts(stored["parts"], archive) if by_part else ()
    return Silhouette("", archive.canvas[::-1], whole, tuple(zip(parts, by_part, strict=True)))


def _write_outline(shape: Silhouette, archive: Archive) -> Any:
    groups = [shape.curves, *(curves for _, curves in shape.layers)]
    parts = [part for part, _ in shape.layers]
    return {"curves": _write_curves(groups, archive, "outline"), "parts": parts}


def read_frame(stored: Any, _: Archive) -> Frame:
    frame = Frame(**stored)
    require(bool((np.abs(frame.corners) < MAX_COORDINATE).all()), "frame")
    return replace(frame, mirrored=bool(frame.mirrored))


def read_figure(stored: Any, _: Archive) -> Figure:
    figure = Figure.from_json(stored)
    require(bool((np.abs(figure.points) < MAX_COORDINATE).all()), "stick figure")
    return figure


def read_rig(stored: Any, archive: Archive) -> Rig:
    figure, pose = read_figure(stored["figure"], archive), read_figure(stored["pose"], archive)
    curves, widths = read_curves(stored["curves"], archive, "skin"), stored["half_widths"]
    pairs = zip(stored["pieces"], curves, strict=True)
    pieces = tuple(Piece(int(limb), int(part), own) for (limb, part), own in pairs)
    limbs = range(max(len(limbs_of(figure)), 1))
    require(all(p.limb in limbs and 0 <= p.part < MAX_PARTS and p.curves for p in pieces), "skin")
    require(bool(pieces) and pose.bones == figure.bones and len(widths) == len(pose.bones), "skin")
    require(all(0 <= width < MAX_COORDINATE for width in widths), "skin")
    skin = Skin(figure, pieces, tuple(widths))
    return Rig(skin, pose, bool(stored.get("mirrored")), bool(stored.get("is_stale")))


def _write_rig(rig: Rig, archive: Archive) -> Any:
    return {
        "figure": rig.skin.figure,
        "pose": rig.pose,
        "half_widths": rig.skin.half_widths,
        "pieces": [piece[:2] for piece in rig.skin.pieces],
        "curves": _write_curves([piece.curves for piece in rig.skin.pieces], archive, "skin"),
        "mirrored": rig.mirrored,
        "is_stale": rig.is_stale,
    }


def _read_keys(stored: Any, archive: Archive) -> tuple[Key, ...]:
    require(len(stored) <= MAX_KEYS, "keys")
    return tuple(
        Key(read_figure(each["figure"], archive), _RIG.read(each["rig"], archive.below("keys", n)))
        for n, each in enumerate(stored)
    )


def _write_keys(keys: tuple[Key, ...], archive: Archive) -> Any:
    return [
        {"figure": key.figure, "rig": _RIG.write(key.rig, archive.below("keys", number))}
        for number, key in enumerate(keys)
    ]


def _read_colour(stored: Any, _: Archive) -> str:
    require(re.fullmatch("(#[0-9a-fA-F]{6})?", stored) is not None, "colour")
    return str(stored)


def _read_parts(stored: Any, _: Archive) -> tuple[Part, ...]:
    require(len(stored) <= MAX_PARTS, "parts")
    return tuple(Part(**part) for part in stored) or ONE_PART


def _read_constraints(stored: Any, _: Archive) -> HiddenConstraints:
    name, forced = stored["class_name"], tuple((unit, on) for unit, on in stored["forced"])
    require(name is None or type(name) is str, "class")
    require(all(type(u) is int and u >= 0 and type(on) is bool for u, on in forced), "units")
    second, blend = stored.get("second_class"), float(stored.get("blend", 0))
    require((second is None or type(second) is str) and 0 <= blend <= 1, "class")
    return HiddenConstraints(name, forced, str(stored["forced_in"]), second, blend)


def _read_link(stored: Any, archive: Archive) -> str:
    return follow_link(stored, archive.location or Path())


def _write_link(path: str, archive: Archive) -> Any:
    """A bare name, such as a bundled model's, needs no link."""
    return path if PureWindowsPath(path).name == path else link_to(path, archive.location)


def _read_model_reference(stored: Any, archive: Archive) -> ModelReference:
    return ModelReference(_read_link(stored["source"], archive), str(stored["fingerprint"]))


def _write_model_reference(reference: ModelReference, archive: Archive) -> Any:
    source = _write_link(reference.source, archive)
    return {"source": source, "fingerprint": reference.fingerprint}


def read_source(stored: Any, archive: Archive) -> SourceMask:
    original = archive.read_array("mask", np.uint8, dimensions=2)
    require(original.shape == archive.canvas and original.max() <= OTHER, "mask")
    require(stored["is_inverted"] in (None, True, False), "mask")

    def optional_plane(name: str, most: int) -> Labels | None:
        if f"{name}.npy" not in archive:
            return None
        pixels = archive.read_array(name, np.uint8, dimensions=2)
        require(pixels.shape == original.shape and pixels.max() <= most, "mask")
        return pixels

    hidden = optional_plane("mask_hidden", 1)
    return SourceMask(
        original=original,
        path=_read_link(stored["path"], archive),
        title=str(stored["title"]),
        is_inverted=stored["is_inverted"],
        neighbours=tuple(map(str, stored["neighbours"])),
        labels=optional_plane("mask_labels", MAX_PARTS),
        content=archive.read(_MASK_FILE) if _MASK_FILE in archive else None,
        opened=tuple(map(str, stored.get("opened", ()))),
        picture=str(stored.get("picture", "")),
        label=str(stored.get("label", "")),
        hidden=None if hidden is None else hidden.view(bool),
        is_photo=bool(stored.get("is_photo")),
        not_hidden_by=tuple(map(str, stored.get("not_hidden_by", ()))),
    )


def _write_source(source: SourceMask, archive: Archive) -> Any:
    """The objects of a document share their file, so only the first stores its content."""
    planes = {"mask": source.original, "mask_labels": source.labels, "mask_hidden": source.hidden}
    for name, pixels in planes.items():
        if pixels is not None:
            archive.write_array(name, pixels.view(np.uint8))
    is_first = not any(name.endswith(_MASK_FILE) for name in archive.file.namelist())
    if is_first and source.content is not None and len(source.content) <= _MAX_STORED_SOURCE:
        archive.file.writestr(archive.folder + _MASK_FILE, source.content, compresslevel=1)
    path = _write_link(source.path, archive)
    keys = "title", "is_inverted", "neighbours", "opened", "picture", "label", "is_photo"
    return {"path": path} | {key: getattr(source, key) for key in (*keys, "not_hidden_by")}


_FLAG = Codec(lambda stored, _: bool(stored))
_RIG = _optional(Codec(read_rig, _write_rig))

DOCUMENT_FIELDS = {
    "active": whole_number_codec(0, MAX_LAYERS - 1, "layers"),
    "in_betweens": whole_number_codec(0, MAX_IN_BETWEENS, "timeline"),
    "frame_rate": whole_number_codec(1, MAX_FRAME_RATE, "timeline"),
    "playback": Codec(lambda stored, _: Playback(stored)),
}
# Those of any layer, which earlier versions stored in the same form.
COMMON_FIELDS = {
    "model_reference": Codec(_read_model_reference, _write_model_reference),
    "parts": Codec(_read_parts),
    "frame": Codec(read_frame),
    "facing_is_chosen": _FLAG,
    "figure": Codec(read_figure),
    "build": number_codec(*BUILD_RANGE, "build"),
    "clamp_only": _FLAG,
    "constraints": Codec(_read_constraints),
    "temperature": number_codec(*TEMPERATURE_RANGE, "temperature"),
    "detail": _FLAG,
    "is_draft": _FLAG,
    "name": Codec(lambda stored, _: str(stored)),
    "colour": Codec(_read_colour),
    "is_visible": _FLAG,
}
_LAYER_FIELDS = COMMON_FIELDS | {
    "paint": _raster_codec("paint", ON + MAX_PARTS, FREE),
    "facing_is_known": _FLAG,
}
ARTWORK_FIELDS = _LAYER_FIELDS | {
    "shape": Codec(_read_outline, _write_outline),
    "sketch": Codec(read_figure),
    "naturalness": number_codec(0, 1, "proportions"),
    "rig": _RIG,
    "keys": Codec(_read_keys, _write_keys),
}
MASK_FIELDS = _LAYER_FIELDS | {
    "shape": _raster_codec("shape", MAX_PARTS),
    "source": Codec(read_source, _write_source),
    "covered": _raster_codec("covered", 1),
    "freed": _raster_codec("freed", 1),
    "box": _optional(Codec(read_frame)),
    "shape_weight": number_codec(0, 1, "weight of the shape"),
    "fits": _FLAG,
    "frame_is_chosen": _FLAG,
}
KINDS: dict[str, tuple[type[Layer], dict[str, Codec]]] = {
    Artwork.kind: (Artwork, ARTWORK_FIELDS),
    MaskObject.kind: (MaskObject, MASK_FIELDS),
}
