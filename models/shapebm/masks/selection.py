"""Choosing masks by their split and their class."""

import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from shapebm.errors import ShapeBMError
from shapebm.masks.readers.matlab import caltech_split
from shapebm.masks.sources import SourceFile, archive_stem
from shapebm.masks.split_names import (
    SPLITS,
    TEST,
    TRAIN,
    TRAIN_AND_VAL,
    VAL,
    parse_split_name,
    split_files,
    split_folders,
    split_meant_by,
)

ALL_SPLITS = "all"

_MULTI_MASK_SUFFIXES = (".json", ".xml", ".npy", ".npz", ".mat")
_MAX_LISTED = 30  # classes, in a message


class FolderClass(str):
    """A class name that is a path of folders. In other names, like T-shirt/top, a slash is text."""


class FilePlace(NamedTuple):
    """The split and the class that a file's path gives it."""

    split: str | None
    class_name: str
    is_by_file_name: bool = False  # whether the split comes from the file's name, not its folder


class Selection:
    """The splits and classes to read; no `classes` means all. The first split must be present."""

    def __init__(self, splits: Sequence[str] = (TRAIN,), classes: Collection[str] = ()) -> None:
        splits = [split_meant_by(str(split)) or split for split in splits]
        if unknown := [split for split in splits if split not in (*SPLITS, ALL_SPLITS)]:
            raise ShapeBMError(f"the split must be train, val, test or all, not {unknown[0]!r}")
        self._splits = (*SPLITS, TRAIN_AND_VAL) if ALL_SPLITS in splits else splits
        self._needed_split = None if ALL_SPLITS in splits else splits[0]
        self._classes = [classes] if isinstance(classes, str) else list(map(str, classes))

    @classmethod
    def for_training(cls, split: str, classes: Collection[str]) -> Self:
        """Select `split` and any val split. The test split is refused."""
        if split == ALL_SPLITS or split_meant_by(split) == TEST:
            raise ShapeBMError("training never reads the test split")
        return cls([split, VAL], classes)

    @property
    def takes_all(self) -> bool:
        return self._needed_split is None

    def has_split(self, split: str | None, source_has_splits: bool) -> bool:
        if not split and not source_has_splits:
            return True
        # Loose files beside split folders are not held out, so they count as training data.
        return (split or TRAIN) in self._splits

    def has_class(self, *aliases: str) -> bool:
        if not self._classes:
            return True
        return any(_matches_class(wanted, alias) for wanted in self._classes for alias in aliases)

    def missing_classes(self, present: Collection[str]) -> list[str]:
        return [
            wanted
            for wanted in self._classes
            if not any(_matches_class(wanted, name) for name in present)
        ]

    def check_splits(self, source: object, present: Collection[str]) -> None:
        if present and self._needed_split not in (None, *present):
            only = ", ".join(sorted(present))
            raise ShapeBMError(f"{source} has no {self._needed_split} split, only {only}")

    def check_classes(self, present: Collection[str]) -> None:
        if missing := self.missing_classes(present):
            names = sorted(set(map(short_class_name, present)) - {""}) or ["none"]
            known = ", ".join(names[:_MAX_LISTED])
            if len(names) > _MAX_LISTED:
                known += ", \N{HORIZONTAL ELLIPSIS}"
            raise ShapeBMError(f"there is no class {missing[0]!r}; the classes are: {known}")


def place_files(files: Sequence[SourceFile]) -> dict[SourceFile, FilePlace]:
    """The split and the class of each of one source's `files`.

    A file's class is the path of its folder, without the names of splits.
    """
    folders = {file.relative.parent for file in files}
    splits, by_folder = split_folders(folders), {}
    for folder in folders:
        chain = [*reversed(folder.parents), folder][1:]  # outermost first, without the root
        names = (splits[each].rest if each in splits else each.name for each in chain)
        split = next((splits[each].split for each in chain if each in splits), None)
        by_folder[folder] = FilePlace(split, FolderClass("/".join(filter(None, names))))
    loose = [file.relative for file in files if not by_folder[file.relative.parent].split]
    by_name = split_files(loose, _MULTI_MASK_SUFFIXES, {each.split for each in splits.values()})
    has_val = VAL in {*by_name.values(), *(each.split for each in splits.values())}

    def place(file: SourceFile) -> FilePlace:
        split, class_name, _ = by_folder[file.relative.parent]
        split = split or by_name.get(file.relative) or caltech_split(file)
        if split == TRAIN_AND_VAL and not has_val:
            split = TRAIN
        return FilePlace(split, class_name, file.relative in by_name)

    return {file: place(file) for file in files}


def place_sources(sources: Sequence[Path]) -> list[FilePlace]:
    """The split and the class that the name of each source gives, as in `data/train data/val`.

    The name of a single source gives neither.
    """
    if len(sources) < 2:
        return [FilePlace(None, "")] * len(sources)
    names = [PurePosixPath(_folder_or_archive_name(source) or source.name) for source in sources]
    splits = split_files(names, _MULTI_MASK_SUFFIXES, ())
    if len(set(splits.values())) < 2:
        splits = {}
    places = []
    for source, name in zip(sources, names, strict=True):
        parsed = parse_split_name(name.name) if name in splits else None
        if (
            parsed and parsed.rest and _folder_or_archive_name(source)
        ):  # such as a folder horses_test
            class_name = parsed.rest
        else:
            class_name = name_as_class(source)
        places.append(FilePlace(splits.get(name), class_name))
    return places


def name_as_class(source: Path) -> str:
    """The class that the name of a folder or an archive gives; "" for a single file."""
    name = _folder_or_archive_name(source)
    return source.absolute().parent.name if split_meant_by(name) else name


def short_class_name(name: str) -> str:
    """The last folder of a `FolderClass`; any other class name unchanged."""
    return name.rsplit("/", 1)[-1] if isinstance(name, FolderClass) else name


def _folder_or_archive_name(source: Path) -> str:
    if source.is_dir():
        return source.absolute().name
    return archive_stem(source.name) or ""


def _matches_class(wanted: str, class_name: str) -> bool:
    """Match a class by its name or its last folders, however its accents are encoded."""
    end, path = (unicodedata.normalize("NFC", f"/{name}") for name in (wanted, class_name))
    return path.endswith(end) if isinstance(class_name, FolderClass) else path == end
