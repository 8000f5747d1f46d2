"""The inputs of commands that give one result for each mask: shapes, holes and sticks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import interpret_mask, nonzero_pixels, read_part_map
from shapebm.masks.datasets import log_report
from shapebm.masks.entries import Assumption, LabelMap, MaskEncoding, RawMask, ReadReport
from shapebm.masks.options import ReadOptions
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers.foreign import note_other_file
from shapebm.masks.sources import SourceFile, list_files
from shapebm.parts import ONE_PART, Part

_FOLDER_SUFFIXES = (*IMAGE_FORMATS, ".npy")
"""The files to read from a folder. JSON and MAT files may hold anything, so must be named."""


class NamedMask(NamedTuple):
    """One input mask, with a `name` for messages and a `stem` for naming its output."""

    name: str
    stem: Path
    raw: RawMask
    # Binarises with the polarity of the mask's folder.
    interpret_in_folder: Callable[[RawMask, Flags | None], LabelMap]
    file: SourceFile

    def shape(self, invert: bool | None, report: ReadReport, known: Flags | None = None) -> Labels:
        """Binarise the mask to 0 and 1. Pixels outside `known` have no influence."""
        with readers.name_errors(self.name):
            if invert is None:
                result = self.interpret_in_folder(self.raw, known)
            else:
                result = interpret_mask(self.raw, ReadOptions(invert), known)
        report.add_mask(result.assumptions & {Assumption.DARK, Assumption.AS_FOLDER})
        return result.silhouette

    def part_map(self, parts: Sequence[Part], known: Flags | None = None) -> Labels:
        """The numbers of `parts`, from a mask of those numbers or of their colours."""
        with readers.name_errors(self.name):
            return read_part_map(self.raw, parts, known)

    def nonzero_pixels(self) -> Labels:
        with readers.name_errors(self.name):
            return nonzero_pixels(self.raw)


def list_mask_files(source: Path) -> list[SourceFile]:
    """List a file itself, or the pictures and arrays below a folder."""
    return list_files(source, _FOLDER_SUFFIXES)


def read_input_masks(source: Path) -> Iterator[NamedMask]:
    """Yield the masks of a file or a folder. A bad mask raises; skipped files are logged."""
    report = ReadReport()
    files = list_files(source, _FOLDER_SUFFIXES, on_other_file=partial(note_other_file, report))
    polarity, count = FolderPolarity(files), 0
    for file in files:
        for entry in readers.list_entries(file, ReadOptions(), report.leave_out):
            interpret_in_folder = partial(polarity.interpret, file)
            yield NamedMask(entry.name, entry.stem, entry.load(), interpret_in_folder, file)
            count += 1
    if not count:
        raise ShapeBMError(f"cannot read {source}: {report.explain_no_masks()}")
    log_report(report)


def read_shapes_with_holes(
    shapes: Path,
    free: Path,
    size: tuple[int, int],
    invert: bool | None = None,
    parts: Sequence[Part] = ONE_PART,
) -> tuple[list[Path], Labels, Flags]:
    """Read stems, shapes and the masks of their free pixels; both are [n, height, width].

    One free mask serves all shapes; two folders pair by name, and anything else in order. Any bad
    file is refused, since skipping it would shift the rows of the result.
    """
    raw_shapes, raw_holes = _read_all(shapes, size), _read_all(free, size)
    if shapes.is_dir() and free.is_dir():
        by_name = {hole.stem: hole for hole in raw_holes}
        if unpaired := [shape.name for shape in raw_shapes if shape.stem not in by_name]:
            raise ShapeBMError(f"{free} has no mask named like {unpaired[0]}")
        raw_holes = [by_name[shape.stem] for shape in raw_shapes]
    elif len(raw_holes) == 1:
        raw_holes *= len(raw_shapes)
    elif len(raw_holes) != len(raw_shapes):
        raise ShapeBMError(
            f"{free} holds {len(raw_holes)} masks for {len(raw_shapes)} shapes; "
            "give one mask, or one for each shape"
        )

    holes, report = np.stack([free_pixels(hole) for hole in raw_holes]), ReadReport()
    known = [
        shape.part_map(parts, ~hole) if len(parts) > 1 else shape.shape(invert, report, ~hole)
        for shape, hole in zip(raw_shapes, holes, strict=True)
    ]
    log_report(report)
    return [shape.stem for shape in raw_shapes], np.stack(known), holes


def free_pixels(hole: NamedMask) -> Flags:
    """The pixels that `hole` marks to be filled in. A picture is thresholded; an array is not."""
    if hole.raw.encoding is MaskEncoding.PICTURE:
        return hole.shape(invert=False, report=ReadReport()).astype(bool)
    return hole.nonzero_pixels().astype(bool)


def _read_all(source: Path, size: tuple[int, int]) -> list[NamedMask]:
    masks = []
    for mask in read_input_masks(source):
        height, width = mask.raw.values.shape[:2]
        if (height, width) != size:
            raise ShapeBMError(
                f"{mask.name} is {height}x{width}, but this model completes only "
                f"{size[0]}x{size[1]} shapes (height x width); "
                "use `shapebm repair` for other sizes"
            )
        masks.append(mask)
    return masks
