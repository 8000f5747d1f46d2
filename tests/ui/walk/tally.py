"""Counting how often each action was done, and how often it changed something."""

import collections
from dataclasses import dataclass


@dataclass
class _Action:
    name: str
    changed_document: bool = False
    changed_shape: bool = False


class Tally:
    def __init__(self):
        self._actions = []
        self._author = _Action("")  # of the newest change, whose redraw may end much later

    def follow(self, editor):
        self._editor = editor
        self._revision, self._shapes = self._read_editor()
        editor.history_changed.connect(self._note_change)

    def begin(self, name):
        self._actions.append(_Action(name))

    def lines(self):
        """A table. A change of the document is an undo step, an undo or redo, or an opening."""
        done = collections.Counter(each.name for each in self._actions)
        changed = collections.Counter(each.name for each in self._actions if each.changed_document)
        reshaped = collections.Counter(each.name for each in self._actions if each.changed_shape)
        yield "  Done  Changed the document  Changed a shape  Action"
        for name in sorted(done):
            yield f"{done[name]:6}  {changed[name]:20}  {reshaped[name]:15}  {name}"

    def _read_editor(self):
        history = self._editor.history
        shapes = {layer.shape for layer in history.document.layers}
        return (history, history._revision), shapes

    def _note_change(self):
        revision, shapes = self._read_editor()
        if revision != self._revision and self._actions:
            self._author = self._actions[-1]
            self._author.changed_document = True
        if shapes != self._shapes:
            self._author.changed_shape = True
        self._revision, self._shapes = revision, shapes
