"""`shapebm features` and `shapebm classes`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import shapebm
from shapebm_app.cli import photos, reading
from shapebm_app.cli.options import Data, Device, ModelOption, Seed
from shapebm_app.cli.outputs import refuse_to_overwrite
from shapebm_app.cli.terminal import progress_bar

if TYPE_CHECKING:
    from shapebm.arrays import Labels
    from shapebm.masks.options import ReadOptions


@reading.with_switches
def features(
    data: Data,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="OUT", help="A .npy array, or .csv with names and classes."
        ),
    ],
    model: ModelOption = "horses",
    layer: Annotated[int | None, Option(help="Only this hidden layer, counting from 1.")] = None,
    classes: reading.Classes = None,
    split: reading.Split = "all",
    *,
    switches: "ReadOptions",
    seed: Seed = None,
    device: Device = "auto",
) -> None:
    """Write each mask's, or photo's, hidden probabilities, in the order of their paths."""
    from shapebm.inspection.units import unit_names
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.masks.writers import Table, check_table_output
    from shapebm.storage.model_file import is_photo_network

    refuse_to_overwrite([output], data)
    check_table_output(output)
    if is_photo_network(model):
        reading.refuse_for_photos(switches)
        photos.write_features(model, data, output, layer, (split, classes), device)
        return
    loaded = shapebm.load_model(model)
    reader = MaskReader(data, Selection([split], classes or ()), switches)
    known: dict[str, list[str]] = {"name": [], "class": []}

    def masks() -> Iterator["Labels"]:
        with progress_bar("Reading masks") as progress:
            for mask in reader.masks(progress):
                known["name"].append(mask.stem.as_posix())
                known["class"].append(mask.class_name)
                yield mask.labels

    values = shapebm.features(loaded, masks(), layer=layer, device=device)
    log_report(reader.report)
    Table(values, unit_names(loaded.geometry, layer), known).write(output)


def classes(model: ModelOption = "silhouettes-bbp") -> None:
    """List the classes of a multi-task BBP-RBM or a photo network, one on each line."""
    from shapebm.storage.model_file import is_photo_network

    load = shapebm.load_photo_network if is_photo_network(model) else shapebm.load_model
    for name in load(model).classes:
        print(name)
