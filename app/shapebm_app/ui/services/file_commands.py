"""New, open and save."""

from collections.abc import Callable
from pathlib import Path

from shapebm.masks.photo_pixels import PHOTO_SUFFIXES
from shapebm.storage import model_file
from shapebm.storage.files import check_unchanged
from shapebm.storage.model_file import load_model
from shapebm_app.document import edits, files, photo
from shapebm_app.document.document import Document
from shapebm_app.document.files import OpenedDocument, new_document, open_document
from shapebm_app.ui.services.dialogs import Answer, Dialogs
from shapebm_app.ui.services.editor import Editor

_DOCUMENTS = "ShapeBM documents", files.SUFFIX
_MODELS = "ShapeBM models", model_file.SUFFIX


class FileCommands:
    """The File menu. A command that fails says why, and leaves the open document as it was."""

    def __init__(self, editor: Editor, dialogs: Dialogs) -> None:
        self._editor, self._dialogs = editor, dialogs
        self.save_mask: Callable[[], bool] = bool
        """What saving means for a mask that has not been saved as a document."""

    def new(self) -> None:
        model, source = self._editor.model, self._editor.layer.model_reference.source
        self.replace(
            lambda: OpenedDocument(Document.blank(model, source)) if model else new_document()
        )

    def open(self, path: Path | None = None) -> None:
        if path := path or self._dialogs.file_to_open("Open", *_DOCUMENTS):
            self.replace(lambda: open_document(path))

    def open_model(self) -> None:
        if path := self._dialogs.file_to_open("Open Model", *_MODELS):
            self.use_model(str(path))

    def use_model(self, source: str) -> None:
        """A drawing survives the change. An empty canvas takes the model's aspect ratio."""
        if self._editor.path or not self._editor.document.is_blank:
            self._dialogs.attempt(lambda: self._change_model(source))
        else:
            self.replace(lambda: new_document(source))

    def open_photo(self) -> None:
        if path := self._dialogs.file_to_open("Reference Photo", "Pictures", *PHOTO_SUFFIXES):
            self._dialogs.attempt(
                lambda: self._editor.apply(edits.set_photo(photo.ReferencePhoto.read(path)))
            )

    def save(self) -> bool:
        path = self._editor.path
        if self._editor.document.is_of_masks and not path:
            return self.save_mask()
        return self.save_to(path) if path else self.save_as()

    def save_as(self) -> bool:
        self._editor.hold()
        path = self._dialogs.file_to_save("Save As", *_DOCUMENTS, self._editor.name)
        return path is not None and self.save_to(path)

    def save_to(self, path: Path) -> bool:
        editor = self._editor
        editor.hold()
        document, digest = editor.document.detached(), editor.digest
        is_own = editor.path is not None and path.resolve() == editor.path.resolve()

        def write(may_replace: bool) -> str:
            if is_own and not may_replace:
                check_unchanged(path, digest)
            return files.save_document(document, path)

        for written in (results := self._dialogs.write("Saving", write)):
            editor.mark_saved_as(path, written)
        return bool(results)

    def may_discard(self) -> bool:
        """Offer to save unsaved work; returns False if the user would rather keep it open."""
        is_empty = self._editor.document.is_blank and not self._editor.path
        if is_empty or not self._editor.drawing.history.modified:
            return True
        answer = self._dialogs.ask(
            f"Save the changes to {self._editor.name}?",
            Answer.Save | Answer.Discard | Answer.Cancel,
        )
        return self.save() if answer == Answer.Save else answer == Answer.Discard

    def replace(self, read: Callable[[], OpenedDocument]) -> None:
        def read_and_open() -> None:
            # Reading comes second, as the answer may be to save over the very file being opened.
            if self.may_discard():
                self._editor.open(read())

        self._dialogs.attempt(read_and_open)

    def _change_model(self, source: str) -> None:
        self._editor.apply(edits.change_model(self._editor.layer, load_model(source), source))
