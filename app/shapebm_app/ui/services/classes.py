"""The classes of the objects that are being annotated, and the model that each of them uses."""

from dataclasses import replace
from weakref import WeakValueDictionary

from PySide6.QtCore import QObject, Signal

from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.storage.model_file import GENERAL_MODEL, load_model
from shapebm_app.document.document import Document
from shapebm_app.document.edits import drawing, objects
from shapebm_app.document.edits.edit import Edit
from shapebm_app.document.layers.artwork import Artwork
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.review.classes import ClassList, is_class_name
from shapebm_app.ui.services.dialogs import Answer, Dialogs
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import Toolbox, Workspace

_UNCORRECTED = "Box", "Class"  # the undo steps after which a mask is as its box gave it


class Classes(QObject):
    """A review has its own list, and pictures that are opened one by one share another.

    A subject that was chosen for drawing never becomes the model of an object.
    """

    changed = Signal()
    edited = Signal()  # by the user, so that the list is to be stored

    def __init__(self, editor: Editor, toolbox: Toolbox, dialogs: Dialogs) -> None:
        super().__init__(editor)
        self._editor, self._toolbox, self._dialogs = editor, toolbox, dialogs
        self.list = self._loose = ClassList()
        self._expected: ClassList | None = None
        self._history: object = None  # of the document that `list` is for
        self._models = WeakValueDictionary[str, Model]()  # so that objects share them
        self._default = GENERAL_MODEL
        if editor.subject_is_chosen and editor.model and not editor.path:  # on the command line
            self._default = editor.layer.model_reference.source
            self._models[self._default] = editor.model
        self._chosen_ahead = ""  # in Annotate, for whatever is opened next
        self._is_chosen_here = False  # whether unnamed objects got their model in this picture
        editor.document_replaced.connect(self._follow_document)
        editor.history_changed.connect(self._follow_document)
        self._follow_document()

    def expect(self, classes: ClassList | None) -> None:
        """Let the document that is opened next have this list."""
        self._expected = classes

    def use(self, classes: ClassList) -> None:
        """Let the open document have this list."""
        self.list = classes
        self._follow_document()
        self.show_changes()

    def layer_to_start_from(self) -> Layer:
        """What a picture that is about to be opened takes its class and its model from."""
        classes, layer = self._coming, self._editor.document.active_object
        if self._chosen_ahead:
            classes.unnamed_model, self._chosen_ahead = self._chosen_ahead, ""
        model, source = self._model(classes.unnamed_model)
        if layer is None:
            return Artwork.blank(model, source)
        name = layer.name if classes.named(layer.name) else ""
        return replace(layer.with_model(model, source), name=name)

    def with_class_models(self, document: Document) -> Document:
        """A picture that is about to be opened, each of its objects with its class's model."""
        layers = [
            each.with_model(*self.model_of(each.name, self._coming)) for each in document.layers
        ]
        return replace(document, layers=tuple(layers))

    def model_of(self, name: str, classes: ClassList | None = None) -> tuple[Model, str]:
        """The model of a class, and its source."""
        classes = self.list if classes is None else classes
        if not is_class_name(name):
            return self._model(classes.unnamed_model)
        return self._model(known.model if (known := classes.named(name)) else "")

    def assign(self, name: str, number: int | None = None) -> None:
        """Give a class of the list to an object, by default to the active one."""
        editor = self._editor
        editor.finish()
        number = editor.document.active if number is None else number
        is_uncorrected = editor.history.undo_name in _UNCORRECTED and not editor.layer.paint
        is_uncorrected &= editor.history.began_on(editor.layer)
        model, source = self.model_of(name)
        editor.apply(objects.set_class, number, name, model, source, is_uncorrected, editor.sam)

    def assign_typed(self, typed: str, number: int | None = None) -> None:
        """As `assign`. The user is asked before a name that is not in the list is added."""
        if not is_class_name(typed := typed.strip()):
            return
        if known := self.list.meant_by(typed):
            self.assign(known.name, number)
            return
        nearest, labels = self.list.nearest(typed), {Answer.Yes: "Add It"}
        if nearest:
            labels[Answer.No] = f"Use {nearest}".replace("&", "&&")
        answers = Answer.Yes | Answer.Cancel | (Answer.No if nearest else Answer.NoButton)
        answer = self._dialogs.ask(f'There is no class "{typed}" yet.', answers, labels)
        if answer == Answer.Yes:
            self._add(typed)
            self.assign(typed, number)
        elif answer == Answer.No and nearest:
            self.assign(nearest, number)

    def take_subject(self, source: str) -> bool:
        """Make `source` the model of the active object's class. False if there is no object."""
        if not (layer := self._editor.document.active_object):
            is_annotating = self._toolbox.workspace is Workspace.ANNOTATE
            self._chosen_ahead = source if is_annotating else ""
            return False
        self._dialogs.attempt(lambda: self.set_model(layer.name, source))
        return True

    def set_model(self, name: str, source: str) -> None:
        """Give a class a model. No mask changes."""
        model = self._models[source] = load_model(source)
        if known := self.list.named(name):
            known.model = source
        else:
            self.list.unnamed_model, self._is_chosen_here = source, True
        self._editor.apply(_with_model_for_class, name, model, source)
        self.note_edit()

    def note_edit(self) -> None:
        self.show_changes()
        self.edited.emit()

    def show_changes(self) -> None:
        self._toolbox.set_class_colours({each.name: each.colour for each in self.list})
        self.changed.emit()

    @property
    def _coming(self) -> ClassList:
        return self._loose if self._expected is None else self._expected

    def _add(self, name: str) -> None:
        added = self.list.add(name)
        # A subject that was chosen for this very object, before it had a name, is meant for it.
        if self._is_chosen_here and not is_class_name(self._editor.layer.name):
            added.model, self.list.unnamed_model = self.list.unnamed_model, ""
        self.note_edit()

    def _model(self, source: str) -> tuple[Model, str]:
        """The default stands in for a model that has gone."""
        source = source or self._default
        if (model := self._models.get(source)) is None:
            try:
                model = self._models[source] = load_model(source)
            except ShapeBMError as error:
                if source == GENERAL_MODEL:
                    raise
                self._editor.noticed.emit(f"Going on with {GENERAL_MODEL}: {error}.")
                return self._model(GENERAL_MODEL)
        return model, source

    def _follow_document(self) -> None:
        editor, before = self._editor, (self.list, self.list.names)
        if self._history is not editor.history:
            self._history, self.list, self._expected = editor.history, self._coming, None
            self._is_chosen_here = False
        for layer in editor.document.objects:
            if is_class_name(layer.name) and not self.list.named(layer.name):
                source = layer.model_reference.source  # a document has its own models
                self.list.add(layer.name).model = "" if source == self._default else source
        if (self.list, self.list.names) != before:
            self.show_changes()


def _with_model_for_class(document: Document, name: str, model: Model, source: str) -> Edit:
    def is_of_class(layer: Layer) -> bool:
        return layer.name == name or not (is_class_name(name) or is_class_name(layer.name))

    if is_of_class(document.layer):
        document = drawing.change_model(document, model, source).document
    for number, layer in enumerate(document.layers):
        if is_of_class(layer) and number != document.active:
            document = document.with_layer(layer.with_model(model, source), number)
    return Edit("", document)
