"""Alternative results of the last edit, computed one by one while the user is not editing."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from shapebm.arrays import Points
from shapebm.editing.raster import Raster
from shapebm.editing.reduced import enclosing_box
from shapebm.editing.request import Proposal, Start
from shapebm.live.variations import Likeness
from shapebm_app.document.edits import drawing
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.redraw import Answer
from shapebm_app.ui.services.editor import Editor, Outcome
from shapebm_app.ui.services.scheduler import Job, Scheduler

_FIRST_DELAY_MS = 30  # lets the window show the edit's own result first
_MARGIN = 0.12  # around the area in which the results differ, as a fraction of the shape's size


class Alternatives(QObject):
    """Offers alternatives for as long as the active layer's shape is one of the edit's results."""

    changed = Signal()

    def __init__(self, editor: Editor, scheduler: Scheduler) -> None:
        super().__init__(editor)
        self.is_wanted = True
        """Whether to compute alternatives. It is False while their thumbnails are hidden."""
        self._editor, self._scheduler = editor, scheduler
        self._outcomes: list[Outcome] = []  # the edit's own result comes first
        self._remaining: Iterator[Proposal] | None = None
        editor.redrawn.connect(self._start)
        editor.history_changed.connect(self._refresh)
        editor.document_replaced.connect(partial(self._start, None))

    @property
    def are_available(self) -> bool:
        """Whether the last edit has alternatives, even if they are not being computed."""
        return self._chosen is not None

    @property
    def layers(self) -> list[Layer]:
        """The active layer as each alternative would leave it.

        After an alternative is adopted, the edit's own result takes its place in the list.
        """
        if (chosen := self._chosen) is None:
            return []
        first, *others = self._outcomes
        return [(first if each is chosen else each).after for each in others]

    @property
    def corners(self) -> Points:
        """The corners of the canvas area in which the results differ, plus a margin."""
        points = np.vstack([each.corners for each in (self._editor.layer, *self.layers)])
        whole = np.array([points.min(axis=0), points.max(axis=0)])
        patches = [each.answer.proposal.patch for each in self._outcomes]
        if not (boxes := [patch.box for patch in patches if patch]):
            return whole
        rows, columns = enclosing_box(boxes)
        margin = _MARGIN * np.ptp(whole, axis=0).max()
        least = columns.start - margin, rows.start - margin
        greatest = columns.stop + margin, rows.stop + margin
        return np.asarray(np.clip([least, greatest], whole[0], whole[1]))

    @property
    def _chosen(self) -> Outcome | None:
        """The result that the active layer shows now, if it shows any of them."""
        layer = self._editor.layer
        for outcome in self._outcomes:
            if outcome.after.identity is layer.identity and outcome.after.shape == layer.shape:
                return outcome
        return None

    def layer_before_new_details(self, area: Raster | None) -> Layer | None:
        """The layer as it was before the last edit, if that edit was New Details on `area`."""
        chosen = self._chosen
        request = chosen.answer.request if chosen else None
        if chosen and request and request.start is Start.DETAILS and request.region == area:
            return chosen.before
        return None

    def adopt(self, number: int) -> None:
        self._editor.finish()
        if number < len(layers := self.layers):
            self._editor.apply(drawing.adopt, layers[number])

    def suggest(self, likeness: Likeness) -> None:
        """Replace the alternatives with new ones that are like the current result, or unlike it."""
        self._editor.finish()
        if chosen := self._chosen:
            self._start(chosen, likeness)
        else:
            self._editor.noticed.emit("There are no alternatives yet. Paint or shuffle first.")

    def set_wanted(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._refresh()

    def _start(self, outcome: Outcome | None, likeness: Likeness = Likeness.ANY) -> None:
        self._scheduler.cancel(self)
        self._outcomes, self._remaining = [], None
        if outcome and (request := outcome.answer.request) and outcome.answer.proposal.patch:
            self._outcomes = [outcome]
            self._remaining = self._editor.solver.alternatives(
                request, outcome.answer.proposal, likeness
            )
        self._refresh()

    def _refresh(self) -> None:
        """Announce the change, and start computing the next alternative if one is needed."""
        self.changed.emit()
        is_due = self.is_wanted and not self._editor.is_editing and self.are_available
        if self._remaining and is_due:
            work = partial(_next_outcome, self._outcomes[0], self._remaining)
            inputs = self._remaining, len(self._outcomes)
            job = Job("Drawing alternatives", work, self._add_outcome, inputs)
            self._scheduler.submit(self, job, _FIRST_DELAY_MS if len(self._outcomes) == 1 else 0)

    def _add_outcome(self, outcome: Outcome | None) -> None:
        if outcome:
            self._outcomes.append(outcome)
        else:
            self._remaining = None
        self._refresh()


def _next_outcome(first: Outcome, remaining: Iterator[Proposal]) -> Outcome | None:
    if (proposal := next(remaining, None)) is None:
        return None
    answer = Answer(proposal, first.answer.request)
    return Outcome(first.before, answer, first.before.taking(answer))
