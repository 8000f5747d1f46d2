"""Undo and redo."""

import itertools
import zlib
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.resampling import bounding_box
from shapebm_app.document.document import Document
from shapebm_app.document.fields import undoable_values
from shapebm_app.document.layer import Layer

MAX_STEPS = 500
MAX_BYTES = 128_000_000
"""Of changes to the paint, over all steps. Beyond it the oldest go, though never the newest."""


class _PaintChange(NamedTuple):
    """The exclusive or of a layer's paint before and after, which serves to undo and to redo."""

    layer: int
    box: Box
    content: bytes

    def apply(self, clamps: Labels) -> None:
        region = clamps[self.box]
        region ^= np.frombuffer(zlib.decompress(self.content), np.uint8).reshape(region.shape)


class _Step(NamedTuple):
    name: str
    revision: int
    changes: list[_PaintChange]
    values: dict[str, Any]  # of the document's undoable fields
    layer_values: list[dict[str, Any]]


class History:
    """The states of a document, with the shape that was on show, and its paint as differences."""

    def __init__(self, document: Document) -> None:
        self._noted_paint = [layer.clamps.copy() for layer in document.layers]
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

    def record(self, name: str, document: Document) -> None:
        """Note `document`, just before a change that the user will know as `name`."""
        self._note_paint(document)
        self._redo.clear()
        while len(self._undo) > 1 and self.bytes_of_paint > MAX_BYTES:
            self._undo.popleft()
        self._undo.append(self._step(name, [], document))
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
        self._note_paint(document)
        step = source.pop()
        # Taken now, because the shape went on settling after the change was made.
        target.append(self._step(step.name, step.changes, document))
        for change in step.changes:
            change.apply(document.layers[change.layer].clamps)
            change.apply(self._noted_paint[change.layer])
        self._revision = step.revision
        layers = tuple(
            _restored(layer, values)
            for layer, values in zip(document.layers, step.layer_values, strict=True)
        )
        return replace(document, layers=layers, **step.values)

    def _note_paint(self, document: Document) -> None:
        """Whatever has been painted since the last call belongs to the newest step."""
        for number, (layer, noted) in enumerate(
            zip(document.layers, self._noted_paint, strict=True)
        ):
            box = bounding_box(layer.clamps != noted)
            if self._undo and noted[box].size:
                difference = zlib.compress((layer.clamps[box] ^ noted[box]).tobytes(), level=1)
                self._undo[-1].changes.append(_PaintChange(number, box, difference))
            noted[box] = layer.clamps[box]

    def _step(self, name: str, changes: list[_PaintChange], document: Document) -> _Step:
        layers = [undoable_values(layer) for layer in document.layers]
        return _Step(name, self._revision, changes, undoable_values(document), layers)


def _restored(layer: Layer, values: dict[str, Any]) -> Layer:
    """A step from before the sampler had started leaves the shape on show."""
    return replace(replace(layer, **values), shape=values["shape"] or layer.shape)
