"""Autosaves: copies of unsaved work, for recovery after a crash."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.masks.readers import refuse_damage
from shapebm_app import home
from shapebm_app.document.storage.files import (
    SUFFIX,
    OpenedDocument,
    open_document,
    read_header,
    save_document,
)
from shapebm_app.document.storage.links import follow_link, link_to

if TYPE_CHECKING:
    from filelock import BaseFileLock

_REVIEW_FOLDERS = "source", "output"


class Autosave:
    """A window's copy of its unsaved work.

    The window holds a file lock, which ends with its process. So an unlocked autosave was left by a
    crash.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or home.autosaves() / f"{secrets.token_hex(8)}{SUFFIX}"

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # imported late, so that the window opens sooner

        return FileLock(self.path.with_suffix(".lock"), blocking=False, thread_local=False)

    def claim(self) -> bool:
        """Try to take the lock, and return whether this autosave now holds it."""
        try:
            if not self._lock.is_locked:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
        except OSError:  # also raised if another process holds the lock
            return False
        return True

    def write(self, work: OpenedDocument, review: Mapping[str, Any] | None = None) -> None:
        """Save a document, with the path and digest of its file, and any bookmark of a `review`."""
        self.claim()
        folder, notes = self.path.parent, dict[str, Any]()
        if work.path:
            notes["origin"] = {"file": link_to(work.path, folder), "digest": work.digest}
        if review:
            links = {key: link_to(review[key], folder) for key in _REVIEW_FOLDERS}
            notes["review"] = {**review, **links}
        save_document(work.document, self.path, notes)

    def read(self) -> tuple[OpenedDocument, dict[str, Any] | None]:
        """Return the document and the review's bookmark that `write` stored."""
        work = open_document(self.path)._replace(path=None, digest=None)
        folder, header = self.path.parent, read_header(self.path)
        with refuse_damage("ShapeBM", "document"):
            if origin := header.get("origin"):
                path = Path(follow_link(origin["file"], folder))
                work = work._replace(path=path, digest=origin["digest"])
            if review := header.get("review"):
                review |= {key: follow_link(review[key], folder) for key in _REVIEW_FOLDERS}
        return work, review

    def release(self) -> None:
        """Release the lock but keep the file, so that it can be recovered later."""
        self._lock.release()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)


def newest_orphan() -> Autosave | None:
    """Find and claim the newest autosave that no running window holds."""
    with suppress(OSError):
        paths = sorted(home.autosaves().glob(f"*{SUFFIX}"), key=lambda path: -path.stat().st_mtime)
        for path in paths:
            autosave = Autosave(path)
            if autosave.claim():
                return autosave
    return None
