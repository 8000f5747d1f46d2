"""Undo and redo."""

import itertools
import zlib
from collections import deque
from dataclasses import dataclass

import numpy as np

from shapebm.completion.shown import Shapes
from shapebm_app.editing.document import Document

MAX_STEPS = 500


@dataclass(frozen=True)
class _Step:
    name: str
    revision: int
    clamps: bytes  # compressed, as paint is mostly long runs
    shape: Shapes | None


class History:
    """Snapshots of a document's clamps and of the shape that was on show with them."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._undo: deque[_Step] = deque(maxlen=MAX_STEPS)
        self._redo: deque[_Step] = deque()
        self._revisions = itertools.count(1)
        self._revision = 0
        self._saved_revision: int | None = 0

    @property
    def undo_name(self) -> str | None:
        return self._undo[-1].name if self._undo else None

    @property
    def redo_name(self) -> str | None:
        return self._redo[-1].name if self._redo else None

    @property
    def modified(self) -> bool:
        return self._revision != self._saved_revision

    def mark_saved(self) -> None:
        self._saved_revision = self._revision

    def mark_modified(self) -> None:
        """Note a change that undo does not take back."""
        self._saved_revision = None

    def record(self, name: str) -> None:
        """Call just before a change that the user will know as `name`."""
        self._undo.append(self._snapshot(name))
        self._redo.clear()
        self._revision = next(self._revisions)

    def undo(self) -> bool:
        return self._move(self._undo, self._redo)

    def redo(self) -> bool:
        return self._move(self._redo, self._undo)

    def _move(self, source: deque[_Step], target: deque[_Step]) -> bool:
        if not source:
            return False
        step, document = source.pop(), self._document
        # Taken now, because the shape went on settling after the change was made.
        target.append(self._snapshot(step.name))
        clamps = np.frombuffer(zlib.decompress(step.clamps), np.uint8)
        document.clamps[:] = clamps.reshape(document.clamps.shape)
        document.shape = step.shape or document.shape
        self._revision = step.revision
        return True

    def _snapshot(self, name: str) -> _Step:
        clamps = zlib.compress(self._document.clamps.tobytes(), level=1)
        return _Step(name, self._revision, clamps, self._document.shape)
