"""Reading whole sets of masks, and carrying on past the bad ones."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks import binarise, readers
from shapebm.masks.binarise import interpret
from shapebm.masks.entries import Assumption, Entry, Interpreted, NoMasksError, Report
from shapebm.masks.options import Label, ReadOptions
from shapebm.masks.selection import Selection, class_of, name_as_class, split_of
from shapebm.masks.sources import Member, members_of
from shapebm.progress import Progress, no_progress

_CONTAINERS = (".mat", ".npz", ".json")
"""Files whose masks can have classes and splits of their own."""

_log = logging.getLogger(__name__)


class Mask(NamedTuple):
    name: str  # for messages
    stem: Path  # for naming outputs
    labels: Labels
    class_name: str
    split: str | None
    is_self_described: bool  # whether its file gave the class or split, rather than its folders


def read_masks(
    *sources: str | PathLike[str],
    split: str = "train",
    classes: Collection[str] = (),
    invert: bool | None = None,
    transpose: bool = False,
    threshold: float | None = None,
    labels: Iterable[Label] = (),
    ignore: Iterable[Label] = (),
    merge: str | PathLike[str] | Mapping[str, Iterable[Label]] | None = None,
    key: str | None = None,
    row_size: tuple[int, int] | None = None,
) -> Iterator[Labels]:
    """Yield the masks in files, folders and archives, as uint8 [height, width] at full size.

    They hold 0 and 1, or with `merge` the numbers of its parts. Sub-folders are classes, except
    that train, val and test are splits; of a source that has splits, only `split` is read, unless
    it is "all". The other arguments are the switches of docs/masks.md. A broken or empty mask among
    others is logged and skipped.
    """
    switches = ReadOptions.of(invert, transpose, threshold, labels, ignore, merge, key, row_size)
    return (mask for mask, _ in _labelled(sources, Selection([split], classes), switches))


def read_labelled(
    *sources: str | PathLike[str],
    split: str = "train",
    classes: Collection[str] = (),
    **switches: Any,
) -> Iterator[tuple[Labels, str]]:
    """As `read_masks`, with the name of each mask's class, which is empty if it has none."""
    return _labelled(sources, Selection([split], classes), ReadOptions.of(**switches))


def _labelled(
    sources: Sequence[str | PathLike[str]], selection: Selection, switches: ReadOptions
) -> Iterator[tuple[Labels, str]]:
    reader = MaskReader(sources, selection, switches)
    for mask in reader.masks():
        yield mask.labels if switches.parts else np.sign(mask.labels), mask.class_name
    log_report(reader.report)


def log_report(report: Report) -> None:
    for line in report.lines():
        _log.warning("%s", line)


class MaskReader:
    """One pass over some sources, of which `report` then tells."""

    def __init__(
        self,
        sources: Sequence[str | PathLike[str]],
        selection: Selection | None = None,
        switches: ReadOptions | None = None,
    ) -> None:
        self.report = Report()
        self._sources = [Path(source) for source in sources]
        self._selection, self._switches = selection or Selection(), switches or ReadOptions()
        self.report.absent_parts += self._switches.parts.names if self._switches.parts else ()
        self._classes: set[str] = set()
        self._numbers: dict[float, int] = {}

    def masks(self, progress: Progress = no_progress) -> Iterator[Mask]:
        """One at a time, so that memory does not grow with their number. Progress counts files."""
        with ExitStack() as stack:
            listings = [self._list(source, stack) for source in self._sources]
            # Among several sources, one that has no classes is a class itself.
            own = [name_as_class(each) * (len(listings) > 1) for each in self._sources]
            named = list(zip(listings, own, strict=True))
            self._classes = {class_of(m) or name for listing, name in named for m in listing}
            # Only a class that is no folder can be inside a file.
            look_inside = bool(self._selection.missing_classes(self._classes))
            chosen = [self._chosen(listing, name, look_inside) for listing, name in named]
            done, total = 0, sum(map(len, chosen))
            for source, (listing, name), members in zip(self._sources, named, chosen, strict=True):
                has_splits = any(map(split_of, listing))
                splits = {split_of(member) or "train" for member in listing if has_splits}
                for member in members:
                    yield from self._read(member, class_of(member) or name, has_splits, splits)
                    progress(done := done + 1, total)
                self._selection.check_splits(source, splits)
        # A class may only seem to be missing because its file is broken.
        if self.report.masks or any(self._classes) or not self.report.problems:
            self._selection.check_classes(self._classes)
        if not self.report.masks:
            raise ShapeBMError(self.report.why_nothing())

    def _list(self, source: Path, stack: ExitStack) -> list[Member]:
        refused: list[ShapeBMError] = []
        members = stack.enter_context(members_of(source, readers.SUFFIXES, refused.append))
        if not members:
            suffixes = ", ".join(readers.SUFFIXES)
            raise refused[0] if refused else ShapeBMError(f"{source} holds no masks ({suffixes})")
        self.report.problems += map(str, refused)
        return members

    def _chosen(self, members: list[Member], own_class: str, look_inside: bool) -> list[Member]:
        """Those that their paths do not rule out, less the photographs that annotations name."""
        has_splits, wanted = any(map(split_of, members)), self._selection
        members = [
            member
            for member in members
            if wanted.has_split(split_of(member), has_splits)
            if wanted.has_class(class_of(member) or own_class)
            or (look_inside and member.suffix in _CONTAINERS)
        ]
        if all(member.suffix in _CONTAINERS for member in members):
            return members
        return readers.without_annotated_photos(members)

    def _read(
        self, member: Member, folder: str, has_splits: bool, splits: set[str]
    ) -> Iterator[Mask]:
        """Adds the splits that it meets to `splits`."""
        wanted = self._selection
        try:
            for entry in readers.entries_of(member, self._switches):
                split, class_name = split_of(member) or entry.split, entry.class_name or folder
                self._classes.add(class_name)
                splits.update([split] if split else [])
                if not wanted.has_split(split, has_splits):
                    continue
                labels = self._labels(entry) if wanted.has_class(class_name, folder) else None
                if labels is not None:
                    is_self_described = bool(entry.class_name or entry.split)
                    yield Mask(entry.name, entry.stem, labels, class_name, split, is_self_described)
        except NoMasksError as error:
            self.report.other_files.append(str(error))
        except ShapeBMError as error:
            self.report.problems.append(str(error))

    def _labels(self, entry: Entry) -> Labels | None:
        try:
            raw = entry.load()
            with readers.naming(entry.name):
                result = interpret(raw, self._switches)
        except ShapeBMError as error:
            self.report.problems.append(str(error))
            return None
        if result.is_photograph:
            self.report.photographs.append(entry.name)
        elif not result.codes.any():
            cause = "has none of the chosen labels" if self._switches.parts else "is empty"
            self.report.problems.append(f"{entry.name} {cause}")
        else:
            result = self._in_bytes(result)
            self.report.count(result.assumptions)
            self.report.highest_label = max(self.report.highest_label, int(result.codes.max()))
            if (parts := self._switches.parts) and (absent := self.report.absent_parts):
                seen = {parts.names[code - 1] for code in binarise.distinct(result.codes) if code}
                self.report.absent_parts = [name for name in absent if name not in seen]
            return np.ascontiguousarray(result.codes, np.uint8)
        return None

    def _in_bytes(self, result: Interpreted) -> Interpreted:
        """Codes that fit no byte are numbered as they are met, alike in every mask."""
        if result.codes.dtype == np.uint8:
            return result
        used = binarise.distinct(result.codes)
        if np.isin(used, range(256)).all():
            return result
        for code in used[used != 0].tolist():
            if len(self._numbers) < 255:
                self._numbers.setdefault(code, len(self._numbers) + 1)
        numbers = np.array([self._numbers.get(code, 255 if code else 0) for code in used.tolist()])
        renumbered = numbers.astype(np.uint8)[np.searchsorted(used, result.codes)]
        return Interpreted(renumbered, result.assumptions).assuming(Assumption.RENUMBERED)
