"""Copies of unsaved work, which outlast a crash."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm_app import home
from shapebm_app.document.document import Document
from shapebm_app.document.storage.files import SUFFIX, save_document

if TYPE_CHECKING:
    from filelock import BaseFileLock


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

    def write(self, document: Document, review: Mapping[str, Any] | None = None) -> None:
        self.claim()
        save_document(document, self.path, review)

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
