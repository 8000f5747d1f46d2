"""Reviewing a folder of masks or photos, one picture at a time."""

from collections.abc import Callable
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
from shapebm_app.document.review.renaming import rename_throughout
from shapebm_app.document.review.review import Review
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.session import RepairSession
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer
from shapebm_app.ui.services.picture_question import ask_for_kind

if TYPE_CHECKING:
    from shapebm.repair.audit import AuditRow

_MAX_NOTICES = 3


class ReviewCommands:
    """The commands of a review. It stays open while one of its pictures is the open document."""

    def __init__(self, services: Services, session: RepairSession) -> None:
        self.state: Review | None = None
        self._services, self._session = services, session
        self._editor, self._dialogs, self._tasks = services.editor, services.dialogs, services.tasks
        self._history: History | None = None  # identifies the document of its current picture
        self.accepted: list[Callable[[Review], object]] = []
        """Listeners that are called after each picture is accepted."""
        services.classes.edited.connect(self._store_classes)

    @property
    def is_open(self) -> bool:
        return self.state is not None and self._history is self._editor.history

    def start(self, source: Path | None = None) -> None:
        if source := source or self._dialogs.folder("Review a Folder of Masks"):
            self._list_folder(source)

    def start_on_photos(self) -> None:
        if source := self._dialogs.folder("Annotate a Folder of Photos"):
            self._list_folder(source, of_photos=True)

    def filter_by_class(self, label: str | None) -> None:
        """From now on, skip the pictures that have no object of the class `label`."""
        if review := self.state:
            review.label, document = label, self._editor.document
            names = [each.name for each in document.layers]
            if label in names and label != document.layer.name:
                self._editor.apply(arranging.select_layer, names.index(label))
            elif not review.is_wanted(review.current) and (place := review.next_open()) is not None:
                self.go(place)
            self._session.changed.emit()

    def step(self, direction: int) -> None:
        if (
            (review := self.state)
            and self.is_open
            and 0 <= review.place + direction < len(review.items)
        ):
            self.go(review.place + direction, direction)

    def go(
        self,
        place: int | None = None,
        direction: int = 1,
        title: str = "",
        invert: bool | None = None,
    ) -> None:
        """Open the picture at `place`, by default the current one.

        If `direction` is 1 or -1, keep going that way past pictures that lack the chosen class
        or cannot be opened. The user is told about the latter.
        """
        review = self.state
        if not (review and self._services.files.may_discard()):
            return
        before, problems = review.place, []
        if place is None:
            place = before
            if self.is_open:
                direction = 0
        if direction > 0:
            places = range(place, len(review.items))
        elif direction < 0:
            places = range(place, -1, -1)
        else:
            places = range(place, place + 1)
        for candidate in places:
            review.place = candidate
            try:
                if self._show(review, title, invert, needs_class=direction != 0 and self.is_open):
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
        if results:
            editor.mark_saved()
            if notice := results[0]:
                self._services.notify(notice)
            for listener in self.accepted:
                listener(review)
        self._session.changed.emit()
        return bool(results)

    def save_draft(self) -> bool:
        """Save the open picture as work in progress. An unchanged picture keeps its verdict."""
        review, editor = self.state, self._editor
        editor.finish()
        if not (review and self.is_open):
            return False
        if not editor.history.modified:
            return True
        document = editor.document
        is_saved = bool(self._dialogs.write("Saving", lambda *_: review.save_draft(document)))
        if is_saved:
            editor.mark_saved()
            self._services.announce("Saved as work in progress; Accept finishes it")
        self._session.changed.emit()
        return is_saved

    def offer_to_accept(self) -> bool:
        """Ask whether to accept the open picture before an export. False means cancelled."""
        question = f"Accept {self._editor.name} as it is now, so that it is exported?"
        answer = self._dialogs.ask(question, Answer.Yes | Answer.No | Answer.Cancel)
        return self.accept() if answer == Answer.Yes else answer == Answer.No

    def rename_class(self, old: str, new: str) -> None:
        """Rename a class in every file of the review, and reload the current picture."""
        if (review := self.state) and self.save_draft():
            self._dialogs.wait_for("Renaming", partial(rename_throughout, review, old, new))
            self.go()

    def bookmark(self) -> dict[str, Any] | None:
        return self.state.bookmark() if self.state and self.is_open else None

    def resume(self, bookmark: Any) -> None:
        """Reconnect the open document, which was restored from an autosave, to its review."""
        try:
            self.state = self._dialogs.wait_for(
                "Listing the masks", partial(Review.at_bookmark, bookmark)
            )
            self._history = self._editor.history
            self._services.classes.use(self.state.classes)
        except ShapeBMError as error:
            self._services.notify(f"Your work is back, but not in its review: {error}.")
        self._session.changed.emit()

    def accept_and_next(self) -> None:
        if self.accept():
            self._open_next()

    def skip(self) -> None:
        if (review := self.state) and self.is_open and self._services.files.may_discard():
            self._editor.mark_saved()
            if self._dialogs.attempt(lambda: review.judge(SKIPPED)):
                self._open_next()

    def rank(self) -> None:
        """Sort the most suspect masks first. Only objects with the current label are scored."""
        review, model, mask = self.state, self._editor.model, self._editor.document.active_object
        if review is None or model is None or self._tasks.find(self):
            return
        if review.of_photos and not review.results():
            self._services.notify("Only accepted masks are ranked, and there are none yet.")
            return
        label = review.label
        if review.of_photos:
            label = self._editor.layer.name
        elif not label and mask and not mask.source.is_new:
            label = mask.source.label or ALL_LABELS

        def work() -> list["AuditRow"]:
            from shapebm.repair.audit import audit_files

            auditor = self._session.auditor_of(model)
            return audit_files(
                review.to_audit(), auditor, label, None, lambda _: None, report_progress
            )

        def take(rows: list["AuditRow"]) -> None:
            self._dialogs.run_when_idle(partial(self._apply_ranking, review, rows))

        self._tasks.start(Task("Looking for damage", work, take, key=self, offers_cancel=True))

    def _list_folder(
        self, source: Path, output: Path | None = None, of_photos: bool | None = None
    ) -> None:
        def work() -> Review | None:
            with suppress(UnclearKindError):
                return Review(source, output, of_photos)
            return None

        def ask() -> None:
            if kind := ask_for_kind(self._dialogs, source):
                self._list_folder(source, output, kind is PictureKind.PHOTO)

        def begin(review: Review | None) -> None:
            self._dialogs.run_when_idle(partial(self._begin, review) if review else ask)

        self._tasks.start(Task("Listing the masks", work, begin))

    def _begin(self, review: Review) -> None:
        try:
            check_writable(review.output / PROGRESS_FILE)
        except ShapeBMError:
            if output := self._dialogs.folder("Where Should the Repaired Masks Go?"):
                self._list_folder(review.source, output, review.of_photos)
            return
        if self._services.files.may_discard():
            self._editor.mark_saved()
            self._tasks.cancel(self)  # the ranking of the last folder
            self.state, self._history = review, None
            review.photos = review.photos or self._session.photos
            self.go()
            self._services.settings.add_recent(review.source)
            for line in review.left_out.left_out_lines()[:_MAX_NOTICES]:
                self._services.notify(f"Left out {line}.")

    def _show(self, review: Review, title: str, invert: bool | None, needs_class: bool) -> bool:
        """Open the current picture. If `needs_class`, return False when it lacks the class."""
        if needs_class and not review.is_wanted(review.current):
            return False
        seen = review.seen
        opened = self._session.opened(
            partial(review.document, title=title, invert=invert), review.classes
        )
        if needs_class and not review.is_wanted(review.current):  # known only after reading it
            review.seen = seen
            self._services.classes.expect(None)
            return False
        self._editor.open(opened)
        self._history, mask = self._editor.history, self._editor.document.active_object
        item = review.current
        is_suspect = (item.score or 0) >= SUSPECT and (review.of_photos or not item.verdict)
        if is_suspect and item.region and mask and mask.source.title == item.title:
            self._session.propose(*item.region)
        if review.output.exists():  # just looking at a folder must not create files
            self._dialogs.attempt(review.save)
        following = review.next_open() if review.of_photos else None
        upcoming = None if following is None else review.folder / review.items[following].file
        self._session.sam.set_next_photo(upcoming)
        return True

    def _store_classes(self) -> None:
        if self.state and self.is_open:
            self._dialogs.attempt(self.state.save)

    def _open_next(self) -> None:
        assert self.state
        if (place := self.state.next_open()) is not None:
            self.go(place)
        else:
            count, output = self.state.count(ACCEPTED), self.state.output
            self._services.notify(
                f"That was the last. The {count:,} accepted are in {output}, and Export makes one "
                "data set of them."
            )
            self._session.changed.emit()

    def _apply_ranking(self, review: Review, rows: list["AuditRow"]) -> None:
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
