"""Support for commands that are given several files, usually by a shell wildcard."""

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError

if TYPE_CHECKING:
    from shapebm.masks.sources import SourceFile


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Expand patterns such as masks/*.png, which Windows shells do not.

    A pattern that matches nothing is left as it is.
    """

    def matches(argument: str) -> list[str]:
        if argument.startswith("-") or not {"*", "?"} & set(argument):
            return []
        return sorted(glob.glob(argument.replace("[", "[[]")))  # noqa: PTH207

    expanded = []
    for argument in arguments:
        expanded += matches(argument) or [argument]
    return expanded


def files_of(
    sources: Sequence[Path], list_one: Callable[[Path], list["SourceFile"]]
) -> list["SourceFile"]:
    """List the files of all `sources`, with names relative to the sources' common folder."""
    if len(sources) == 1:
        return list_one(sources[0])
    try:
        top = os.path.commonpath([_absolute(source).parent for source in sources])
    except ValueError as error:
        raise ShapeBMError("the files lie on several drives; give one drive's at a time") from error
    by_path = {_absolute(Path(file.name)): file for source in sources for file in list_one(source)}
    return [
        replace(file, relative=PurePosixPath(path.relative_to(top).as_posix()))
        for path, file in by_path.items()
    ]


def refuse_wildcard_after(flag: str, value: Path | None, sources: Sequence[Path]) -> None:
    """Reject a wildcard after a flag that takes one path, as in `--free holes/*.png`.

    The shell gives the first match to the flag, and the other matches arrive as extra `sources`.
    """
    if value is None or value.is_dir():
        return
    kind = value.parent, value.suffix
    alike = [each for each in sources if (each.parent, each.suffix) == kind]
    if 0 < len(alike) < len(sources) and value not in alike and sources[-1] == alike[-1]:
        raise ShapeBMError(
            f"{flag} takes one file or a folder, but {alike[0]} seems to be meant for it too; "
            "give it the folder"
        )


def _absolute(path: Path) -> Path:
    """Return the absolute path without "..". Unlike `resolve`, this does not follow links."""
    return Path(os.path.abspath(path))  # noqa: PTH100
