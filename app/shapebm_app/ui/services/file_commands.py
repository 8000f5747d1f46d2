"""The commands that create, open and save documents."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from shapebm.animation.skeletons import is_other_creature
from shapebm.editing.importing import ARTWORK_SUFFIXES
from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import read_photo
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import PHOTO_SUFFIXES, unread_picture_type
from shapebm.storage import model_file
from shapebm.storage.files import check_unchanged
from shapebm.storage.model_file import load_model
from shapebm_app.document.document import Document
from shapebm_app.document.edits import arranging, drawing, sketching
from shapebm_app.document.edits.edit import set_document_values
from shapebm_app.document.importing import drawn_lines, import_artwork
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.photo import ReferencePhoto
from shapebm_app.document.review.classes import ClassList
from shapebm_app.document.review.opening import photo_document
from shapebm_app.document.storage import files
from shapebm_app.document.storage.files import OpenedDocument, new_document, open_document
from shapebm_app.ui.services.classes import Classes
from shapebm_app.ui.services.dialogs import Answer, Dialogs
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.picture_question import detect_or_ask_kind, is_sketch
from shapebm_app.ui.services.settings import Settings

_DOCUMENTS = "ShapeBM documents", files.SUFFIX
_MODELS = "ShapeBM models", model_file.SUFFIX


class FileCommands:
    """The File menu. A command that fails shows why, and leaves the open document unchanged."""

    def __init__(
        self, editor: Editor, dialogs: Dialogs, classes: Classes, settings: Settings
    ) -> None:
        self._editor, self._dialogs = editor, dialogs
        self._classes, self._settings = classes, settings
        self.save_mask: Callable[[], bool] = lambda: False
        """Saves a mask that has no document file. The window sets it to Annotate's command."""

    def new(self) -> None:
        model, source = self._editor.model, self._editor.layer.model_reference.source
        if model and self._editor.subject_is_chosen:
            self.replace(lambda: OpenedDocument(Document.blank(model, source)))
        else:
            self.replace(new_document)

    def open(self, path: Path | None = None) -> None:
        """Open a document, a sketch, a picture or an SVG as artwork, or a photo to annotate."""
        kinds = "Documents, artwork and photos", files.SUFFIX, *ARTWORK_SUFFIXES
        if not (path := path or self._dialogs.file_to_open("Open", *kinds)):
            return
        if unread_picture_type(path):
            self._dialogs.attempt(lambda: read_photo(path))  # raises an error that names the type
        elif path.suffix.lower() not in ARTWORK_SUFFIXES:
            self.replace(lambda: open_document(path))
            if self._editor.path == path:
                self._settings.add_recent(path)
        elif self.open_if_sketch(path, adds_layer=False):
            return
        elif (kind := detect_or_ask_kind(self._dialogs, path)) is PictureKind.PHOTO:
            self.replace(lambda: OpenedDocument(self.for_annotating(partial(photo_document, path))))
        elif kind is PictureKind.MASK:
            self._open_artwork(path)

    def open_if_sketch(self, path: Path, adds_layer: bool = True) -> bool:
        """Open the picture as a sketch if it is a line drawing. Returns whether it is one."""
        if not (lines := drawn_lines(path)) or not is_sketch(self._dialogs, path, lines):
            return False
        editor, like = self._editor, self.layer_with_model()
        guesses_subject = not (editor.model and editor.subject_is_chosen)
        if adds_layer and editor.document.active_artwork and not editor.document.is_blank:
            layer = sketching.layer_of_drawing(lines, like, guesses_subject, editor.layer.canvas)
            editor.apply(arranging.paste_layer, layer)
        else:
            layer = sketching.layer_of_drawing(lines, like, guesses_subject)
            self.replace(lambda: OpenedDocument(Document((layer,))))
        return True

    def add_artwork(self, path: Path) -> None:
        """Add a picture or an SVG as a new layer. It replaces a blank or a mask document."""
        document = self._editor.document
        if document.is_blank or not document.active_artwork:
            self._open_artwork(path)
        else:
            self._editor.apply(
                lambda document: arranging.paste_layer(document, self._imported(path))
            )

    def layer_with_model(self) -> Layer:
        """A template layer with the model and the class for newly opened artwork."""
        if self._editor.model and self._editor.subject_is_chosen:
            return self._editor.layer
        return new_document(model_file.GENERAL_MODEL).document.layer

    def for_annotating(
        self, read: Callable[[Layer], Document], classes: ClassList | None = None
    ) -> Document:
        """The document `read(template_layer)`, with each object using its class's model.

        `classes` is the list of the review that the picture belongs to, if any.
        """
        self._classes.expect(classes)
        try:
            like = self._classes.template_layer()
            document = self._classes.with_class_models(read(like))
            # A file's parts are read only if the template's model has parts, so read it again.
            richest = max(document.layers, key=lambda each: len(each.parts))
            if richest.model and len(richest.parts) > len(like.parts):
                like = like.with_model(richest.model, richest.model_reference.source)
                document = self._classes.with_class_models(read(like))
        except ShapeBMError:
            self._classes.expect(None)
            raise
        return document

    def open_model(self) -> None:
        if path := self._dialogs.file_to_open("Open Model", *_MODELS):
            self.use_model(str(path))

    def use_model(self, source: str) -> None:
        """Switch to a model. Existing work is kept; a blank document is replaced by a new one."""
        if self._classes.set_active_class_model(source):
            return
        self._editor.subject_is_chosen = True
        if self._editor.path or not self._editor.document.is_blank:
            self._dialogs.attempt(lambda: self._change_model(source))
        else:
            self.replace(lambda: new_document(source))

    def open_photo(self) -> None:
        if path := self._dialogs.file_to_open("Reference Photo", "Pictures", *PHOTO_SUFFIXES):
            self._dialogs.attempt(lambda: self.set_photo(ReferencePhoto.read(path)))

    def set_photo(self, photo: ReferencePhoto | None) -> None:
        self._editor.apply(set_document_values, "Reference Photo", photo=photo)

    def save(self) -> bool:
        path = self._editor.path
        if self._editor.document.is_of_masks and not path:
            return self.save_mask()
        return self.save_to(path) if path else self.save_as()

    def save_as(self) -> bool:
        path = self._dialogs.file_to_save("Save As", *_DOCUMENTS, self._editor.name)
        return path is not None and self.save_to(path)

    def save_to(self, path: Path) -> bool:
        editor = self._editor
        editor.finish()
        document, digest = editor.document, editor.digest
        is_own = editor.path is not None and path.resolve() == editor.path.resolve()

        def write(may_replace: bool, _: bool) -> str:
            if is_own and not may_replace:
                check_unchanged(path, digest)
            return files.save_document(document, path)

        results = self._dialogs.write("Saving", write)
        if not results:
            return False
        editor.mark_saved_as(path, results[0])
        self._settings.add_recent(path)
        return True

    def may_discard(self) -> bool:
        """Offer to save unsaved work; returns False if the user would rather keep it open."""
        self._editor.finish()
        is_empty = self._editor.document.is_blank and not self._editor.path
        if is_empty or not self._editor.history.modified:
            return True
        answer = self._dialogs.ask(
            f"Save the changes to {self._editor.name}?",
            Answer.Save | Answer.Discard | Answer.Cancel,
        )
        return self.save() if answer == Answer.Save else answer == Answer.Discard

    def replace(self, read: Callable[[], OpenedDocument]) -> None:
        """Offer to save the open document, and then replace it with the result of `read`."""

        def read_and_open() -> None:
            # Read after saving, since the save may overwrite the file that is being opened.
            if self.may_discard():
                self._editor.open(read())

        self._dialogs.attempt(read_and_open)

    def _open_artwork(self, path: Path) -> None:
        self.replace(lambda: OpenedDocument(Document((self._imported(path),))))

    def _imported(self, path: Path) -> Artwork:
        """Import artwork. A creature that the current model does not draw gets the general model.

        Otherwise a wolf that is dropped beside a person would get a person's body and motions.
        """
        layer = import_artwork(path, self.layer_with_model())
        if is_other_creature(layer.pieces, layer.model):
            return import_artwork(path, new_document(model_file.GENERAL_MODEL).document.layer)
        return layer

    def _change_model(self, source: str) -> None:
        self._editor.apply(drawing.change_model, load_model(source), source)
