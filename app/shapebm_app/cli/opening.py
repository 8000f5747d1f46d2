"""Opening the editor on whatever the command line names."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm_app.ui.shell.launch import collecting_later


def open_editor(
    file: Path | None = None,
    model: str | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> int:
    """Run the editor until it closes. The arguments are those of `shapebm edit`."""
    # The editor's matrices are too small for threads, which would only take the sampler's core.
    for variable in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":
        os.environ.setdefault(variable, "1")
    with collecting_later():
        return _edit(file, model, seed, device)


def _edit(file: Path | None, model: str | None, seed: int | None, device: str | None) -> int:
    from shapebm.masks.editable import EDITABLE_SUFFIXES as MASK_SUFFIXES
    from shapebm.masks.editable.picture_kind import picture_kind
    from shapebm.masks.picture_look import PictureKind
    from shapebm.masks.picture_types import unread_picture_type
    from shapebm.sampling.backends.devices import AUTO, CPU, adapter_number, is_wgpu
    from shapebm.storage.model_file import GENERAL_MODEL, is_photo_network
    from shapebm.storage.model_file import SUFFIX as MODEL_SUFFIX
    from shapebm_app.document.document import Document
    from shapebm_app.document.importing import drawn_lines, import_artwork
    from shapebm_app.document.layers.layer import Layer
    from shapebm_app.document.review.opening import (
        holds_many_masks,
        photo_document,
        picture_document,
    )
    from shapebm_app.document.storage.files import OpenedDocument, new_document, open_document
    from shapebm_app.ui.shell.launch import run_editor

    if file and not file.exists():
        raise ShapeBMError(f"{file} is neither a file nor a command; see shapebm --help")

    def opened_with(read: Callable[[Layer], Document]) -> OpenedDocument:
        like = new_document(model or GENERAL_MODEL).document.layer
        return OpenedDocument(read(like), subject_is_chosen=model is not None)

    suffix, to_show = file.suffix.lower() if file else "", None
    if file and is_photo_network(str(file)):
        opened, to_show = new_document(model), file
    elif file and suffix == ".svg":
        opened = opened_with(lambda like: Document((import_artwork(file, like),)))
    elif file is None or file.is_dir() or suffix in MASK_SUFFIXES or unread_picture_type(file):
        kind = picture_kind(file) if file else None
        if file and kind is PictureKind.PHOTO and drawn_lines(file):
            kind = None  # the window reads a photo of a sketch
        if file and (kind is PictureKind.PHOTO or unread_picture_type(file)) and not file.is_dir():
            opened = opened_with(partial(photo_document, file))
        elif file and kind is PictureKind.MASK and not holds_many_masks(file):
            opened = opened_with(partial(picture_document, file))
        else:
            opened, to_show = new_document(model), file  # the window lists it, or asks what it is
    elif model is not None:
        raise ShapeBMError("give a file or --model, not both")
    else:
        opened = new_document(str(file)) if suffix == MODEL_SUFFIX else open_document(file)
    if device and is_wgpu(device):
        adapter_number(device)
    elif device not in (None, AUTO, CPU):
        from shapebm.sampling.backends.torch_devices import resolve_device

        resolve_device(str(device))
    return run_editor(opened, device, seed, to_show)
