"""`shapebm classify`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import shapebm
from shapebm_app.cli.options import (
    DeviceOption,
    Json,
    Split,
    model_option,
    output_option,
    refuse_for_photos,
    with_read_options,
)
from shapebm_app.cli.outputs import check_output, progress_bar
from shapebm_app.cli.photos import classify_photos

if TYPE_CHECKING:
    from shapebm.arrays import Labels
    from shapebm.masks.options import ReadOptions

_PRINTED = 3  # classes for each mask


@with_read_options
def classify_command(
    photos: Annotated[
        list[Path], Argument(metavar="DATA...", help="Masks for a BBP-RBM; photos for a network.")
    ],
    model: Annotated[Path, model_option("MODEL", "A BBP-RBM with classes, or a photo network.")],
    output: Annotated[Path | None, output_option("OUT.csv", "Instead of printing.")] = None,
    split: Split = "all",
    as_json: Json = False,
    device: DeviceOption = "auto",
    *,
    options: "ReadOptions",
) -> None:
    """Name the class of each mask with a BBP-RBM, or of each photo with a photo network."""
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.masks.writers import Table, check_table_output
    from shapebm.storage.model_file import is_photo_network

    if is_photo_network(str(model)):
        refuse_for_photos(options)
        classify_photos(model, photos, output, split, as_json, device)
        return
    loaded, reader = shapebm.load_model(str(model)), MaskReader(photos, Selection([split]), options)
    if output:
        check_output(output, [model, *photos])
        check_table_output(output)
    names: list[str] = []

    def masks() -> Iterator["Labels"]:
        with progress_bar("Classifying") as progress:
            for mask in reader.masks(progress):
                names.append(mask.stem.as_posix())
                yield mask.labels

    chances, known = shapebm.class_probabilities(loaded, masks()), loaded.classes
    guesses = [known[row] for row in chances.argmax(axis=1)]
    log_report(reader.report)
    if output:
        Table(chances, list(known), {"name": names, "class": guesses}).write(output)
    elif as_json:
        rows = [dict(zip(known, row, strict=True)) for row in chances.tolist()]
        print(json.dumps({"names": names, "classes": guesses, "probabilities": rows}))
    else:
        for name, row in zip(names, chances, strict=True):
            print(
                name, *(f"{known[n]}\t{row[n]:.3f}" for n in (-row).argsort()[:_PRINTED]), sep="\t"
            )
