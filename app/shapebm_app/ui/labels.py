"""Small text widgets: the banner for hints and notices, and the caption under the canvas."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QPixmap
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget

from shapebm_app.ui.toolbox import Toolbox


def plain_label(text: str = "", quiet: bool = False) -> QLabel:
    """A label that never reads its text as markup, as it may hold the names of files."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("quiet", quiet)
    return label


class Banner(QFrame):
    """Messages that stay until they are dismissed, without blocking anything."""

    dismissed = Signal()

    def __init__(self, button_text: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.label = plain_label()
        self.label.setWordWrap(True)
        self.button = QPushButton(button_text)
        self.button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.button.clicked.connect(self.dismiss)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(14, 6, 10, 6)
        layout.addWidget(self.label, stretch=1)
        layout.addWidget(self.button)
        self.hide()

    def add(self, message: str) -> None:
        lines = self.label.text().splitlines()
        self.label.setText("\n".join(lines if message in lines else [*lines, message]))
        self.show()

    def dismiss(self) -> None:
        self.label.clear()
        self.hide()
        self.dismissed.emit()


class Caption(QWidget):
    """Says what the view shows, and what the colours of the paint mean."""

    def __init__(self, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self._toolbox = toolbox
        self._meaning = plain_label(quiet=True)
        self._meaning.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._swatches = QLabel(), QLabel()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 7, 4, 7)
        layout.addWidget(plain_label("Alternatives: click one to adopt it"))
        layout.addSpacing(24)
        self._meaning.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout.addWidget(self._meaning, stretch=1)
        layout.addSpacing(16)
        for swatch, name in zip(self._swatches, ("Held on", "Held off"), strict=True):
            layout.addWidget(swatch)
            layout.addWidget(plain_label(name, quiet=True))
            layout.addSpacing(8)
        toolbox.changed.connect(self._refresh)

    def _refresh(self) -> None:
        theme = self._toolbox.theme
        self._meaning.setText(self._toolbox.view.meaning)
        for swatch, colour in zip(self._swatches, (theme.on, theme.off), strict=True):
            square = QPixmap(12, 12)
            square.fill(QColor(colour))
            swatch.setPixmap(square)
