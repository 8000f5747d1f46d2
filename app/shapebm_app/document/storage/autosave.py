"""Copies of unsaved work, which outlast a crash."""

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
    """A window's copy of unsaved work. Its lock ends with the process, and so marks a crash."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or home.autosaves() / f"{secrets.token_hex(8)}{SUFFIX}"

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # late, as it would hold up the window

        return FileLock(self.path.with_suffix(".lock"), blocking=False, thread_local=False)

    def claim(self) -> bool:
        try:
            if not self._lock.is_locked:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
        except OSError:  # which includes a lock that is taken
            return False
        return True

    def write(self, work: OpenedDocument, review: Mapping[str, Any] | None = None) -> None:
        """Keep a document, with the name and the digest of its own file. review: its bookmark."""
        self.claim()
        folder, notes = self.path.parent, dict[str, Any]()
        if work.path:
            notes["origin"] = {"file": link_to(work.path, folder), "digest": work.digest}
        if review:
            links = {key: link_to(review[key], folder) for key in _REVIEW_FOLDERS}
            notes["review"] = {**review, **links}
        save_document(work.document, self.path, notes)

    def read(self) -> tuple[OpenedDocument, dict[str, Any] | None]:
        """What `write` was given."""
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
        """Leave the copy for another day."""
        self._lock.release()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.release()
            Path(self._lock.lock_file).unlink(missing_ok=True)


def newest_orphan() -> Autosave | None:
    """Find and claim the newest autosave that no live window holds."""
    with suppress(OSError):
        paths = sorted(home.autosaves().glob(f"*{SUFFIX}"), key=lambda path: -path.stat().st_mtime)
        return next(filter(Autosave.claim, map(Autosave, paths)), None)
    return None
