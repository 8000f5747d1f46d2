"""`shapebm [FILE]`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shapebm_app.cli.opening import open_editor
from shapebm_app.cli.options import DEVICE_HELP, Seed


def edit(
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A document, a model, a mask, or a folder to review."),
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="The model for a new document.")
    ] = None,
    seed: Seed = None,
    device: Annotated[
        str | None,
        Option("--device", metavar="DEVICE", help=f"{DEVICE_HELP} By default, the editor's last."),
    ] = None,
) -> int:
    """Open the editor. This is what `shapebm [FILE]` does."""
    return open_editor(file, model, seed, device)
