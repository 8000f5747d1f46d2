"""Undo and redo."""

import itertools
from collections import deque
from dataclasses import dataclass
from typing import Any

from shapebm.completion.shown import Shapes
from shapebm_app.editing.document import Document
from shapebm_app.editing.snapshot import PackedPaint

MAX_STEPS = 500

_UNDOABLE = (
    "frame",
    "figure",
    "facing_is_chosen",
    "clamp_only",
    "base",
    "pins",
    "photo",
    "steering",
)
"""Fields of a document whose values never change in place, so that steps can share them."""


@dataclass(frozen=True)
class _Step:
    name: str
    revision: int
    paint: PackedPaint
    shape: Shapes | None
    fields: dict[str, Any]


class History:
    """Snapshots of a document, with the shape that was on show."""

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
        document.clamps[:] = step.paint.unpacked()
        vars(document).update(step.fields)
        document.shape = step.shape or document.shape
        self._revision = step.revision
        return True

    def _snapshot(self, name: str) -> _Step:
        document = self._document
        fields = {field: getattr(document, field) for field in _UNDOABLE}
        return _Step(name, self._revision, PackedPaint.of(document.clamps), document.shape, fields)
