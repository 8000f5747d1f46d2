"""Making a game character in the window: props, the rig, clips and their sheet."""

import json

import numpy as np
import pytest
from PySide6.QtWidgets import QToolBar, QToolButton

from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.export.dialog import ExportKind
from shapebm_app.ui.services.toolbox import Workspace
from tests.animation.creatures import HAND, hero, starting
from tests.rigging.measures import moving
from tests.ui.artwork import SHIFT, menu_command
from tests.ui.driver import RIGHT
from tests.ui.test_animation import choose_motion
from tests.ui.test_export import export


@pytest.fixture
def animator(open_window):
    return open_window(OpenedDocument(moving(moving(hero(), "idle", 3), "run", 4)))


def test_an_inked_sword_and_two_clips_become_one_sheet(open_window, tmp_path):
    user = open_window(OpenedDocument(starting("figures", "striding")))
    hand = user.editor.layer.figure.points[HAND]
    user.press("I")
    user.stroke(hand, hand - (20, 70), hand - (35, 150))
    for name in "Run", "Attack":
        choose_motion(user, name)
    timeline = user.window.timeline
    timeline.settings.frames.setValue(6)
    timeline.clips.item(1).setText("<b>slash")
    export(user, ExportKind.GRID, tmp_path / "hero", width=64)
    tags = json.loads((tmp_path / "hero.json").read_text())["meta"]["frameTags"]
    assert [(tag["name"], tag["to"]) for tag in tags] == [("run", 11), ("<b>slash", 17)]
    assert (tmp_path / "hero.tres").is_file()
    user.press(*["Ctrl+Z"] * 3)
    assert [timeline.clips.item(row).text() for row in range(timeline.clips.count())] == ["run"]


def test_one_clip_can_be_exported_alone(animator, tmp_path):
    def choose(dialog):
        dialog.clips.setCurrentText("idle")
        dialog.picture_width.setValue(32)
        dialog.accept()

    animator.answering(animator.window.commands.export.trigger, choose, tmp_path / "idle")
    animator.finish_tasks()
    assert json.loads((tmp_path / "idle.json").read_text())["animations"] == {"idle": list("012")}


def test_choosing_another_clip_plays_on(animator):
    animator.press("Shift+A", "Shift+P")
    animator.window.timeline.clips.setCurrentRow(0)
    assert len(animator.window.player.frames) == 3


def test_the_rig_tool_works_at_rest_and_never_changes_the_art(animator):
    user, editor, rest = animator, animator.editor, animator.shape
    user.press(">")
    assert not np.array_equal(user.shape, rest)
    user.press("Shift+G")
    editor.finish()
    figure = editor.layer.figure
    user.stroke(figure.joints[7], figure.points[7] + (6, -25))
    np.testing.assert_allclose(editor.layer.figure.points[7], figure.points[7] + (6, -25), atol=2)
    middle = figure.points[[1, 2]].mean(axis=0)
    user.click(middle)
    assert len(editor.layer.figure.joints) == len(figure.joints) + 1
    user.click(middle, button=RIGHT)
    assert editor.layer.figure.bones == figure.bones
    user.stroke(figure.joints[0], figure.points[0] + (20, -25), keys=SHIFT)
    assert len(editor.layer.figure.bones) == len(figure.bones) + 1
    user.click(figure.points[1] + (150, 60))
    assert [prop.trails for prop in editor.layer.rig.props] == [False, True]
    np.testing.assert_array_equal(user.shape, rest)
    assert all(clip.recipe for clip in editor.document.clips)


def test_a_lasso_makes_a_prop_trail(animator):
    neck = animator.editor.layer.figure.points[1]
    animator.press("L")
    animator.stroke(*(neck + np.array([(60, -20), (230, -20), (230, 130), (170, 130), (80, 45)])))
    menu_command(animator, "Attach and Trail")
    assert [prop.trails for prop in animator.editor.layer.rig.props] == [False, True]


def test_the_menu_shows_the_creature_in_each_motion(animator):
    menu = animator.window.animation.motion_menu
    menu.popup(animator.window.pos())
    (run,) = (action for action in menu.actions() if action.text() == "Run")
    seen = set()

    def has_moved():
        seen.add(bytes(run.icon().pixmap(56).toImage().constBits()))
        return len(seen) > 3

    animator.wait_until(has_moved)
    menu.hide()
    assert len(menu.actions()) == 9


def test_no_bar_of_draw_overflows_at_1200_pixels(animator):
    user, window = animator, animator.window
    window.resize(1200, 800)
    user.press("Shift+A", "L")
    user.stroke((100, 100), (400, 100), (400, 400))
    user.let_pass(0.1)
    assert not window.toolBarBreak(window.controls.workspace_bar)
    for bar in window.findChildren(QToolBar):
        assert not bar.findChild(QToolButton, "qt_toolbar_ext_button").isVisible(), (
            bar.windowTitle()
        )


def test_the_samplers_workings_show_only_in_inspect(animator):
    window = animator.window
    parts = window.status.sweep_rate, window.status.backend, window.status.model
    parts += window.commands.clamp_only, window.controls.temperature
    assert not any(each.isVisible() for each in parts)
    window.toolbox.set_workspace(Workspace.INSPECT)
    animator.let_pass(0.1)
    assert all(each.isVisible() for each in parts)
