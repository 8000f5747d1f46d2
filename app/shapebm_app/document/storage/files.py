"""Save and open document files. See docs/formats.md."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, TypeVar

from shapebm.errors import ShapeBMError
from shapebm.masks.limits import check_pixels
from shapebm.masks.readers import refuse_damage
from shapebm.storage.files import check_format, content_digest, file_digest, write_atomically
from shapebm.storage.model_file import load_model
from shapebm_app.document.document import MAX_LAYERS, MAX_PINS, Document
from shapebm_app.document.layers.artwork import Artwork, artworks_among, to_artwork
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.layers.mask_object import masks_among
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.storage.archive import Archive, read_fields, require, write_fields
from shapebm_app.document.storage.codecs import DOCUMENT_FIELDS, KINDS
from shapebm_app.document.storage.rigs import with_old_timelines
from shapebm_app.document.storage.source_copy import (
    with_original_file,
    with_source_file,
    without_private_paths,
)

_Layer = TypeVar("_Layer", bound=Layer)

FORMAT = "shapebm-document"
VERSION = 8
SUFFIX = ".shapebm"
MEDIA_TYPE = "application/x-shapebm"  # on the clipboard
DEFAULT_MODEL = "horses"
_HEADER, _PHOTO = "document.json", "photo.jpg"


class OpenedDocument(NamedTuple):
    """A document, with its path if it has one, and any notice about its models."""

    document: Document
    path: Path | None = None
    notice: str | None = None
    digest: str | None = None  # of the file as it was read
    subject_is_chosen: bool = True  # false if its model is only the default


def new_document(source: str | None = None) -> OpenedDocument:
    name = source or DEFAULT_MODEL
    return OpenedDocument(Document.blank(load_model(name), name), subject_is_chosen=bool(source))


def save_document(document: Document, path: Path, notes: Mapping[str, Any] | None = None) -> str:
    """Write a document, and return the file's digest. `notes` are extra keys for the header."""
    content = encode_document(document, path.resolve().parent, notes)
    write_atomically(path, content)
    return content_digest(content)


def encode_document(
    document: Document, folder: Path | None = None, notes: Mapping[str, Any] | None = None
) -> bytes:
    """Return the content of a document file in `folder`, which is None for the clipboard."""
    content, header = io.BytesIO(), {"format": FORMAT, "version": VERSION, **(notes or {})}
    layers, header["source_digest"] = without_private_paths(document.layers)
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        archive = Archive(file, VERSION, location=folder)
        header |= write_fields(DOCUMENT_FIELDS, document, archive)
        header["canvas"] = document.layer.canvas
        header["layers"] = _write_layers(layers, archive, "layers")
        header["pins"] = _write_layers(document.pins, archive, "pins")
        if document.photo:
            file.writestr(_PHOTO, document.photo.jpeg)
        file.writestr(_HEADER, json.dumps(header, default=asdict))
    return content.getvalue()


def read_header(path: Path) -> Any:
    """Return the JSON header of a document file, without validating it."""
    with refuse_damage("ShapeBM", "document"), zipfile.ZipFile(path) as file:
        return json.loads(Archive(file, VERSION).read(_HEADER))


def open_document(path: Path) -> OpenedDocument:
    """Open a document. If a model has changed or is missing, it still opens, with a notice."""
    digest = file_digest(path)  # taken first, so that a change during reading is detected later
    models = _ModelFinder(path.parent)
    try:
        with refuse_damage("ShapeBM", "document"), zipfile.ZipFile(path) as file:
            header = json.loads(Archive(file, VERSION).read(_HEADER))
            check_format(header, FORMAT, VERSION)
            archive = Archive(file, header["version"], location=path.resolve().parent)
            document = _read_document(header, archive, models)
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error
    return OpenedDocument(document, path, " ".join(dict.fromkeys(models.notices)) or None, digest)


class _ModelFinder:
    """Loads each model of a document once, and collects notices about changed or missing ones."""

    def __init__(self, folder: Path) -> None:
        self.notices: list[str] = []
        self._folder, self._load = folder, cache(load_model)

    def attach(self, layer: _Layer) -> _Layer:
        """Return `layer` with its model, or unchanged if the model cannot be found."""
        wanted = layer.model_reference
        # A model that was copied with the document is beside it. PureWindowsPath accepts both kinds
        # of slash.
        beside = str(self._folder / PureWindowsPath(wanted.source).name)
        changed = []
        for source in wanted.source, beside:
            with suppress(ShapeBMError):
                model = self._load(source)
                if model.fingerprint == wanted.fingerprint:
                    return layer.with_model(model, source)
                changed.append(layer.with_model(model, source))
        if changed:
            source = changed[0].model_reference.source
            self.notices.append(f"The model {source} has changed since this was saved.")
            return changed[0]
        self.notices.append(
            f"The model {wanted.source} cannot be opened, so brushes only paint. "
            "Choose File > Open Model to go on sampling."
        )
        return layer


def _write_layers(layers: Sequence[Layer], archive: Archive, folder: str) -> list[Any]:
    headers = []
    for number, layer in enumerate(layers):
        _, codecs = KINDS[layer.kind]
        fields = write_fields(codecs, layer, archive.below(folder, number))
        headers.append({"kind": layer.kind, **fields})
    return headers


def _read_layers(header: Any, archive: Archive, folder: str) -> list[Layer]:
    layers = []
    for number, stored in enumerate(header[folder]):
        kind, codecs = KINDS[stored["kind"]]
        layers.append(kind(**read_fields(codecs, stored, archive.below(folder, number))))
    return layers


def _read_document(header: Any, archive: Archive, models: _ModelFinder) -> Document:
    if archive.version >= 5:
        require(0 < len(header["layers"]) <= MAX_LAYERS, "layers")
    require(len(header.get("pins", ())) <= MAX_PINS, "pins")
    values = read_fields(DOCUMENT_FIELDS, header, archive)
    if archive.version >= 6:
        layers, pins = _read_contents(header, archive, models)
    else:
        from shapebm_app.document.storage.migration import read_old_contents

        layers, pins = read_old_contents(header, archive, models.attach)
    if archive.version < 8:
        layers = with_old_timelines(layers, header, archive)
    require(
        all(each.active_clip < max(len(each.clips), 1) for each in artworks_among(layers)), "clips"
    )
    photo = ReferencePhoto(archive.read(_PHOTO)) if _PHOTO in archive else None
    if photo:
        photo.rgb()  # decoding raises an error if the photo is damaged
    shared = _sharing_source_file(layers, header.get("source_digest"))
    document = Document(tuple(shared), pins=tuple(pins), photo=photo, **values)
    require(all(each.canvas == document.layer.canvas for each in layers), "canvas")
    return document


def _read_contents(
    header: Any, archive: Archive, models: _ModelFinder
) -> tuple[list[Layer], list[Artwork]]:
    """Read the layers and the pins of a document of version 6 or later."""
    height, width = header["canvas"]
    require(all(type(n) is int and 0 < n <= MAX_CANVAS_SIDE for n in (height, width)), "canvas")
    check_pixels(height, width)
    archive = replace(archive, canvas=(height, width))
    layers = list(map(models.attach, _read_layers(header, archive, "layers")))
    return layers, list(map(to_artwork, _read_layers(header, archive, "pins")))


def _sharing_source_file(layers: list[Layer], digest: str | None) -> Sequence[Layer]:
    """Give every object the content of their shared file, which only the first object stores."""
    if not (objects := masks_among(layers)):
        return layers
    shared = with_source_file(layers, objects[0].source.content, {})
    return with_original_file(shared, digest) if digest else shared
