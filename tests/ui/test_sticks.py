from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from shapebm.segments import pixel_indices
from shapebm_app.document.document import Document
from shapebm_app.document.storage.files import OpenedDocument, new_document
from shapebm_app.ui.services.theme import LIGHT
from tests.ui.driver import RIGHT

SPINE = [(100, 220), (170, 130), (300, 270), (580, 270)]
LEGS = [(300, 270), (280, 520)], [(580, 270), (610, 520)]


@pytest.fixture
def poser(user):
    """A window in which a horse of five lines has been clicked out."""
    user.press("T")
    for chain in SPINE, *LEGS:
        user.click(*chain, chain[-1])
    return user


def figure(user):
    return user.editor.layer.figure


def covers(user, place):
    on_grid = user.editor.layer.frame.to_grid(np.array(place, float), (32, 32))
    return user.shape[pixel_indices(on_grid, (32, 32))]


def test_clicks_make_connected_bones_and_the_shape_follows(poser):
    assert (len(figure(poser).joints), len(figure(poser).bones)) == (6, 5)
    assert poser.canvas.pen.open_end is None
    poser.settle()
    assert all(covers(poser, joint) for joint in figure(poser).joints)
    assert not covers(poser, (440, 480))
    assert not poser.editor.layer.has_paint
    assert (poser.screen() == QColor(LIGHT.stick).getRgb()[:3]).all(axis=2).any()


@pytest.mark.parametrize("ending", ["Esc", "Return", "right-click", "B", "Ctrl+Z"])
def test_a_chain_can_be_ended(user, ending):
    user.press("T")
    user.click((100, 100), (200, 100), (300, 200))
    user.click((500, 500), button=RIGHT) if ending == "right-click" else user.press(ending)
    before = figure(user)
    user.press("T")
    user.click((400, 400))
    assert figure(user) == before
    assert not user.editor.layer.has_paint


def test_a_joint_drags_the_shape_live_and_undoes_in_one_step(user):
    user.window.commands.poses.menu().actions()[1].trigger()
    user.settle()
    before, frame, shape = figure(user), user.editor.layer.frame, user.shape
    hoof, lifted = before.joints[7], (110, 400)
    user.drag(*user.on_canvas(hoof, (130, 450), lifted), release=False)
    user.wait_updates(8)
    assert (covers(user, hoof), covers(user, lifted)) == (False, True)
    user.press("Ctrl+Z")
    assert (figure(user), user.editor.layer.frame) == (before, frame)
    np.testing.assert_array_equal(user.shape, shape)
    user.press("Ctrl+Shift+Z")
    assert figure(user).joint_near(lifted, 1) == 7


def test_a_bone_stretches_only_with_alt_and_stops_at_the_edge_of_the_canvas(poser):
    poser.drag(*poser.on_canvas((280, 520), (280, 850)))
    assert figure(poser).points[:, 1].max() < 521
    poser.drag(*poser.on_canvas((290, 520), (280, 850)), keys=Qt.KeyboardModifier.AltModifier)
    assert figure(poser).points[:, 1].max() == 760


def test_a_freehand_line_becomes_a_few_bones_joined_to_the_figure(poser):
    bent = [(450 + min(y - 270, 470 - y), y) for y in range(274, 470, 4)]
    poser.drag(*poser.on_canvas(*bent))
    assert len(figure(poser).bones) == 5 + 1 + 2
    assert len(figure(poser).bones_at(figure(poser).joint_near((454, 270), 1))) == 3
    poser.press("Ctrl+Z")
    assert len(figure(poser).bones) == 5


def test_shift_draws_from_a_joint_and_control_moves_the_figure(poser):
    poser.drag(*poser.on_canvas((580, 270), (700, 300)), keys=Qt.KeyboardModifier.ShiftModifier)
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
    poser.press("Shift+Del")
    assert not figure(poser)
    assert poser.editor.layer.frame == new_document().document.layer.frame
    poser.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert len(figure(poser).bones) == 5


def test_facing_the_other_way_mirrors_the_figure_and_lasts(poser):
    before = figure(poser).points
    poser.press("F")
    assert np.ptp(figure(poser).points[:, 0] + before[:, 0]) < 1e-6
    x, y = figure(poser).joints[-1]
    poser.drag(*poser.on_canvas((x, y), (x + 30, y)))
    assert poser.editor.layer.frame.mirrored


def test_a_starting_pose_and_the_papers_mode_are_undoable(user):
    commands = user.window.commands
    commands.poses.menu().actions()[1].trigger()
    assert commands.tools[user.window.toolbox.tool].text() == "Sticks"
    commands.clamp_only.trigger()
    assert user.editor.drawing.conditioning().sticks is None
    user.press("Ctrl+Z")
    assert not commands.clamp_only.isChecked()
    assert user.editor.drawing.conditioning().sticks is not None
    user.press("Ctrl+Z")
    assert not figure(user)


def test_sticks_are_saved_and_still_guide_the_shape(poser, tmp_path):
    poser.settle()
    before = figure(poser)
    poser.window.files.save_to(tmp_path / "pose.shapebm")
    poser.window.files.new()
    poser.answering(poser.window.files.open, tmp_path / "pose.shapebm")
    poser.press("S")
    poser.settle()
    assert figure(poser) == before
    assert all(covers(poser, joint) for joint in before.joints)


def test_a_model_without_a_field_says_so_and_clamps(open_window, horses):
    user = open_window(OpenedDocument(Document.blank(replace(horses, sticks=None), "horses")))
    user.press("T")
    user.click((100, 100), (300, 400))
    user.settle()
    assert "--sticks-for" in user.window.notices.label.text()
    assert covers(user, (100, 100))
