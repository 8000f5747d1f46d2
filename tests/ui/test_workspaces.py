from itertools import product

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDockWidget, QToolBar, QToolButton

from shapebm.training.runs.checkpoint import CurvePoint
from shapebm_app.ui.services.theme import LIGHT
from shapebm_app.ui.services.toolbox import Tool, Workspace
from shapebm_app.ui.training.curves import CurvePlots, RunCurve
from tests.figures import blobs
from tests.ui.driver import pause


def on_show(window):
    """The names on the buttons of its bars, and those of its panels."""
    bars = [bar for bar in window.findChildren(QToolBar) if bar.isVisible()]
    buttons = [each for bar in bars for each in bar.findChildren(QToolButton) if each.isVisible()]
    docks = [dock for dock in window.findChildren(QDockWidget) if dock.isVisible()]
    return {each.text() for each in buttons} | {dock.windowTitle() for dock in docks}


def test_each_workspace_shows_all_its_own_tools_on_a_small_screen(user):
    own = {
        "1": {"Ink", "Export"},
        "2": {"Folder of Photos"},
        "3": {"Training", "Again"},
        "4": {"Inspector", "Half-Sweep"},
    }
    for size, key in product([(860, 690), (1100, 690), (1366, 690)], "234321"):
        user.window.resize(*size)
        user.press(f"Ctrl+{key}")
        pause(20)
        shown = on_show(user.window)
        assert shown & set.union(*own.values()) == own[key]
        assert {each.title for each in Workspace} <= shown
        assert user.window.size().toTuple() == size
        assert user.window.controls.reach.isVisible()
        overflows = user.window.findChildren(QToolButton, "qt_toolbar_ext_button")
        assert not any(button.isVisible() for button in overflows)
    user.press("Ctrl+4")
    user.window.inspecting.dock.side_by_side.click()
    pause(20)
    for pane in user.window.inspecting.dock.panes:
        assert pane.width() >= max(
            pane.minimumSizeHint().width(), pane.tabs.tabBar().sizeHint().width()
        )
    user.press("Ctrl+I", "I")
    assert (user.window.toolbox.workspace, user.window.toolbox.tool) == (
        Workspace.DRAW,
        Tool.INK_PEN,
    )


def test_the_status_bar_explains_the_tool(user):
    tip = user.window.status.tip
    user.press("B")
    assert tip.text() == "Paint what must be part of the shape"
    user.press("L")
    assert tip.text().startswith("Drag to select")
    assert tip.fontMetrics().horizontalAdvance(tip.text()) < tip.width()


def test_the_workspace_follows_what_is_opened(user, tmp_path):
    Image.fromarray(255 * blobs(1)[0]).save(tmp_path / "mask.png")
    user.press("Shift+A")
    assert user.window.timeline.isVisible()
    user.window.repair.open(tmp_path / "mask.png")
    assert user.window.toolbox.workspace is Workspace.ANNOTATE
    assert user.window.alternatives.isVisible()
    user.press("F1")
    assert all(each.title in user.window.hint.label.text() for each in Workspace)
    user.press("Ctrl+N")
    assert user.window.toolbox.workspace is Workspace.DRAW
    user.press("Ctrl+2")
    user.window.files.use_model("people")
    assert user.window.toolbox.workspace is Workspace.ANNOTATE


@pytest.mark.parametrize(
    ("words", "tool"), [("smooth", Tool.SMOOTH), ("ERAS ink", Tool.INK_ERASER)]
)
def test_the_search_finds_a_command_and_carries_it_out(user, words, tool):
    def search(dialog):
        assert dialog.list.topLevelItemCount() > 100
        QTest.keyClicks(dialog.words, words)
        QTest.keyClick(dialog.words, Qt.Key.Key_Return)

    user.answering(lambda: user.press("Ctrl+F"), search)
    assert user.window.toolbox.tool is tool


def test_small_masks_keep_their_own_grid(user, tmp_path):
    np.save(tmp_path / "small.npy", blobs(12, (28, 28)))
    training = user.window.training
    training.preview_masks([tmp_path / "small.npy"])
    user.wait_until(training.preview.train.isEnabled)
    np.testing.assert_array_equal(
        training.preview.sheet.imported.shapes.shapes, blobs(12, (28, 28))
    )


def test_a_curve_gives_its_value_under_the_pointer(qtbot):
    qtbot.addWidget(plots := CurvePlots())
    points = [
        CurvePoint(updates, 1, error, None, None, 0) for updates, error in [(0, 0.3), (100, 0.125)]
    ]
    plots.show_curves([RunCurve(points, "#123456", True, 100)], LIGHT)
    plots.show()
    pause(20)
    place = plots.plots["reconstruction_error"].vb.mapViewToScene(QPointF(90, 20))
    assert "12.50 at 100 updates" in plots.values_at(place)
