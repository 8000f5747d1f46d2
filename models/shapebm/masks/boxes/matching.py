"""Matching the pictures that annotation files name to the photos on disk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from shapebm.masks.options import parse_label
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.sources import SourceFile


class Match(NamedTuple):
    file: SourceFile
    shared_folders: int  # how many of the folders at the end of its path match the name


class PhotoFinder:
    """An index of photos by every ending of their paths, so that a search need not scan them."""

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self._files = defaultdict[object, list[SourceFile]](list)
        for file in files:
            for _, key in _keys(photo_path(str(Path(file.name).absolute()))):
                self._files[key].append(file)

    def find(self, name: str) -> Match | None:
        """The photo whose path best matches the end of `name`; None for no match or a tie."""
        for depth, key in _keys(photo_path(name)):
            if files := self._files.get(key):
                return Match(files[0], depth) if len(files) == 1 else None
        return None


def _keys(path: PurePosixPath) -> Iterator[tuple[int, object]]:
    """Yield the index keys of a path, the most specific first, each with its number of folders."""
    path = PurePosixPath(normalize("NFC", str(path)))  # macOS stores accents apart from letters
    folders = path.parent.parts
    for depth in range(len(folders), -1, -1):
        ending = folders[len(folders) - depth :]
        yield depth, (ending, "name", path.name)
        yield depth, (ending, "stem", path.stem)
        yield depth, (ending, "number", parse_label(path.stem))  # the same for 42 and 000042
