"""An edit in which the model draws changes only what the user touched."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest

from shapebm.canvas.frame import FREE, OFF, ON
from shapebm.editing.request import DEFAULT_REACH
from shapebm_app.document.storage.files import OpenedDocument, open_document
from shapebm_app.ui.services.toolbox import Workspace
from tests.ui.artwork import (
    HEAD,
    distances_from,
    inside,
    longer_side,
    on_show,
    raise_the_back,
    select,
    take_pose,
    vertices,
)
from tests.ui.driver import LEFT, NO_BUTTON, RIGHT, send_mouse

NECK_AND_HEAD = [(20, 20), (250, 20), (250, 230), (20, 230)]


def beyond_reach(user, before):
    """The pixels that the paint so far may not change in the shape `before`."""
    return distances_from(user.paint != FREE) > DEFAULT_REACH * longer_side(before) + 1


def build_on_sticks(user):
    user.press("T")
    user.stroke((130, 260), (220, 150), (330, 300), (700, 300))
    user.stroke((370, 300), (350, 450), (340, 620))
    user.stroke((650, 300), (690, 450), (680, 620))


def pose(user):
    take_pose(user, 1)
    user.stroke(user.editor.layer.figure.joints[7], (130, 450), (110, 400))


@pytest.mark.parametrize(
    ("fixture", "prepare"),
    [("user", None), ("user", build_on_sticks), ("user", pose), ("illustrator", None)],
    ids=["sampled", "built on sticks", "posed", "imported"],
)
def test_a_stroke_changes_any_shape_only_within_its_reach(request, fixture, prepare):
    user = request.getfixturevalue(fixture)
    if prepare:
        prepare(user)
    user.press("Ctrl+D", "B")
    before, layer = user.shape, user.editor.layer
    raise_the_back(user)
    after, far, painted = user.shape, beyond_reach(user, before), user.paint == ON
    assert after[painted].mean() > 0.99
    assert (after != before)[distances_from(painted) > 3].sum() > 50, "the model's share"
    assert vertices(user.editor.layer, far) == vertices(layer, far) != set()
    np.testing.assert_array_equal(after[far], before[far])
    user.press("Ctrl+Z")
    assert (user.editor.layer.shape, user.editor.layer.paint) == (layer.shape, layer.paint)


def test_a_stroke_streams_is_stored_when_it_ends_and_then_never_changes(illustrator):
    user, editor = illustrator, illustrator.editor
    stored, before = editor.layer, on_show(user)
    x, y = raise_the_back(user, release=False)
    user.settle()
    streamed = on_show(user)
    assert streamed[y, x]
    assert editor.layer is stored

    position = user.on_canvas((x, y))[0]
    send_mouse(user.canvas.viewport(), QEvent.Type.MouseButtonRelease, position, LEFT, NO_BUTTON)
    editor.finish()
    far, shape, shown = beyond_reach(user, before), editor.layer.shape, on_show(user)
    assert shape is not stored.shape
    assert (streamed != before)[far].sum() < 0.001 * before.sum()
    user.wait_updates(10)
    user.press("Ctrl+4", ".", "P", "1", "Ctrl+1", "=", "Ctrl+D", "T", "Y", "B")
    user.finish_drawing()
    assert editor.layer.shape is shape
    np.testing.assert_array_equal(on_show(user), shown)


def test_escape_drops_a_stroke_and_its_preview(illustrator):
    user, before = illustrator, on_show(illustrator)
    raise_the_back(user, release=False)
    user.settle()
    QTest.keyClick(user.canvas, Qt.Key.Key_Escape)
    np.testing.assert_array_equal(on_show(user), before)
    assert (user.editor.is_editing, user.editor.history.undo_name) == (False, None)


def test_the_reach_slider_runs_from_plain_paint_to_the_whole_shape(illustrator):
    user, slider, before = illustrator, illustrator.window.controls.reach, illustrator.shape
    QTest.keyClick(slider, Qt.Key.Key_Home)
    raise_the_back(user)
    assert (user.shape != (before | (user.paint == ON))).sum() < 20
    assert user.alternatives() == []

    user.window.services.alternatives.set_wanted(False)
    user.press("Ctrl+Z")
    QTest.keyClick(slider, Qt.Key.Key_End)
    x, y = raise_the_back(user)
    assert user.shape[y, x]
    assert (user.shape != before)[beyond_reach(user, before)].sum() > 500


def test_inspect_has_the_whole_reach_and_draw_keeps_its_own(user):
    toolbox = user.window.toolbox
    user.press("-")
    toolbox.set_workspace(Workspace.INSPECT)
    assert toolbox.reach == 1
    toolbox.set_workspace(Workspace.DRAW)
    assert toolbox.reach == pytest.approx(DEFAULT_REACH - 0.05)


def test_earlier_paint_stays_in_force_until_it_is_freed(illustrator):
    user = illustrator
    user.stroke((340, 150), (340, 100))
    user.stroke((400, 150), (400, 180), button=RIGHT)
    on, off = distances_from(user.paint != ON) > 1, distances_from(user.paint != OFF) > 1
    user.stroke((450, 160), (450, 110))
    assert (user.shape[on].all(), user.shape[off].any()) == (True, False)
    before = user.shape
    user.press("S")
    assert (user.shape[on].all(), user.shape[off].any()) == (True, False)
    user.press("Ctrl+Z", "R")
    user.stroke((300, 60), (375, 185))
    assert not (user.paint == ON)[:, :375].any()
    assert not user.shape[on].all()
    np.testing.assert_array_equal(user.shape[:, 378:], before[:, 378:])


def test_alternatives_differ_only_within_the_reach_and_are_adopted_in_one_step(illustrator):
    user, editor, before = illustrator, illustrator.editor, illustrator.shape
    assert user.alternatives() == []
    x, y = raise_the_back(user)
    others, first, far = user.alternatives(), editor.layer, beyond_reach(user, before)
    assert len({each.labels.tobytes() for each in (first, *others)}) == 9
    for each in others:
        assert each.labels[y, x]
        assert vertices(each, far) == vertices(first, far)

    user.press("Alt+3")
    assert (editor.layer.shape, editor.layer.paint) == (others[2].shape, first.paint)
    assert user.window.alternatives.thumbnails[2].layer.shape is first.shape
    user.press("Ctrl+Z")
    assert editor.layer.shape is first.shape
    assert user.alternatives() == others
    user.press("Ctrl+Z")
    assert user.alternatives() == []
    user.press("Ctrl+Shift+Z", "Ctrl+Shift+Z")
    assert editor.layer.shape is others[2].shape


@pytest.mark.parametrize("key", ["S", "Shift+D"])
def test_shuffle_and_new_details_act_on_the_selection_or_else_on_everything(illustrator, key):
    user, layer, before = illustrator, illustrator.editor.layer, illustrator.shape
    outside = distances_from(inside(NECK_AND_HEAD)) > 3
    select(user, NECK_AND_HEAD)
    user.press(key)
    assert (user.shape != before).sum() > 50
    assert user.shape[inside(HEAD)].sum() > 500
    assert vertices(user.editor.layer, outside) == vertices(layer, outside)
    user.press("Esc", key)
    assert (user.shape != before)[outside].sum() > 50


def test_whatever_follows_a_stroke_at_once_finds_its_result(illustrator, tmp_path):
    user, editor, path = illustrator, illustrator.editor, tmp_path / "animal.shapebm"
    before = editor.layer.shape

    def stroke(x):
        user.drag(*user.on_canvas((x, 165), (x, 110)))
        assert editor.is_editing

    stroke(260)
    editor.undo()
    user.finish_drawing()
    assert editor.layer.shape is before
    editor.redo()
    assert editor.layer.labels[110, 260]

    stroke(350)
    stroke(440)
    user.window.files.save_to(path)
    assert open_document(path).document.layer.labels[110, [260, 350, 440]].all()
    assert not editor.history.modified
    editor.undo()
    assert user.shape[110, [260, 350, 440]].tolist() == [True, True, False]


def test_without_a_model_brushes_paint_plainly_and_limbs_still_bend(open_window, animal):
    user = open_window(OpenedDocument(animal.updated(model=None)))
    before = user.shape
    raise_the_back(user)
    user.stroke((340, 280), (340, 260), button=RIGHT)
    expected = (before | (user.paint == ON)) & (user.paint != OFF)
    assert (user.shape != expected).sum() < 40 < (user.shape != before).sum()
    user.press("Shift+T", "Shift+Y")
    figure = user.editor.layer.figure
    user.stroke(figure.joints[figure.joint_near((170, 410), 30)], (120, 350), (100, 330))
    assert (user.shape[400, 176], user.window.notices.label.text()) == (False, "")
    user.press("S")
    assert "needs the model" in user.window.notices.label.text()


def test_each_new_details_starts_from_the_same_shape(illustrator):
    user, requests = illustrator, []
    first = user.editor.layer.coverage
    user.editor.redrawn.connect(lambda outcome: requests.append(outcome.answer.request))
    user.press("Shift+D")
    once = user.shape
    user.press("Shift+D")
    assert not np.array_equal(user.shape, once)
    assert [request.coverage for request in requests] == [first, first]
    user.editor.undo()
    assert np.array_equal(user.shape, once)


def test_posing_a_draft_makes_it_the_users_own(user):
    build_on_sticks(user)
    assert user.editor.layer.is_draft
    user.press("Shift+Y")
    x, y = max(user.editor.layer.figure.joints, key=lambda joint: joint[1])
    user.stroke((x, y), (x - 40, y - 20), (x - 80, y - 60))
    assert not user.editor.layer.is_draft
