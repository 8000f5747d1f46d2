"""Choosing masks by their split and their class."""

import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from shapebm.errors import ShapeBMError
from shapebm.masks.readers.matlab import caltech_split
from shapebm.masks.sources import Member, archive_stem

SPLITS = ("train", "val", "test")
ALL = "all"

_LISTED_CLASSES = 30


class Selection:
    """A source that has splits must have the first of `splits`. No `classes` means all."""

    def __init__(self, splits: Sequence[str] = ("train",), classes: Collection[str] = ()) -> None:
        if unknown := [split for split in splits if split not in (*SPLITS, ALL)]:
            raise ShapeBMError(f"the split must be train, val, test or all, not {unknown[0]!r}")
        self._splits = SPLITS if ALL in splits else splits
        self._needed_split = None if ALL in splits else splits[0]
        self._classes = [classes] if isinstance(classes, str) else list(classes)

    @classmethod
    def for_training(cls, split: str, classes: Collection[str]) -> Self:
        """Any val split comes along."""
        if split in ("test", ALL):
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
        return not wanted or any(_names(one, alias) for one in wanted for alias in aliases)

    def missing_classes(self, present: Collection[str]) -> list[str]:
        return [one for one in self._classes if not any(_names(one, name) for name in present)]

    def check_splits(self, source: object, present: Collection[str]) -> None:
        if present and self._needed_split not in (None, *present):
            only = ", ".join(sorted(present))
            raise ShapeBMError(f"{source} has no {self._needed_split} split, only {only}")

    def check_classes(self, present: Collection[str]) -> None:
        if missing := self.missing_classes(present):
            names = sorted({name.rsplit("/", 1)[-1] for name in present} - {""}) or ["none"]
            known = ", ".join(names[:_LISTED_CLASSES]) + ", \u2026" * (len(names) > _LISTED_CLASSES)
            raise ShapeBMError(f"there is no class {missing[0]!r}; the classes are: {known}")


def split_of(member: Member) -> str | None:
    folders = (folder.lower() for folder in member.relative.parent.parts)
    return next((folder for folder in folders if folder in SPLITS), None) or caltech_split(member)


def class_of(member: Member) -> str:
    return "/".join(part for part in member.relative.parent.parts if part.lower() not in SPLITS)


def name_as_class(source: Path) -> str:
    """That of a folder or an archive. A single file has none."""
    source = source.absolute()
    if not source.is_dir():
        return archive_stem(source.name) or ""
    return source.parent.name if source.name.lower() in SPLITS else source.name


def _names(wanted: str, class_name: str) -> bool:
    """A class goes by its whole path or its last folders, however its accents are encoded."""
    wanted, class_name = (unicodedata.normalize("NFC", f"/{name}") for name in (wanted, class_name))
    return class_name.endswith(wanted)
