"""Reading the data of a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.parts import ONE_PART, Part
from shapebm_app.cli.terminal import progress_bar

if TYPE_CHECKING:
    from shapebm.masks.shape_set import ShapeSet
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
    from shapebm.machines.geometry import Geometry
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.importing import import_shapes
    from shapebm.masks.options import ReadOptions
    from shapebm.masks.selection import Selection

    Geometry(*size, overlap=0, filters=1, patch_rows=1, patch_columns=1)  # refuses a bad size
    reader = MaskReader(data, Selection([split], classes or ()), ReadOptions.of(merge=merge))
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
