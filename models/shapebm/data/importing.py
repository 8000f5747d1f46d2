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
    names, class_names, is_held_out = [], [], []

    def masks() -> Iterator[Labels]:
        for mask in reader.masks(progress):
            names.append(mask.name)
            class_names.append(mask.class_name)
            is_held_out.append(mask.split == "val" != split)
            yield mask.labels

    shapes = replace(ShapeSet.from_masks(masks(), size, pad), is_held_out=np.array(is_held_out))
    return Imported(shapes, names, class_names, reader.report)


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
