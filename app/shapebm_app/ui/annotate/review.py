"""Stepping through a folder of masks in the window."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import ALL_LABELS
from shapebm.masks.picture_look import PictureKind
from shapebm.repair.calibration import SUSPECT
from shapebm.storage.files import check_writable
from shapebm_app.document.edits import arranging
from shapebm_app.document.history import History
from shapebm_app.document.review.folder_kind import UnclearKindError
from shapebm_app.document.review.progress import ACCEPTED, PROGRESS_FILE, SKIPPED
from shapebm_app.document.review.review import Review
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.session import RepairSession
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.picture_question import ask_for_kind

if TYPE_CHECKING:
    from shapebm.repair.audit import AuditRow

_MAX_NOTICES = 3


class ReviewCommands:
    """The commands of a review, which lasts as long as one of its masks is the open document."""

    def __init__(self, services: Services, session: RepairSession) -> None:
        self.state: Review | None = None
        self._services, self._session = services, session
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._history: History | None = None  # of the document that is its mask

    @property
    def is_open(self) -> bool:
        return self.state is not None and self._history is self._editor.history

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
                self._editor.apply(arranging.select_layer, names.index(label))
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
        if place is None:
            way, place = 0 if self.is_open else way, before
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
        if (objects := self._session.objects_to_save()) is None:
            return False
        results = self._dialogs.write("Saving the mask", partial(review.accept, objects))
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
            self._history = self._editor.history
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
        review, model, mask = self.state, self._editor.model, self._editor.document.active_object
        if review is None or model is None or self._tasks.find(self):
            return
        if review.of_photos:
            self._services.notify(
                f"To rank the masks so far, review their folder, {review.output}."
            )
            return
        label = review.label
        if not label and mask and not mask.source.is_new:
            label = mask.source.label or ALL_LABELS

        def work() -> list["AuditRow"]:
            from shapebm.repair.audit import audit_files

            auditor = self._session.auditor_of(model)
            return audit_files(review.source, auditor, label, None, bool, report_progress)

        def take(rows: list["AuditRow"]) -> None:
            self._dialogs.when_free(partial(self._take_ranking, review, rows))

        self._tasks.start(Task("Looking for damage", work, take, key=self, offers_cancel=True))

    def _list(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        def work() -> Review | None:
            with suppress(UnclearKindError):
                return Review(source, output, of_photos)
            return None

        def ask() -> None:
            if kind := ask_for_kind(self._dialogs, source):
                self._list(source, output, kind is PictureKind.PHOTO)

        def begin(review: Review | None) -> None:
            self._dialogs.when_free(partial(self._begin, review) if review else ask)

        self._tasks.start(Task("Listing the masks", work, begin))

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
            self.state, self._history = review, None
            review.photos = review.photos or self._session.photos
            self.go()
            for line in review.left_out.left_out_lines()[:_MAX_NOTICES]:
                self._services.notify(f"Left out {line}.")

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
        self._history, mask = self._editor.history, self._editor.document.active_object
        item = review.current
        is_suspect = (item.score or 0) >= SUSPECT and not item.verdict
        if is_suspect and item.region and mask and mask.source.title == item.title:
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
        if self.is_open and not self._editor.history.modified:
            self.go(0)
        self._session.changed.emit()
