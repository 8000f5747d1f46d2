"""Document files: saving, opening and autosaving. See docs/formats.md."""

import io
import json
import secrets
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.readers import refuse_damage
from shapebm.model import Model
from shapebm.storage.files import check_format, content_digest, file_digest, write_atomically
from shapebm.storage.model_file import load_model
from shapebm_app import home
from shapebm_app.document.document import MAX_LAYERS, Document
from shapebm_app.document.fields import Archive, read_fields, require, write_fields
from shapebm_app.document.layer import Layer

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = "shapebm-document"
VERSION = 5
SUFFIX = ".shapebm"
MEDIA_TYPE = "application/x-shapebm"  # on the clipboard
DEFAULT_MODEL = "horses"
_HEADER = "document.json"


class OpenedDocument(NamedTuple):
    """A document, with its file if it has one, and what the user should know of its model."""

    document: Document
    path: Path | None = None
    notice: str | None = None
    digest: str | None = None  # of the file as it was read


def new_document(source: str = DEFAULT_MODEL) -> OpenedDocument:
    return OpenedDocument(Document.blank(load_model(source), source))


def save_document(document: Document, path: Path, review: Mapping[str, Any] | None = None) -> str:
    """Write a document, and return the file's digest. review: the one that an autosave is of."""
    content = encode_document(document, review)
    write_atomically(path, content)
    return content_digest(content)


def encode_document(document: Document, review: Mapping[str, Any] | None = None) -> bytes:
    content, header = io.BytesIO(), {"format": FORMAT, "version": VERSION}
    header |= {"review": dict(review)} if review else {}
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        archive = Archive(file, VERSION)
        header |= write_fields(Document, vars(document), archive)
        header["layers"] = [
            write_fields(Layer, vars(layer), archive.below("layers", number))
            for number, layer in enumerate(document.layers)
        ]
        file.writestr(_HEADER, json.dumps(header, default=asdict))
    return content.getvalue()


def review_of(path: Path) -> Any:
    """What `save_document` was told of a review, or None."""
    with suppress(OSError, zipfile.BadZipFile, *MALFORMED), zipfile.ZipFile(path) as file:
        return json.loads(Archive(file, VERSION).read(_HEADER))["review"]
    return None


def load_document(path: Path) -> Document:
    """Read a document, without its models."""
    try:
        with refuse_damage("ShapeBM", "document"), zipfile.ZipFile(path) as file:
            header = json.loads(Archive(file, VERSION).read(_HEADER))
            check_format(header, FORMAT, VERSION)
            archive = Archive(file, header["version"])
            # Before version 5 there was one layer, whose fields lay beside the document's.
            stored = [(header, archive)]
            if archive.version >= 5:
                require(0 < len(header["layers"]) <= MAX_LAYERS, "layers")
                stored = [(h, archive.below("layers", n)) for n, h in enumerate(header["layers"])]
            layers = tuple(Layer(**read_fields(Layer, *each)) for each in stored)
            layers = _sharing_their_file(layers)
            document = Document(layers, **read_fields(Document, header, archive))
            layer = document.layer
            for each in layers:
                require(each.canvas == layer.canvas, "canvas")
                each.check()
            for pin in document.pins:
                require(pin.canvas == layer.clamps.shape, "pins")
                pin.applied_to(layer).check()
            return document
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error


def _sharing_their_file(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    content = next((each.mask.content for each in layers if each.mask), None)
    return tuple(replace(e, mask=e.mask and replace(e.mask, content=content)) for e in layers)


def open_document(path: Path) -> OpenedDocument:
    """Open a document whole, even if its model has changed or gone."""
    digest = file_digest(path)  # first, so that a change while it is read is noticed too
    document = load_document(path)
    load = cache(load_model)  # layers of one model share it
    found = [_with_model(layer, path, load) for layer in document.layers]
    notices = " ".join(dict.fromkeys(notice for _, notice in found if notice))
    layers = tuple(layer for layer, _ in found)
    return OpenedDocument(replace(document, layers=layers), path, notices or None, digest)


def _with_model(layer: Layer, path: Path, load: Callable[[str], Model]) -> tuple[Layer, str | None]:
    """`layer` with its model if that can be found, and what the user should know of that."""
    wanted = layer.model_reference
    # A model that travelled with the document lies beside it. Windows paths take both separators.
    beside = str(path.parent / PureWindowsPath(wanted.source).name)
    changed = []
    for source in wanted.source, beside:
        try:
            model = load(source)
        except ShapeBMError:
            continue
        if model.fingerprint == wanted.fingerprint:
            return layer.with_model(model, source), None
        notice = (
            f"The model {source} has changed since this was saved. "
            "The stored shape stays until your next edit."
        )
        changed.append((layer.with_model(model, source), notice))
    notice = (
        f"The model {wanted.source} cannot be opened, so this is the stored shape. "
        "Choose File > Open Model to go on sampling."
    )
    return changed[0] if changed else (layer, notice)


class Autosave:
    """A window's copy of unsaved work. Its lock ends with the process, and so marks a crash."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or home.autosaves() / f"{secrets.token_hex(8)}{SUFFIX}"

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # late, as it would hold up the window

        return FileLock(self.path.with_suffix(".lock"), blocking=False, thread_local=False)

    def claim(self) -> bool:
        try:
            if not self._lock.is_locked:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
        except OSError:  # which includes a lock that is taken
            return False
        return True

    def write(self, document: Document, review: Mapping[str, Any] | None = None) -> None:
        self.claim()
        save_document(document, self.path, review)

    def release(self) -> None:
        """Leave the copy for another day."""
        self._lock.release()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)


def newest_orphan() -> Autosave | None:
    """Find and claim the newest autosave that no live window holds."""
    with suppress(OSError):
        paths = sorted(home.autosaves().glob(f"*{SUFFIX}"), key=lambda path: -path.stat().st_mtime)
        return next(filter(Autosave.claim, map(Autosave, paths)), None)
    return None
