"""The rule that no layer's shape changes unless that layer was edited."""

import weakref

import numpy as np

from tests.ui.walk.effects import Effect

_TOLERANCE = 1e-3  # in pixels, for outlines that have been moved with their canvas


class ShapeRule:
    """Call `allow` before each action of the user, and `check` once the actions are complete."""

    def __init__(self, editor, problems):
        self.compared = 0
        """How many times a shape had to stay the same."""
        self._editor, self._problems = editor, problems
        self._revisions = weakref.WeakKeyDictionary()  # by history: the shapes of each revision
        self._actions, self._effects = [], Effect.NONE
        self._start_from_present()
        editor.document_replaced.connect(self._follow_opening)
        editor.history_changed.connect(self._check_revision)

    def allow(self, action, effect):
        """Note that the user is about to do `action`, which may have that `effect`."""
        document = self._editor.document
        active = document.layer
        self._actions.append(action)
        self._effects |= effect
        if Effect.ACTIVE in effect or (Effect.DRAFT in effect and active.is_draft):
            self._edited.add(active.identity)
        if Effect.BELOW in effect and document.active > 0:
            self._edited.add(document.layers[document.active - 1].identity)
        if Effect.REMOVES in effect:
            self._removed.add(active.identity)
        if Effect.TRACES in effect:
            self._traced.add(active.identity)

    def check(self):
        self._compare(self._editor.document)
        self._actions, self._effects = [], Effect.NONE
        self._start_from_present()

    def _start_from_present(self):
        self._history, self._before = self._editor.history, self._editor.document
        self._removed, self._traced = set(), set()
        # A new drawing gets its first shape in the background.
        layer = self._before.layer
        is_awaited = layer.is_draft and not layer.silhouette.curves
        self._edited = {layer.identity} if is_awaited else set()

    def _follow_opening(self):
        """Check the last state of the old document, and go on with the new one as it was opened."""
        if self._editor.history is self._history:
            return
        if Effect.OPENS not in self._effects:
            self._report("the document was replaced")
        self._compare(self._history.document)
        self._start_from_present()

    def _compare(self, document):
        if Effect.ALL in self._effects:
            return
        before = {layer.identity: layer for layer in self._before.layers}
        after = {layer.identity: layer for layer in document.layers}
        if before.keys() - after.keys() - self._removed:
            self._report("a layer was removed")
        # Deleting a picture's last object leaves an empty one.
        added = [after[each] for each in after.keys() - before.keys()]
        if Effect.ADDS not in self._effects and any(layer.coverage for layer in added):
            self._report("a layer was added")

        kept = [(before[each], after[each]) for each in before.keys() & after.keys() - self._edited]
        self.compared += len(kept)
        if Effect.GROWS in self._effects and document.layer.canvas != self._before.layer.canvas:
            if not _have_moved_alike(kept):
                self._report("the canvas grew, and the layers did not all move alike")
            return
        for old, new in kept:
            if old.identity in self._traced:
                is_same = _is_same_shape(old.silhouette, new.silhouette)
            else:
                is_same = old.kind == new.kind and _is_same_shape(old.shape, new.shape)
            if not is_same:
                self._report("the shape of a layer that was not edited changed")

    def _check_revision(self):
        """Once an undo step is complete, the shapes are the same whenever it is the present one."""
        editor = self._editor
        if editor.is_editing:
            return
        shapes = {layer.identity: layer.coverage for layer in editor.document.layers}
        revisions = self._revisions.setdefault(editor.history, {})
        if revisions.setdefault(revision := editor.history._revision, shapes) != shapes:
            revisions[revision] = shapes
            self._report("a shape changed with no undo step")

    def _report(self, fault):
        self._problems.append(f"{fault}, after: {'; '.join(self._actions)}")


def _is_same_shape(old, new):
    """Two rasters compare by their pixels, but two silhouettes only by their identity."""
    if old == new:
        return True
    if not hasattr(old, "curves"):
        return False
    return old.size == new.size and np.array_equal(_points_of(old), _points_of(new))


def _have_moved_alike(pairs):
    """Whether one shift by whole pixels takes each old layer's outline to the new one's."""
    shifts = []
    for old, new in pairs:
        old_points, new_points = _points_of(old.silhouette), _points_of(new.silhouette)
        if old_points.shape != new_points.shape:
            return False
        shifts.extend(new_points - old_points)
    return not shifts or np.allclose(shifts, np.rint(shifts[0]), rtol=0, atol=_TOLERANCE)


def _points_of(silhouette):
    """Those of the whole outline, and then those of each part."""
    of_parts = [curve for _, curves in silhouette.layers for curve in curves]
    return np.vstack([np.empty((0, 2)), *silhouette.curves, *of_parts])
