"""Small controls, such as plain labels and the banner for notices, and layout helpers."""

import html
from collections.abc import Callable, Sequence
from typing import TypeAlias

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QCompleter,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
LayoutItem: TypeAlias = QWidget | QLayout | tuple[QWidget | QLayout, int] | int | None
"""A widget or a layout, optionally with a stretch factor; a gap in pixels; or `STRETCH`."""
_Margins: TypeAlias = tuple[int, int, int, int] | None


def plain_label(text: str = "", quiet: bool = False) -> QLabel:
    """A label that never reads its text as markup, as it may hold the names of files."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("quiet", quiet)
    return label


def wrapped_label() -> QLabel:
    """A plain label that wraps its text and never widens its parent."""
    label = plain_label()
    label.setWordWrap(True)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def plain_tool_tip(text: str) -> str:
    """Tool tip markup that shows `text` literally. Qt would otherwise guess its format."""
    return f"<span style='white-space: pre'>{html.escape(text)}</span>"


def sentence(phrase: str) -> str:
    """`phrase`, such as an error message of the library, with a capital and a full stop."""
    return f"{phrase[:1].upper()}{phrase[1:]}."


def narrow_combo_box(name: str, letters: int = 8) -> QComboBox:
    """A combo box that long names, such as those of classes, do not widen."""
    box = QComboBox()
    box.setAccessibleName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(letters)
    box.setMaxVisibleItems(24)
    box.setStyleSheet("combobox-popup: 0")  # a scrolling list, not a screen-high one
    return box


def name_completer(names: Sequence[str], parent: QWidget) -> QCompleter:
    """A completer that offers the `names` that contain the typed text, ignoring case."""
    completer = QCompleter(list(names), parent)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    return completer


def slider(name: str, minimum: int, maximum: int) -> QSlider:
    """A short slider. Clicking it does not take the keyboard focus."""
    control = QSlider(Qt.Orientation.Horizontal)
    control.setRange(minimum, maximum)
    control.setAccessibleName(name)
    control.setFixedWidth(100)
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return control


def tool_button(
    text: str, tip: str = "", checkable: bool = False, flat: bool = True
) -> QToolButton:
    """A small button. Clicking it does not take the keyboard focus."""
    button = QToolButton(autoRaise=flat)
    button.setText(text)
    button.setToolTip(tip)
    button.setAccessibleName(tip or text)
    button.setCheckable(checkable)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def menu_button(text: str, tip: str, menu: QMenu) -> QToolButton:
    button = tool_button(f"{text} ", tip)  # the space keeps the arrow off the text
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    return button


def hbox(*items: LayoutItem, margins: _Margins = None, spacing: int = -1) -> QBoxLayout:
    """A layout of `items` from left to right. By default it takes its parent's spacing."""
    return _filled(QHBoxLayout(), items, margins, spacing)


def vbox(*items: LayoutItem, margins: _Margins = None, spacing: int = -1) -> QBoxLayout:
    """A layout of `items` from top to bottom."""
    return _filled(QVBoxLayout(), items, margins, spacing)


def _filled(
    box: QBoxLayout, items: Sequence[LayoutItem], margins: _Margins, spacing: int
) -> QBoxLayout:
    for each in items:
        item, stretch = each if isinstance(each, tuple) else (each, 0)
        if isinstance(item, QWidget):
            box.addWidget(item, stretch)
        elif isinstance(item, QLayout):
            box.addLayout(item, stretch)
        elif item is None:
            box.addStretch()
        else:
            box.addSpacing(item)
    box.setSpacing(spacing)
    if margins:
        box.setContentsMargins(*margins)
    return box


def side_by_side(*widgets: QWidget, stretch: int = 0) -> QWidget:
    row = QWidget()
    row.setLayout(hbox(*((widget, stretch) for widget in widgets), margins=(0, 0, 0, 0)))
    return row


class ElidedLabel(QLabel):
    """Grey text, right-aligned by default, that is cut short with an ellipsis to fit."""

    def __init__(self, side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignRight) -> None:
        super().__init__()
        self.setAlignment(side | Qt.AlignmentFlag.AlignVCenter)
        self.setProperty("quiet", True)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.setMinimumWidth(1)

    def sizeHint(self) -> QSize:
        return QSize(1, super().sizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


def swatch(colour: str, label: QLabel | None = None) -> QLabel:
    """A label with a small square of `colour`, for a legend. It reuses `label` if given."""
    square, label = QPixmap(12, 12), label or QLabel()
    square.fill(QColor(colour))
    label.setPixmap(square)
    return label


class Banner(QFrame):
    """A non-modal bar of messages that stay until they are dismissed."""

    dismissed = Signal()

    def __init__(self, button_text: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.label = plain_label()
        self.label.setWordWrap(True)
        self.button = QPushButton(button_text)
        self.button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.button.clicked.connect(self.dismiss)
        self.setLayout(hbox((self.label, 1), self.button, margins=(14, 6, 10, 6)))
        self.hide()

    def add(self, message: str) -> None:
        lines = self.label.text().splitlines()
        self.label.setText("\n".join(lines if message in lines else [*lines, message]))
        self.show()

    def dismiss(self) -> None:
        self.label.clear()
        self.hide()
        self.dismissed.emit()


class Offer(Banner):
    """A non-modal bar with a yes-or-no question."""

    def __init__(self, yes: str, parent: QWidget) -> None:
        super().__init__("Not Now", parent)
        self._answer: Callable[[bool], object] = lambda _: None
        self.yes = QPushButton(yes)
        self.yes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.insertWidget(1, self.yes)
        self.yes.clicked.connect(self._accept)
        self.dismissed.connect(lambda: self._answer(False))

    def make(self, question: str, answer: Callable[[bool], object]) -> None:
        """Show `question`. `answer` is later called with whether the user accepted."""
        self._answer = answer
        self.label.setText(question)
        self.show()

    def _accept(self) -> None:
        self.hide()
        self._answer(True)
