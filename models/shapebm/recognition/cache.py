"""Codebooks and histograms that have been worked out before. It is safe to delete them."""

import hashlib
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress

from shapebm.files.cache_folder import cache_folder

_FILE = "descriptors-1.sqlite"  # the number goes up whenever the descriptors change
_MOST_ENTRIES = 100_000  # about 1 GB
_TABLE = "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, written REAL, value BLOB)"

_log = logging.getLogger(__name__)


def key_of(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part).digest())
    return digest.digest()


class Cache:
    """If it cannot be read or written, work simply goes on without it. Call `close` after use."""

    def __init__(self) -> None:
        self._path = cache_folder() / _FILE
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=30)
            self._database.execute(_TABLE)
            self._database.execute("CREATE INDEX IF NOT EXISTS ages ON entries (written)")
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, key: bytes) -> bytes | None:
        if self._database:
            try:
                query = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,))
                return next((zlib.decompress(value) for (value,) in query.fetchall()), None)
            except (sqlite3.Error, zlib.error) as error:
                self._give_up(error)
        return None

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """The oldest make way."""
        if not (self._database and entries):
            return
        rows = [(key, time.time(), zlib.compress(value, 1)) for key, value in entries.items()]
        try:
            with self._database as database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
                database.execute(
                    "DELETE FROM entries WHERE written < "
                    "(SELECT written FROM entries ORDER BY written DESC LIMIT 1 OFFSET ?)",
                    (_MOST_ENTRIES,),
                )
        except sqlite3.Error as error:
            self._give_up(error)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _give_up(self, error: Exception) -> None:
        _log.warning("going on without the cache %s: %s", self._path, error)
        self.close()
        if type(error) in (sqlite3.DatabaseError, zlib.error):  # damage, which would only recur
            with suppress(OSError):
                self._path.unlink()
