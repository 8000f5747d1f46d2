"""Undo and redo."""

import itertools
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from shapebm_app.document.document import Document
from shapebm_app.document.layers.layer import SETTINGS, Layer

MAX_STEPS = 500


class _Step(NamedTuple):
    name: str
    revision: int
    document: Document


class History:
    """The current `document`, and its versions for undo and redo. Versions share unchanged data."""

    def __init__(self, document: Document) -> None:
        self.document = document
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

    def began_on(self, layer: Layer) -> bool:
        """Return whether the newest undo step created or changed `layer`."""
        return bool(self._undo) and layer not in self._undo[-1].document.layers

    def mark_saved(self) -> None:
        self._saved_revision = self._revision

    def mark_modified(self) -> None:
        """Mark the document as modified by a change that cannot be undone."""
        self._saved_revision = None

    def begin_step(self, name: str) -> None:
        """Start an undo step, shown to the user as `name`. Later changes belong to this step."""
        self._redo.clear()
        self._undo.append(_Step(name, self._revision, self.document))
        self._revision = next(self._revisions)

    def change(self, document: Document, undoes_settings: bool = False) -> None:
        """Replace the current document, as part of the newest undo step.

        A change to a layer's `SETTINGS` is not undone with the step, unless `undoes_settings` is
        set.
        """
        before, layer = self.document.layer, document.layer
        self.document = document
        if undoes_settings or layer.identity is not before.identity:
            return
        if any(getattr(layer, name) != getattr(before, name) for name in SETTINGS):
            self._spread_settings(layer)

    def undo(self) -> None:
        self._move(self._undo, self._redo)

    def redo(self) -> None:
        self._move(self._redo, self._undo)

    def _move(self, source: deque[_Step], target: deque[_Step]) -> None:
        if source:
            step = source.pop()
            target.append(_Step(step.name, self._revision, self.document))
            self._revision, self.document = step.revision, step.document

    def _spread_settings(self, layer: Layer) -> None:
        """Copy the settings of `layer` to all its versions, which also frees a replaced model."""
        settings = {name: getattr(layer, name) for name in SETTINGS}
        self.mark_modified()
        for steps in self._undo, self._redo:
            for place, step in enumerate(list(steps)):
                layers = tuple(
                    replace(each, **settings) if each.identity is layer.identity else each
                    for each in step.document.layers
                )
                steps[place] = step._replace(document=replace(step.document, layers=layers))
