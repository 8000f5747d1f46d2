"""Downloading a model's files from Hugging Face into its usual cache.

huggingface_hub cannot be interrupted while it waits for the network, so it runs in a child process,
which is killed to cancel it. The child prints one JSON object a line: its progress, or an error.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError, first_line
from shapebm.progress import Progress

_POLL_SECONDS = 0.1
_CHUNK_BYTES = 1 << 18
_MAX_RESTARTS = 3
_CHILD_ENVIRONMENT = {
    "HF_HUB_DISABLE_XET": "1",  # Xet has its own threads and errors; plain HTTP reports each chunk
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def download_files(name: str, files: Sequence[str], progress: Progress) -> None:
    """Put `files` of the model `name` in the cache, each whole or not at all.

    `progress` receives the kilobytes done and in all, for the present file. It is called on this
    thread several times a second, even while no data arrives, so that it can cancel by raising.
    """
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE)
    _remove_partial_files(cache, name)
    try:
        child = start_module(
            __name__,
            [str(cache), name, *files],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            environment=_CHILD_ENVIRONMENT,
        )
    except OSError as error:
        raise ShapeBMError(f"cannot download {name}: {error.strerror or error}") from error
    try:
        failure = _watch(child, progress)
    finally:
        _remove_partial_files(cache, name)
    if failure:
        raise ShapeBMError(f"cannot download {name}: {failure}")


def _watch(child: "subprocess.Popen[bytes]", progress: Progress) -> str | None:
    """Pass on the child's progress until it ends, and return the cause if it failed."""
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    reader = threading.Thread(target=_read_lines, args=(child.stdout, lines), daemon=True)
    state: dict[str, Any] = {"done": 0, "total": 0, "error": "the download stopped unexpectedly"}
    reader.start()
    try:
        while True:
            progress(state["done"] // 1024, state["total"] // 1024)
            try:
                line = lines.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if not line:
                return state["error"] if child.wait() else None
            with suppress(ValueError):  # a line that some library printed
                state.update(json.loads(line))
    finally:
        # Do not wait for the reader: another process may have inherited the pipe that it reads.
        child.kill()
        child.wait()
        assert child.stdin
        child.stdin.close()


def _read_lines(stream: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


def _remove_partial_files(cache: Path, name: str) -> None:
    """Delete the partial files of killed downloads, which huggingface_hub never reuses.

    The file of a download that is still running is locked, and so is kept.
    """
    from filelock import FileLock
    from huggingface_hub.file_download import repo_folder_name

    folder = repo_folder_name(repo_id=name, repo_type="model")
    for partial in (cache / folder / "blobs").glob("*.incomplete"):
        etag = partial.name.split(".")[0]
        with suppress(OSError), FileLock(cache / ".locks" / folder / f"{etag}.lock", timeout=0):
            partial.unlink()


def _run_child(cache: str, name: str, *files: str) -> NoReturn:
    # Use a duplicate: on Windows, a pending read of standard input blocks the loading of libraries.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    try:
        _fetch(cache, name, files)
    except Exception as error:  # the hub's HTTP library, and so its errors, vary with its version
        _send(error=_explain(error))
        os._exit(1)
    os._exit(0)


def _exit_with_parent(pipe: int) -> None:
    """Exit when the parent's end of `pipe` closes, which happens however the parent ends."""
    os.read(pipe, 1)
    os._exit(1)


def _fetch(cache: str, name: str, files: Sequence[str]) -> None:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Reporting(tqdm):
        """A progress bar that reports to the parent instead of drawing."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
            self.done, self.restarts = options.get("initial", 0), 0

        def update(self, n: float | None = 1) -> None:
            count = int(n or 0)
            # A negative count is a restart, as the server cannot resume. The library has no limit
            # on those.
            if count < 0:
                self.restarts += 1
                if self.restarts > _MAX_RESTARTS:
                    raise ConnectionError
            self.done += count
            _send(done=self.done, total=int(self.total or 0))

    # With the default of 10 MB, a slow connection would show no progress for minutes.
    constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES
    for file in files:
        hf_hub_download(name, file, cache_dir=cache, tqdm_class=Reporting)


def _explain(error: BaseException) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE forbids downloads"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "there is no public model of that name"
    if isinstance(error, errors.HfHubHTTPError):
        return f"the server answered {error.response.status_code} {error.response.reason_phrase}"
    if isinstance(error, ConnectionError) or type(error).__module__.startswith("httpx"):
        return "the connection failed; check it and try again"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror} in Hugging Face's cache, which HF_HOME can move"
    return first_line(error).rstrip(".")


def _send(**message: object) -> None:
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    _run_child(*sys.argv[1:])
