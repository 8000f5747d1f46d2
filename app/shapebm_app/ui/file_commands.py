"""New, open, save and export, with their dialogs."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from shapebm.errors import ShapeBMError
from shapebm.files import model_file
from shapebm.files.atomic import write_atomically
from shapebm_app.editing import document_file
from shapebm_app.editing.document import Document
from shapebm_app.editing.opening import Opened, new_document, open_document
from shapebm_app.ui.canvas import Canvas
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.settings import Settings

_Answer = QMessageBox.StandardButton
_DOCUMENTS = "ShapeBM documents", document_file.SUFFIX
_MODELS = "ShapeBM models", model_file.SUFFIX
_PICTURES = "PNG pictures", ".png"


class FileCommands:
    """A command that fails says why, and leaves the open document as it was."""

    def __init__(self, editor: Editor, canvas: Canvas, settings: Settings, window: QWidget) -> None:
        self._editor, self._canvas, self._settings, self._window = editor, canvas, settings, window

    def new(self) -> None:
        model, source = self._editor.model, self._editor.document.model.source
        self._replace(
            lambda: Opened(Document.blank(model, source), model) if model else new_document()
        )

    def open(self) -> None:
        if path := self._choose("Open", *_DOCUMENTS):
            self._replace(lambda: open_document(path))

    def open_model(self) -> None:
        if path := self._choose("Open Model", *_MODELS):
            self.use_model(str(path))

    def use_model(self, source: str) -> None:
        """A drawing survives the change. An empty canvas takes the model's aspect ratio."""
        if self._editor.document.has_paint or self._editor.path:
            self._attempt(lambda: self._editor.change_model(source))
        else:
            self._replace(lambda: new_document(source))

    def save(self) -> bool:
        path = self._editor.path
        return self._attempt(lambda: self._editor.save(path)) if path else self.save_as()

    def save_as(self) -> bool:
        self._editor.hold()
        path = self._choose("Save As", *_DOCUMENTS, saving=True)
        return path is not None and self._attempt(lambda: self._editor.save(path))

    def export_picture(self) -> None:
        # Taken before the dialog opens, since frames keep coming behind it.
        buffer = QBuffer()
        self._canvas.picture().image().save(buffer, "PNG")  # type: ignore[call-overload]
        self._editor.hold()
        if path := self._choose("Export PNG", *_PICTURES, saving=True):
            self._attempt(lambda: write_atomically(path, bytes(buffer.data().data())))

    def may_discard(self) -> bool:
        """Offer to save unsaved work; returns False if the user would rather keep it open."""
        if not self._editor.drawing.history.modified:
            return True
        answer = self._show(
            QMessageBox.Icon.Question,
            f"Save the changes to {self.document_name()}?",
            _Answer.Save | _Answer.Discard | _Answer.Cancel,
        )
        return self.save() if answer == _Answer.Save else answer == _Answer.Discard

    def document_name(self) -> str:
        return self._editor.path.stem if self._editor.path else "Untitled"

    def _replace(self, read: Callable[[], Opened]) -> None:
        def replace() -> None:
            # Reading comes second, as the answer may be to save over the very file being opened.
            if self.may_discard():
                self._editor.open(read())

        self._attempt(replace)

    def _attempt(self, command: Callable[[], None]) -> bool:
        try:
            command()
        except ShapeBMError as error:
            self._show(QMessageBox.Icon.Warning, f"That did not work: {error}.", _Answer.Ok)
            return False
        return True

    def _show(self, icon: QMessageBox.Icon, text: str, buttons: _Answer) -> int:
        box = QMessageBox(icon, "ShapeBM", text, buttons, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(_Answer.Save)
        answer = box.exec()
        box.deleteLater()
        return answer

    def _choose(self, title: str, kind: str, suffix: str, saving: bool = False) -> Path | None:
        filters = f"{kind} (*{suffix});;All files (*)"
        dialog = QFileDialog(self._window, title, self._settings.folder, filters)
        if saving:
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            # Added by the dialog, so that its warning about overwriting sees the final name.
            dialog.setDefaultSuffix(suffix)
            dialog.selectFile(self.document_name() + suffix)
        else:
            dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        if path:
            self._settings.folder = str(path.parent)
        return path
