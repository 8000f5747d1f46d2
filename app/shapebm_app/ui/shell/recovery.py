"""Autosaving unsaved work, and offering to restore it after a crash."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from PySide6.QtCore import QObject, QTimer

from shapebm.errors import ShapeBMError
from shapebm_app.document.storage.autosave import Autosave, newest_orphan
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.review import ReviewCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.dialogs import Answer

DELAY_MS = 10_000


class Recovery(QObject):
    def __init__(self, services: Services, review: ReviewCommands) -> None:
        editor = services.editor
        super().__init__(editor)
        self._editor, self._dialogs, self._tasks = editor, services.dialogs, services.tasks
        self._autosave, self._review = Autosave(), review
        self._timer = QTimer(self, interval=DELAY_MS, singleShot=True)
        self._timer.timeout.connect(self._write)
        editor.history_changed.connect(self._schedule)

    @property
    def _has_unsaved_work(self) -> bool:
        return self._editor.history.modified

    @property
    def _opened_document(self) -> OpenedDocument:
        editor = self._editor
        return OpenedDocument(editor.document, editor.path, digest=editor.digest)

    def offer(self) -> None:
        """Offer to restore the newest abandoned autosave. Older ones wait for later starts."""
        if not (orphan := newest_orphan()):
            return
        when = datetime.fromtimestamp(orphan.path.stat().st_mtime).strftime("%c")
        question = f"ShapeBM did not close properly. Open the unsaved work of {when}?"
        answer = self._dialogs.ask(question, Answer.Open | Answer.Discard | Answer.Cancel)
        if answer == Answer.Open and self._dialogs.attempt(partial(self._recover, orphan)):
            return
        if answer == Answer.Discard:
            orphan.discard()
        orphan.release()

    def write_now(self) -> None:
        self._editor.finish()
        if self._has_unsaved_work:
            with suppress(ShapeBMError):
                self._autosave.write(self._opened_document, self._review.bookmark())

    def close(self, is_deliberate: bool) -> None:
        """Autosave unsaved work, unless the user chose to close. Call it after all tasks end."""
        self._timer.stop()
        if self._has_unsaved_work and not is_deliberate:
            self.write_now()
            self._autosave.release()
        else:
            self._autosave.discard()

    def _recover(self, orphan: Autosave) -> None:
        work, bookmark = orphan.read()
        self._editor.open(work)
        self._autosave = orphan
        self._editor.mark_modified()
        if bookmark:
            self._review.resume(bookmark)

    def _schedule(self) -> None:
        if not self._has_unsaved_work:
            self._timer.stop()
            self._autosave.discard()
        elif not self._timer.isActive():
            self._timer.start()

    def _write(self) -> None:
        write = partial(self._autosave.write, self._opened_document, self._review.bookmark())
        self._tasks.start(
            Task("Autosaving", write, self._discard_if_saved, key=self, runs_to_end=True)
        )

    def _discard_if_saved(self, _: object) -> None:
        """Delete the autosave if the document was saved while the autosave was being written."""
        if not self._has_unsaved_work:
            self._autosave.discard()
