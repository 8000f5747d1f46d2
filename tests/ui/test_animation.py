"""Layers, the Move tool and the timeline, in the window."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt

from shapebm_app.document import posing
from shapebm_app.document.rendering import corners_of
from shapebm_app.document.tools import Tool
from shapebm_app.ui.export.dialog import ExportKind
from tests.ui.test_export import export, take_pose


def choose_motion(user, name):
    menu = user.window.animation.motion_menu
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == name).trigger()


@pytest.fixture
def galloping(user):
    take_pose(user, 1)
    choose_motion(user, "Gallop")
    return user


def test_a_motion_plays_until_the_canvas_is_touched(galloping):
    user, player = galloping, galloping.window.player
    assert user.window.timeline.isVisible()
    assert user.window.timeline.keys.count() == len(player.frames) == 12
    first, place = user.screen(), player.place
    user.wait_until(
        lambda: player.is_finished and player.place != place and (user.screen() != first).any()
    )
    user.click((20, 20))
    assert not player.frames
    user.press("Esc", "Ctrl+Z")
    assert user.window.timeline.keys.count() == 0


def test_a_sampled_shape_without_sticks_walks(user):
    choose_motion(user, "Walk")
    assert (len(user.editor.layer.keys), user.window.notices.label.text()) == (12, "")


def test_keys_are_added_posed_and_shown_as_onion_skins(user):
    take_pose(user, 1)
    user.press("Shift+K")
    first = user.editor.layer.figure
    user.drag(*user.on_canvas(first.joints[7], (130, 450), (110, 400)))
    user.press("Shift+K")
    second = user.editor.layer.figure
    assert [key.figure for key in user.editor.layer.keys] == [first, second] != [first, first]
    user.window.timeline.in_betweens.setValue(0)
    assert user.window.timeline.status.text() == "2 frames"
    user.finish_drawing()
    without = user.screen()
    user.press("Shift+O")
    x, y = user.on_canvas(first.joints[7])[0].toPoint().toTuple()
    assert (user.screen()[y, x] != without[y, x]).any()
    user.press("<")
    assert user.editor.layer.figure == first


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_held_joint_reaches_the_pointer_and_then_the_sampler(user, is_frozen):
    take_pose(user, 1)
    editor, hoof = user.editor, user.editor.layer.figure.joints[7]
    if is_frozen:
        user.window.commands.freeze.trigger()
    user.drag(*user.on_canvas(hoof, (130, 450), (110, 400), (150, 420)), release=False)
    user.wait_until(lambda: np.allclose(editor.layer.figure.joints[7], (150, 420), atol=1))
    user.wait_until(lambda: editor.last_update.request == editor.newest_request)
    assert editor.drawing.in_stroke


def test_a_frozen_shape_is_settled_once_for_a_whole_drag(user, monkeypatch):
    take_pose(user, 1)
    user.window.commands.freeze.trigger()
    first = user.editor.layer.figure
    monkeypatch.setattr(posing, "settled", settled := Mock(wraps=posing.settled))
    user.drag(*user.on_canvas(first.joints[7], (130, 450), (110, 400)))
    assert settled.call_count == 1
    assert user.editor.layer.base.pose == user.editor.layer.figure != first


@pytest.mark.slow
def test_every_export_has_exactly_the_frames_of_the_timeline(galloping, tmp_path):
    for kind in ExportKind.GIF, ExportKind.WEBP, ExportKind.APNG:
        export(galloping, kind, tmp_path / kind.name, width=64)
        assert Image.open(tmp_path / f"{kind.name}{kind.suffix}").n_frames == 12
    export(galloping, ExportKind.STRIP, tmp_path / "strip", width=64)
    frames = json.loads((tmp_path / "strip.json").read_text())["frames"]
    assert [(frame["frame"]["y"], frame["duration"]) for frame in frames] == [(0, 50)] * 12
    (folder := tmp_path / "frames").mkdir()
    export(galloping, ExportKind.FRAMES, folder, width=64)
    assert len(list(folder.iterdir())) == 12


def test_a_click_selects_a_layer_and_a_drag_moves_only_that(user):
    take_pose(user, 1)
    user.press("Ctrl+Shift+D", "Y")
    before = [corners_of(layer) for layer in user.editor.document.layers]
    user.drag(*user.on_canvas((520, 370), (520, 500), (620, 570)))
    user.click((480, 330))
    assert user.editor.document.active == 0
    after = [corners_of(layer) for layer in user.editor.document.layers]
    np.testing.assert_allclose(np.subtract(after, before)[:, 0], [(0, 0), (100, 200)], atol=12)
    user.drag(*user.on_canvas(after[0][1], after[0].mean(axis=0)))
    np.testing.assert_allclose(
        np.ptp(corners_of(user.editor.layer), axis=0), np.ptp(after[0], axis=0) / 2, atol=8
    )


def test_layers_are_renamed_hidden_reordered_and_pasted(user):
    rows = user.window.layer_panel.list
    user.press("Ctrl+C", "Ctrl+V")
    rows.item(0).setText("<b>foal")
    rows.item(1).setCheckState(Qt.CheckState.Unchecked)
    user.press("Ctrl+PgDown")
    described = [(layer.title, layer.is_visible) for layer in user.editor.document.layers]
    assert described == [("<b>foal", True), ("horses", False)]
    user.press("Ctrl+Del", "Ctrl+Del")
    assert "at least one layer" in user.window.notices.label.text()


def test_the_canvas_holds_still_under_the_pen(user):
    def corner():
        return user.canvas.viewport().mapToGlobal(
            user.canvas.canvas_to_view().map(QPointF(500, 400))
        )

    user.window.hint.dismiss()
    user.settle()
    before = corner()
    for change in [
        lambda: user.press("K"),
        lambda: user.window.notices.add("Something happened."),
        lambda: user.press("Z"),
        lambda: user.press("Shift+A"),
    ]:
        change()
        user.let_pass(0.05)
        assert (corner() - before).manhattanLength() < 0.01


def test_the_tool_and_the_brush_size_are_remembered(open_window):
    first = open_window()
    first.press("]", "]", "T")
    diameter = first.window.toolbox.diameter
    first.window.close()
    toolbox = open_window().window.toolbox
    assert (toolbox.tool, toolbox.diameter) == (Tool.STICKS, diameter) != (Tool.STICKS, 44)
