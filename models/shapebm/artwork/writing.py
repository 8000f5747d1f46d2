"""Choosing a format by a file's extension, and writing the files."""

from collections.abc import Sequence
from pathlib import Path

from shapebm.artwork import formats
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import Style
from shapebm.errors import ShapeBMError
from shapebm.files.atomic import check_writable, write_atomically

ENCODERS = {".png": formats.png, ".svg": formats.svg, ".gif": formats.gif}


def artwork_files(path: Path, with_index: bool = False) -> list[Path]:
    """The files that `write_artwork` would write. Refuses a `path` that it could not."""
    suffix = path.suffix.lower()
    if suffix not in ENCODERS:
        raise ShapeBMError(f"cannot write {path}: use {', '.join(ENCODERS)}")
    files = [path, path.with_suffix(".json")] if with_index and suffix == ".png" else [path]
    for file in files:
        check_writable(file)
    return files


def write_artwork(
    silhouettes: Sequence[Silhouette], path: Path, style: Style, with_index: bool = False
) -> None:
    """Write one file. A PNG `with_index` is a sprite sheet, and gets a JSON file beside it."""
    _, *indices = artwork_files(path, with_index)
    write_atomically(path, ENCODERS[path.suffix.lower()](silhouettes, style))
    for index in indices:
        write_atomically(index, formats.sprite_index(silhouettes, style, path.name))
