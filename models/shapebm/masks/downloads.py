"""Public sets of shapes, fetched from their official addresses and checked before use."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from shapebm.errors import ShapeBMError, first_line
from shapebm.masks.importing import CREDIT_FILE
from shapebm.masks.side_files import file_in
from shapebm.progress import Progress, no_progress
from shapebm.storage.files import check_writable, write_atomically

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Download:
    address: str  # of a zip archive
    size: int
    sha256: str
    member: str  # the file in the archive that holds the shapes
    credit: str


CATALOGUE = {
    "caltech101": Download(
        address="https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip",
        size=137_414_764,
        sha256="331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
        member="caltech-101/Annotations.tar",
        credit="Caltech-101 outlines, by Fei-Fei, Fergus and Perona, 2004 "
        "(doi:10.22002/D1.20086), under CC BY 4.0.",
    )
}


def fetch_dataset(
    name: str, folder: Path, mirror: str | None = None, progress: Progress = no_progress
) -> Path:
    """Download the data set `name` unless `folder` has it, and return the file of its shapes.

    `mirror` is another address, or a copy on disk. It must have the same checksum.
    """
    if name not in CATALOGUE:
        raise ShapeBMError(f"there is no data set {name!r}, only {', '.join(CATALOGUE)}")
    download = CATALOGUE[name]
    target = folder / PurePosixPath(download.member).name
    if target.is_file():
        return target
    check_writable(target)
    with tempfile.TemporaryDirectory() as scratch:
        archive = _fetch_and_verify(download, mirror or download.address, Path(scratch), progress)
        with zipfile.ZipFile(archive) as members:
            content = members.read(download.member)
    if not file_in(folder, CREDIT_FILE):
        write_atomically(folder / CREDIT_FILE, download.credit.encode())
    write_atomically(target, content)
    return target


def _fetch_and_verify(download: Download, source: str, scratch: Path, progress: Progress) -> Path:
    import pooch

    archive = scratch / "archive.zip"
    try:
        if source.lower().startswith(("http://", "https://")):
            counter = _ByteCounter(download.size, progress)
            get = pooch.HTTPDownloader(counter, _CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
            get(source, str(archive), None)
        else:
            archive = Path(source)
        checksum = pooch.file_hash(str(archive))
    except (OSError, ShapeBMError) as error:
        raise ShapeBMError(f"cannot fetch {source}: {_explain_failure(error)}") from error
    if checksum != download.sha256:
        raise ShapeBMError(f"{source} has the wrong checksum, so nothing was kept")
    return archive


def _explain_failure(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return "the connection failed; --from takes a mirror, or a copy that you have"
    return getattr(error, "strerror", None) or first_line(error)


class _ByteCounter:
    """Passes pooch's progress on to a `Progress`, and aborts a download that is far too long."""

    def __init__(self, size: int, progress: Progress) -> None:
        self._size, self._progress, self._done = size, progress, 0

    def update(self, count: int) -> None:
        self._done += count
        # Pooch counts a whole chunk even for a short one.
        if self._done > 2 * self._size + 64 * _CHUNK_BYTES:
            raise ShapeBMError("it is far larger than it should be")
        self._progress(min(self._done, self._size), self._size)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._progress(self._size, self._size)
