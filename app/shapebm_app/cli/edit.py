"""`shapebm [FILE]`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import Device, Seed
from shapebm_app.ui.garbage import collecting_later


def edit(
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A document, a model, a mask, or a folder to review."),
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="The model for a new document.")
    ] = None,
    seed: Seed = None,
    device: Device = "auto",
) -> int:
    """Open the editor. This is what `shapebm [FILE]` does."""
    # The editor's products are tiny, and idle BLAS threads would spin on the sampler's core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with collecting_later():
        return _edit(file, model, seed, device)


def _edit(file: Path | None, model: str | None, seed: int | None, device: str) -> int:
    from shapebm.files.editable import SUFFIXES as MASK_SUFFIXES
    from shapebm.files.editable import open_editable
    from shapebm.files.model_file import SUFFIX as MODEL_SUFFIX
    from shapebm.files.model_file import is_photo_network
    from shapebm_app.editing.masks import holds_many, main_item, mask_document
    from shapebm_app.editing.opening import DEFAULT_MODEL, new_document, open_document
    from shapebm_app.ui.launch import run_editor

    if file and not file.exists():
        raise ShapeBMError(f"{file} is neither a file nor a command; see shapebm --help")
    suffix, to_show = file.suffix.lower() if file else "", None
    if file and is_photo_network(str(file)):
        opened, to_show = new_document(model or DEFAULT_MODEL), file
    elif file is None or file.is_dir() or suffix in MASK_SUFFIXES:
        opened = new_document(model or DEFAULT_MODEL)
        if file and not holds_many(file):
            assert opened.model
            masks = open_editable(file)
            document = mask_document(
                masks, main_item(masks, opened.model), opened.model, model or DEFAULT_MODEL
            )
            opened = opened._replace(document=document)
        else:
            to_show = file
    elif model is not None:
        raise ShapeBMError("give a file or --model, not both")
    else:
        opened = new_document(str(file)) if suffix == MODEL_SUFFIX else open_document(file)
    if device not in ("auto", "cpu"):
        from shapebm.sampling.devices import resolve_device

        resolve_device(device)
    return run_editor(opened, device, seed, to_show)
