"""Stepping through a folder of masks in the window."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.errors import ShapeBMError
from shapebm.storage.files import check_writable
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.masks import label_of
from shapebm_app.document.review import ACCEPTED, PROGRESS_FILE, SKIPPED, Review
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.repair.session import RepairSession
from shapebm_app.ui.services import Services

if TYPE_CHECKING:
    from shapebm.repair.audit import AuditRow

_MAX_NOTICES = 3
_SUSPECT = 2.0  # below this score, the worst region is no worse than chance makes it


class ReviewCommands:
    """The commands of a review, which lasts as long as one of its masks is the open document."""

    def __init__(self, services: Services, session: RepairSession) -> None:
        self.state: Review | None = None
        self._services, self._session = services, session
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._drawing: Drawing | None = None

    @property
    def is_open(self) -> bool:
        return self.state is not None and self._drawing is self._editor.drawing

    def start(self, source: Path | None = None) -> None:
        if source := source or self._dialogs.folder("Review a Folder of Masks"):
            self._list(source)

    def step(self, way: int) -> None:
        if (review := self.state) and self.is_open and 0 <= review.place + way < len(review.items):
            self.go(review.place + way, way)

    def go(
        self, place: int | None = None, way: int = 1, title: str = "", invert: bool | None = None
    ) -> None:
        """Open the mask at `place`. Any that cannot be opened is named, and passed over."""
        review = self.state
        if not (review and self._services.files.may_discard()):
            return
        before, problems = review.place, []
        place = before if place is None else place
        while 0 <= place < len(review.items):
            review.place = place
            try:
                self._show(review, title, invert)
                break
            except ShapeBMError as error:
                problems.append(f"Passed over: {error}.")
                review.place, place = before, place + way
        for problem in problems[:_MAX_NOTICES]:
            self._services.notify(problem)
        self._session.changed.emit()

    def accept(self) -> bool:
        review, editor = self.state, self._editor
        if not (review and self.is_open):
            return False
        editor.hold()
        layer, fill = editor.layer, self._session.canvas.fill.promise()
        results = self._dialogs.write(
            "Saving the mask", lambda may: review.accept(layer, fill(), may)
        )
        for notice in results:
            editor.mark_saved()
            if notice:
                self._services.notify(notice)
        self._session.changed.emit()
        return bool(results)

    def bookmark(self) -> dict[str, Any] | None:
        return self.state.bookmark() if self.state and self.is_open else None

    def resume(self, bookmark: Any) -> None:
        """Make the open document, which was recovered, part of its review again."""
        try:
            self.state = self._dialogs.wait_for(
                "Listing the masks", partial(Review.at_bookmark, bookmark)
            )
            self._drawing = self._editor.drawing
        except ShapeBMError as error:
            self._services.notify(f"Your work is back, but not in its review: {error}.")
        self._session.changed.emit()

    def accept_and_go_on(self) -> None:
        if self.accept():
            self._go_on()

    def skip(self) -> None:
        if (review := self.state) and self.is_open and self._services.files.may_discard():
            self._editor.mark_saved()
            if self._dialogs.attempt(lambda: review.judge(review.current.verdict or SKIPPED)):
                self._go_on()

    def rank(self) -> None:
        """Put the most suspect masks first. Of several objects, those with the open label count."""
        review, model, mask = self.state, self._editor.model, self._editor.layer.mask
        if review is None or model is None or self._tasks.find(self):
            return

        def work() -> list["AuditRow"]:
            from shapebm.repair.audit import audit_files

            auditor, label = self._session.auditor_of(model), label_of(mask) if mask else None
            return audit_files(review.source, auditor, label, None, bool, report_progress)

        take = partial(self._take_ranking, review)
        self._tasks.start(Task("Looking for damage", work, take, key=self, offers_cancel=True))

    def _list(self, source: Path, output: Path | None = None) -> None:
        self._tasks.start(Task("Listing the masks", partial(Review, source, output), self._begin))

    def _begin(self, review: Review) -> None:
        try:
            check_writable(review.output / PROGRESS_FILE)
        except ShapeBMError:
            if output := self._dialogs.folder("Where Should the Repaired Masks Go?"):
                self._list(review.source, output)
            return
        if self._services.files.may_discard():
            self._editor.mark_saved()
            self._tasks.cancel(self)  # the ranking of the last folder
            self.state, self._drawing = review, None
            self.go()

    def _show(self, review: Review, title: str, invert: bool | None) -> None:
        self._editor.open(
            self._session.opened(partial(review.document, title=title, invert=invert))
        )
        self._drawing, mask = self._editor.drawing, self._editor.layer.mask
        item = review.current
        is_suspect = (item.score or 0) >= _SUSPECT and not item.verdict
        if is_suspect and item.region and mask and mask.title == item.title:
            self._session.propose(*item.region)
        if review.output.exists():  # only looking leaves nothing behind
            self._dialogs.attempt(review.save)

    def _go_on(self) -> None:
        assert self.state
        if (place := self.state.next_open()) is not None:
            self.go(place)
        else:
            count, output = self.state.count(ACCEPTED), self.state.output
            self._services.notify(f"That was the last. The {count:,} accepted are in {output}.")
            self._session.changed.emit()

    def _take_ranking(self, review: Review, rows: list["AuditRow"]) -> None:
        if review is not self.state or not rows:
            return
        worst = {(row.file, row.picture): row for row in reversed(rows)}
        for item in review.items:
            if row := worst.get((item.file, item.picture)):
                item.score, item.title, item.region = row.score, row.title, list(row[-4:])
        review.rank()
        self._dialogs.attempt(review.save)
        if self.is_open and not self._editor.drawing.history.modified:
            self.go(0)
        self._session.changed.emit()
