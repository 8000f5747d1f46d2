"""The bars above the canvas that only some models need: for parts, and for classes."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QIcon
from PySide6.QtWidgets import QPushButton, QToolBar, QWidget

from shapebm.parts import Part
from shapebm_app.document import edits
from shapebm_app.document.tools import Tool
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import Toolbox
from shapebm_app.ui.widgets.controls import (
    STRETCH,
    hbox,
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    swatch,
)

_LONGEST_NAME = 24

_NO_CLASS = "No class in particular"


class PartsBar(QToolBar):
    """The legend of a model's parts, with a brush for each. It is hidden if there is only one."""

    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__("Parts", parent)
        self.brushes: list[QAction] = []
        self._toolbox, self._shown = toolbox, (toolbox.parts, toolbox.theme)
        self._group = QActionGroup(self)
        self._group.setExclusionPolicy(QActionGroup.ExclusionPolicy.ExclusiveOptional)
        self.setIconSize(QSize(12, 12))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.addWidget(plain_label("  Paint  "))
        toolbox.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        toolbox = self._toolbox
        if (toolbox.parts, toolbox.theme) != self._shown:
            self._shown = toolbox.parts, toolbox.theme
            self._rebuild((Part("Any part", toolbox.theme.on), *toolbox.parts))
        self.setVisible(len(toolbox.parts) > 1)
        for number, brush in enumerate(self.brushes):
            brush.setChecked(number == toolbox.part and toolbox.tool is Tool.ON_BRUSH)

    def _rebuild(self, parts: tuple[Part, ...]) -> None:
        for brush in self.brushes:
            self.removeAction(brush)
            brush.deleteLater()
        self.brushes = []
        for number, part in enumerate(parts):
            text = " " + part.name[:_LONGEST_NAME].replace("&", "&&")
            brush = QAction(QIcon(swatch(part.colour).pixmap()), text, self._group)
            brush.setIconText(text)
            brush.setCheckable(True)
            brush.setToolTip(plain_tool_tip(f"{part.name} (N and Shift+N step through them)"))
            brush.triggered.connect(partial(self._choose, number))
            self.addAction(brush)
            self.widgetForAction(brush).setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.brushes.append(brush)

    def _choose(self, number: int, *_: object) -> None:
        self._toolbox.choose_part(number)


class ConstraintsBar(QWidget):
    """The class that a BBP-RBM draws, and a reminder of forced units. It may be hidden."""

    def __init__(self, editor: Editor, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor
        self._names: list[str | None] = []
        self.classes, self.forced = narrow_combo_box("Class", 18), plain_label()
        self.free = QPushButton("Free All")
        self._title = plain_label("Class")
        self.classes.setToolTip("Completions use the hidden units that this class selects")
        items = self._title, self.classes, STRETCH, self.forced, self.free
        self.setLayout(hbox(*items, margins=(14, 4, 10, 4)))
        for control in self.classes, self.free:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

        self.classes.activated.connect(
            lambda row: editor.apply(edits.choose_class(editor.layer, self._names[row]))
        )
        self.free.clicked.connect(lambda: editor.apply(edits.free_units(editor.layer)))
        editor.history_changed.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        self._refresh()

    def offer_classes(self) -> None:
        if self.classes.isVisible():
            self.classes.showPopup()

    def _refresh(self) -> None:
        model, constraints = self._editor.model, self._editor.layer.constraints
        classes = sorted(model.classes if model else (), key=str.casefold)
        if [None, *classes] != self._names:
            self._names = [None, *classes]
            self.classes.clear()
            self.classes.addItems([_NO_CLASS, *classes])
        self.classes.setCurrentIndex(self._names.index(constraints.class_in(model)))
        count = len(constraints.forced_units(model))
        self.forced.setText(f"{count} hidden unit{'s are' if count > 1 else ' is'} forced")
        self._title.setVisible(bool(classes))
        self.classes.setVisible(bool(classes))
        self.forced.setVisible(bool(count))
        self.free.setVisible(bool(count))
        self.setVisible(bool(classes or count))
