"""Choosing masks by their split and their class."""

import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from shapebm.errors import ShapeBMError
from shapebm.masks.readers.matlab import caltech_split
from shapebm.masks.sources import SourceFile, archive_stem

SPLITS = ("train", "val", "test")
ALL_SPLITS = "all"

_MAX_LISTED = 30  # classes, in a message


class Selection:
    """The splits and classes to read; no `classes` means all. The first split must be present."""

    def __init__(self, splits: Sequence[str] = ("train",), classes: Collection[str] = ()) -> None:
        if unknown := [split for split in splits if split not in (*SPLITS, ALL_SPLITS)]:
            raise ShapeBMError(f"the split must be train, val, test or all, not {unknown[0]!r}")
        self._splits = SPLITS if ALL_SPLITS in splits else splits
        self._needed_split = None if ALL_SPLITS in splits else splits[0]
        self._classes = [classes] if isinstance(classes, str) else list(classes)

    @classmethod
    def for_training(cls, split: str, classes: Collection[str]) -> Self:
        """Select `split` and any val split. The test split is refused."""
        if split in ("test", ALL_SPLITS):
            raise ShapeBMError("training never reads the test split")
        return cls([split, "val"], classes)

    @property
    def takes_all(self) -> bool:
        return self._needed_split is None

    def has_split(self, split: str | None, source_has_splits: bool) -> bool:
        # Loose files beside split folders are not held out, so they count as training data.
        return (split or "train") in self._splits or not (split or source_has_splits)

    def has_class(self, *aliases: str) -> bool:
        wanted = self._classes
        return not wanted or any(_matches_class(one, alias) for one in wanted for alias in aliases)

    def missing_classes(self, present: Collection[str]) -> list[str]:
        return [one for one in self._classes if not any(_matches_class(one, n) for n in present)]

    def check_splits(self, source: object, present: Collection[str]) -> None:
        if present and self._needed_split not in (None, *present):
            only = ", ".join(sorted(present))
            raise ShapeBMError(f"{source} has no {self._needed_split} split, only {only}")

    def check_classes(self, present: Collection[str]) -> None:
        if missing := self.missing_classes(present):
            names = sorted({name.rsplit("/", 1)[-1] for name in present} - {""}) or ["none"]
            known = ", ".join(names[:_MAX_LISTED]) + ", \u2026" * (len(names) > _MAX_LISTED)
            raise ShapeBMError(f"there is no class {missing[0]!r}; the classes are: {known}")


def file_split(file: SourceFile) -> str | None:
    folders = (folder.lower() for folder in file.relative.parent.parts)
    return next((folder for folder in folders if folder in SPLITS), None) or caltech_split(file)


def file_class(file: SourceFile) -> str:
    """The folders that a file lies in, joined by slashes, less those that are splits."""
    return "/".join(part for part in file.relative.parent.parts if part.lower() not in SPLITS)


def name_as_class(source: Path) -> str:
    """The class that a folder or an archive stands for. A single file has none."""
    source = source.absolute()
    if not source.is_dir():
        return archive_stem(source.name) or ""
    return source.parent.name if source.name.lower() in SPLITS else source.name


def _matches_class(wanted: str, class_name: str) -> bool:
    """Match a class by its whole path or its last folders, however its accents are encoded."""
    wanted, class_name = (unicodedata.normalize("NFC", f"/{name}") for name in (wanted, class_name))
    return class_name.endswith(wanted)
