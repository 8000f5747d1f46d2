"""Layers, the Move tool and the timeline, in the window."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt

from shapebm.editing import rig
from shapebm.editing.outlines import labels_of
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.export.dialog import ExportKind
from shapebm_app.ui.services.toolbox import Tool
from tests.figures import overlap
from tests.rigging.measures import all_frames
from tests.ui.artwork import BACK, menu_command, take_pose
from tests.ui.test_export import export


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
    assert (len(user.editor.document.keys), user.window.notices.label.text()) == (12, "")


def test_keys_are_added_posed_and_shown_as_onion_skins(user):
    take_pose(user, 1)
    user.press("Shift+K")
    first = user.editor.layer.figure
    user.drag(*user.on_canvas(first.joints[7], (130, 450), (110, 400)))
    user.press("Shift+K")
    second = user.editor.layer.figure
    assert [key.figure for key in user.editor.document.keys] == [first, second] != [first, first]
    user.window.timeline.settings.in_betweens.setValue(0)
    assert user.window.timeline.status.text() == "2 frames"
    user.finish_drawing()
    without = user.screen()
    user.press("Shift+O")
    x, y = user.on_canvas(first.joints[7])[0].toPoint().toTuple()
    assert (user.screen()[y, x] != without[y, x]).any()
    user.press("<")
    assert user.editor.layer.figure == first


def test_a_held_joint_reaches_the_pointer_and_is_joined_once_it_is_let_go(user, monkeypatch):
    take_pose(user, 1)
    editor, first = user.editor, user.editor.layer.figure
    monkeypatch.setattr(rig, "posed_silhouette", joined := Mock(wraps=rig.posed_silhouette))
    user.drag(*user.on_canvas(first.joints[7], (130, 450), (110, 400), (150, 420)), release=False)
    user.wait_until(lambda: np.allclose(editor.layer.figure.joints[7], (150, 420), atol=1))
    assert (editor.is_dragging, joined.call_count) == (True, 0)
    editor.finish()
    assert joined.call_count == 1
    assert editor.layer.rig.pose == editor.layer.figure != first


@pytest.mark.slow
def test_paint_and_transforms_after_the_keys_are_in_every_frame(illustrator):
    def frames():
        user.editor.finish()
        return [labels_of(each) for each in all_frames(user.editor.document, is_sketch=True)]

    user = illustrator
    choose_motion(user, "Walk")
    user.press("Shift+P", ">")
    user.stroke(BACK, (370, 90))
    painted = frames()
    assert all(each[70:130, 340:400].any() for each in painted)
    user.press(">", ">")
    assert user.shape[70:130, 340:400].any()
    assert overlap(user.shape, painted[3]) > 0.95
    user.press("Y")
    user.stroke((350, 230), (350, 200), (350, 190))
    assert overlap(frames()[7][:-40], painted[7][40:]) > 0.99


def test_keys_keep_their_creature_when_another_pose_is_started(user):
    take_pose(user, 1)
    first = user.shape
    user.press("Shift+K")
    take_pose(user, 2)
    assert overlap(user.shape, first) < 0.9
    user.press(">")
    assert overlap(user.shape, first) > 0.99


def test_pins_of_different_shapes_become_keys_that_keep_them(user):
    shapes = []
    for _ in range(2):
        user.press("S")
        shapes.append(user.shape)
        user.press("K")
    user.press("S")
    menu_command(user, "Keys from the Pins")
    for shape in shapes[::-1]:
        user.press(">")
        assert overlap(user.shape, shape) > 0.995


@pytest.mark.slow
def test_every_export_has_exactly_the_frames_of_the_timeline(galloping, tmp_path):
    for kind in ExportKind.GIF, ExportKind.WEBP, ExportKind.APNG:
        export(galloping, kind, tmp_path / kind.name, width=64)
        assert Image.open(tmp_path / f"{kind.name}{kind.suffix}").n_frames == 12
    export(galloping, ExportKind.STRIP, tmp_path / "strip", width=64)
    frames = json.loads((tmp_path / "strip.json").read_text())["frames"]
    assert [(frame["frame"]["y"], frame["duration"]) for frame in frames] == [(1, 50)] * 12
    (folder := tmp_path / "frames").mkdir()
    export(galloping, ExportKind.FRAMES, folder, width=64)
    assert len(list(folder.iterdir())) == 12


def test_a_click_selects_a_layer_and_a_drag_moves_only_that(illustrator):
    user = illustrator
    user.press("Ctrl+Shift+D", "Y")
    before = [layer.corners for layer in user.editor.document.layers]
    user.stroke((350, 230), (350, 300), (380, 350))
    user.click((350, 200))
    assert user.editor.document.active == 0
    after = [layer.corners for layer in user.editor.document.layers]
    np.testing.assert_allclose(np.subtract(after, before)[:, 0], [(0, 0), (30, 120)], atol=1e-6)
    user.stroke(after[0][1], after[0].mean(axis=0))
    np.testing.assert_allclose(
        np.ptp(user.editor.layer.corners, axis=0), np.ptp(after[0], axis=0) / 2, atol=0.1
    )


def test_layers_are_renamed_hidden_reordered_and_pasted(illustrator):
    user = illustrator
    rows = user.window.layer_panel.list
    user.press("Ctrl+C", "Ctrl+V")
    rows.item(0).setText("<b>foal")
    rows.item(1).setCheckState(Qt.CheckState.Unchecked)
    user.press("Ctrl+PgDown")
    described = [(layer.title, layer.is_visible) for layer in user.editor.document.layers]
    assert described == [("<b>foal", True), ("animal", False)]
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
        lambda: user.press("Shift+T"),
        lambda: user.press("Shift+A"),
    ]:
        change()
        user.let_pass(0.05)
        assert (corner() - before).manhattanLength() < 0.01


def test_the_tool_and_the_brush_size_are_remembered(open_window, animal):
    first = open_window(OpenedDocument(animal))
    first.press("]", "]", "T")
    diameter = first.window.toolbox.diameter
    first.window.close()
    toolbox = open_window(OpenedDocument(animal)).window.toolbox
    assert (toolbox.tool, toolbox.diameter) == (Tool.STICKS, diameter) != (Tool.STICKS, 44)
