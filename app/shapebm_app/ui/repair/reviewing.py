"""Stepping through a folder of masks in the window."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.storage.files import check_writable
from shapebm_app.editing.drawing import Drawing
from shapebm_app.editing.masks import label_of
from shapebm_app.editing.review import ACCEPTED, PROGRESS_FILE, SKIPPED, Review

if TYPE_CHECKING:
    from shapebm.repair.audit import Auditor, Ranked
    from shapebm_app.ui.repair.commands import RepairCommands
    from shapebm_app.ui.window import MainWindow

_MAX_NOTICES = 3
_SUSPECT = 2.0  # below this score, the worst region is no worse than chance makes it


class _GivenUpError(Exception):
    """Nobody is waiting for the ranking any more."""


class Reviewing:
    """A review lasts as long as one of its masks is the open document."""

    def __init__(self, repair: "RepairCommands", window: "MainWindow") -> None:
        self.state: Review | None = None
        self._repair, self._window, self._dialogs = repair, window, window.dialogs
        self._drawing: Drawing | None = None
        self._is_ranking = False

    @property
    def is_open(self) -> bool:
        return self.state is not None and self._drawing is self._window.editor.drawing

    def start(self, source: Path | None = None) -> None:
        if source := source or self._dialogs.folder("Review a Folder of Masks"):
            self._window.jobs.start("Listing the masks", partial(Review, source), self._begin)

    def step(self, way: int) -> None:
        if (review := self.state) and self.is_open and 0 <= review.place + way < len(review.stops):
            self.go(review.place + way, way)

    def go(
        self, place: int | None = None, way: int = 1, title: str = "", invert: bool | None = None
    ) -> None:
        """Masks that cannot be opened are named, and passed over."""
        review, window = self.state, self._window
        if not (review and window.files.may_discard()):
            return
        before, problems = review.place, []
        place = before if place is None else place
        while 0 <= place < len(review.stops):
            review.place = place
            try:
                self._show(review, title, invert)
                break
            except ShapeBMError as error:
                problems.append(f"Passed over: {error}.")
                review.place, place = before, place + way
        for problem in problems[:_MAX_NOTICES]:
            window.notices.add(problem)
        self._repair.changed.emit()

    def accept(self) -> bool:
        review, editor = self.state, self._window.editor
        if not (review and self.is_open):
            return False
        editor.hold()
        fill = self._window.canvas.fill
        if is_done := self._dialogs.attempt(lambda: review.accept(editor.document, fill.now())):
            editor.mark_saved()
        self._repair.changed.emit()
        return is_done

    def accept_and_go_on(self) -> None:
        if self.accept():
            self._go_on()

    def skip(self) -> None:
        if (review := self.state) and self.is_open and self._window.files.may_discard():
            self._window.editor.mark_saved()
            if self._dialogs.attempt(lambda: review.judge(review.stop.verdict or SKIPPED)):
                self._go_on()

    def rank(self) -> None:
        """Where pictures hold several objects, only those with the open one's label count."""
        review, jobs, mask = self.state, self._window.jobs, self._window.editor.document.mask
        if review is None or self._is_ranking:
            return

        def keep_going(*_: int) -> None:
            if jobs.is_closing or self.state is not review:
                raise _GivenUpError

        def ranking(auditor: "Auditor") -> list["Ranked"]:
            from shapebm.repair.audit import rank

            try:
                label = label_of(mask) if mask else None
                return rank(review.source, auditor, label, None, bool, keep_going)
            except _GivenUpError:
                return []
            finally:
                self._is_ranking = False

        self._is_ranking = True
        self._repair.helpers.audit(ranking, partial(self._take_ranking, review))

    def _begin(self, review: Review) -> None:
        try:
            check_writable(review.output / PROGRESS_FILE)
        except ShapeBMError:
            if output := self._dialogs.folder("Where Should the Repaired Masks Go?"):
                self._window.jobs.start(
                    "Listing the masks", partial(Review, review.source, output), self._begin
                )
            return
        if self._window.files.may_discard():
            self._window.editor.mark_saved()
            self.state, self._drawing = review, None
            self.go()

    def _show(self, review: Review, title: str, invert: bool | None) -> None:
        self._window.editor.open(
            self._repair.opened(partial(review.document, title=title, invert=invert))
        )
        self._drawing, mask = self._window.editor.drawing, self._window.editor.document.mask
        stop = review.stop
        is_suspect = (stop.score or 0) >= _SUSPECT and not stop.verdict
        if is_suspect and stop.region and mask and mask.title == stop.title:
            self._repair.propose(*stop.region)
        if review.output.exists():  # only looking leaves nothing behind
            self._dialogs.attempt(review.save)

    def _go_on(self) -> None:
        assert self.state
        if (place := self.state.next_open()) is not None:
            self.go(place)
        else:
            count, output = self.state.count(ACCEPTED), self.state.output
            self._window.notices.add(f"That was the last. The {count:,} accepted are in {output}.")
            self._repair.changed.emit()

    def _take_ranking(self, review: Review, rows: list["Ranked"]) -> None:
        if review is not self.state or not rows:
            return
        worst = {(row.file, row.picture): row for row in reversed(rows)}
        for stop in review.stops:
            if row := worst.get((stop.file, stop.picture)):
                stop.score, stop.title, stop.region = row.score, row.title, list(row[-4:])
        review.rank()
        self._dialogs.attempt(review.save)
        if self.is_open and not self._window.editor.drawing.history.modified:
            self.go(0)
        self._repair.changed.emit()
