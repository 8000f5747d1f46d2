"""Above the canvas: the class that a BBP-RBM draws, and a reminder of forced units."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QWidget

from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import narrow_combo_box, plain_label

_NO_CLASS = "No class in particular"


class SteeringBar(QWidget):
    """It shows only when it has something to say."""

    def __init__(self, editor: Editor, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor
        self._names: list[str | None] = []
        self.classes, self.forced = narrow_combo_box("Class", 18), plain_label()
        self.free = QPushButton("Free All")
        self._title = plain_label("Class")
        self.classes.setToolTip("Completions use the hidden units that this class selects")
        row = QHBoxLayout(self)
        row.setContentsMargins(14, 4, 10, 4)
        row.addWidget(self._title)
        row.addWidget(self.classes)
        row.addStretch()
        row.addWidget(self.forced)
        row.addWidget(self.free)
        for control in self.classes, self.free:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

        self.classes.activated.connect(lambda row: editor.choose_class(self._names[row]))
        self.free.clicked.connect(editor.free_units)
        editor.history_changed.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        self._refresh()

    def offer_classes(self) -> None:
        if self.classes.isVisible():
            self.classes.showPopup()

    def _refresh(self) -> None:
        model, steering = self._editor.model, self._editor.document.steering
        classes = sorted(model.classes if model else (), key=str.casefold)
        if [None, *classes] != self._names:
            self._names = [None, *classes]
            self.classes.clear()
            self.classes.addItems([_NO_CLASS, *classes])
        self.classes.setCurrentIndex(self._names.index(steering.class_in(model)))
        count = len(steering.forced_units(model))
        self.forced.setText(f"{count} hidden unit{'s are' if count > 1 else ' is'} forced")
        self._title.setVisible(bool(classes))
        self.classes.setVisible(bool(classes))
        self.forced.setVisible(bool(count))
        self.free.setVisible(bool(count))
        self.setVisible(bool(classes or count))
