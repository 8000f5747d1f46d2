"""Stepping through a folder of masks in the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import ALL_LABELS
from shapebm.repair.calibration import SUSPECT
from shapebm.storage.files import check_writable
from shapebm_app.document import arranging
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.mask_saving import FinishedObject
from shapebm_app.document.review import ACCEPTED, PROGRESS_FILE, SKIPPED, Review
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.repair.session import RepairSession
from shapebm_app.ui.services import Services

if TYPE_CHECKING:
    from shapebm.repair.audit import AuditRow

_MAX_NOTICES = 3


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

    def start_on_photos(self) -> None:
        if source := self._dialogs.folder("Annotate a Folder of Photos"):
            self._list(source, of_photos=True)

    def keep_to(self, label: str | None) -> None:
        """From now on, pass over the pictures that have no object of that class."""
        if review := self.state:
            review.label, document = label, self._editor.document
            names = [each.name for each in document.layers]
            if label in names and label != document.layer.name:
                self._editor.apply(arranging.select_layer(document, names.index(label)))
            elif not review.is_wanted(review.current) and (place := review.next_open()) is not None:
                self.go(place)
            self._session.changed.emit()

    def step(self, way: int) -> None:
        if (review := self.state) and self.is_open and 0 <= review.place + way < len(review.items):
            self.go(review.place + way, way)

    def go(
        self, place: int | None = None, way: int = 1, title: str = "", invert: bool | None = None
    ) -> None:
        """Open the picture at `place`, or unless `way` is 0 the next that is of the class.

        Any that cannot be opened is named, and passed over.
        """
        review = self.state
        if not (review and self._services.files.may_discard()):
            return
        before, problems = review.place, []
        way, place = (way * (not self.is_open), before) if place is None else (way, place)
        places = range(place, len(review.items) if way > 0 else -1, way) if way else [place]
        for review.place in places:
            try:
                if self._show(review, title, invert, way != 0 and self.is_open):
                    break
            except ShapeBMError as error:
                problems.append(f"Passed over: {error}.")
        else:
            review.place = before
        for problem in problems[:_MAX_NOTICES]:
            self._services.notify(problem)
        self._session.changed.emit()

    def accept(self) -> bool:
        review, editor = self.state, self._editor
        if not (review and self.is_open):
            return False
        promises = list[Callable[[], list[FinishedObject]]]()
        if not self._dialogs.attempt(lambda: promises.append(self._session.finished_objects())):
            return False
        results = self._dialogs.write(
            "Saving the mask", lambda may: review.accept(promises[0](), may)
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
        if review.of_photos:
            self._services.notify(
                f"To rank the masks so far, review their folder, {review.output}."
            )
            return
        label = review.label or (mask and not mask.is_new and (mask.label or ALL_LABELS)) or None

        def work() -> list["AuditRow"]:
            from shapebm.repair.audit import audit_files

            auditor = self._session.auditor_of(model)
            return audit_files(review.source, auditor, label, None, bool, report_progress)

        take = partial(self._take_ranking, review)
        self._tasks.start(Task("Looking for damage", work, take, key=self, offers_cancel=True))

    def _list(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        self._tasks.start(
            Task("Listing the masks", partial(Review, source, output, of_photos), self._begin)
        )

    def _begin(self, review: Review) -> None:
        try:
            check_writable(review.output / PROGRESS_FILE)
        except ShapeBMError:
            if output := self._dialogs.folder("Where Should the Repaired Masks Go?"):
                self._list(review.source, output, review.of_photos)
            return
        if self._services.files.may_discard():
            self._editor.mark_saved()
            self._tasks.cancel(self)  # the ranking of the last folder
            self.state, self._drawing = review, None
            review.photos = review.photos or self._session.photos
            self.go()

    def _show(self, review: Review, title: str, invert: bool | None, is_choosy: bool) -> bool:
        """Returns False if it `is_choosy`, and the current picture lacks the class."""
        if is_choosy and not review.is_wanted(review.current):
            return False
        seen = review.seen
        opened = self._session.opened(partial(review.document, title=title, invert=invert))
        if is_choosy and not review.is_wanted(review.current):  # known only now that it is read
            review.seen = seen
            return False
        self._editor.open(opened)
        self._drawing, mask = self._editor.drawing, self._editor.layer.mask
        item = review.current
        is_suspect = (item.score or 0) >= SUSPECT and not item.verdict
        if is_suspect and item.region and mask and mask.title == item.title:
            self._session.propose(*item.region)
        if review.output.exists():  # only looking leaves nothing behind
            self._dialogs.attempt(review.save)
        return True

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
                region = [row.left, row.top, row.width, row.height] if row.suspect else None
                item.score, item.title, item.region = row.score, row.title, region
        review.rank()
        self._services.announce(
            f"{sum(row.suspect for row in rows):,} of {len(rows):,} look damaged"
        )
        self._dialogs.attempt(review.save)
        if self.is_open and not self._editor.drawing.history.modified:
            self.go(0)
        self._session.changed.emit()
