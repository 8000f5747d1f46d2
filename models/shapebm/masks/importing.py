"""Reading a user's files into a `ShapeSet`, with the names and the report that a preview shows."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.datasets import MaskReader
from shapebm.masks.entries import Assumption, ReadReport
from shapebm.masks.joints import BONES_FILE, JOINTS_FILE, JointTable, read_joints
from shapebm.masks.options import ReadOptions
from shapebm.masks.selection import Selection
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.side_files import file_in, side_files
from shapebm.parts import MAX_PARTS, ONE_PART, Part, named_parts, numbered_parts
from shapebm.progress import Progress, no_progress

CREDIT_FILE = "credit.txt"
"""A file beside masks that credits their authors. Its text is copied to the model's card."""

MAX_UNMERGED_PARTS = 16
"""The highest label that counts as a part. More suggest grey levels, instances or classes."""

_MAX_CREDIT_BYTES = 1000
_NATIVE_SIDES = range(16, 33)  # masks this small would only be stretched by the default grid


@dataclass(frozen=True, eq=False)
class ImportedShapes:
    """Imported shapes, with the name and the full class path of each."""

    shapes: ShapeSet
    names: list[str]
    classes: list[str]
    report: ReadReport
    # The masks' size, if all have the same one and it suits a grid.
    own_size: tuple[int, int] | None = None


def import_for_training(
    sources: Sequence[Path],
    size: tuple[int, int],
    pad: bool = False,
    split: str = "train",
    classes: Collection[str] = (),
    options: ReadOptions | None = None,
    progress: Progress = no_progress,
    keep_parts: bool = True,
    keep_fine: bool = False,
) -> ImportedShapes:
    """Read `split` at `size`, together with any val split, which is marked as held out.

    Joints that lie beside the masks are read too.

    keep_parts: keep the parts of `options`, or the labels of part maps, instead of silhouettes.
    keep_fine: also keep the high-resolution coverage that a detail network trains on.
    """
    selection = Selection.for_training(split, classes)
    joints, notes = None, []
    try:
        joints = read_joints(sources)
    except ShapeBMError as error:  # the file may be meant for another program
        notes.append(f"no joints are used: {error}")

    def read(parts: tuple[Part, ...]) -> ImportedShapes:
        reader = MaskReader(sources, selection, options)
        held_out = "val" if split != "val" else ""
        reader.report.notes += notes
        return import_shapes(
            reader,
            size,
            pad,
            progress,
            held_out=held_out,
            parts=parts,
            keep_fine=keep_fine,
            joints=joints,
        )

    if keep_parts and options and options.parts:
        return read(named_parts(options.parts.names))
    imported = read(ONE_PART)
    report = imported.report
    are_part_maps = 2 * report.assumptions[Assumption.PARTS] > report.masks
    named = next(iter(report.named_parts)) if len(report.named_parts) == 1 else ()
    are_named = report.highest_label <= len(named) <= MAX_PARTS
    if keep_parts and are_part_maps and (are_named or report.highest_label <= MAX_UNMERGED_PARTS):
        # Read again: the number of parts is only known now, and no full-size mask was kept.
        imported = read(named if are_named else numbered_parts(report.highest_label))
        assumed = imported.report.assumptions
        assumed[Assumption.LEARNED_PARTS] = assumed.pop(Assumption.PARTS)
    return imported


def import_shapes(
    reader: MaskReader,
    size: tuple[int, int],
    pad: bool,
    progress: Progress = no_progress,
    held_out: str = "",
    parts: tuple[Part, ...] = ONE_PART,
    keep_fine: bool = False,
    joints: JointTable | None = None,
) -> ImportedShapes:
    """Read what `reader` selects, at `size`. The split named `held_out` is marked as such."""
    names, class_names, is_held_out, positions = [], [], [], []
    sizes: set[tuple[int, int]] = set()

    def masks() -> Iterator[Labels]:
        for mask in reader.masks(progress):
            sizes.add(mask.labels.shape)
            names.append(mask.name)
            class_names.append(mask.class_name)
            is_held_out.append(mask.split == held_out)
            if joints:
                positions.append(joints.framed(mask.name, mask.labels, size, pad))
            yield mask.labels

    shapes = ShapeSet.from_masks(masks(), size, pad, parts, keep_fine)
    shapes = replace(shapes, is_held_out=np.array(is_held_out))
    if joints:
        count = sum(not np.isnan(each).all() for each in positions)
        reader.report.notes.append(
            f"{count:,} of {len(positions):,} masks have joints in {JOINTS_FILE} that lie on them"
        )
        if count:
            shapes = replace(shapes, joints=np.array(positions, np.float32), rig=joints.rig)
    own_size = None
    if len(sizes) == 1:
        common_size = sizes.pop()
        if all(side in _NATIVE_SIDES for side in common_size):
            own_size = common_size
    shapes = shapes.with_classes(class_names)
    return ImportedShapes(shapes, names, class_names, reader.report, own_size)


def read_credit(sources: Sequence[Path]) -> str:
    """Join the texts of the `CREDIT_FILE` in, or else beside, each source."""
    credits = []
    for path in side_files(sources, CREDIT_FILE):
        with suppress(OSError), path.open("rb") as file:
            text = file.read(_MAX_CREDIT_BYTES).decode("utf-8-sig", "replace")
            credits.append(" ".join(text.split()))
    return " ".join(dict.fromkeys(credits))


def training_side_files(sources: Sequence[Path]) -> list[Path]:
    """The joints, bones and credits that training reads with `sources`."""
    joints = side_files(sources, JOINTS_FILE)
    bones = [file_in(path.parent, BONES_FILE) for path in joints]
    return [*joints, *filter(None, bones), *side_files(sources, CREDIT_FILE)]
