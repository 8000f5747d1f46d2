"""`shapebm classify`: predict the class of masks or photos."""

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

_PRINTED_CLASSES = 3  # how many of the likeliest classes are printed for each mask


@with_read_options
def classify_command(
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="Masks for a BBP-RBM, or photos for a photo network."),
    ],
    model: Annotated[Path, model_option("MODEL", "A BBP-RBM with classes, or a photo network.")],
    output: Annotated[
        Path | None, output_option("OUT.csv", "Write the results to this file instead of printing.")
    ] = None,
    split: Split = "all",
    as_json: Json = False,
    device: DeviceOption = "auto",
    *,
    options: "ReadOptions",
) -> None:
    """Predict the class of each mask or photo.

    A BBP-RBM classifies masks, and prints the three likeliest classes of each with their
    probabilities. A photo network classifies photos, and prints one class for each.
    """
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.masks.writers import Table, check_table_output
    from shapebm.storage.model_file import is_photo_network

    if is_photo_network(str(model)):
        refuse_for_photos(options)
        classify_photos(model, data, output, split, as_json, device)
        return
    loaded = shapebm.load_model(str(model))
    reader = MaskReader(data, Selection([split]), options)
    if output:
        check_output(output, [model, *data])
        check_table_output(output)
    names: list[str] = []

    def masks() -> Iterator["Labels"]:
        with progress_bar("Classifying") as progress:
            for mask in reader.masks(progress):
                names.append(mask.stem.as_posix())
                yield mask.labels

    probabilities = shapebm.class_probabilities(loaded, masks())
    class_names = loaded.classes
    predictions = [class_names[index] for index in probabilities.argmax(axis=1)]
    log_report(reader.report)
    if output:
        Table(probabilities, list(class_names), {"name": names, "class": predictions}).write(output)
    elif as_json:
        rows = [dict(zip(class_names, row, strict=True)) for row in probabilities.tolist()]
        print(json.dumps({"names": names, "classes": predictions, "probabilities": rows}))
    else:
        for name, row in zip(names, probabilities, strict=True):
            likeliest = (-row).argsort()[:_PRINTED_CLASSES]
            cells = [f"{class_names[index]}\t{row[index]:.3f}" for index in likeliest]
            print(name, *cells, sep="\t")
