"""How each field of a document and of its layers is stored. See docs/formats.md."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from shapebm.animation.clips import MAX_CLIPS
from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.completion.build import BUILD_RANGE
from shapebm.editing.constraints import HiddenConstraints
from shapebm.editing.raster import Raster
from shapebm.parts import MAX_PARTS
from shapebm_app.document.document import MAX_LAYERS
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import TEMPERATURE_RANGE, Layer, ModelReference
from shapebm_app.document.layers.mask_object import MaskObject
from shapebm_app.document.layers.source_mask import OTHER, SourceMask
from shapebm_app.document.storage.archive import Archive, Codec, require
from shapebm_app.document.storage.links import follow_link, link_to
from shapebm_app.document.storage.rigs import CLIPS, RIG
from shapebm_app.document.storage.values import (
    MAX_COORDINATE,
    OUTLINE,
    number_codec,
    optional,
    read_figure,
    read_parts,
    whole_number_codec,
)

_MASK_FILE = "mask_file"
_MAX_STORED_SOURCE = 16_000_000  # bytes; a larger mask file is not copied into the document


def _raster_codec(name: str, most: int, background: int = 0) -> Codec:
    """Return a codec for a raster with values up to `most`, cropped to its bounding box."""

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


def read_frame(stored: Any, _: Archive) -> Frame:
    frame = Frame(**stored)
    require(bool((np.abs(frame.corners) < MAX_COORDINATE).all()), "frame")
    return replace(frame, mirrored=bool(frame.mirrored))


def _read_colour(stored: Any, _: Archive) -> str:
    require(re.fullmatch("(#[0-9a-fA-F]{6})?", stored) is not None, "colour")
    return str(stored)


def _read_constraints(stored: Any, _: Archive) -> HiddenConstraints:
    name, forced = stored["class_name"], tuple((unit, on) for unit, on in stored["forced"])
    require(name is None or type(name) is str, "class")
    require(
        all(type(unit) is int and unit >= 0 and type(on) is bool for unit, on in forced), "units"
    )
    second, blend = stored.get("second_class"), float(stored.get("blend", 0))
    require((second is None or type(second) is str) and 0 <= blend <= 1, "class")
    return HiddenConstraints(name, forced, str(stored["forced_in"]), second, blend)


def _read_link(stored: Any, archive: Archive) -> str:
    return follow_link(stored, archive.location or Path())


def _write_link(path: str, archive: Archive) -> Any:
    """Store `path` as a link, unless it is a bare name such as that of a bundled model."""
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
    """Store a mask's source. All objects share one file, so only the first stores its content."""
    planes = {"mask": source.original, "mask_labels": source.labels, "mask_hidden": source.hidden}
    for name, pixels in planes.items():
        if pixels is not None:
            archive.write_array(name, pixels.view(np.uint8))
    is_first = not any(name.endswith(_MASK_FILE) for name in archive.file.namelist())
    if is_first and source.content is not None and len(source.content) <= _MAX_STORED_SOURCE:
        archive.file.writestr(archive.folder + _MASK_FILE, source.content, compresslevel=1)
    path = _write_link(source.path, archive)
    keys = (
        "title",
        "is_inverted",
        "neighbours",
        "opened",
        "picture",
        "label",
        "is_photo",
        "not_hidden_by",
    )
    return {"path": path} | {key: getattr(source, key) for key in keys}


_FLAG = Codec(lambda stored, _: bool(stored))

DOCUMENT_FIELDS = {"active": whole_number_codec(0, MAX_LAYERS - 1, "layers")}
# The fields of every layer that versions 1 to 5 stored in the same form.
COMMON_FIELDS = {
    "model_reference": Codec(_read_model_reference, _write_model_reference),
    "parts": Codec(read_parts),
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
    "shape": OUTLINE,
    "sketch": Codec(read_figure),
    "naturalness": number_codec(0, 1, "proportions"),
    "rig": RIG,
    "clips": CLIPS,
    "active_clip": whole_number_codec(0, MAX_CLIPS - 1, "clips"),
    "rest": Codec(read_figure),
    "pales_far_limbs": _FLAG,
}
MASK_FIELDS = _LAYER_FIELDS | {
    "shape": _raster_codec("shape", MAX_PARTS),
    "source": Codec(read_source, _write_source),
    "covered": _raster_codec("covered", 1),
    "freed": _raster_codec("freed", 1),
    "box": optional(Codec(read_frame)),
    "shape_weight": number_codec(0, 1, "weight of the shape"),
    "fits": _FLAG,
    "frame_is_chosen": _FLAG,
}
KINDS: dict[str, tuple[type[Layer], dict[str, Codec]]] = {
    Artwork.kind: (Artwork, ARTWORK_FIELDS),
    MaskObject.kind: (MaskObject, MASK_FIELDS),
}
