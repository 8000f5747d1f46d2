"""The bars above the canvas that only some models need: for parts, and for classes."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QIcon, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QPushButton, QSizePolicy, QToolBar, QWidget

from shapebm.parts import Part
from shapebm_app.document.edits import drawing
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.class_guess import ClassGuesser
from shapebm_app.ui.services.toolbox import Tool, Toolbox
from shapebm_app.ui.widgets.controls import (
    STRETCH,
    hbox,
    narrow_combo_box,
    plain_label,
    plain_tool_tip,
    side_by_side,
    slider,
    swatch,
    tool_button,
)

_LONGEST_NAME = 24

_NO_CLASS = "Any class"
_LOOKS_LIKE = "  Looks like"
_TICKS = 20  # of the blend slider
_GUESSES = 3  # the number of likely classes that are offered
_SCROLL_BAR_WIDTH, _GAP = 24, 6  # pixels


class PartsBar(QToolBar):
    """A brush for each of the model's parts. The bar is hidden if there is only one part."""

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
            brush.setToolTip(
                plain_tool_tip(f"{part.name} (N and Shift+N go to the next and the previous part)")
            )
            brush.triggered.connect(partial(self._choose, number))
            self.addAction(brush)
            self.widgetForAction(brush).setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.brushes.append(brush)

    def _choose(self, number: int, *_: object) -> None:
        self._toolbox.choose_part(number)


class ConstraintsBar(QWidget):
    """Chooses a BBP-RBM's class or blend, shows likely classes, and counts forced units."""

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        self._editor = editor = services.editor
        self._names: list[str | None] = []
        self.guesser = ClassGuesser(editor, services.scheduler, self)
        self.classes = narrow_combo_box("Class")
        self.second = narrow_combo_box("Second class")
        self.blend = slider("Blend", 0, _TICKS)
        self.forced = plain_label()
        self.free = QPushButton("Free All")
        self.guesses = [
            tool_button("", "Complete the drawing as this class") for _ in range(_GUESSES)
        ]
        self._class_controls = plain_label("Class"), self.classes, self.blend, self.second
        self._looks_like = plain_label(_LOOKS_LIKE, quiet=True)
        self._guess_row = side_by_side(self._looks_like, *self.guesses)
        self._guess_row.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = self._guess_row.layout()
        assert isinstance(layout, QBoxLayout)
        layout.addStretch()
        self.classes.setToolTip("Complete the drawing as a shape of this class")
        self.blend.setToolTip("Blend the first class with the second (mixes their \u03c0)")
        self.blend.setFixedWidth(80)
        self.setLayout(
            hbox(
                *self._class_controls,
                (self._guess_row, 1),
                STRETCH,
                self.forced,
                self.free,
                margins=(14, 4, 10, 4),
            )
        )
        for control in self.classes, self.second, self.free:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

        self.classes.activated.connect(lambda row: self._choose(self._names[row]))
        self.second.activated.connect(lambda: self._set_blend(self.blend.value() or _TICKS // 2))
        self.blend.valueChanged.connect(self._set_blend)
        self.blend.sliderReleased.connect(editor.end_drag)
        for place, button in enumerate(self.guesses):
            button.clicked.connect(partial(self._choose_guess, place))
        self.guesser.changed.connect(self._show_guesses)
        self.free.clicked.connect(lambda: editor.apply(drawing.free_units))
        editor.history_changed.connect(self._refresh)
        self._refresh()

    def offer_classes(self) -> None:
        if self.classes.isVisible():
            self.classes.showPopup()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_guesses()

    def _choose(self, name: str | None) -> None:
        self._editor.apply(drawing.choose_class, name, self._editor.selected_area)

    def _choose_guess(self, place: int, *_: object) -> None:
        if guess := self.guesser.guess:
            self._choose(guess.model.classes[guess.ranked(_GUESSES)[place]])

    def _set_blend(self, ticks: int) -> None:
        editor = self._editor
        second = self.second.currentText()
        editor.apply(drawing.blend_classes, second, ticks / _TICKS, editor.selected_area)
        if not self.blend.isSliderDown():
            editor.end_drag()

    def _show_guesses(self) -> None:
        guess = self.guesser.guess
        rows = guess.ranked(_GUESSES) if guess else []
        room = self._guess_row.width() - self.fontMetrics().horizontalAdvance(_LOOKS_LIKE)
        for place, button in enumerate(self.guesses):
            if guess and place < len(rows):
                name = guess.model.classes[rows[place]][:_LONGEST_NAME].replace("&", "&&")
                button.setText(f"{name} {guess.probabilities[rows[place]]:.0%}")
            room -= button.sizeHint().width() + _GAP
            button.setVisible(place < len(rows) and room > 0)
        self._looks_like.setVisible(not self.guesses[0].isHidden())

    def _refresh(self) -> None:
        model, constraints = self._editor.model, self._editor.layer.constraints
        classes = sorted(model.classes if model else (), key=str.casefold)
        name = constraints.class_in(model)
        if [None, *classes] != self._names:
            self._names = [None, *classes]
            for box, names in (self.classes, [_NO_CLASS, *classes]), (self.second, classes):
                box.clear()
                box.addItems(names)
                box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + _SCROLL_BAR_WIDTH)
        self.classes.setCurrentIndex(self._names.index(name))
        others = [each for each in classes if each != name]
        second = model.find_class(constraints.second_class) if model else None
        is_blend = second in others
        if is_blend:
            self.second.setCurrentText(str(second))
        else:
            self.second.setCurrentText(others[0] if others else "")
        with QSignalBlocker(self.blend):
            self.blend.setValue(round(constraints.blend * _TICKS) if is_blend else 0)
        count = len(constraints.forced_units(model))
        self.forced.setText(f"{count:,} hidden unit{'s are' if count > 1 else ' is'} forced")
        for widget in *self._class_controls, self._guess_row:
            widget.setVisible(bool(classes))
        for widget in self.blend, self.second:
            widget.setEnabled(name is not None)
        self.forced.setVisible(bool(count))
        self.free.setVisible(bool(count))
        self.setVisible(bool(classes or count))
        self.guesser.use(model)
