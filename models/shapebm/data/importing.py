"""From a user's files to a set of shapes that can be looked over."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.data.shape_set import ShapeSet
from shapebm.errors import ShapeBMError
from shapebm.files.datasets import MaskReader
from shapebm.files.report import Report
from shapebm.files.selection import ALL, Selection
from shapebm.files.switches import Switches
from shapebm.progress import Progress, no_progress

CREDIT_FILE = "credit.txt"
"""In a folder of masks, this says whose they are, and goes on the cards of their models."""

_LONGEST_CREDIT = 1000


@dataclass(frozen=True, eq=False)
class Imported:
    shapes: ShapeSet
    names: list[str]
    classes: list[str]
    report: Report


def import_for_training(
    sources: Sequence[Path],
    size: tuple[int, int],
    pad: bool = False,
    split: str = "train",
    classes: Collection[str] = (),
    switches: Switches | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """Parts become one foreground. Beside the train split, any val split comes along, held out."""
    if split in ("test", ALL):
        raise ShapeBMError("training never reads the test split")
    reader = MaskReader(sources, Selection([split, "val"], classes), switches)
    return import_shapes(reader, size, pad, progress, held_out="val" if split != "val" else "")


def import_shapes(
    reader: MaskReader,
    size: tuple[int, int],
    pad: bool,
    progress: Progress = no_progress,
    held_out: str = "",
) -> Imported:
    """Whatever `reader` selects. The masks of the split named `held_out` are marked so."""
    names, class_names, is_held_out = [], [], []

    def masks() -> Iterator[Labels]:
        for mask in reader.masks(progress):
            names.append(mask.name)
            class_names.append(mask.class_name)
            is_held_out.append(mask.split == held_out)
            yield mask.labels

    shapes = replace(ShapeSet.from_masks(masks(), size, pad), is_held_out=np.array(is_held_out))
    return Imported(shapes.with_classes(class_names), names, class_names, reader.report)


def credit_for(sources: Sequence[Path]) -> str:
    """From the folders themselves, or the folders that hold the sources."""
    credits = []
    for source in sources:
        for folder in source, source.parent:
            with suppress(OSError), (folder / CREDIT_FILE).open("rb") as file:
                credits.append(
                    " ".join(file.read(_LONGEST_CREDIT).decode("utf-8-sig", "replace").split())
                )
                break
    return " ".join(dict.fromkeys(credits))
