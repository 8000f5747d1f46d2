"""Document files: a zip of JSON and arrays. See docs/formats.md."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.machines.geometry import MAX_SIDE
from shapebm.masks.readers import decoding
from shapebm.parts import MAX_PARTS, ONE_PART, Part
from shapebm.rigging.figure import Figure
from shapebm.sampling.chains import ChainState
from shapebm.storage.files import check_format, write_atomically
from shapebm_app.editing.archive import read_array, read_member, require, write_array
from shapebm_app.editing.document import (
    MAX_CANVAS_SIDE,
    MAX_PINS,
    TEMPERATURE_RANGE,
    Base,
    Document,
    ModelReference,
)
from shapebm_app.editing.photo import Photo
from shapebm_app.editing.snapshot import PackedPaint, Snapshot
from shapebm_app.editing.source_mask import OTHER, SourceMask
from shapebm_app.editing.steering import Steering

FORMAT = "shapebm-document"
VERSION = 3
SUFFIX = ".shapebm"

_HEADER = "document.json"
_PHOTO = "photo.jpg"
_STATE_ARRAYS = ("pixels", "hidden", "top")


def save_document(document: Document, path: Path) -> None:
    base, mask = document.base, document.mask
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": asdict(document.model),
        "grid": document.grid,
        "frame": asdict(document.frame),
        "temperature": document.temperature,
        "figure": asdict(document.figure),
        "facing_is_chosen": document.facing_is_chosen,
        "clamp_only": document.clamp_only,
        "base": base and {"frame": asdict(base.frame)},
        "base_strength": document.base_strength,
        "steering": document.steering.to_json(),
        "mask": mask
        and {key: value for key, value in vars(mask).items() if key not in ("original", "labels")},
        "frame_is_chosen": document.frame_is_chosen,
        "parts": [asdict(part) for part in document.parts],
        "pins": [
            {"frame": asdict(p.frame), "figure": asdict(p.figure), "steering": p.steering.to_json()}
            for p in document.pins
        ],
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_HEADER, json.dumps(header, indent=2))
        _write_drawing(archive, "", document.clamps, document.shape)
        for number, pin in enumerate(document.pins):
            _write_drawing(archive, _pin_folder(number), pin.paint.unpacked(), pin.shape)
        if base:
            write_array(archive, "base", base.planes)
        if mask:
            write_array(archive, "mask", mask.original)
        if mask and mask.labels is not None:
            write_array(archive, "mask_labels", mask.labels)
        if document.photo:
            archive.writestr(_PHOTO, document.photo.jpeg)
    write_atomically(path, content.getvalue())


def load_document(path: Path) -> Document:
    try:
        with decoding("ShapeBM", "document"), zipfile.ZipFile(path) as archive:
            return _read(archive)
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error


def _pin_folder(number: int) -> str:
    return f"pins/{number}/"


def _write_drawing(
    archive: zipfile.ZipFile, folder: str, clamps: Labels, shape: ChainSnapshot | None
) -> None:
    write_array(archive, f"{folder}clamps", clamps)
    if shape is not None:
        write_array(archive, f"{folder}probabilities", shape.probabilities)
        for name, layer in zip(_STATE_ARRAYS, shape.state.layers, strict=True):
            write_array(archive, folder + name, layer)


def _read(archive: zipfile.ZipFile) -> Document:
    header = json.loads(read_member(archive, _HEADER))
    check_format(header, FORMAT, VERSION)
    model = ModelReference(str(header["model"]["source"]), str(header["model"]["fingerprint"]))
    height, width = header["grid"]
    require(all(type(side) is int and 0 < side <= MAX_SIDE for side in (height, width)), "grid")
    temperature = float(header["temperature"])
    require(TEMPERATURE_RANGE[0] <= temperature <= TEMPERATURE_RANGE[1], "temperature")
    clamps = _read_clamps(archive, "")
    shape = _read_shape(archive, "") if "probabilities.npy" in archive.namelist() else None
    document = Document(
        model, (height, width), Frame(**header["frame"]), clamps, shape, temperature
    )
    if header["version"] >= 2:
        _read_version_2(archive, header, document)
    document.steering = _read_steering(header)
    document.parts = tuple(Part(**part) for part in header.get("parts", ())) or ONE_PART
    require(len(document.parts) <= MAX_PARTS, "parts")
    if stored := header.get("mask"):
        original = read_array(archive, "mask", np.uint8, dimensions=2)
        require(original.shape == clamps.shape and original.max() <= OTHER, "mask")
        require(stored["is_inverted"] in (None, True, False), "mask")
        path, title, *neighbours = map(
            str, [stored["path"], stored["title"], *stored["neighbours"]]
        )
        labels = None
        if "mask_labels.npy" in archive.namelist():
            labels = read_array(archive, "mask_labels", np.uint8, dimensions=2)
            require(labels.shape == clamps.shape and labels.max() <= MAX_PARTS, "mask")
        document.mask = SourceMask(
            original, path, title, stored["is_inverted"], tuple(neighbours), labels
        )
        document.frame_is_chosen = bool(header["frame_is_chosen"])
    return document


def _read_version_2(archive: zipfile.ZipFile, header: Any, document: Document) -> None:
    canvas = document.clamps.shape
    document.figure = _read_figure(header["figure"], canvas)
    document.facing_is_chosen = bool(header["facing_is_chosen"])
    document.clamp_only = bool(header["clamp_only"])
    document.base_strength = float(header["base_strength"])
    require(0 <= document.base_strength <= 1, "base")
    if header["base"] is not None:
        # Before version 3 it was one plane.
        base = _read_probabilities(archive, "base", dimensions=min(header["version"], 3))
        document.base = Base(base.reshape(-1, *base.shape[-2:]), Frame(**header["base"]["frame"]))
    require(len(header["pins"]) <= MAX_PINS, "pins")
    for number, pin in enumerate(header["pins"]):
        paint = PackedPaint.of(_read_clamps(archive, _pin_folder(number)))
        require(paint.size == canvas, "pins")
        shape, figure = (
            _read_shape(archive, _pin_folder(number)),
            _read_figure(pin["figure"], canvas),
        )
        document.pins += (
            Snapshot(shape, Frame(**pin["frame"]), figure, paint, _read_steering(pin)),
        )
    if _PHOTO in archive.namelist():
        document.photo = Photo(read_member(archive, _PHOTO))
        document.photo.pixels()


def _read_steering(holder: Any) -> Steering:
    """Before version 3 there was none."""
    return Steering.from_json(holder["steering"]) if "steering" in holder else Steering()


def _read_figure(stored: Any, canvas: tuple[int, ...]) -> Figure:
    figure = Figure.from_json(stored)
    require(bool(((figure.points >= 0) & (figure.points <= canvas[::-1])).all()), "stick figure")
    return figure


def _read_clamps(archive: zipfile.ZipFile, folder: str) -> Labels:
    clamps = read_array(archive, f"{folder}clamps", np.uint8, dimensions=2)
    require(all(0 < side <= MAX_CANVAS_SIDE for side in clamps.shape), "canvas")
    require(bool((clamps[clamps != FREE] <= ON + MAX_PARTS).all()), "paint")
    return clamps


def _read_probabilities(archive: zipfile.ZipFile, name: str, dimensions: int) -> Floats:
    probabilities = read_array(archive, name, np.float32, dimensions)
    require(all(0 < side <= MAX_SIDE for side in probabilities.shape), "shape")
    require(bool((np.abs(probabilities - 0.5) <= 0.501).all()), "shape")
    return probabilities


def _read_shape(archive: zipfile.ZipFile, folder: str) -> ChainSnapshot:
    probabilities = _read_probabilities(archive, f"{folder}probabilities", dimensions=4)
    chains, labels = probabilities.shape[:2]
    require(chains == 1 and 1 < labels <= MAX_PARTS + 1, "shape")
    layers = [
        read_array(archive, folder + name, np.uint8, dimensions)
        for name, dimensions in zip(_STATE_ARRAYS, (3, 2, 2), strict=True)
    ]
    require(layers[0].shape[1:] == probabilities.shape[2:], "chain state")
    for layer, states in zip(layers, (labels, 2, 2), strict=True):
        require(len(layer) == 1 and layer.max(initial=0) < states, "chain state")
    return ChainSnapshot(probabilities, ChainState(*layers))
