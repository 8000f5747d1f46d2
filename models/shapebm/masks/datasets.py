"""Reading whole sets of masks. A bad mask is reported, and the rest are read."""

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
from shapebm.masks.binarise import interpret_mask
from shapebm.masks.entries import Assumption, LabelMap, MaskEntry, NoMasksError, ReadReport
from shapebm.masks.options import ReadOptions, SourceLabel
from shapebm.masks.selection import Selection, file_class, file_split, name_as_class
from shapebm.masks.sources import SourceFile, open_source
from shapebm.progress import Progress, no_progress

_CONTAINERS = (".mat", ".npz", ".json")
"""Files whose masks can have classes and splits of their own."""

_log = logging.getLogger(__name__)


class DatasetMask(NamedTuple):
    """One mask at its full size, with its class and split."""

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
    labels: Iterable[SourceLabel] = (),
    ignore: Iterable[SourceLabel] = (),
    merge: str | PathLike[str] | Mapping[str, Iterable[SourceLabel]] | None = None,
    key: str | None = None,
    row_size: tuple[int, int] | None = None,
) -> Iterator[Labels]:
    """Yield the masks in files, folders and archives, as uint8 [height, width] at full size.

    They hold 0 and 1, or with `merge` the numbers of its parts. A broken or empty mask among others
    is logged and skipped. A label is a number, a colour as "#rrggbb", or a category's name or id.

    sources: the paths to read. Sub-folders are classes, but train, val and test are splits.
    split: the one to read of a source that has splits, or "all".
    classes: the names of the classes to read; all if empty.
    invert: whether shapes are dark on light; None guesses.
    transpose: swap rows and columns.
    threshold: values above it are light, in the file's own units; None cuts midway.
    labels: only these make the shape.
    ignore: labels whose pixels take the nearest other value, and whose annotations are dropped.
    merge: the labels of each part by its name, or a JSON file of that. Parts count from 1.
    key: the one array to read of an NPZ or MAT file.
    row_size: the height and width of the mask in each row of a flat array.
    """
    options = ReadOptions.of(invert, transpose, threshold, labels, ignore, merge, key, row_size)
    return (mask for mask, _ in _read_labelled(sources, Selection([split], classes), options))


def read_labelled(
    *sources: str | PathLike[str],
    split: str = "train",
    classes: Collection[str] = (),
    **options: Any,
) -> Iterator[tuple[Labels, str]]:
    """Yield each mask, as `read_masks` does, with the name of its class, or "" if it has none.

    sources: the paths to read; split: the one to read, or "all"; classes: those to read, or all.
    options: the other keyword arguments of `read_masks`.
    """
    return _read_labelled(sources, Selection([split], classes), ReadOptions.of(**options))


def _read_labelled(
    sources: Sequence[str | PathLike[str]], selection: Selection, options: ReadOptions
) -> Iterator[tuple[Labels, str]]:
    reader = MaskReader(sources, selection, options)
    for mask in reader.masks():
        yield mask.labels if options.parts else np.sign(mask.labels), mask.class_name
    log_report(reader.report)


def log_report(report: ReadReport) -> None:
    for line in report.lines():
        _log.warning("%s", line)


class MaskReader:
    """One pass over the selected masks of some sources, with a `report` of how it went."""

    def __init__(
        self,
        sources: Sequence[str | PathLike[str]],
        selection: Selection | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        self.report = ReadReport()
        self._sources = [Path(source) for source in sources]
        self._selection, self._options = selection or Selection(), options or ReadOptions()
        self.report.absent_parts += self._options.parts.names if self._options.parts else ()
        self._classes: set[str] = set()
        self._numbers: dict[float, int] = {}

    def masks(self, progress: Progress = no_progress) -> Iterator[DatasetMask]:
        """Yield masks one at a time, so that memory stays flat. `progress` counts files."""
        with ExitStack() as stack:
            listings = [self._list_files(source, stack) for source in self._sources]
            # Among several sources, one that has no classes is a class itself.
            own = [name_as_class(each) * (len(listings) > 1) for each in self._sources]
            named = list(zip(listings, own, strict=True))
            self._classes = {file_class(f) or name for listing, name in named for f in listing}
            # Only a class that is no folder can be inside a file.
            look_inside = bool(self._selection.missing_classes(self._classes))
            chosen = [self._select_files(listing, name, look_inside) for listing, name in named]
            done, total = 0, sum(map(len, chosen))
            for source, (listing, name), files in zip(self._sources, named, chosen, strict=True):
                has_splits = any(map(file_split, listing))
                splits = {file_split(file) or "train" for file in listing if has_splits}
                for file in files:
                    yield from self._read_file(file, file_class(file) or name, has_splits, splits)
                    progress(done := done + 1, total)
                self._selection.check_splits(source, splits)
        # A class may only seem to be missing because its file is broken.
        if self.report.masks or any(self._classes) or not self.report.problems:
            self._selection.check_classes(self._classes)
        if not self.report.masks:
            raise ShapeBMError(self.report.explain_no_masks())

    def _list_files(self, source: Path, stack: ExitStack) -> list[SourceFile]:
        refused: list[ShapeBMError] = []
        files = stack.enter_context(open_source(source, readers.READABLE_SUFFIXES, refused.append))
        if not files:
            suffixes = ", ".join(readers.READABLE_SUFFIXES)
            raise refused[0] if refused else ShapeBMError(f"{source} holds no masks ({suffixes})")
        self.report.problems += map(str, refused)
        return files

    def _select_files(
        self, files: list[SourceFile], own_class: str, look_inside: bool
    ) -> list[SourceFile]:
        """Keep the files that their paths do not rule out, less the photos of annotations."""
        has_splits, wanted = any(map(file_split, files)), self._selection
        files = [
            file
            for file in files
            if wanted.has_split(file_split(file), has_splits)
            if wanted.has_class(file_class(file) or own_class)
            or (look_inside and file.suffix in _CONTAINERS)
        ]
        if all(file.suffix in _CONTAINERS for file in files):
            return files
        return readers.without_annotated_photos(files)

    def _read_file(
        self, file: SourceFile, folder: str, has_splits: bool, splits: set[str]
    ) -> Iterator[DatasetMask]:
        """Yield the selected masks of one file, and add the splits that it has to `splits`."""
        wanted = self._selection
        try:
            for entry in readers.list_entries(file, self._options):
                split, class_name = file_split(file) or entry.split, entry.class_name or folder
                self._classes.add(class_name)
                splits.update([split] if split else [])
                if not wanted.has_split(split, has_splits):
                    continue
                labels = self._load_labels(entry) if wanted.has_class(class_name, folder) else None
                if labels is not None:
                    is_stated = bool(entry.class_name or entry.split)
                    yield DatasetMask(entry.name, entry.stem, labels, class_name, split, is_stated)
        except NoMasksError as error:
            self.report.other_files.append(str(error))
        except ShapeBMError as error:
            self.report.problems.append(str(error))

    def _load_labels(self, entry: MaskEntry) -> Labels | None:
        try:
            raw = entry.load()
            with readers.name_errors(entry.name):
                result = interpret_mask(raw, self._options)
        except ShapeBMError as error:
            self.report.problems.append(str(error))
            return None
        if result.is_photo:
            self.report.photos.append(entry.name)
        elif not result.codes.any():
            cause = "has none of the chosen labels" if self._options.parts else "is empty"
            self.report.problems.append(f"{entry.name} {cause}")
        else:
            result = self._renumber_as_bytes(result)
            self.report.add_mask(result.assumptions)
            self.report.highest_label = max(self.report.highest_label, int(result.codes.max()))
            if (parts := self._options.parts) and (absent := self.report.absent_parts):
                seen = {
                    parts.names[code - 1] for code in binarise.distinct_values(result.codes) if code
                }
                self.report.absent_parts = [name for name in absent if name not in seen]
            return np.ascontiguousarray(result.codes, np.uint8)
        return None

    def _renumber_as_bytes(self, result: LabelMap) -> LabelMap:
        """Number codes that fit no byte in the order met, alike in every mask."""
        if result.codes.dtype == np.uint8:
            return result
        used = binarise.distinct_values(result.codes)
        if np.isin(used, range(256)).all():
            return result
        for code in used[used != 0].tolist():
            if len(self._numbers) < 255:
                self._numbers.setdefault(code, len(self._numbers) + 1)
        numbers = np.array([self._numbers.get(code, 255 if code else 0) for code in used.tolist()])
        renumbered = numbers.astype(np.uint8)[np.searchsorted(used, result.codes)]
        return LabelMap(renumbered, result.assumptions).assuming(Assumption.RENUMBERED)
