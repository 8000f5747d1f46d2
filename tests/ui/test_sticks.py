from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from shapebm.editing.request import DEFAULT_REACH
from shapebm.rigging.figure import Figure
from shapebm_app.document.document import Document
from shapebm_app.document.edits import sticks
from shapebm_app.document.edits.edit import completed, set_values
from shapebm_app.document.layers.redraw import Solver
from shapebm_app.document.storage.files import OpenedDocument
from shapebm_app.ui.services.theme import LIGHT
from tests.ui.artwork import on_show, take_pose, vertices
from tests.ui.driver import RIGHT

SPINE = [(100, 220), (170, 130), (300, 270), (580, 270)]
LEGS = [(300, 270), (280, 520)], [(580, 270), (610, 520)]
FIGURE = reduce(lambda made, chain: made.with_path(chain, 1), [SPINE, *LEGS], Figure())


@pytest.fixture(scope="module")
def built(horses):
    """A document with a horse that was built on five lines."""
    blank = Document.blank(horses, "horses").updated(detail=False)
    return completed(sticks.draw(blank, "", FIGURE, DEFAULT_REACH), Solver(horses))


@pytest.fixture
def poser(open_window, built):
    user = open_window(OpenedDocument(built))
    user.press("Shift+Y")
    return user


def figure(user):
    return user.editor.layer.figure


def covers(user, place):
    return user.shape[int(place[1]), int(place[0])]


def test_clicks_make_connected_bones_and_the_shape_follows(user):
    user.press("T")
    for chain in SPINE, *LEGS:
        user.click(*chain, chain[-1])
    assert (len(figure(user).joints), len(figure(user).bones)) == (6, 5)
    assert not user.canvas.context.clicks
    assert all(covers(user, joint) for joint in figure(user).joints)
    assert not covers(user, (440, 480))
    assert not user.editor.layer.paint
    assert (user.screen() == QColor(LIGHT.stick).getRgb()[:3]).all(axis=2).any()


def test_a_chain_can_be_ended(illustrator):
    user = illustrator
    for ending in "Esc", "Return", "right-click", "B", "Ctrl+Z":
        user.press("T")
        user.click((220, 220), (320, 220), (420, 240))
        assert len(figure(user).bones) == 2
        user.click((600, 400), button=RIGHT) if ending == "right-click" else user.press(ending)
        before = figure(user)
        user.press("T")
        user.click((450, 260))
        assert figure(user) == before
        assert not user.editor.layer.paint
        user.press("Esc", "Shift+Del")


@pytest.mark.parametrize("reach", [DEFAULT_REACH, 1])
def test_a_joint_drags_the_shape_live_and_undoes_in_one_step(user, reach):
    take_pose(user, 1)
    user.window.toolbox.set_reach(reach)
    before = user.editor.layer
    (x, y), lifted = before.figure.joints[7], (110, 400)
    user.drag(*user.on_canvas((x, y), (130, 450), lifted), release=False)
    user.wait_until(lambda: figure(user).joint_near(lifted, 1) == 7)
    user.wait_updates(8)
    assert on_show(user)[[int(y), 400], [int(x), 112]].tolist() == [False, True]
    user.press("Ctrl+Z")
    assert user.editor.layer is before
    user.press("Ctrl+Shift+Z")
    assert figure(user).joint_near(lifted, 1) == 7
    assert (covers(user, (x, y)), covers(user, (112, 400))) == (False, True)
    hind = np.indices(before.canvas)[1] > 600
    is_kept = vertices(user.editor.layer, hind) == vertices(before, hind)
    assert is_kept == (reach < 1)


def test_sticks_rebuild_a_draft_but_change_any_other_shape_only_near_them(poser):
    front, draft = np.indices(poser.editor.layer.canvas)[1] < 330, poser.editor.layer
    poser.press("T")
    poser.click((580, 270), (740, 330), (740, 330))
    poser.editor.finish()
    assert vertices(poser.editor.layer, front) != vertices(draft, front)
    poser.press("Ctrl+Z", "I")
    poser.stroke((170, 130), (160, 40))
    inked = poser.editor.layer
    poser.press("T")
    poser.stroke((580, 270), (740, 330), (760, 420))
    assert covers(poser, (755, 400))
    assert vertices(poser.editor.layer, front) == vertices(inked, front)


def test_a_deleted_bone_takes_its_limb_along_unless_the_reach_is_plain_paint(illustrator):
    user, shape = illustrator, illustrator.editor.layer.shape
    user.press("T")
    for chain in [(230, 230), (450, 230)], [(230, 230), (175, 405)]:
        user.click(*chain, chain[-1])
    user.click((190, 357), button=RIGHT)
    assert (covers(user, (176, 400)), covers(user, (277, 400))) == (False, True)
    user.press("Ctrl+Z")
    user.window.toolbox.set_reach(0)
    user.click((190, 357), button=RIGHT)
    user.editor.finish()
    assert (len(figure(user).bones), user.editor.layer.shape) == (1, shape)


def test_a_limb_that_was_posed_off_the_canvas_comes_back_whole(poser):
    before = poser.editor.layer
    poser.press("Y")
    poser.stroke((400, 270), (600, 270))
    poser.press("Shift+Y")
    poser.stroke((810, 520), (960, 440))
    assert poser.editor.layer.corners[1, 0] > 960
    poser.stroke(figure(poser).joints[-1], (810, 520))
    np.testing.assert_allclose(poser.editor.layer.corners - (200, 0), before.corners, atol=6)


def test_a_bone_stretches_only_with_alt_and_the_canvas_grows_to_hold_it(poser):
    poser.drag(*poser.on_canvas((280, 520), (280, 850)))
    assert figure(poser).points[:, 1].max() < 521
    poser.drag(*poser.on_canvas((290, 520), (280, 850)), keys=Qt.KeyboardModifier.AltModifier)
    assert 840 < figure(poser).points[:, 1].max() < poser.editor.layer.canvas[0]


def test_a_freehand_line_becomes_a_few_bones_joined_to_the_figure(poser):
    poser.editor.apply(set_values, "", is_draft=False)
    poser.press("T")
    bent = [(450 + min(y - 270, 470 - y), y) for y in range(274, 470, 4)]
    poser.drag(*poser.on_canvas(*bent))
    assert len(figure(poser).bones) == 5 + 1 + 2
    assert len(figure(poser).bones_at(figure(poser).joint_near((454, 270), 1))) == 3
    poser.press("Ctrl+Z")
    assert len(figure(poser).bones) == 5


def test_a_stroke_from_a_joint_draws_and_control_moves_the_figure(poser):
    poser.editor.apply(set_values, "", is_draft=False)
    poser.press("T")
    poser.drag(*poser.on_canvas((580, 270), (700, 300)))
    before = figure(poser)
    assert len(before.bones_at(before.joint_near((580, 270), 1))) == 3
    poser.drag(*poser.on_canvas((400, 400), (300, 420)), keys=Qt.KeyboardModifier.ControlModifier)
    np.testing.assert_allclose(
        figure(poser).points, before.points + np.array([-100, 20]), atol=1e-6
    )


def test_bones_and_joints_can_be_deleted(poser):
    poser.click((290, 400), button=RIGHT)
    assert len(figure(poser).bones) == 4
    poser.click((170, 130))
    poser.press("Backspace")
    assert len(figure(poser).bones) == 2
    shape = poser.shape
    poser.press("Shift+Del")
    assert not figure(poser)
    np.testing.assert_array_equal(poser.shape, shape)
    poser.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert len(figure(poser).bones) == 5


def test_facing_the_other_way_mirrors_the_figure_and_lasts(poser):
    before = figure(poser).points
    poser.press("F")
    assert np.ptp(figure(poser).points[:, 0] + before[:, 0]) < 1e-6
    x, y = figure(poser).joints[-1]
    poser.drag(*poser.on_canvas((x, y), (x + 30, y)))
    poser.press("S")
    poser.editor.finish()
    assert poser.editor.layer.frame.mirrored


def test_a_starting_pose_and_the_papers_mode_are_undoable(user):
    commands = user.window.commands
    commands.poses.menu().actions()[1].trigger()
    assert commands.tools[user.window.toolbox.tool].text() == "Pose"
    commands.clamp_only.trigger()
    user.settle()
    assert user.sampling.conditioning.sticks is None
    user.press("Ctrl+Z")
    assert not commands.clamp_only.isChecked()
    assert user.sampling.conditioning.sticks is not None
    user.press("Ctrl+Z")
    assert not figure(user)


def test_the_poses_have_thumbnails_that_differ(user):
    menu = user.window.commands.poses.menu()
    menu.aboutToShow.emit()
    pictures = [action.icon().pixmap(56).toImage() for action in menu.actions()]
    assert len({bytes(each.constBits()) for each in pictures}) == len(pictures) == 5
    assert menu.actionGeometry(menu.actions()[0]).height() >= 56


def test_sticks_are_saved_and_still_guide_the_shape(poser, tmp_path):
    before = figure(poser)
    poser.window.files.save_to(tmp_path / "pose.shapebm")
    poser.window.files.new()
    poser.answering(poser.window.files.open, tmp_path / "pose.shapebm")
    poser.press("S")
    assert figure(poser) == before
    assert all(covers(poser, joint) for joint in before.joints)


def test_a_model_without_a_field_says_so_and_clamps(open_window, horses):
    blank = Document.blank(replace(horses, sticks=None), "horses")
    user = open_window(OpenedDocument(blank.updated(detail=False)))
    user.press("T")
    user.click((100, 100), (300, 400))
    user.settle()
    assert "--sticks-for" in user.window.notices.label.text()
    assert covers(user, (100, 100))
