"""Undo and redo."""

import itertools
import zlib
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.live.snapshot import ChainSnapshot
from shapebm.resampling import bounding_box
from shapebm_app.editing.document import Document

MAX_STEPS = 500
MAX_BYTES = 128_000_000
"""Of changes to the paint, over all steps. Beyond it the oldest go, though never the newest."""

_UNDOABLE = (
    *("frame", "figure", "base", "pins", "photo", "steering"),
    *("facing_is_chosen", "frame_is_chosen", "clamp_only"),
)
"""Fields of a document whose values never change in place, so that steps can share them."""


class _Change(NamedTuple):
    """The exclusive or of the paint before and after, which serves both to undo and to redo."""

    box: Box
    content: bytes

    def apply(self, clamps: Labels) -> None:
        region = clamps[self.box]
        region ^= np.frombuffer(zlib.decompress(self.content), np.uint8).reshape(region.shape)


@dataclass(frozen=True)
class _Step:
    name: str
    revision: int
    changes: list[_Change]
    shape: ChainSnapshot | None
    fields: dict[str, Any]


class History:
    """The states of a document, with the shape that was on show, and its paint as differences."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._noted_paint = document.clamps.copy()
        self._undo: deque[_Step] = deque(maxlen=MAX_STEPS)
        self._redo: deque[_Step] = deque()
        self._revisions = itertools.count(1)
        self._revision = 0
        self._saved_revision: int | None = 0

    @property
    def bytes_of_paint(self) -> int:
        steps = itertools.chain(self._undo, self._redo)
        return sum(len(change.content) for step in steps for change in step.changes)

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
        self._note_changes()
        self._redo.clear()
        while len(self._undo) > 1 and self.bytes_of_paint > MAX_BYTES:
            self._undo.popleft()
        self._undo.append(self._snapshot(name, []))
        self._revision = next(self._revisions)

    def undo(self) -> bool:
        return self._move(self._undo, self._redo)

    def redo(self) -> bool:
        return self._move(self._redo, self._undo)

    def _move(self, source: deque[_Step], target: deque[_Step]) -> bool:
        if not source:
            return False
        self._note_changes()
        step, document = source.pop(), self._document
        # Taken now, because the shape went on settling after the change was made.
        target.append(self._snapshot(step.name, step.changes))
        for change in step.changes:
            change.apply(document.clamps)
            self._noted_paint[change.box] = document.clamps[change.box]
        vars(document).update(step.fields)
        document.shape = step.shape or document.shape
        self._revision = step.revision
        return True

    def _note_changes(self) -> None:
        """Whatever has been painted since the last call belongs to the newest step."""
        clamps = self._document.clamps
        box = bounding_box(clamps != self._noted_paint)
        if self._undo and clamps[box].size:
            difference = clamps[box] ^ self._noted_paint[box]
            self._undo[-1].changes.append(
                _Change(box, zlib.compress(difference.tobytes(), level=1))
            )
        self._noted_paint[box] = clamps[box]

    def _snapshot(self, name: str, changes: list[_Change]) -> _Step:
        document = self._document
        fields = {field: getattr(document, field) for field in _UNDOABLE}
        return _Step(name, self._revision, changes, document.shape, fields)
