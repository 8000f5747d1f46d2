"""What holds of the window as a whole: the random walk, the keyboard, and the layout."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QPushButton, QToolButton

from shapebm.canvas.frame import ON
from shapebm_app.ui.services.settings import Settings, settings_path
from tests.ui import audits
from tests.ui.walk.monitoring import threads_and_children
from tests.ui.walk.runner import Walk


@pytest.mark.slow
@pytest.mark.usefixtures("open_window")
def test_a_random_walk_raises_nothing_and_leaks_nothing(tmp_path):
    before, walk = threads_and_children(), Walk(tmp_path, seed=0)
    walk.take(range(60))
    assert not walk.problems
    assert walk.compared > 0
    assert threads_and_children() <= before


def test_the_audits_find_markup_and_a_button_beyond_the_keyboard(user):
    assert not audits.read_as_markup() + audits.beyond_the_keyboard(user.window)
    QLabel(audits.MARKUP, user.window)
    QPushButton(user.window, focusPolicy=Qt.FocusPolicy.NoFocus, toolTip="Lost").show()
    assert audits.read_as_markup() == [audits.MARKUP]
    assert audits.beyond_the_keyboard(user.window) == ["QPushButton Lost"]


def test_the_keyboard_paints_a_stroke_that_one_undo_takes_back(user):
    user.press("B", "Shift+Up")
    assert not user.editor.layer.paint
    held = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    for _ in range(12):
        QTest.keyPress(user.canvas, Qt.Key.Key_Right, held)
    QTest.keyRelease(user.canvas, Qt.Key.Key_Control)
    rows, columns = np.nonzero(user.paint == ON)
    assert np.ptp(columns) > 2 * np.ptp(rows)
    user.press("Ctrl+Z")
    assert not user.editor.layer.paint


def test_the_layout_is_remembered(open_window):
    first = open_window()
    first.window.training.show_panel()
    first.window.resize(1200, 720)
    assert first.window.close()
    second = open_window(size=None)
    second.wait_until(lambda: second.window.training.panel.isVisible())
    assert second.window.height() == 720


def test_settings_of_format_1_open():
    settings_path().parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored" / "settings-1.json", settings_path())
    assert Settings.load() == Settings(theme="dark", show_hint=False, folder="masks")


@pytest.mark.slow
def test_long_notices_in_a_low_window_do_not_squeeze_the_layers_buttons(user):
    window = user.window
    window.commands.pin.trigger()
    window.notices.add("A long notice. " * 200)
    window.resize(600, 300)
    user.let_pass(0.1)
    buttons = [each for each in window.layer_panel.findChildren(QToolButton) if each.isVisible()]
    assert buttons
    assert all(button.height() >= button.iconSize().height() for button in buttons)
