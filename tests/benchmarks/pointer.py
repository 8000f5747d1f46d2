"""Pointer events and waits in real time, for this commit and for the last release."""

import time

from PySide6.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

PRESS, MOVE, RELEASE = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonRelease,
)
_LEFT, _NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


def send(window, kind, place):
    """Use the left button at a `place` on the canvas."""
    position = window.canvas.canvas_to_view().map(place)
    button, held = _NONE if kind == MOVE else _LEFT, _NONE if kind == RELEASE else _LEFT
    event = QMouseEvent(kind, position, position, button, held, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(window.canvas.viewport(), event)


def drag(window, shares):
    """Drag through places that are given as shares of the canvas's width and height."""
    height, width = window.editor.layer.canvas
    places = [QPointF(across * width, down * height) for across, down in shares]
    send(window, PRESS, places[0])
    for place in places[1:]:
        pause(5)
        send(window, MOVE, place)
    send(window, RELEASE, places[-1])


def pause(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the window never got there"
        pause(5)


def take_brush(window):
    """The on brush, of whichever release the window is."""
    window.toolbox.set_tool(type(window.toolbox.tool).ON_BRUSH)
