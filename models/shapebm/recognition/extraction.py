"""Turning photos into histograms of visual words, in parallel and with a cache on disk."""

import hashlib
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import decode_photo
from shapebm.masks.selection import Selection
from shapebm.progress import Progress, no_progress
from shapebm.recognition import photo_set
from shapebm.recognition.descriptors import (
    LONGEST_SIDE,
    count_words,
    learn_codebooks,
    sample_descriptors,
)
from shapebm.recognition.photo_files import PhotoFile, find_photos
from shapebm.recognition.photo_set import PhotoSet
from shapebm.recognition.vocabulary import REGIONS, VOCABULARIES, Codebooks, Histograms
from shapebm.sampling.backends.torch_devices import torch_threads
from shapebm.storage.files import cache_folder

_Value = TypeVar("_Value")

_CODEBOOK_PHOTOS, _CODEBOOK_DESCRIPTORS = 500, 50_000
_PHOTOS_AT_ONCE = 64
_TINY_SIDE = 8
_GREY_WARNING = "are grey, so their colour words tell only of lightness"
_TINY_WARNING = f"are under {_TINY_SIDE} pixels across"
_NAMES_IN_WARNING = 3
_HISTOGRAM_ENDS = np.cumsum([len(REGIONS) * each.words for each in VOCABULARIES.values()])
_ROW_LENGTH = int(_HISTOGRAM_ENDS[-1]) + 2
"""A photo's row holds all its histograms, and then two flags: is it grey, and is it tiny?"""

_CACHE_FILE = "descriptors-1.sqlite"  # the number goes up whenever the descriptors change
_MAX_CACHE_ENTRIES = 100_000  # about 1 GB
_TABLE = "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, written REAL, value BLOB)"

_log = logging.getLogger(__name__)


def read_photos(
    sources: Sequence[Path],
    selection: Selection,
    codebooks: Codebooks | None,
    progress: Progress = no_progress,
) -> PhotoSet:
    """Describe the chosen photos of `sources` as histograms, or import one NPZ file of them.

    Without `codebooks`, new ones are learned from these photos. Unreadable photos are skipped with
    a warning. `progress` counts the photos.
    """
    if any(source.suffix.lower() == photo_set.SUFFIX for source in sources):
        if len(sources) > 1:
            raise ShapeBMError("a file of histograms must be the only DATA")
        return photo_set.read_histograms(sources[0], selection)
    if codebooks is not None:
        _check_codebooks(codebooks)
    problems: list[ShapeBMError] = []
    with find_photos(sources, selection, problems.append) as photos, closing(_Cache()) as cache:
        progress(0, len(photos))
        training = [photo for photo in photos if photo.split != "test"] or photos
        codebooks = codebooks or _codebooks_for(training, cache)
        rows = np.empty((len(photos), _ROW_LENGTH), np.float16)
        kept: list[PhotoFile] = []
        for done, (photo, row) in enumerate(_describe_files(photos, codebooks, cache), start=1):
            if isinstance(row, ShapeBMError):
                problems.append(row)
            else:
                rows[len(kept)] = np.frombuffer(row, np.float16)
                kept.append(photo)
            progress(done, len(photos))
    if not kept:
        raise problems[0] if problems else ShapeBMError("none of the chosen photos were found")
    rows = rows[: len(kept)]
    _log_warnings(kept, rows, problems)
    return PhotoSet(
        names=np.array([photo.name for photo in kept], np.str_),
        classes=np.array([photo.class_name for photo in kept], np.str_),
        splits=np.array([photo.split for photo in kept], np.str_),
        histograms=_split_histograms(rows),
        codebooks=codebooks,
    )


def describe_pictures(
    pictures: Sequence[Callable[[], Image.Image]], codebooks: Codebooks, progress: Progress
) -> Histograms:
    """The histograms of pictures that are not files, such as windows on a photo."""
    _check_codebooks(codebooks)
    rows = []
    with _thread_pool() as pool:
        for row in pool.map(lambda picture: _describe_picture(picture(), codebooks), pictures):
            rows.append(np.frombuffer(row, np.float16))
            progress(len(rows), len(pictures))
    return _split_histograms(np.stack(rows))


class _Cache:
    """An SQLite store of histograms and codebooks. After an error it is disabled."""

    def __init__(self) -> None:
        self._path = cache_folder() / _CACHE_FILE
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=30)
            self._database.execute(_TABLE)
            self._database.execute("CREATE INDEX IF NOT EXISTS ages ON entries (written)")
        except (OSError, sqlite3.Error) as error:
            self._disable(error)

    def get(self, key: bytes) -> bytes | None:
        if self._database:
            try:
                query = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,))
                if rows := query.fetchall():
                    return zlib.decompress(rows[0][0])
            except (sqlite3.Error, zlib.error) as error:
                self._disable(error)
        return None

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Store `entries`, and drop the oldest beyond the limit."""
        if not (self._database and entries):
            return
        rows = [(key, time.time(), zlib.compress(value, 1)) for key, value in entries.items()]
        try:
            with self._database as database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
                database.execute(
                    "DELETE FROM entries WHERE written < "
                    "(SELECT written FROM entries ORDER BY written DESC LIMIT 1 OFFSET ?)",
                    (_MAX_CACHE_ENTRIES,),
                )
        except sqlite3.Error as error:
            self._disable(error)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _disable(self, error: Exception) -> None:
        _log.warning("going on without the cache %s: %s", self._path, error)
        self.close()
        if type(error) in (sqlite3.DatabaseError, zlib.error):  # a damaged file would fail again
            with suppress(OSError):
                self._path.unlink()


def _cache_key(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part).digest())
    return digest.digest()


def _check_codebooks(codebooks: Codebooks) -> None:
    if not codebooks:
        raise ShapeBMError("this network learned from imported histograms, and takes only those")


def _describe_picture(picture: Image.Image, codebooks: Codebooks) -> bytes:
    """A picture's row of `_ROW_LENGTH` float16 numbers, as bytes."""
    colours = np.asarray(picture)
    is_grey = (colours == colours[..., :1]).all()
    is_tiny = min(picture.size) < _TINY_SIDE
    histograms = [each.ravel() for each in count_words(picture, codebooks).values()]
    return np.concatenate([*histograms, [is_grey, is_tiny]], dtype=np.float16).tobytes()


def _split_histograms(rows: NDArray[np.float16]) -> Histograms:
    parts = zip(VOCABULARIES, np.split(rows, _HISTOGRAM_ENDS, axis=1), strict=False)
    return {name: part.reshape(len(rows), len(REGIONS), -1) for name, part in parts}


def _describe_files(
    photos: Sequence[PhotoFile], codebooks: Codebooks, cache: _Cache
) -> Iterator[tuple[PhotoFile, bytes | ShapeBMError]]:
    """Yield each photo with its row, or with the error that reading it raised."""
    codebooks_key = _cache_key(codebooks[name].tobytes() for name in VOCABULARIES)

    def describe(photo: PhotoFile, content: bytes) -> bytes:
        return _describe_picture(decode_photo(photo.member.name, content, LONGEST_SIDE), codebooks)

    with _thread_pool() as pool:
        for start in range(0, len(photos), _PHOTOS_AT_ONCE):
            batch = dict(enumerate(photos[start : start + _PHOTOS_AT_ONCE]))
            rows: dict[int, bytes | ShapeBMError] = {}
            pending = []
            new_entries = {}
            for place, photo in batch.items():
                # Files are read here, since an archive cannot be shared among threads.
                rows[place] = content = _value_or_error(photo.content)
                if isinstance(content, bytes):
                    key = _cache_key([codebooks_key, content])
                    if cached := cache.get(key):
                        rows[place] = cached
                    else:
                        pending.append((place, key, pool.submit(describe, photo, content)))
            for place, key, future in pending:
                rows[place] = row = _value_or_error(future.result)
                if isinstance(row, bytes):
                    new_entries[key] = row
            cache.put(new_entries)
            yield from zip(batch.values(), rows.values(), strict=True)


def _codebooks_for(photos: Sequence[PhotoFile], cache: _Cache) -> Codebooks:
    """Learn codebooks from an evenly spaced sample of the photos, or read them from the cache."""
    sample = photos[:: len(photos) // _CODEBOOK_PHOTOS + 1]
    contents = (_value_or_error(photo.content) for photo in sample)
    key = _cache_key(content for content in contents if isinstance(content, bytes))
    if cached := cache.get(key):
        ends = np.cumsum([each.words * each.length for each in VOCABULARIES.values()])
        parts = zip(VOCABULARIES, np.split(np.frombuffer(cached, np.float32), ends), strict=False)
        return {name: part.reshape(VOCABULARIES[name].words, -1).copy() for name, part in parts}
    found = [_value_or_error(partial(photo.picture, LONGEST_SIDE)) for photo in sample]
    pictures = [picture for picture in found if isinstance(picture, Image.Image)]
    if not pictures:
        raise ShapeBMError(str(found[0]) if found else "none of the chosen photos were found")
    counts = [_CODEBOOK_DESCRIPTORS // len(pictures)] * len(pictures)
    with _thread_pool() as pool:
        samples = list(pool.map(sample_descriptors, pictures, counts, range(len(pictures))))
    codebooks = learn_codebooks(samples)
    cache.put({key: b"".join(each.tobytes() for each in codebooks.values())})
    return codebooks


@contextmanager
def _thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A pool with one photo for each thread, and with torch's own parallelism turned off."""
    pool = ThreadPoolExecutor(
        max_workers=torch.get_num_threads(),
        thread_name_prefix="photos",
        initializer=torch.set_num_threads,
        initargs=(1,),
    )
    with torch_threads(1):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _value_or_error(read: Callable[[], _Value]) -> _Value | ShapeBMError:
    try:
        return read()
    except ShapeBMError as error:
        return error


def _log_warnings(
    photos: Sequence[PhotoFile], rows: NDArray[np.float16], problems: Sequence[ShapeBMError]
) -> None:
    for problem in problems:
        _log.warning("skipped: %s", problem)
    for warning, flags in (_GREY_WARNING, rows[:, -2]), (_TINY_WARNING, rows[:, -1]):
        flagged = np.flatnonzero(flags)
        if flagged.size:
            names = ", ".join(photos[row].name for row in flagged[:_NAMES_IN_WARNING])
            if len(flagged) > _NAMES_IN_WARNING:
                names += ", \u2026"
            _log.warning("%d of %d photos %s (%s)", len(flagged), len(photos), warning, names)
