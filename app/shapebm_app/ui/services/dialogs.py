"""Message boxes and file choosers."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import platformdirs
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from shapebm.errors import ShapeBMError
from shapebm.masks.entries import examples
from shapebm.storage.files import ChangedOnDiskError
from shapebm.storage.outputs import ForeignFilesError
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.settings import Settings

Answer = QMessageBox.StandardButton
_Result = TypeVar("_Result")
_RETRY_MS = 50


class Dialogs:
    """The dialogs of one window. A chooser returns None if it is cancelled."""

    def __init__(self, settings: Settings, tasks: Tasks, owner: QWidget) -> None:
        self._settings, self._tasks = settings, tasks
        self.owner = owner
        """The parent for a feature's own dialogs."""
        self._waits = 0

    def run_when_idle(self, command: Callable[[], object]) -> None:
        """Run `command` as soon as no other command is waiting for a dialog or a task.

        A task's callback must use this if it asks a question or replaces the document. Otherwise it
        could do so in the middle of another command, such as a save.
        """
        if self._waits or QApplication.activeModalWidget():
            QTimer.singleShot(_RETRY_MS, self.owner, lambda: self.run_when_idle(command))
        else:
            command()

    def attempt(self, command: Callable[[], object]) -> bool:
        """Run `command`. If it raises a `ShapeBMError`, show the error and return False."""
        try:
            command()
        except ShapeBMError as error:
            self._show(QMessageBox.Icon.Warning, f"That did not work: {error}.", Answer.Ok)
            return False
        return True

    def wait_for(self, title: str, work: Callable[[], _Result]) -> _Result:
        """Run `work` in a task and return its result. The window repaints, but input waits."""
        loop = QEventLoop()
        results: list[_Result] = []
        errors: list[ShapeBMError] = []

        def keep_outcome() -> None:
            try:
                results.append(work())
            except ShapeBMError as error:
                errors.append(error)

        # A failure is raised below, so the task must not report it as well.
        task = Task(
            title, keep_outcome, on_failure=lambda _: None, on_end=loop.quit, runs_to_end=True
        )
        self._tasks.start(task)
        self._waits += 1
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self._waits -= 1
        task.join()  # the loop also ends when the application quits
        if not results:
            raise errors[0] if errors else ShapeBMError(task.failure)
        return results[0]

    def write(self, title: str, work: Callable[[bool, bool], _Result]) -> list[_Result]:
        """Run `work`, which writes files. Returns [its result], or [] if nothing was written.

        `work` takes two flags: whether it may overwrite outside changes to its file, and whether it
        may overwrite other existing files. Both start as False. If `work` raises because it needs
        one, the user is asked and `work` runs again.
        """
        results: list[_Result] = []

        def run(may_replace: bool, may_replace_others: bool) -> None:
            try:
                results.append(self.wait_for(title, lambda: work(may_replace, may_replace_others)))
            except ChangedOnDiskError as error:
                if may_replace:
                    raise
                question = (
                    f"{error} since you opened it here. Replace that version with yours?\n\n"
                    "To keep both, answer No and choose File > Save As."
                )
                if self.ask(question, Answer.Yes | Answer.No) == Answer.Yes:
                    run(True, may_replace_others)
            except ForeignFilesError as error:
                if may_replace_others:
                    raise
                if self.confirm_replacing(error):
                    run(may_replace, True)

        self.attempt(lambda: run(False, False))
        return results

    def confirm_replacing(self, error: ForeignFilesError) -> bool:
        """Ask whether to overwrite files that the user did not name as the output."""
        names = examples([path.name for path in error.paths])
        question = (
            f"This would also replace {names} in {error.paths[0].parent}. ShapeBM did not write "
            "what is there, or you have changed it since. Replace it?"
        )
        return self.ask(question, Answer.Yes | Answer.No) == Answer.Yes

    def ask(
        self, question: str, answers: Answer, labels: Mapping[Answer, str] | None = None
    ) -> int:
        """Ask a question, and return the clicked button. `labels` overrides the buttons' texts."""
        return self._show(QMessageBox.Icon.Question, question, answers, labels)

    def file_to_open(self, title: str, kind: str, *suffixes: str) -> Path | None:
        dialog = self._chooser(title, kind, *suffixes)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        return self._choose(dialog)

    def files_to_open(self, title: str, kind: str, *suffixes: str) -> list[Path]:
        dialog = self._chooser(title, kind, *suffixes)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        return [Path(name) for name in dialog.selectedFiles()] if self._choose(dialog) else []

    def file_to_save(self, title: str, kind: str, suffix: str, name: str) -> Path | None:
        dialog = self._chooser(title, kind, suffix)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        # Added by the dialog, so that its warning about overwriting sees the final name.
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(name + suffix)
        return self._choose(dialog)

    def folder(self, title: str) -> Path | None:
        dialog = QFileDialog(self.owner, title, self._start_folder())
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        return self._choose(dialog)

    def _show(
        self,
        icon: QMessageBox.Icon,
        text: str,
        buttons: Answer,
        labels: Mapping[Answer, str] | None = None,
    ) -> int:
        box = QMessageBox(icon, "ShapeBM", text, buttons, self.owner)
        box.setTextFormat(Qt.TextFormat.PlainText)
        for button, label in (labels or {}).items():
            box.button(button).setText(label)
        box.setDefaultButton(Answer.No if buttons & Answer.No else Answer.Save)
        answer = box.exec()
        box.deleteLater()
        return answer

    def _chooser(self, title: str, kind: str, *suffixes: str) -> QFileDialog:
        """A file dialog that starts in the last folder that was used."""
        filters = f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"
        return QFileDialog(self.owner, title, self._start_folder(), filters)

    def _start_folder(self) -> str:
        # The standalone program is started from a menu, so its working folder is arbitrary.
        if not self._settings.folder and getattr(sys, "frozen", False):
            documents = Path(platformdirs.user_documents_dir())
            return str(documents if documents.is_dir() else Path.home())
        return self._settings.folder

    def _choose(self, dialog: QFileDialog) -> Path | None:
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        if path:
            self._settings.folder = str(path.parent)
        return path
