"""Track which file in a review's output folder is the result of each source file.

A result is named when it is first written. The progress file records that name, so adding or
removing source files later cannot change it.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from shapebm.errors import MALFORMED
from shapebm.masks.picture_types import LOSSY_SUFFIXES
from shapebm.masks.text import parse_json
from shapebm.storage import output_record
from shapebm.storage.files import is_file


class Results:
    """The results in `output`. Sources and results are named by paths relative to their folders."""

    def __init__(self, output: Path, of_photos: bool) -> None:
        self._output, self._of_photos = output, of_photos
        self.names: dict[str, str] = {}
        """The result's name for each source that has a result."""

    def path_of(self, source: str) -> Path | None:
        """Return the path of the result of `source`, or None if it does not exist."""
        if source not in self.names:  # the progress may have been deleted
            self._adopt(source, set(self.names.values()), is_accepted=False)
        name = self.names.get(source)
        return self._output / name if name and is_file(self._output / name) else None

    def add(self, source: str, name: str) -> None:
        """Record a result that has just been written."""
        self.names[source] = name
        output_record.note_saved_work(self._output / name)

    def adopt(self, accepted: Iterable[str]) -> None:
        """Find the results of sources that were accepted before names were recorded."""
        taken = set(self.names.values())
        # If a.png and a.jpg were both accepted, the result a.png belongs to a.png, so that goes
        # first.
        for source in sorted(set(accepted) - set(self.names), key=_changes_suffix):
            self._adopt(source, taken, is_accepted=True)

    def name_for(self, source: str, suffix: str, sources: Collection[str]) -> str:
        """Return the name under which to write the result of `source`.

        `sources` are all the review's source files, whose results must not get the same name.
        """
        if (name := self.names.get(source)) and PurePosixPath(name).suffix == suffix:
            return name
        name = _with_suffix(source, suffix)
        taken = {result.casefold() for other, result in self.names.items() if other != source}
        if name != source:  # a.jpg may not use the name a.json if a.png could need it too
            taken |= {_with_suffix(each, suffix).casefold() for each in sources if each != source}
        if name.casefold() in taken:
            name = source + suffix
        while name.casefold() in taken:
            name += suffix
        return name

    def _adopt(self, source: str, taken: set[str], is_accepted: bool) -> None:
        """Record an existing file as the result of `source`, if one has a matching name."""
        names = [name for name in self._possible_names(source) if is_file(self._output / name)]
        if self._of_photos:
            names = [name for name in names if _describes(self._output / name, source)]
        if not is_accepted:
            names = [name for name in names if output_record.is_known(self._output / name)]
        if names := [name for name in names if name not in taken]:
            # Earlier releases could leave a photo with results under both names.
            self.names[source] = max(names, key=lambda name: (self._output / name).stat().st_mtime)
            taken.add(self.names[source])

    def _possible_names(self, source: str) -> list[str]:
        if self._of_photos:
            return [f"{source}.json", _with_suffix(source, ".json")]
        if _changes_suffix(source):
            return [source, f"{source}.png", _with_suffix(source, ".png")]
        return [source]


def _with_suffix(name: str, suffix: str) -> str:
    return str(PurePosixPath(name).with_suffix(suffix))


def _changes_suffix(source: str) -> bool:
    """Return whether the result may be a PNG, because the source's format is lossy."""
    return PurePosixPath(source).suffix.lower() in (*LOSSY_SUFFIXES, ".webp")


def _describes(result: Path, photo: str) -> bool:
    """Return whether the COCO file `result` is of `photo`, and not of one with another suffix."""
    with suppress(OSError, *MALFORMED):
        named = parse_json(result.read_bytes())["images"][0]["file_name"]
        return PureWindowsPath(named).name == PureWindowsPath(photo).name
    return True  # the error is reported when the file is opened
