"""Reading the data of a study, and printing or drawing what it finds."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.files.atomic import atomic_file, check_writable
from shapebm.parts import ONE_PART, Part
from shapebm_app.cli.outputs import refuse_to_overwrite
from shapebm_app.cli.terminal import progress_bar

if TYPE_CHECKING:
    from PIL import Image

    from shapebm.data.shape_set import ShapeSet
    from shapebm.model import Model


def read_split(
    data: list[Path],
    split: str,
    classes: list[str] | None,
    size: tuple[int, int],
    pad: bool,
    merge: Path | None = None,
    parts: tuple[Part, ...] = ONE_PART,
) -> "ShapeSet":
    from shapebm.data.importing import import_shapes
    from shapebm.files.datasets import MaskReader, log_report
    from shapebm.files.selection import Selection
    from shapebm.files.switches import Switches
    from shapebm.machines.geometry import Geometry

    Geometry(*size, overlap=0, filters=1, patch_rows=1, patch_columns=1)  # refuses a bad size
    reader = MaskReader(data, Selection([split], classes or ()), Switches.of(merge=merge))
    with progress_bar("Reading masks") as progress:
        imported = import_shapes(reader, size, pad, progress, parts=parts)
    log_report(imported.report)
    return imported.shapes


def read_for(
    model: "Model", data: list[Path], split: str, classes: list[str] | None, merge: Path | None
) -> "ShapeSet":
    return read_split(data, split, classes, model.size, model.card.is_padded, merge, model.parts)


def read_train_and_test(
    data: list[Path], classes: list[str] | None, size: tuple[int, int]
) -> tuple["ShapeSet", "ShapeSet"]:
    training, test = (read_split(data, split, classes, size, False) for split in ("train", "test"))
    if training.digest() == test.digest():
        raise ShapeBMError("this needs DATA with train and test splits")
    return training, test


def print_figures(figures: Mapping[str, float], as_json: bool) -> None:
    lines = (
        f"{name.replace('_', ' ').capitalize():<24}{value:.5g}" for name, value in figures.items()
    )
    print(json.dumps(figures) if as_json else "\n".join(lines))


def print_row(title: str, cells: list[str]) -> None:
    print(f"{title:<20}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def print_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print_row(title, [column.replace("_", " ")[:12] for column in columns])
    for name, row in rows.items():
        print_row(name, [f"{row[column]:.4g}" if column in row else "" for column in columns])


def check_picture_output(path: Path, data: list[Path]) -> None:
    if path.suffix.lower() != ".png":
        raise ShapeBMError(f"cannot write {path}: use .png")
    refuse_to_overwrite([path], data)
    check_writable(path)


def write_picture(picture: "Image.Image", path: Path) -> None:
    with atomic_file(path) as file:
        picture.save(file, "PNG", optimize=True)
