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

_UNCORRECTED = "Box", "Class"  # undo steps that leave a mask as its box produced it


class Classes(QObject):
    """The current class list. A review has its own list; single pictures share another.

    A subject that was chosen for drawing is never used as the model of an object.
    """

    changed = Signal()
    edited = Signal()  # the user changed the list, so it must be saved

    def __init__(self, editor: Editor, toolbox: Toolbox, dialogs: Dialogs) -> None:
        super().__init__(editor)
        self._editor, self._toolbox, self._dialogs = editor, toolbox, dialogs
        self.list = self._shared_list = ClassList()
        self._expected: ClassList | None = None
        self._history: object = None  # identifies the document that `list` belongs to
        self._models = WeakValueDictionary[str, Model]()  # by source; objects share them
        self._default = GENERAL_MODEL
        if editor.subject_is_chosen and editor.model and not editor.path:
            # The model was named on the command line.
            self._default = editor.layer.model_reference.source
            self._models[self._default] = editor.model
        self._next_model = ""  # a model chosen in Annotate for the next picture
        # whether the unnamed objects' model was chosen in this picture
        self._is_chosen_here = False
        editor.document_replaced.connect(self._sync_with_document)
        editor.history_changed.connect(self._sync_with_document)
        self._sync_with_document()

    def expect(self, classes: ClassList | None) -> None:
        """Use `classes` for the next document that is opened."""
        self._expected = classes

    def use(self, classes: ClassList) -> None:
        """Use `classes` for the open document."""
        self.list = classes
        self._sync_with_document()
        self.show_changes()

    def template_layer(self) -> Layer:
        """A template layer with the class and the model for the next picture that is opened."""
        classes, layer = self._next_list, self._editor.document.active_object
        if self._next_model:
            classes.unnamed_model, self._next_model = self._next_model, ""
        model, source = self._model(classes.unnamed_model)
        if layer is None:
            return Artwork.blank(model, source)
        name = layer.name if classes.named(layer.name) else ""
        return replace(layer.with_model(model, source), name=name)

    def with_class_models(self, document: Document) -> Document:
        """`document`, which is about to be opened, with each object using its class's model."""
        layers = [
            each.with_model(*self.model_of(each.name, self._next_list)) for each in document.layers
        ]
        return replace(document, layers=tuple(layers))

    def model_of(self, name: str, classes: ClassList | None = None) -> tuple[Model, str]:
        """The model of a class, and its source."""
        classes = self.list if classes is None else classes
        if not is_class_name(name):
            return self._model(classes.unnamed_model)
        return self._model(known.model if (known := classes.named(name)) else "")

    def assign(self, name: str, number: int | None = None) -> None:
        """Give the class `name` to the object at index `number`, by default the active object."""
        editor = self._editor
        editor.finish()
        number = editor.document.active if number is None else number
        is_uncorrected = editor.history.undo_name in _UNCORRECTED and not editor.layer.paint
        is_uncorrected &= editor.history.began_on(editor.layer)
        model, source = self.model_of(name)
        editor.apply(objects.set_class, number, name, model, source, is_uncorrected, editor.sam)

    def assign_typed(self, typed: str, number: int | None = None) -> None:
        """Like `assign`, but ask the user before adding a name that is not in the list."""
        if not is_class_name(typed := typed.strip()):
            return
        if known := self.list.find_ignoring_case(typed):
            self.assign(known.name, number)
            return
        nearest, labels = self.list.nearest(typed), {Answer.Yes: "Add It"}
        if nearest:
            labels[Answer.No] = f"Use {nearest}".replace("&", "&&")
        answers = Answer.Yes | Answer.Cancel
        if nearest:
            answers |= Answer.No
        answer = self._dialogs.ask(f'There is no class "{typed}" yet.', answers, labels)
        if answer == Answer.Yes:
            self._add(typed)
            self.assign(typed, number)
        elif answer == Answer.No and nearest:
            self.assign(nearest, number)

    def set_active_class_model(self, source: str) -> bool:
        """Make `source` the model of the active object's class. False if there is no object."""
        if not (layer := self._editor.document.active_object):
            is_annotating = self._toolbox.workspace is Workspace.ANNOTATE
            self._next_model = source if is_annotating else ""
            return False
        self._dialogs.attempt(lambda: self.set_model(layer.name, source))
        return True

    def set_model(self, name: str, source: str) -> None:
        """Set the model of the class `name`. No mask changes."""
        model = self._models[source] = load_model(source)
        if known := self.list.named(name):
            known.model = source
        else:
            self.list.unnamed_model, self._is_chosen_here = source, True
        self._editor.apply(_with_model_for_class, name, model, source)
        self.mark_edited()

    def mark_edited(self) -> None:
        self.show_changes()
        self.edited.emit()

    def show_changes(self) -> None:
        self._toolbox.set_class_colours({each.name: each.colour for each in self.list})
        self.changed.emit()

    @property
    def _next_list(self) -> ClassList:
        return self._shared_list if self._expected is None else self._expected

    def _add(self, name: str) -> None:
        added = self.list.add(name)
        # A model that was chosen for this object before it had a name moves to its new class.
        if self._is_chosen_here and not is_class_name(self._editor.layer.name):
            added.model, self.list.unnamed_model = self.list.unnamed_model, ""
        self.mark_edited()

    def _model(self, source: str) -> tuple[Model, str]:
        """The model at `source`, and its source. The general model replaces a missing one."""
        source = source or self._default
        if (model := self._models.get(source)) is None:
            try:
                model = self._models[source] = load_model(source)
            except ShapeBMError as error:
                if source == GENERAL_MODEL:
                    raise
                self._editor.noticed.emit(f"Using the model {GENERAL_MODEL} instead: {error}.")
                return self._model(GENERAL_MODEL)
        return model, source

    def _sync_with_document(self) -> None:
        editor, before = self._editor, (self.list, self.list.names)
        if self._history is not editor.history:
            self._history, self.list, self._expected = editor.history, self._next_list, None
            self._is_chosen_here = False
        for layer in editor.document.objects:
            if is_class_name(layer.name) and not self.list.named(layer.name):
                source = layer.model_reference.source  # a saved document names its own models
                self.list.add(layer.name).model = "" if source == self._default else source
        if (self.list, self.list.names) != before:
            self.show_changes()


def _with_model_for_class(document: Document, name: str, model: Model, source: str) -> Edit:
    """Set the model of every object of class `name`. Objects with no class count as one class."""

    def is_of_class(layer: Layer) -> bool:
        return layer.name == name or not (is_class_name(name) or is_class_name(layer.name))

    if is_of_class(document.layer):
        document = drawing.change_model(document, model, source).document
    for number, layer in enumerate(document.layers):
        if is_of_class(layer) and number != document.active:
            document = document.with_layer(layer.with_model(model, source), number)
    return Edit("", document)
