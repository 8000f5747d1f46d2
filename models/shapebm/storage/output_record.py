"""The record, in the cache folder, of the derived files that ShapeBM has written.

It is not kept beside those files, because programs read every file in a folder of masks or frames.
If it is lost or cannot be opened, every file counts as the user's, which is the safe side.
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
    """Surrounds a write. Both versions count as ours meanwhile, in case the process is killed."""
    key, digest = _key(path), content_digest(content)
    _execute("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", key, digest, _key(series))
    yield
    _execute("DELETE FROM outputs WHERE path = ? AND digest != ?", key, digest)


def is_unchanged(path: Path) -> bool:
    """Whether the file is exactly as ShapeBM wrote it at that place."""
    rows = _execute("SELECT digest FROM outputs WHERE path = ?", _key(path))
    return bool(rows) and (file_digest(path),) in rows


def files_in_series(series: Iterable[Path]) -> list[Path]:
    query = "SELECT DISTINCT path FROM outputs WHERE series = ?"
    return [Path(os.fsdecode(key)) for each in series for (key,) in _execute(query, _key(each))]


def forget(path: Path) -> None:
    _execute("DELETE FROM outputs WHERE path = ?", _key(path))


def _key(path: Path) -> bytes:
    """Bytes, because a file's name need not be valid Unicode."""
    return os.fsencode(path.resolve())


def _execute(statement: str, *values: str | bytes) -> list[tuple[str | bytes]]:
    with suppress(sqlite3.Error, OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(record_path(), isolation_level=None)) as database:
            database.executescript(_SET_UP)
            return database.execute(statement, values).fetchall()
    return []
