"""Trackpads and shortcuts, with events made as Qt's macOS plug-in makes them."""

from collections import Counter
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QKeySequence, QNativeGestureEvent, QPointingDevice, QWheelEvent
from PySide6.QtWidgets import QApplication

from shapebm_app.ui.widgets import actions
from tests.ui.driver import NO_BUTTON, NO_KEYS

Phase, Native = Qt.ScrollPhase, Qt.NativeGestureType
POINTER = QPointF(200, 150)
# In Qt's names, where Ctrl is Command and Meta is Control.
RESERVED = """
    Ctrl+M Ctrl+Alt+M Ctrl+H Ctrl+Alt+H Ctrl+W Ctrl+Alt+W Ctrl+, Ctrl+` Ctrl+Shift+` Ctrl+Tab
    Ctrl+Shift+Tab Ctrl+Space Ctrl+Alt+Space Ctrl+Alt+Esc Ctrl+Alt+D Ctrl+Shift+Q Ctrl+Shift+3
    Ctrl+Shift+4 Ctrl+Shift+5 Ctrl+Shift+6 Ctrl+Alt+8 Ctrl+Alt+= Ctrl+Alt+- Ctrl+F5 F11 F12
    Meta+Space Meta+Ctrl+Space Meta+Ctrl+Q Meta+Ctrl+F Meta+Ctrl+D Meta+Up Meta+Down Meta+Left
    Meta+Right
"""


def scroll(user, pixels, phase, keys=NO_KEYS, angle=None):
    viewport = user.canvas.viewport()
    where = POINTER, viewport.mapToGlobal(POINTER)
    event = QWheelEvent(*where, pixels, angle or 2 * pixels, NO_BUTTON, keys, phase, False)
    QApplication.sendEvent(viewport, event)


def gesture(user, kind, value):
    viewport = user.canvas.viewport()
    in_window, on_screen = viewport.mapTo(user.window, POINTER), viewport.mapToGlobal(POINTER)
    device = QPointingDevice.primaryPointingDevice()
    event = QNativeGestureEvent(kind, device, 2, in_window, in_window, on_screen, value, QPointF())
    QApplication.sendEvent(viewport, event)


def assert_zooms(user, act, factor):
    scale, place = user.canvas.canvas_to_view().m11(), user.canvas.to_canvas(POINTER)
    act()
    assert user.canvas.canvas_to_view().m11() == pytest.approx(scale * factor)
    assert user.canvas.to_canvas(POINTER) == pytest.approx(place)


def shortcuts_of(user):
    return [keys for action in user.window.findChildren(QAction) for keys in action.shortcuts()]


def test_two_fingers_pan_and_the_picture_glides_on(open_window):
    user = open_window()
    before = user.on_canvas((0, 0), (100, 100))
    scroll(user, QPoint(), Phase.ScrollBegin)
    scroll(user, QPoint(30, -20), Phase.ScrollUpdate)
    scroll(user, QPoint(5, -2), Phase.ScrollMomentum)
    scroll(user, QPoint(), Phase.ScrollEnd)
    for old, new in zip(before, user.on_canvas((0, 0), (100, 100)), strict=True):
        assert (new - old).toTuple() == pytest.approx((35, -22))


def test_a_pinch_a_wheel_and_two_fingers_with_command_zoom_at_the_pointer(open_window):
    user, command = open_window(), Qt.KeyboardModifier.ControlModifier
    assert_zooms(user, lambda: gesture(user, Native.ZoomNativeGesture, 0.2), 1.2)
    assert_zooms(user, lambda: gesture(user, Native.ZoomNativeGesture, -0.1), 0.9)
    assert_zooms(user, lambda: gesture(user, Native.RotateNativeGesture, 15), 1)
    notch = QPoint(0, 120)
    assert_zooms(user, lambda: scroll(user, QPoint(0, 2), Phase.NoScrollPhase, angle=notch), 1.25)
    assert_zooms(user, lambda: scroll(user, QPoint(0, 60), Phase.ScrollUpdate, command), 1.25)


def test_no_shortcut_on_macos_is_the_systems(open_window, monkeypatch):
    monkeypatch.setattr(actions, "sys", SimpleNamespace(platform="darwin"))
    shortcuts = shortcuts_of(open_window())
    assert [keys for keys in RESERVED.split() if QKeySequence(keys) in shortcuts] == []
    assert QKeySequence("Ctrl+Alt+O") in shortcuts


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_no_two_commands_share_a_shortcut(open_window, monkeypatch, platform):
    monkeypatch.setattr(actions, "sys", SimpleNamespace(platform=platform))
    uses = Counter(keys.toString() for keys in shortcuts_of(open_window()))
    assert [keys for keys, count in uses.items() if count > 1] == []
