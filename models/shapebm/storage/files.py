"""What all stored files share: atomic writes, the version check, and the cache folder."""

import hashlib
import os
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
_IS_WINDOWS = os.name == "nt"
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_PATIENCE_SECONDS, _PAUSE_SECONDS = 10, 0.05


class ChangedOnDiskError(ShapeBMError):
    """A file would be overwritten that someone else has changed since it was read."""


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, then rename. A link is followed, and permissions are kept."""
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
    """Rename `new` over `old`. Windows refuses while anyone reads that, so wait for them."""
    retries = round(_PATIENCE_SECONDS / _PAUSE_SECONDS) if _IS_WINDOWS else 0
    for _ in range(retries):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(_PAUSE_SECONDS)
    new.replace(old)


def is_file(path: Path) -> bool:
    """`Path.is_file`, but False also for a path that is too long or that may not be searched."""
    with suppress(OSError):
        return path.is_file()
    return False


def content_digest(content: bytes) -> str:
    """A hash of a file's bytes, by which a change shows however coarse its clock is."""
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    """The `content_digest` of a file; None if there is no such file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def check_unchanged(path: Path, digest: str | None) -> None:
    """Refuse to overwrite `path` if it is there, and no longer has the `digest` that it had."""
    if file_digest(path) not in (None, digest):
        raise ChangedOnDiskError(f"{path} has been changed by another window or program")


def remove_leftovers(folder: Path) -> None:
    """Delete the temporary files of killed writes. Nothing else may be writing below `folder`."""
    for path in folder.rglob(_TEMPORARY.format("*")):
        with suppress(OSError):
            path.unlink()


def check_writable(path: Path) -> None:
    """Refuse an output file now, rather than after the work that it is meant to keep."""
    check_replaceable(path)
    try:
        nearest = next((folder for folder in path.resolve().parents if folder.exists()), None)
        if nearest is None:
            raise ShapeBMError(f"cannot write {path}: there is no drive {path.resolve().drive}")
        # Not `tempfile`, which on Windows tries other names without end in such a folder.
        probe = _temporary_in(nearest)
        probe.open("xb").close()
        probe.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def allowed_name(relative: PurePath) -> Path:
    """A path from an archive or an annotation file, with names that this system allows."""
    return Path(*map(_allowed_part, relative.parts))


def _allowed_part(name: str) -> str:
    if not _IS_WINDOWS or name in ("", ".."):
        return name
    from pathvalidate import sanitize_filename

    return sanitize_filename(name, "_", platform="windows") or "_"


def check_replaceable(path: Path) -> None:
    """Refuse a name that the system forbids, a folder, and a file that is marked read-only."""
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
    """Refuse JSON metadata that is not of format `name`, or is from a later release."""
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
    if chosen := os.environ.get("SHAPEBM_CACHE_DIR"):
        return Path(chosen)
    import platformdirs  # late, so that `make gpu` runs on a machine that lacks it

    return Path(platformdirs.user_cache_dir("shapebm", False))
