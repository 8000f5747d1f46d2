"""Autosaving unsaved work, and offering it back after a crash."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from PySide6.QtCore import QObject, QTimer

from shapebm.errors import ShapeBMError
from shapebm_app.editing.autosave import Autosave, newest_orphan
from shapebm_app.editing.opening import open_document
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.dialogs import Answer, Dialogs
from shapebm_app.ui.editor import Editor

DELAY_MS = 10_000


class Recovery(QObject):
    def __init__(self, editor: Editor, dialogs: Dialogs, jobs: BackgroundJobs) -> None:
        super().__init__(editor)
        self._editor, self._dialogs, self._jobs = editor, dialogs, jobs
        self._autosave = Autosave()
        self._timer = QTimer(self, interval=DELAY_MS, singleShot=True)
        self._timer.timeout.connect(self._write)
        editor.history_changed.connect(self._follow)
        editor.document_replaced.connect(self._follow)

    @property
    def _is_needed(self) -> bool:
        return self._editor.drawing.history.modified

    def offer(self) -> None:
        """The newest that was left behind. Any others wait for later starts."""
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

    def close(self, is_deliberate: bool) -> None:
        """Call once no job is running. Work that nobody chose to drop is kept."""
        self._timer.stop()
        if self._is_needed and not is_deliberate:
            with suppress(ShapeBMError):
                self._autosave.write(self._editor.document)
            self._autosave.release()
        else:
            self._autosave.discard()

    def _recover(self, orphan: Autosave) -> None:
        self._editor.open(open_document(orphan.path)._replace(path=None))
        self._autosave = orphan
        self._editor.drawing.history.mark_modified()
        self._editor.history_changed.emit()

    def _follow(self) -> None:
        if not self._is_needed:
            self._timer.stop()
            self._autosave.discard()
        elif not self._timer.isActive():
            self._timer.start()

    def _write(self) -> None:
        document = self._editor.document
        copy = replace(document, clamps=document.clamps.copy())
        if self._editor.drawing.step_is_open:
            self._timer.start()  # the rest of this stroke comes with no signal
        write = partial(self._autosave.write, copy)
        self._jobs.start("Autosaving", write, self._drop_if_overtaken)

    def _drop_if_overtaken(self, _: object) -> None:
        if not self._is_needed:
            self._autosave.discard()
