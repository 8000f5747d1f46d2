"""Finding the masks in files and folders."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.files.masks import SUFFIXES, RawMask, read_mask_file

SPLITS = ("train", "val", "test")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskFile:
    """A file, and where it lies below the folder that the user named."""

    path: Path
    relative: Path

    @property
    def split(self) -> str | None:
        folders = (folder.lower() for folder in self.relative.parent.parts)
        return next((folder for folder in folders if folder in SPLITS), None)

    @property
    def class_name(self) -> str:
        return "/".join(part for part in self.relative.parent.parts if part.lower() not in SPLITS)

    def read(self) -> list[RawMask]:
        return read_mask_file(self.path, self.relative.with_suffix(""))


def find_mask_files(source: Path) -> list[MaskFile]:
    """A file itself, or the mask files below a folder, sorted by code point."""
    if source.is_file():
        return [MaskFile(source, Path(source.name))]
    if not source.is_dir():
        raise ShapeBMError(f"{source} does not exist")
    files = [
        MaskFile(path, path.relative_to(source))
        for path in source.rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.is_dir()
    ]
    files = [file for file in files if not any(part[0] == "." for part in file.relative.parts)]
    if not files:
        raise ShapeBMError(f"{source} holds no masks ({', '.join(SUFFIXES)})")
    return sorted(files, key=lambda file: file.relative.as_posix())


def read_masks(
    *sources: str | PathLike[str],
    split: str = "train",
    classes: Collection[str] = (),
    invert: bool | None = None,
) -> Iterator[Labels]:
    """Yield the masks in files and folders, as uint8 [height, width] of 0 and 1, at full size.

    Sub-folders are classes, except that train, val and test are splits. Of a folder that has
    splits, only `split` is read. `invert` says whether pictures are dark on light; None guesses.
    A broken or empty mask among others is logged and skipped.
    """
    return (mask for _, mask in read_named_masks(sources, split, classes, invert))


def read_named_masks(
    sources: Sequence[str | PathLike[str]],
    split: str = "train",
    classes: Collection[str] = (),
    invert: bool | None = None,
    warn: Callable[[str], None] = _log.warning,
) -> Iterator[tuple[Path, Labels]]:
    """As `read_masks`, with each mask's path below its source, less the suffix."""
    files = [file for source in sources for file in _in_split(Path(source), split)]
    files = _in_classes(files, classes)
    problems: list[ShapeBMError] = []
    count = guessed_dark = 0
    for file in files:
        for result in _read_leniently(file, invert):
            if isinstance(result, ShapeBMError):
                problems.append(result)
            else:
                name, mask, inverted = result
                count += 1
                guessed_dark += inverted and invert is None
                yield name, mask
    if not count:
        raise problems[0] if problems else ShapeBMError("no masks were given")
    for problem in problems:
        warn(f"skipped: {problem}")
    report_guessed_polarity(guessed_dark, count)


def report_guessed_polarity(dark: int, count: int) -> None:
    if dark:
        _log.warning(
            "took %d of %d masks as dark shapes on a light ground; --no-invert overrides that",
            *(dark, count),
        )


def _read_leniently(
    file: MaskFile, invert: bool | None
) -> Iterator[tuple[Path, Labels, bool] | ShapeBMError]:
    try:
        raws = file.read()
    except ShapeBMError as error:
        yield error
        return
    for raw in raws:
        try:
            mask, inverted = raw.binary(invert)
        except ShapeBMError as error:
            yield error
        else:
            yield (raw.stem, mask, inverted) if mask.any() else ShapeBMError(f"{raw.name} is empty")


def _in_split(source: Path, split: str) -> list[MaskFile]:
    if split not in SPLITS:
        raise ShapeBMError(f"the split must be one of {', '.join(SPLITS)}, not {split!r}")
    files = find_mask_files(source)
    present = sorted({file.split for file in files if file.split})
    # Loose files beside split folders are not held out, so they count as training data.
    chosen = [file for file in files if not present or (file.split or "train") == split]
    if not chosen:
        raise ShapeBMError(f"{source} has no {split} split, only {', '.join(present)}")
    return chosen


def _in_classes(files: Sequence[MaskFile], classes: Collection[str]) -> list[MaskFile]:
    present = {file.class_name for file in files} - {""}
    if missing := sorted(set(classes) - present):
        known = ", ".join(sorted(present)) or "none"
        raise ShapeBMError(f"there is no class {missing[0]!r}; the classes are: {known}")
    return [file for file in files if not classes or file.class_name in classes]
