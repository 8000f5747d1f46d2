"""The inputs of commands that give one result for each mask: shapes, holes and sticks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import interpret, marks, part_map
from shapebm.masks.datasets import log_report
from shapebm.masks.entries import Assumption, Kind, RawMask, Report
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.sources import Member, list_files
from shapebm.parts import ONE_PART, Part

_IN_FOLDERS = (*IMAGE_FORMATS, ".npy")
"""A JSON or MAT file in a folder may be anything, so these commands read one only by name."""


class NamedMask(NamedTuple):
    name: str
    stem: Path
    raw: RawMask

    def shape(self, invert: bool | None, report: Report, known: Flags | None = None) -> Labels:
        """As 0 and 1. Pixels outside `known` have no influence."""
        with readers.naming(self.name):
            result = interpret(self.raw, ReadOptions(invert), known)
        report.count(result.assumptions & {Assumption.DARK})
        return result.shape

    def part_map(self, parts: Sequence[Part], known: Flags | None = None) -> Labels:
        """The numbers of `parts`, from a mask of those numbers or of their colours."""
        with readers.naming(self.name):
            return part_map(self.raw, parts, known)

    def marks(self) -> Labels:
        with readers.naming(self.name):
            return marks(self.raw)


def mask_files(source: Path) -> list[Member]:
    """A file itself, or the pictures and arrays below a folder."""
    return list_files(source, _IN_FOLDERS)


def every_mask(source: Path) -> Iterator[NamedMask]:
    for member in mask_files(source):
        for entry in readers.entries_of(member, ReadOptions()):
            yield NamedMask(entry.name, entry.stem, entry.load())


class ShapesWithHoles(NamedTuple):
    names: list[Path]
    shapes: Labels  # [n, height, width]
    free: Flags  # [n, height, width]


def read_shapes_with_holes(
    shapes: Path,
    free: Path,
    size: tuple[int, int],
    invert: bool | None = None,
    parts: Sequence[Part] = ONE_PART,
) -> ShapesWithHoles:
    """Pair shapes with free masks: one for all, by name for two folders, and otherwise in order.

    Any bad file is refused, since skipping it would shift the rows of the result.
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

    holes, report = np.stack([freed(hole) for hole in raw_holes]), Report()
    known = [
        shape.part_map(parts, ~hole) if len(parts) > 1 else shape.shape(invert, report, ~hole)
        for shape, hole in zip(raw_shapes, holes, strict=True)
    ]
    log_report(report)
    return ShapesWithHoles([shape.stem for shape in raw_shapes], np.stack(known), holes)


def read_sticks(source: Path, size: tuple[int, int]) -> tuple[list[Path], Labels]:
    """Names, and figures as [n, height, width]. Whatever is not zero is drawn, however faintly."""
    figures = _read_all(source, size)
    return [figure.stem for figure in figures], np.stack([figure.marks() for figure in figures])


def freed(hole: NamedMask) -> Flags:
    """A picture may have soft edges; an array is taken literally."""
    marks = hole.shape(False, Report()) if hole.raw.kind is Kind.PICTURE else hole.marks()
    return marks.astype(bool)


def _read_all(source: Path, size: tuple[int, int]) -> list[NamedMask]:
    masks = []
    for mask in every_mask(source):
        if (found := mask.raw.values.shape[:2]) != size:
            raise ShapeBMError(
                "{} is {}x{}, but this model completes only {}x{} shapes (height x width); "
                "other sizes are a job for `shapebm repair`".format(mask.name, *found, *size)
            )
        masks.append(mask)
    return masks
