"""Moving and clicking the canvas's pointer with the keyboard."""

from PySide6.QtCore import QCoreApplication, QEvent, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

ARROWS = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}
_STEP = 8  # screen pixels
_LEFT, _NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
_Keys = Qt.KeyboardModifier


class KeyPointer:
    """A pointer for the keyboard. With Shift, arrows move it, Ctrl drags and Return clicks."""

    def __init__(self, surface: QWidget) -> None:
        self._surface, self._position, self._is_down = surface, QPointF(), False

    def take(self, event: QKeyEvent, position: QPointF | None) -> bool:
        """Handle a key, given the pointer's last `position`. Returns whether the key was used."""
        key = Qt.Key(event.key())
        is_click = key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if not (event.modifiers() & _Keys.ShiftModifier and (is_click or key in ARROWS)):
            return False
        room = self._surface.rect().toRectF()
        self._position = room.center() if position is None else position
        self._set_down(is_click or bool(event.modifiers() & _Keys.ControlModifier))
        if is_click:
            self.lift()
        elif room.contains(moved := self._position + ARROWS[key] * _STEP):
            self._position = moved
            self._send(QEvent.Type.MouseMove, _NO_BUTTON)
        return True

    def lift(self) -> None:
        self._set_down(False)

    def _set_down(self, down: bool) -> None:
        if down != self._is_down:
            self._is_down = down
            kind = QEvent.Type.MouseButtonPress if down else QEvent.Type.MouseButtonRelease
            self._send(kind, _LEFT)

    def _send(self, kind: QEvent.Type, button: Qt.MouseButton) -> None:
        where = self._position, self._surface.mapToGlobal(self._position)
        held = _LEFT if self._is_down else _NO_BUTTON
        event = QMouseEvent(kind, *where, button, held, _Keys.NoModifier)
        QCoreApplication.sendEvent(self._surface, event)
