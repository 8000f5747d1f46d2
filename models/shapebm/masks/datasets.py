"""Reading whole sets of masks. A bad mask is reported, and the rest are read."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from shapebm.arguments import Paths, as_paths, as_size
from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks import binarise, readers
from shapebm.masks.entries import (
    Assumption,
    LabelMap,
    MaskEntry,
    RawMask,
    ReadReport,
)
from shapebm.masks.options import ReadOptions, SourceLabel
from shapebm.masks.picture_look import is_surely_a_photo
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers.foreign import note_other_file
from shapebm.masks.readers.object_pictures import read_objects
from shapebm.masks.readers.stored_parts import PartMap
from shapebm.masks.selection import FilePlace, Selection, place_files, place_sources
from shapebm.masks.sources import SourceFile, open_source
from shapebm.masks.split_names import TRAIN
from shapebm.progress import Progress, no_progress

_CONTAINER_SUFFIXES = (".mat", ".npz", ".json", ".xml", ".txt")
"""Files whose masks can have classes and splits of their own."""
_SUFFIXES_WITH_CLASSES = (*_CONTAINER_SUFFIXES, ".png")

_Listing = dict[SourceFile, FilePlace]

_log = logging.getLogger(__name__)


class DatasetMask(NamedTuple):
    """One mask at its full size, with its class and split."""

    name: str  # for messages
    stem: Path  # for naming outputs
    labels: Labels
    class_name: str
    split: str | None
    is_self_described: bool  # whether its file gave the class or split, rather than its folders
    assumptions: frozenset[Assumption] = frozenset()


class OpenSource(NamedTuple):
    """A source (a file, a folder or an archive) whose files have been listed and can be read."""

    path: Path
    listing: _Listing
    files: list[SourceFile]  # the listed files that may hold selected masks
    polarity: FolderPolarity
    has_splits: bool


def read_masks(
    *sources: Paths,
    split: str = "train",
    classes: Collection[str] = (),
    invert: bool | None = None,
    transpose: bool = False,
    threshold: float | None = None,
    labels: Iterable[SourceLabel] = (),
    ignore: Iterable[SourceLabel] = (),
    merge: str | PathLike[str] | Mapping[str, Iterable[SourceLabel]] | None = None,
    key: str | None = None,
    row_size: int | tuple[int, int] | None = None,
    stack_axis: Literal["first", "last"] | None = None,
) -> Iterator[Labels]:
    """Yield the masks in files, folders and archives, as uint8 [height, width] at full size.

    They hold 0 and 1, or with `merge` the numbers of its parts. A broken or empty mask among others
    is logged and skipped. A label is a number, a colour as "#rrggbb", or a category's name or id.

    sources: paths, or lists of them. Sub-folders are classes, but train, val and test are splits.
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
    stack_axis: the axis along which an array of three holds its masks; None guesses.
    """
    rows = None if row_size is None else as_size(row_size, "row_size")
    options = ReadOptions.of(
        invert=invert,
        transpose=transpose,
        threshold=threshold,
        labels=labels,
        ignore=ignore,
        merge=merge,
        key=key,
        row_size=rows,
        stack_axis=stack_axis,
    )
    return (mask for mask, _ in _read_labelled(sources, Selection([split], classes), options))


def read_labelled(
    *sources: Paths,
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
    sources: Sequence[Paths], selection: Selection, options: ReadOptions
) -> Iterator[tuple[Labels, str]]:
    reader = MaskReader(as_paths(sources), selection, options)
    for mask in reader.masks():
        labels = mask.labels if options.parts else np.sign(mask.labels)
        yield labels, mask.class_name
    log_report(reader.report)


def log_report(report: ReadReport) -> None:
    for line in report.lines():
        _log.warning("%s", line)


class MaskReader:
    """Reads the selected masks of some sources once. `report` collects problems and guesses."""

    def __init__(
        self,
        sources: Sequence[str | PathLike[str]],
        selection: Selection | None = None,
        options: ReadOptions | None = None,
    ) -> None:
        self.report = ReadReport()
        self._sources = [Path(source) for source in sources]
        self._selection = selection or Selection()
        self._options = options or ReadOptions()
        if self._options.parts:
            self.report.absent_parts += self._options.parts.names
        self._found_classes: set[str] = set()
        self._byte_labels: dict[float, int] = {}  # see `_renumber_as_bytes`

    def masks(self, progress: Progress = no_progress) -> Iterator[DatasetMask]:
        """Yield the masks one at a time, to save memory. `progress` counts files."""
        with self.opened() as sources:
            done, total = 0, sum(len(source.files) for source in sources)
            are_named_for_splits = any(place.split for place in place_sources(self._sources))
            for source in sources:
                splits = {place.split for place in source.listing.values() if place.split}
                for file in source.files:
                    yield from self.read_file(file, source, splits)
                    done += 1
                    progress(done, total)
                # Beside split folders, files that belong to no split count as training data.
                if splits and any(
                    not place.split and file.suffix not in _CONTAINER_SUFFIXES
                    for file, place in source.listing.items()
                ):
                    splits.add(TRAIN)
                if not are_named_for_splits:
                    self._selection.check_splits(source.path, splits)
        # A class may only seem to be missing because its file is broken.
        if self.report.masks or any(self._found_classes) or not self.report.problems:
            self._selection.check_classes(self._found_classes)
        if not self.report.masks:
            raise ShapeBMError(self.report.explain_no_masks())

    @contextmanager
    def opened(self) -> Iterator[list[OpenSource]]:
        """List the sources. The files of archives can be read only within the block."""
        with ExitStack() as stack:
            places = zip(self._sources, place_sources(self._sources), strict=True)
            listings = [self._list_files(source, place, stack) for source, place in places]
            self._found_classes = {place.class_name for each in listings for place in each.values()}
            # Search inside files for a class only if no folder has its name.
            look_inside = bool(self._selection.missing_classes(self._found_classes))
            sources = []
            for path, listing in zip(self._sources, listings, strict=True):
                files = self._select_files(listing, look_inside)
                polarity = FolderPolarity(files, self._options)
                sources.append(OpenSource(path, listing, files, polarity, _has_splits(listing)))
            yield sources

    def _list_files(self, source: Path, own: FilePlace, stack: ExitStack) -> _Listing:
        """List the files of `source`. `own` gives the split and class that their paths do not."""
        refused: list[ShapeBMError] = []
        on_other_file = partial(note_other_file, self.report)
        files = stack.enter_context(
            open_source(source, readers.LISTED_SUFFIXES, refused.append, on_other_file)
        )
        if not files:
            if refused:
                raise refused[0]
            if left_out := self.report.left_out_lines():
                raise ShapeBMError(f"{source} holds no masks, only {left_out[0]}")
            raise ShapeBMError(f"{source} holds no masks ({', '.join(readers.READABLE_SUFFIXES)})")
        self.report.problems += map(str, refused)
        places = place_files(files)
        named = [file.relative.name for file, place in places.items() if place.is_by_file_name]
        if named and not self._selection.takes_all:
            self.report.notes.append(
                f"took the splits from files' names, such as {named[0]}; --split chooses among them"
            )
        return {
            file: FilePlace(place.split or own.split, place.class_name or own.class_name)
            for file, place in places.items()
        }

    def _select_files(self, listing: _Listing, look_inside: bool) -> list[SourceFile]:
        """The files that may hold selected masks, without the photos that annotations describe.

        look_inside: whether to keep files of other folders that may state their own classes.
        """
        has_splits, wanted = _has_splits(listing), self._selection
        files = []
        for file, place in listing.items():
            may_state_split = not place.split and file.suffix in _CONTAINER_SUFFIXES
            if not (wanted.has_split(place.split, has_splits) or may_state_split):
                continue
            may_state_class = look_inside and file.suffix in _SUFFIXES_WITH_CLASSES
            if wanted.has_class(place.class_name) or may_state_class:
                files.append(file)
        return readers.without_annotated_photos(files)

    def read_file(
        self, file: SourceFile, source: OpenSource, splits: set[str]
    ) -> Iterator[DatasetMask]:
        """Yield the selected masks of one file, and add the splits that it has to `splits`."""
        place, has_splits = source.listing[file], source.has_splits
        wanted, folder = self._selection, place.class_name
        with self.report.noting_refusals():
            for entry in self._entries(file):
                split, class_name = place.split or entry.split, entry.class_name or folder
                self._found_classes.add(class_name)
                if split or has_splits:
                    splits.add(split or TRAIN)
                if not wanted.has_split(split, has_splits):
                    continue
                if not wanted.has_class(class_name, folder):
                    continue
                if read := self._load_labels(entry, file, source.polarity):
                    yield DatasetMask(
                        name=entry.name,
                        stem=entry.stem,
                        labels=np.ascontiguousarray(read.codes, np.uint8),
                        class_name=class_name,
                        split=split,
                        is_self_described=bool(entry.class_name or entry.split),
                        assumptions=read.assumptions,
                    )

    def _entries(self, file: SourceFile) -> Iterable[MaskEntry]:
        """The entries of `file`. A PNG file that lists its objects gives an entry for each."""
        with readers.name_errors(file.name):
            objects = read_objects(file, self._options)
        if objects is None:
            return readers.list_entries(file, self._options, self.report.leave_out)
        return objects

    def _load_labels(
        self, entry: MaskEntry, file: SourceFile, polarity: FolderPolarity
    ) -> LabelMap | None:
        """Decode and binarise `entry`. Report a broken, empty or photographic one as None."""
        try:
            raw = entry.load()
            with readers.name_errors(entry.name):
                result = polarity.interpret(file, raw)
        except ShapeBMError as error:
            self.report.problems.append(str(error))
            return None
        is_guess = Assumption.CUT in result.assumptions
        if result.is_photo or (is_guess and is_surely_a_photo(raw)):
            self.report.photos.append(entry.name)
        elif not result.codes.any():
            cause = "has none of the chosen labels" if self._options.parts else "is empty"
            self.report.problems.append(f"{entry.name} {cause}")
        else:
            result = self._renumber_as_bytes(result)
            self._report_mask(raw, result)
            return result
        return None

    def _report_mask(self, raw: RawMask, result: LabelMap) -> None:
        """Add a mask that was read, with its labels and parts, to the report."""
        report, parts = self.report, self._options.parts
        report.add_mask(result.assumptions)
        if isinstance(raw, PartMap):
            report.named_parts.add(raw.parts)
        report.highest_label = max(report.highest_label, int(result.codes.max()))
        if parts and report.absent_parts:
            codes = binarise.distinct_values(result.codes)
            seen = {parts.names[code - 1] for code in codes if code}
            report.absent_parts = [name for name in report.absent_parts if name not in seen]

    def _renumber_as_bytes(self, result: LabelMap) -> LabelMap:
        """Renumber labels that do not fit in a byte, in order of first appearance.

        A label gets the same number in every mask. Any beyond the first 255 share the number 255.
        """
        if result.codes.dtype == np.uint8:
            return result
        used = binarise.distinct_values(result.codes)
        if np.isin(used, range(256)).all():
            return result
        for code in used[used != 0].tolist():
            if len(self._byte_labels) < 255:
                self._byte_labels.setdefault(code, len(self._byte_labels) + 1)
        numbers = np.array(
            [self._byte_labels.get(code, 255 if code else 0) for code in used.tolist()]
        )
        renumbered = numbers.astype(np.uint8)[np.searchsorted(used, result.codes)]
        return LabelMap(renumbered, result.assumptions).assuming(Assumption.RENUMBERED)


def _has_splits(listing: _Listing) -> bool:
    return any(place.split for place in listing.values())
