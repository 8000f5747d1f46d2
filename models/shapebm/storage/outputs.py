"""Which files a command or the window may replace. See docs/command-line.md.

- An input is never replaced.
- A *named* file, whose name the user gave, is replaced.
- A *derived* file, whose name ShapeBM chose, is replaced only if it is ShapeBM's unchanged output.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.storage import output_record
from shapebm.storage.files import check_replaceable, check_writable, is_file, write_atomically

_log = logging.getLogger(__name__)


class ForeignFilesError(ShapeBMError):
    """Derived files would replace files that are not ShapeBM's unchanged output."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        others = f" and {len(paths) - 1:,} more files" if len(paths) > 1 else ""
        super().__init__(
            f"the output would replace {paths[0]}{others}, which ShapeBM did not write there, "
            "or which you have changed since; move what is there, or choose another output"
        )


class OutputFiles:
    """The files of one command: add them before the work, write them, then call `finish`.

    inputs: every file that the command reads.
    may_replace: whether the user has agreed to replace files after a `ForeignFilesError`.
    """

    def __init__(self, inputs: Iterable[Path] = (), may_replace: bool = False) -> None:
        self._inputs = {_identity(path) for path in inputs} - {None}
        self._may_replace = may_replace
        self._writable_folders: set[Path] = set()
        self._named: set[Path] = set()
        self._series: dict[Path, Path] = {}  # each derived file's series
        self._written: dict[object, Path] = {}  # keyed by `_identity`

    def add_named(self, path: Path) -> None:
        """Add a file that the user named. Raises if it is an input or cannot be written."""
        self.refuse_inputs([path])
        check_writable(path)
        self._named.add(path)

    def add_derived(
        self,
        paths: Sequence[Path],
        series: Callable[[Path], Path] | Path | None = None,
    ) -> None:
        """Add files that ShapeBM named. Raises if any may not be replaced or cannot be written.

        series: a path that identifies a group of files that are replaced together, such as the
        frames of an animation; or a function that returns this path for each file. For a file that
        accompanies a named file, such as a sprite sheet's index, pass that named file. By default,
        each file is a series of its own.
        """
        self.refuse_inputs(paths)
        self._refuse_foreign(paths)
        for path in paths:
            if path.parent in self._writable_folders:
                check_replaceable(path)
            else:
                check_writable(path)
                self._writable_folders.add(path.parent)
            if callable(series):
                self._series[path] = series(path)
            else:
                self._series[path] = series or path

    def write(self, path: Path, content: bytes) -> None:
        """Write a file that has been added."""
        if earlier := self._written.get(_identity(path)):
            raise ShapeBMError(f"two results would both be written to {earlier}")
        if path in self._named:
            write_atomically(path, content)
        else:
            self._refuse_foreign([path])  # it may have appeared during the work
            with output_record.recording(path, content, self._series[path]):
                write_atomically(path, content)
        self._written[_identity(path) or path] = path

    def finish(self, also: Iterable[Path] = ()) -> None:
        """Delete the files that an earlier, longer output left in each series that was written.

        also: further series to clean up, to which nothing was written this time.
        """
        renewed = {*also, *(self._series.get(path, path) for path in self._written.values())}
        for path in output_record.files_in_series(renewed):
            if _identity(path) in self._written or _identity(path) in self._inputs:
                continue
            if output_record.is_unchanged(path):
                try:
                    path.unlink()
                except OSError as error:
                    _log.warning("cannot delete the earlier output %s: %s", path, error.strerror)
                    continue
            elif is_file(path):
                _log.warning("%s is from an earlier output; it stays because you changed it", path)
            output_record.forget(path)

    def refuse_inputs(self, paths: Iterable[Path]) -> None:
        """Raise if any of `paths` is one of the inputs."""
        for path in paths:
            if _identity(path) in self._inputs:
                raise ShapeBMError(f"the output would overwrite the input {path}; choose another")

    def _refuse_foreign(self, paths: Iterable[Path]) -> None:
        if self._may_replace:
            return
        foreign = [path for path in paths if is_file(path) and not output_record.is_unchanged(path)]
        if foreign:
            raise ForeignFilesError(foreign)


def _identity(path: Path) -> object:
    """A key that is equal for all names of one file, such as links; None if it does not exist."""
    with suppress(OSError):
        status = path.stat()
        # Some network drives give every file the inode number zero.
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
    return None
