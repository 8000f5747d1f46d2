"""Document files: a zip of JSON and arrays. See docs/formats.md."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapebm.completion.frame import FREE, Frame
from shapebm.completion.shown import Shapes
from shapebm.errors import ShapeBMError
from shapebm.files.atomic import write_atomically
from shapebm.files.masks import MAX_PIXELS
from shapebm.files.versions import check_format
from shapebm.machines.geometry import MAX_SIDE
from shapebm.sampling.chains import ChainState
from shapebm_app.editing.document import (
    OFF,
    ON,
    TEMPERATURE_RANGE,
    Document,
    ModelReference,
)

FORMAT = "shapebm-document"
VERSION = 1
SUFFIX = ".shapebm"

_HEADER = "document.json"
_STATE_ARRAYS = ("pixels", "hidden", "top")
_MAX_CANVAS_SIDE = 32_000
_MAX_MEMBER_BYTES = MAX_PIXELS + 1024
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def save_document(document: Document, path: Path) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": asdict(document.model),
        "grid": document.grid,
        "frame": asdict(document.frame),
        "temperature": document.temperature,
    }
    arrays: dict[str, NDArray[Any]] = {"clamps": document.clamps}
    if document.shape is not None:
        arrays["probabilities"] = document.shape.probabilities
        arrays.update(zip(_STATE_ARRAYS, document.shape.state.layers, strict=True))

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_HEADER, json.dumps(header, indent=2))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), version=(1, 0))
    write_atomically(path, content.getvalue())


def load_document(path: Path) -> Document:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error
    except OSError as error:
        raise ShapeBMError(f"cannot open {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        message = f"cannot open {path}: it is damaged, or not a ShapeBM document"
        raise ShapeBMError(message) from error


def _read(archive: zipfile.ZipFile) -> Document:
    header = json.loads(_member(archive, _HEADER))
    check_format(header, FORMAT, VERSION)
    model = ModelReference(str(header["model"]["source"]), str(header["model"]["fingerprint"]))
    height, width = header["grid"]
    _require(all(type(side) is int and 0 < side <= MAX_SIDE for side in (height, width)), "grid")
    temperature = float(header["temperature"])
    _require(TEMPERATURE_RANGE[0] <= temperature <= TEMPERATURE_RANGE[1], "temperature")
    clamps = _array(archive, "clamps", np.uint8, dimensions=2)
    _require(all(0 < side <= _MAX_CANVAS_SIDE for side in clamps.shape), "canvas")
    _require(bool(((clamps == OFF) | (clamps == ON) | (clamps == FREE)).all()), "paint")
    shape = _read_shape(archive) if "probabilities.npy" in archive.namelist() else None
    return Document(model, (height, width), Frame(**header["frame"]), clamps, shape, temperature)


def _read_shape(archive: zipfile.ZipFile) -> Shapes:
    probabilities = _array(archive, "probabilities", np.float32, dimensions=4)
    grid = probabilities.shape[2:]
    _require(probabilities.shape[:2] == (1, 2) and 0 < min(grid) <= max(grid) <= MAX_SIDE, "shape")
    _require(bool((np.abs(probabilities - 0.5) <= 0.501).all()), "shape")
    layers = [
        _array(archive, name, np.uint8, dimensions)
        for name, dimensions in zip(_STATE_ARRAYS, (3, 2, 2), strict=True)
    ]
    _require(layers[0].shape[1:] == grid, "chain state")
    _require(all(len(layer) == 1 and layer.max(initial=0) <= 1 for layer in layers), "chain state")
    return Shapes(probabilities, ChainState(*layers))


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _MAX_MEMBER_BYTES:
        raise ShapeBMError(f"its {name} is too large")
    with archive.open(name) as member:
        return member.read(_MAX_MEMBER_BYTES)


def _array(archive: zipfile.ZipFile, name: str, dtype: DTypeLike, dimensions: int) -> NDArray[Any]:
    """Read a .npy member, trusting its header only as far as there are bytes behind it."""
    stream = io.BytesIO(_member(archive, f"{name}.npy"))
    np.lib.format.read_magic(stream)
    shape, column_major, found = np.lib.format.read_array_header_1_0(stream)
    content = stream.read()
    _require(found == dtype and len(shape) == dimensions and not column_major, name)
    _require(len(content) == math.prod(shape) * found.itemsize, name)
    return np.frombuffer(content, found).reshape(shape).copy()


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ShapeBMError(f"it is damaged ({what})")
