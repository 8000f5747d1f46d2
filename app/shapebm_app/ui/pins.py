"""The column of pinned shapes."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QToolButton, QVBoxLayout, QWidget

from shapebm_app.editing.snapshot import Snapshot
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.labels import plain_label
from shapebm_app.ui.shape_card import ShapeCard
from shapebm_app.ui.toolbox import Toolbox

_WIDTH = 156


class PinCard(ShapeCard):
    def __init__(self, pin: Snapshot, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(toolbox, parent)
        self.pin = pin
        self.show_shape(pin.shape, pin.frame)
        self.setAccessibleName("Pinned shape")
        self.setToolTip("Return to this shape, with its sticks and paint")
        self.clicked.connect(partial(editor.restore, pin))
        self.remove = QToolButton(self)
        self.remove.setText("\u00d7")
        self.remove.setAccessibleName("Remove pin")
        self.remove.setToolTip("Remove this pin")
        self.remove.setAutoRaise(True)
        self.remove.clicked.connect(partial(editor.unpin, pin))
        corner = QVBoxLayout(self)
        corner.setContentsMargins(2, 2, 2, 2)
        corner.addWidget(self.remove, 0, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight)
        self.setFixedHeight(super().sizeHint().height())


class PinColumn(QScrollArea):
    """Hidden while there are no pins."""

    def __init__(self, editor: Editor, toolbox: Toolbox, parent: QWidget) -> None:
        super().__init__(parent)
        self.cards: list[PinCard] = []
        self._editor, self._toolbox = editor, toolbox
        self._content = QWidget(self)
        self._column = QVBoxLayout(self._content)
        self._column.addWidget(plain_label("Pinned"))
        self._column.addStretch()
        self.setWidget(self._content)
        self.setWidgetResizable(True)
        self.setFixedWidth(_WIDTH)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        editor.history_changed.connect(self._refresh)
        editor.document_replaced.connect(self._refresh)
        toolbox.changed.connect(self._content.update)
        self._refresh()

    def _refresh(self) -> None:
        pins = self._editor.document.pins
        self.setVisible(bool(pins))
        if pins == tuple(card.pin for card in self.cards):
            return
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = [PinCard(pin, self._editor, self._toolbox, self._content) for pin in pins]
        for row, card in enumerate(self.cards, start=1):
            self._column.insertWidget(row, card)
