"""Listing and opening the files of a source: a single file, a folder or an archive.

Archives are never extracted to the paths that they contain, which could lead anywhere.
"""

import io
import logging
import lzma
import os
import posixpath
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Self

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import ReadReport
from shapebm.masks.picture_types import PHOTO_SUFFIXES, note_unread_picture
from shapebm.storage.files import is_file

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")

RUN_FILE = "shapebm-run.json"
"""The file that marks a training run's folder, which may lie among the masks but holds none."""

_SETTINGS_SUFFIXES = (".yaml", ".yml")  # these hold no masks, but may name their classes
_UTF8_NAMES_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1
_ZIP64_END_BYTES = 98  # from the zip64 end-of-directory record to the end of the file
_ZIP64_END_SIGNATURE = b"PK\x06\x06"
_ZIP64_MEMBER_COUNT = slice(32, 40)  # within that record
_COPY_BYTES = 1 << 20
_DAMAGE_ERRORS = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, NotImplementedError)

# Is called with the path of each file that has none of the wanted suffixes.
_OnOtherFile = Callable[[PurePosixPath], object]
# Turns the name of an archive's member into its path, or into None if it is to be skipped.
_MemberFilter = Callable[[str], PurePosixPath | None]
# The path of each member, a function that opens it, and its size in bytes.
_Listing = Iterator[tuple[PurePosixPath, Callable[[], IO[bytes]], int]]

_log = logging.getLogger(__name__)


@dataclass
class _ArchiveIndex:
    """The files of one archive, so that a reader can find related files, such as a photo."""

    by_path: dict[PurePosixPath, "SourceFile"] = field(default_factory=dict)
    by_stem: dict[str, list["SourceFile"]] = field(default_factory=dict)
    settings: list["SourceFile"] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class SourceFile:
    """One file of a source, on disk or inside an archive."""

    name: str  # for messages
    relative: PurePosixPath  # below the folder that the user named
    open: Callable[[], IO[bytes]]
    size: Callable[[], int]
    path: Path | None = None  # None inside an archive
    archive: _ArchiveIndex = field(default_factory=_ArchiveIndex, repr=False)

    @classmethod
    def on_disk(cls, path: Path, relative: PurePosixPath | None = None) -> Self:
        def open_file() -> IO[bytes]:
            if path.exists() and not path.is_file():  # opening a pipe would wait for ever
                raise ShapeBMError("it is not a regular file")
            return path.open("rb")

        relative = relative or PurePosixPath(path.name)
        return cls(str(path), relative, open_file, lambda: path.stat().st_size, path)

    @classmethod
    def in_memory(cls, path: Path, content: bytes) -> Self:
        """A file that is named `path`, but is read from `content` and not from the disk."""
        name = PurePosixPath(path.name)
        return cls(str(path), name, partial(io.BytesIO, content), lambda: len(content), path)

    @property
    def suffix(self) -> str:
        return self.relative.suffix.lower()

    @property
    def stem(self) -> Path:
        return Path(self.relative.with_suffix(""))

    def read(self) -> bytes:
        limits.check_in_memory_size(self.size())
        with self.open() as stream:
            return stream.read()

    def folders(self) -> tuple[str, ...]:
        """The names of the folders above this file, including any above the source itself."""
        return (self.path.absolute() if self.path else self.relative).parent.parts

    def neighbour(self, relative_path: PurePosixPath) -> "SourceFile | None":
        """The file at `relative_path` from this file's folder, or None if there is none."""
        if self.path is None:
            return self.archive.by_path.get(self._member_at(relative_path))
        path = Path(os.path.normpath(self.path.parent / relative_path))
        return SourceFile.on_disk(path) if is_file(path) else None

    def settings_in(self, relative_path: PurePosixPath) -> list["SourceFile"]:
        """The YAML files in the folder at `relative_path` from this file's folder."""
        if self.path is None:
            folder = self._member_at(relative_path)
            return [each for each in self.archive.settings if each.relative.parent == folder]
        paths = Path(os.path.normpath(self.path.parent / relative_path)).glob("[!.]*.[yY]*[mM][lL]")
        return [SourceFile.on_disk(path) for path in sorted(paths) if is_file(path)]

    def _member_at(self, relative_path: PurePosixPath) -> PurePosixPath:
        return PurePosixPath(posixpath.normpath(self.relative.parent / relative_path))


def archive_stem(name: str) -> str | None:
    """`name` without its archive suffix, such as .tar.gz. None if it has no such suffix."""
    suffix = next((end for end in ARCHIVE_SUFFIXES if name.lower().endswith(end)), None)
    return name[: -len(suffix)] if suffix else None


def list_files(
    source: Path,
    suffixes: Collection[str],
    choose: Callable[[list[SourceFile]], list[SourceFile]] = list,
    on_other_file: _OnOtherFile | None = None,
) -> list[SourceFile]:
    """List `source` if it is a file, or else the files below it that have one of `suffixes`.

    choose: filters the list of a folder's files.
    on_other_file: is called with the path of each file that has another suffix. Without it,
        pictures in formats that cannot be read are logged.
    """
    if not source.exists():
        raise ShapeBMError(f"{source} does not exist")
    if not source.is_dir():
        return [SourceFile.on_disk(source)]
    report = ReadReport()

    def note(path: PurePosixPath) -> None:
        note_unread_picture(report, path)
        if on_other_file:
            on_other_file(path)

    if not (files := choose(_files_below(source, suffixes, note))):
        wanted = "photos" if suffixes == PHOTO_SUFFIXES else "masks"
        message = f"{source} holds no {wanted} ({', '.join(suffixes)})"
        if left_out := report.left_out_lines():
            message += f", only {left_out[0]}"
        raise ShapeBMError(message)
    if on_other_file is None:
        _log_left_out(report)
    return files


@contextmanager
def open_source(
    source: Path,
    suffixes: Collection[str],
    skip: Callable[[ShapeBMError], None],
    on_other_file: _OnOtherFile | None = None,
) -> Iterator[list[SourceFile]]:
    """List a single file, or the files with `suffixes` in a folder or an archive, sorted by path.

    Archives stay open until the block ends. An archive in a folder counts as a sub-folder, unless
    it has been unpacked beside itself.

    skip: is called with the error for each archive or member that cannot be listed.
    on_other_file: as for `list_files`.
    """
    report = ReadReport()
    on_other_file = on_other_file or partial(note_unread_picture, report)
    with ExitStack() as stack:
        if source.is_dir():
            files = []
            for file in _files_below(source, (*suffixes, *ARCHIVE_SUFFIXES), on_other_file):
                stem, path = archive_stem(file.relative.name), source / file.relative
                if stem is None:
                    files.append(file)
                elif not path.with_name(stem).is_dir():
                    folder = file.relative.with_name(stem)
                    try:
                        files += _list_archive(path, folder, suffixes, stack, skip, on_other_file)
                    except ShapeBMError as error:
                        skip(error)
        elif source.exists() and archive_stem(source.name) is not None:
            files = _list_archive(source, PurePosixPath(), suffixes, stack, skip, on_other_file)
        else:
            files = list_files(source, suffixes)
        _log_left_out(report)
        yield _sort_by_path(files)


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    """Open a zip that is within the limits. No member unpacks to more than its stated size."""
    # Listing millions of members takes minutes, so first check the count in the zip64 record.
    stream.seek(max(stream.seek(0, os.SEEK_END) - _ZIP64_END_BYTES, 0))
    end = stream.read()
    if end.startswith(_ZIP64_END_SIGNATURE):
        limits.check_file_count(int.from_bytes(end[_ZIP64_MEMBER_COUNT], "little"))
    archive = zipfile.ZipFile(stream)
    members = archive.infolist()
    limits.check_file_count(len(members))
    limits.check_unpacked_size(sum(member.file_size for member in members))
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
        raise ShapeBMError("it is locked with a password")
    return archive


def _log_left_out(report: ReadReport) -> None:
    for line in report.left_out_lines():
        _log.warning("left out %s", line)


def _files_below(
    folder: Path, suffixes: Collection[str], on_other_file: _OnOtherFile
) -> list[SourceFile]:
    """List files in the code-point order of their paths. Links are followed, but only once."""
    files, count, visited = [], 0, set()
    for parent, folders, names in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        here = Path(parent)
        visited.add(here.resolve())
        if RUN_FILE in names:
            continue
        folders[:] = sorted(
            name
            for name in folders
            if not _is_hidden(name)
            and not ((here / name).is_symlink() and (here / name).resolve() in visited)
        )
        count += len(names)
        with _name_archive_errors(folder):
            limits.check_file_count(count)
        for name in sorted(name for name in names if not _is_hidden(name)):
            relative = PurePosixPath((here / name).relative_to(folder).as_posix())
            if name.lower().endswith(tuple(suffixes)):
                files.append(SourceFile.on_disk(here / name, relative))
            else:
                on_other_file(relative)
    return _sort_by_path(files)


def _list_archive(
    archive: Path,
    folder: PurePosixPath,
    suffixes: Collection[str],
    stack: ExitStack,
    skip: Callable[[ShapeBMError], None],
    on_other_file: _OnOtherFile,
) -> list[SourceFile]:
    """List the members of `archive` as if they lay in `folder`. `stack` keeps the archive open."""

    def member_path(name: str) -> PurePosixPath | None:
        path = PurePosixPath(name.replace("\\", "/"))
        is_nested = archive_stem(name) is not None
        if not is_nested and path.suffix.lower() not in (*suffixes, *_SETTINGS_SUFFIXES):
            if not any(map(_is_hidden, path.parts)):
                on_other_file(folder / path)
            return None
        if ".." in path.parts or PureWindowsPath(name).anchor:
            skip(ShapeBMError(f"{archive} holds {name!r}, whose path leads outside it"))
        elif any(map(_is_hidden, path.parts)):
            return None
        elif is_nested:
            skip(ShapeBMError(f"{archive} holds another archive, {name}; unpack it first"))
        else:
            return path
        return None

    listing = _list_zip if archive.suffix.lower() == ".zip" else _list_tar
    with _name_archive_errors(archive):
        stream = stack.enter_context(SourceFile.on_disk(archive).open())
        found = list(listing(stream, member_path, stack))
    # An archive often wraps its contents in a folder of its own name, which is not a class.
    wrappers = {path.parts[0] if len(path.parts) > 1 else None for path, _, _ in found}
    is_wrapped = bool(folder.name) and wrappers == {folder.name}
    depth = 1 if is_wrapped else 0
    files, members = list[SourceFile](), _ArchiveIndex()
    for path, opener, size in found:
        relative = folder.joinpath(*path.parts[depth:])
        file = SourceFile(
            f"{archive}/{path}", relative, open=opener, size=partial(int, size), archive=members
        )
        if file.suffix in _SETTINGS_SUFFIXES:
            members.settings.append(file)
        else:
            files.append(file)
        members.by_path[relative] = file
        members.by_stem.setdefault(relative.stem, []).append(file)
    return files


def _list_zip(stream: IO[bytes], member_path: _MemberFilter, stack: ExitStack) -> _Listing:
    archive = stack.enter_context(open_zip(stream))
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _UTF8_NAMES_FLAG:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                name = name.encode("cp437").decode()
        if not info.is_dir() and (path := member_path(name)):
            yield path, partial(archive.open, info), info.file_size


def _list_tar(stream: IO[bytes], member_path: _MemberFilter, stack: ExitStack) -> _Listing:
    """List a tar archive, and compress each wanted member separately into a temporary file.

    That allows random access, whereas a compressed tar can only be read from front to back.
    """
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    total = 0
    with tarfile.open(fileobj=stream) as archive:
        for count, info in enumerate(archive, start=1):
            limits.check_file_count(count)
            limits.check_in_memory_size(info.size)
            total += info.size
            limits.check_unpacked_size(total)
            if info.isfile() and (path := member_path(info.name)):
                content = archive.extractfile(info)
                start, packer = spool.tell(), zlib.compressobj(level=1)
                while content and (chunk := content.read(_COPY_BYTES)):
                    spool.write(packer.compress(chunk))
                spool.write(packer.flush())
                yield path, partial(_from_spool, spool, start, spool.tell()), info.size


def _from_spool(spool: IO[bytes], start: int, end: int) -> IO[bytes]:
    spool.seek(start)
    return io.BytesIO(zlib.decompress(spool.read(end - start)))


@contextmanager
def _name_archive_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot read {source}: {error}") from error
    except (*_DAMAGE_ERRORS, tarfile.TarError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not an archive"
        raise ShapeBMError(f"cannot read {source}: {cause}") from error


def _refuse_folder(error: OSError) -> None:
    raise ShapeBMError(f"cannot read {error.filename}: {error.strerror}")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _sort_by_path(files: list[SourceFile]) -> list[SourceFile]:
    return sorted(files, key=lambda file: file.relative.as_posix())
