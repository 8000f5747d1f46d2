"""Undo and redo."""

import itertools
import zlib
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.resampling import bounding_box
from shapebm_app.document.document import Document
from shapebm_app.document.fields import declarations
from shapebm_app.document.layer import Layer

MAX_STEPS = 500
MAX_BYTES = 128_000_000
"""Of paint, over all steps. Beyond it the oldest go, though never the newest."""

_SETTINGS = [
    name
    for name, declared in declarations(Layer).items()
    if not declared.undoable and name != "clamps"
]


class _PaintChange(NamedTuple):
    """The exclusive or of a layer's paint before and after, which serves to undo and to redo."""

    clamps: Labels  # which it changes in place
    box: Box
    content: bytes

    def apply(self) -> None:
        region = self.clamps[self.box]
        region ^= np.frombuffer(zlib.decompress(self.content), np.uint8).reshape(region.shape)


class _Step(NamedTuple):
    name: str
    revision: int
    changes: list[_PaintChange]
    document: Document  # whose arrays of paint hold whatever was painted last
    replaced: int = 0  # bytes of those that the next state no longer has


class History:
    """The states of a document, with the shape that was on show, and its paint as differences."""

    def __init__(self, document: Document) -> None:
        self._watch(document)
        self._undo: deque[_Step] = deque(maxlen=MAX_STEPS)
        self._redo: deque[_Step] = deque()
        self._revisions = itertools.count(1)
        self._revision = 0
        self._saved_revision: int | None = 0

    @property
    def bytes_of_paint(self) -> int:
        """The differences, and the whole arrays that transforms have replaced."""
        steps = itertools.chain(self._undo, self._redo)
        return sum(step.replaced + sum(len(c.content) for c in step.changes) for step in steps)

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

    def record(self, name: str, document: Document) -> None:
        """Note `document`, just before a change that the user will know as `name`."""
        self._note_paint()
        self._watch(document)
        self._redo.clear()
        if self._undo:
            kept = {id(layer.clamps) for layer in document.layers}
            gone = (e.clamps for e in self._undo[-1].document.layers if id(e.clamps) not in kept)
            self._undo[-1] = self._undo[-1]._replace(replaced=sum(each.nbytes for each in gone))
        while len(self._undo) > 1 and self.bytes_of_paint > MAX_BYTES:
            self._undo.popleft()
        self._undo.append(_Step(name, self._revision, [], document))
        self._revision = next(self._revisions)

    def undo(self, document: Document) -> Document | None:
        """`document` as it was a step ago, its paint changed in place; None at the first step."""
        return self._move(self._undo, self._redo, document)

    def redo(self, document: Document) -> Document | None:
        return self._move(self._redo, self._undo, document)

    def _move(
        self, source: deque[_Step], target: deque[_Step], document: Document
    ) -> Document | None:
        if not source:
            return None
        self._note_paint()
        step = source.pop()
        # Taken now, because the shape went on settling after the change was made.
        target.append(step._replace(revision=self._revision, document=document))
        for change in step.changes:
            change.apply()
        self._revision = step.revision
        present = {layer.identity: layer for layer in document.layers}
        layers = tuple(_restored(old, present.get(old.identity)) for old in step.document.layers)
        self._watch(restored := replace(step.document, layers=layers))
        return restored

    def _watch(self, document: Document) -> None:
        """Remember the active layer's paint. No other changes in place before the next step."""
        self._watched, self._noted = document.layer.clamps, document.layer.clamps.copy()

    def _note_paint(self) -> None:
        """Whatever has been painted since `_watch` belongs to the newest step."""
        box = bounding_box(self._watched != self._noted)
        if self._undo and self._noted[box].size:
            difference = zlib.compress((self._watched[box] ^ self._noted[box]).tobytes(), level=1)
            self._undo[-1].changes.append(_PaintChange(self._watched, box, difference))


def _restored(old: Layer, present: Layer | None) -> Layer:
    """`old`, with the settings that undo leaves alone, and the shape on show if it had none."""
    if present is None or present is old:
        return old
    settings = {name: getattr(present, name) for name in _SETTINGS}
    return replace(old, shape=old.shape or present.shape, **settings)
