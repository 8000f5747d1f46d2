"""Finding the files that accompany a source of masks, such as its joints, in any letter case."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shapebm.storage.files import is_file


def file_in(folder: Path, name: str) -> Path | None:
    """The file `name` in `folder`. Failing that, one whose name differs only in case."""
    if is_file(folder / name):
        return folder / name
    with suppress(OSError):
        alike = (path for path in folder.iterdir() if path.name.casefold() == name.casefold())
        return min(filter(is_file, alike), default=None)
    return None


def side_files(sources: Sequence[Path], name: str) -> list[Path]:
    """The file `name` in, or else beside, each source that has one."""
    found = (
        file_in(source, name) or file_in(source.parent, name)
        for source in map(Path.absolute, sources)
    )
    return [path for path in dict.fromkeys(found) if path]
