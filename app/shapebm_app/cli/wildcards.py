"""Commands that are given several files, as a wildcard gives them."""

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
    """Do what other systems' shells do for masks/*.png. A pattern that matches nothing stays."""

    def matches(argument: str) -> list[str]:
        if argument.startswith("-") or not {"*", "?"} & set(argument):
            return []
        return sorted(glob.glob(argument.replace("[", "[[]")))  # noqa: PTH207

    return [path for argument in arguments for path in matches(argument) or [argument]]


def files_of(
    sources: Sequence[Path], list_one: Callable[[Path], list["SourceFile"]]
) -> list["SourceFile"]:
    """The files of all `sources`, named from the folder that holds them all."""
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
    """Refuse `--free holes/*.png`: all but its first match arrive as further `sources`."""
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
    """Without "..", and unlike `resolve` keeping the name of a link."""
    return Path(os.path.abspath(path))  # noqa: PTH100
