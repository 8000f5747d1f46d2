"""The record, in the cache folder, of the derived files that ShapeBM has written.

It is not kept beside those files, because programs read every file in a folder of masks or frames.
If the record is lost or cannot be opened, every file is treated as the user's, and so is protected.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from shapebm.storage.files import cache_folder, content_digest, file_digest

VERSION = 1
_SET_UP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS outputs (path, digest, series, PRIMARY KEY (path, digest));
    CREATE INDEX IF NOT EXISTS by_series ON outputs (series);
"""


def record_path() -> Path:
    return cache_folder() / f"outputs-{VERSION}.sqlite"


@contextmanager
def recording(path: Path, content: bytes, series: Path) -> Iterator[None]:
    """Record a write of `content` to `path`, which the caller makes inside the block.

    During the block, both the old and the new digest are recorded, in case the process is killed.
    """
    key, digest = _key(path), content_digest(content)
    _execute("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", key, digest, _key(series))
    yield
    _execute("DELETE FROM outputs WHERE path = ? AND digest != ?", key, digest)


def adopt(path: Path, series: Path) -> None:
    """Record an existing file as an output, when its content shows that ShapeBM wrote it."""
    digest = file_digest(path) or ""
    _execute("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", _key(path), digest, _key(series))


def is_unchanged(path: Path) -> bool:
    """Whether the file is a recorded output, and has not changed since it was written."""
    return _has_digest(path, "SELECT digest FROM outputs WHERE path = ? AND series IS NOT NULL")


def note_saved_work(path: Path) -> None:
    """Record a file that holds the user's own work, which no other output may replace."""
    key, digest = _key(path), file_digest(path) or ""
    _execute("INSERT OR REPLACE INTO outputs VALUES (?, ?, NULL)", key, digest)
    _execute("DELETE FROM outputs WHERE path = ? AND digest != ?", key, digest)


def expect_saved_work(path: Path, content: bytes) -> None:
    """Record such a file before it is written, in case the process is killed just afterwards."""
    digest = content_digest(content)
    _execute("INSERT OR IGNORE INTO outputs VALUES (?, ?, NULL)", _key(path), digest)


def is_known(path: Path) -> bool:
    """Whether the file is a recorded output or saved work, and has not changed since then."""
    return _has_digest(path, "SELECT digest FROM outputs WHERE path = ?")


def files_in_series(series: Iterable[Path]) -> list[Path]:
    """The recorded outputs that belong to any of `series`; see `OutputFiles.add_derived`."""
    query = "SELECT DISTINCT path FROM outputs WHERE series = ?"
    return [Path(os.fsdecode(key)) for each in series for (key,) in _execute(query, _key(each))]


def forget(path: Path) -> None:
    _execute("DELETE FROM outputs WHERE path = ?", _key(path))


def _has_digest(path: Path, query: str) -> bool:
    rows = _execute(query, _key(path))
    return bool(rows) and (file_digest(path),) in rows


def _key(path: Path) -> bytes:
    """The database key of a path. It is bytes, because a file name need not be valid Unicode."""
    return os.fsencode(path.resolve())


def _execute(statement: str, *values: str | bytes) -> list[tuple[str | bytes]]:
    """Run one SQL statement, and return its rows; no rows if the database cannot be used."""
    with suppress(sqlite3.Error, OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(record_path(), isolation_level=None)) as database:
            database.executescript(_SET_UP)
            return database.execute(statement, values).fetchall()
    return []
