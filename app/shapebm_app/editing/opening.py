"""Bringing a document together with its model."""

from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.storage.model_file import load_model
from shapebm_app.editing.document import Document, ModelReference
from shapebm_app.editing.document_file import load_document

DEFAULT_MODEL = "horses"


class Opened(NamedTuple):
    document: Document
    model: Model | None  # None if the document's model has gone
    path: Path | None = None
    notice: str | None = None


def new_document(source: str = DEFAULT_MODEL) -> Opened:
    model = load_model(source)
    return Opened(Document.blank(model, source), model)


def open_document(path: Path) -> Opened:
    """Open a document whole, even if its model has changed or gone."""
    document = load_document(path)
    wanted = document.model
    # A model that travelled with the document lies beside it. Windows paths take both separators.
    beside = str(path.parent / PureWindowsPath(wanted.source).name)
    found: list[tuple[str, Model]] = []
    for source in wanted.source, beside:
        try:
            found.append((source, load_model(source)))
        except ShapeBMError:
            continue
        if found[-1][1].fingerprint == wanted.fingerprint:
            use_model(document, found[-1][1], source)
            return Opened(document, found[-1][1], path)

    if not found:
        notice = (
            f"The model {wanted.source} cannot be opened, so this is the stored shape. "
            "Choose File > Open Model to go on sampling."
        )
        return Opened(document, None, path, notice)
    source, model = found[0]
    use_model(document, model, source)
    notice = (
        f"The model {source} has changed since this was saved. "
        "The stored shape stays until your next edit."
    )
    return Opened(document, model, path, notice)


def use_model(document: Document, model: Model, source: str) -> None:
    document.model = ModelReference.to(model, source)
    document.grid, document.parts = model.size, model.parts
