"""Writes that leave either the old file or the new one, whole."""

import os
import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from shapebm.errors import ShapeBMError


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside `path`, then rename. A link is followed, and permissions are kept."""
    target = path.resolve()
    temporary = target.with_name(f".shapebm-{secrets.token_hex(6)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_writable(path: Path) -> None:
    """Refuse an output file now, rather than after the work that it is meant to keep."""
    try:
        if path.is_dir():
            raise ShapeBMError(f"cannot write {path}: it is a folder")
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: Path, error: OSError) -> ShapeBMError:
    return ShapeBMError(f"cannot write {path}: {error.strerror or error}")
