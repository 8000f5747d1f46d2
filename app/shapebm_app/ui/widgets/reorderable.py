"""A list whose rows can be dragged into another order."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QListWidget, QWidget


class ReorderableList(QListWidget):
    reordered = Signal(int, int)  # a row's old index, and its new index

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.model().rowsMoved.connect(self._report)

    def edit_current(self) -> None:
        """Let the user type in the current row. Qt would warn if they already are."""
        if self.state() != QListWidget.State.EditingState:
            self.editItem(self.currentItem())

    def _report(self, _parent: object, start: int, _end: int, _to: object, row: int) -> None:
        place = row - 1 if row > start else row  # Qt counts the row that is being moved
        # Deferred, since a slot may refill the list in the middle of the drop.
        QTimer.singleShot(0, self, lambda: self.reordered.emit(start, place))
