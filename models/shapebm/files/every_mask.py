"""Reading for commands that give one result for each mask, and so can skip none."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.files import readers
from shapebm.files.interpretation import interpret, marks, part_map
from shapebm.files.masks import Assumption, RawMask
from shapebm.files.readers.pictures import IMAGE_FORMATS
from shapebm.files.report import Report
from shapebm.files.sources import Member, files_below
from shapebm.files.switches import Switches
from shapebm.parts import Part

_IN_FOLDERS = (*IMAGE_FORMATS, ".npy")
"""A JSON or MAT file in a folder may be anything, so these commands read one only by name."""


class NamedMask(NamedTuple):
    name: str
    stem: Path
    raw: RawMask

    def shape(self, invert: bool | None, report: Report, known: Flags | None = None) -> Labels:
        """As 0 and 1. Pixels outside `known` have no influence."""
        with readers.naming(self.name):
            result = interpret(self.raw, Switches(invert), known)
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
    if not source.exists():
        raise ShapeBMError(f"{source} does not exist")
    members = files_below(source, _IN_FOLDERS) if source.is_dir() else [Member.on_disk(source)]
    if not members:
        raise ShapeBMError(f"{source} holds no masks ({', '.join(_IN_FOLDERS)})")
    return members


def every_mask(source: Path) -> Iterator[NamedMask]:
    for member in mask_files(source):
        for entry in readers.entries_of(member, Switches()):
            yield NamedMask(entry.name, entry.stem, entry.load())
