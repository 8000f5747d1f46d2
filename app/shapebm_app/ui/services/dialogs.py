"""Message boxes and file choosers."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from shapebm.errors import ShapeBMError
from shapebm_app.ui.services.settings import Settings

Answer = QMessageBox.StandardButton


class Dialogs:
    """The dialogs of one window. A chooser returns None if it is cancelled."""

    def __init__(self, settings: Settings, owner: QWidget) -> None:
        self._settings = settings
        self.owner = owner
        """The parent for a feature's own dialogs."""

    def attempt(self, command: Callable[[], object]) -> bool:
        """Run `command`; if it is refused, say why and return False."""
        try:
            command()
        except ShapeBMError as error:
            self._show(QMessageBox.Icon.Warning, f"That did not work: {error}.", Answer.Ok)
            return False
        return True

    def ask(self, question: str, answers: Answer) -> int:
        return self._show(QMessageBox.Icon.Question, question, answers)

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
        dialog = QFileDialog(self.owner, title, self._settings.folder)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        return self._choose(dialog)

    def _show(self, icon: QMessageBox.Icon, text: str, buttons: Answer) -> int:
        box = QMessageBox(icon, "ShapeBM", text, buttons, self.owner)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(Answer.Save)
        answer = box.exec()
        box.deleteLater()
        return answer

    def _chooser(self, title: str, kind: str, *suffixes: str) -> QFileDialog:
        """A file dialog that starts where the last one ended."""
        filters = f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"
        return QFileDialog(self.owner, title, self._settings.folder, filters)

    def _choose(self, dialog: QFileDialog) -> Path | None:
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        if path:
            self._settings.folder = str(path.parent)
        return path
