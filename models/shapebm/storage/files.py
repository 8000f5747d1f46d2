"""Helpers for all stored files: atomic writes, digests, version checks and the cache folder."""

import hashlib
import os
import re
import secrets
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO

from shapebm.errors import ShapeBMError

_TEMPORARY = ".shapebm-{}.tmp"
# JSON can hold these, but no file's name can. The other surrogates stand for undecodable bytes.
_IN_NO_NAME = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
_IS_WINDOWS = os.name == "nt"
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_REPLACE_TIMEOUT_SECONDS, _RETRY_PAUSE_SECONDS = 10, 0.05


class ChangedOnDiskError(ShapeBMError):
    """Raised instead of overwriting a file that another program changed after it was read."""


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` when the block ends without an error.

    A symbolic link is followed, and the old file's permissions are kept.
    """
    check_replaceable(path)
    target = path.resolve()
    temporary = _temporary_in(target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, temporary)
        _replace(temporary, target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace(new: Path, old: Path) -> None:
    """Rename `new` over `old`. Windows refuses while `old` is open elsewhere, so retry there."""
    retries = round(_REPLACE_TIMEOUT_SECONDS / _RETRY_PAUSE_SECONDS) if _IS_WINDOWS else 0
    for _ in range(retries):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(_RETRY_PAUSE_SECONDS)
    new.replace(old)


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, but False, not an error, for an inaccessible or overlong path."""
    with suppress(OSError):
        return path.is_file()
    return False


def content_digest(content: bytes) -> str:
    """A hash of a file's bytes. Unlike a modification time, it reveals every change."""
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    """The `content_digest` of a file; None if there is no such file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def check_unchanged(path: Path, digest: str | None) -> None:
    """Raise `ChangedOnDiskError` if `path` exists and its digest is no longer `digest`."""
    if file_digest(path) not in (None, digest):
        raise ChangedOnDiskError(f"{path} has been changed by another window or program")


def remove_leftovers(folder: Path) -> None:
    """Delete temporary files left by interrupted writes. No write may be running in `folder`."""
    for path in folder.rglob(_TEMPORARY.format("*")):
        with suppress(OSError):
            path.unlink()


def check_writable(path: Path) -> None:
    """Raise if `path` cannot be written. Call this before the work whose result it will hold."""
    check_replaceable(path)
    try:
        nearest = next((folder for folder in path.resolve().parents if folder.exists()), None)
        if nearest is None:
            raise ShapeBMError(f"cannot write {path}: there is no drive {path.resolve().drive}")
        # Not `tempfile`, which on Windows retries endlessly in a folder that is not writable.
        probe = _temporary_in(nearest)
        probe.open("xb").close()
        probe.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def allowed_name(relative: PurePath) -> Path:
    """Replace what this system forbids in a path that comes from an archive or annotation file."""
    return Path(*(_allowed_part(_IN_NO_NAME.sub("_", part)) for part in relative.parts))


def _allowed_part(name: str) -> str:
    if not _IS_WINDOWS or name in ("", ".."):
        return name
    from pathvalidate import sanitize_filename

    return sanitize_filename(name, "_", platform="windows") or "_"


def check_replaceable(path: Path) -> None:
    """Raise if `path` has a name that this system forbids, or is a folder or a read-only file."""
    if _allowed_part(path.name) != path.name:
        raise ShapeBMError(f"cannot write {path}: Windows does not allow that name")
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return
    except OSError as error:
        raise _cannot_write(path, error) from error
    if stat.S_ISDIR(mode):
        raise ShapeBMError(f"cannot write {path}: it is a folder")
    if not mode & _WRITE_PERMISSIONS:
        raise ShapeBMError(f"cannot write {path}: it is read-only")


def _temporary_in(folder: Path) -> Path:
    return folder / _TEMPORARY.format(secrets.token_hex(6))


def _cannot_write(path: Path, error: OSError) -> ShapeBMError:
    return ShapeBMError(f"cannot write {path}: {error.strerror or error}")


def check_format(header: object, name: str, newest: int) -> None:
    """Raise unless a JSON `header` is of format `name`, with a version of at most `newest`."""
    if not isinstance(header, dict) or header.get("format") != name:
        raise ShapeBMError(f"it is not a {name} file")
    version = header.get("version")
    if type(version) is not int or version < 1:
        raise ShapeBMError("its format version is missing or damaged")
    if version > newest:
        raise ShapeBMError(
            f"it has format version {version} and this ShapeBM reads up to {newest}; "
            "upgrade ShapeBM to open it"
        )


def cache_folder() -> Path:
    """The folder for files that can be made again: $SHAPEBM_CACHE_DIR, or the user's cache."""
    if chosen := os.environ.get("SHAPEBM_CACHE_DIR"):
        return Path(chosen)
    import platformdirs  # imported here, so that `make gpu` runs without this package

    return Path(platformdirs.user_cache_dir("shapebm", appauthor=False))
