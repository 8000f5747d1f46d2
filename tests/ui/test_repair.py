import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from shapebm.repair import inpaint
from shapebm_app import home
from shapebm_app.document.review.review import Review
from shapebm_app.document.storage.files import open_document
from shapebm_app.ui.canvas.mask_picture import ADDED
from tests.repair.making import hole, horse, lame
from tests.ui.driver import RIGHT

Answer = QMessageBox.StandardButton
SHIFT = Qt.KeyboardModifier.ShiftModifier
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def herd(tmp_path, monkeypatch):
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 64)
    for folder in "masks", "images":
        (tmp_path / folder).mkdir()
    labels = 4 * lame()
    labels[5:30, 280:315] = 9
    for name, mask in ("a", 255 * horse()), ("c", labels), ("d", horse(mirrored=True)):
        Image.fromarray(mask).save(tmp_path / "masks" / f"{name}.png")
    (tmp_path / "masks" / "b.png").write_text("?")
    Image.new("RGB", (320, 240), "tan").save(tmp_path / "images" / "c.jpg")
    return tmp_path / "masks"


@pytest.fixture
def user(open_window):
    """Nothing here waits for the chains."""
    return open_window()


def free_forelegs(user):
    user.press("R")
    user.stroke((60.5, 140.5), (159.5, 229.5))


def colour_on_canvas(user, row, column):
    (position,) = user.on_canvas((column + 0.5, row + 0.5))
    return "#" + bytes(user.screen()[int(position.y()), int(position.x())]).hex()


def test_from_opening_a_mask_to_saving_what_is_on_show(user, herd, tmp_path):
    original = np.array(Image.open(herd / "c.png"))
    user.answering(lambda: user.press("Ctrl+M"), herd / "c.png")
    user.finish_tasks()
    assert user.editor.document.photo is not None
    assert user.window.mask_bar.objects.currentText() == "label 4"
    free_forelegs(user)
    np.testing.assert_array_equal(user.editor.layer.freed.array, hole())

    shown = user.shape
    row, column = 185, int(np.median(np.flatnonzero(shown[185, :160])[:5]))
    user.press("H", "V")
    assert colour_on_canvas(user, row, column) == ADDED
    QTest.keyPress(user.canvas, Qt.Key.Key_O)
    assert colour_on_canvas(user, row, column) == user.window.toolbox.theme.paper
    QTest.keyRelease(user.canvas, Qt.Key.Key_O)

    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "mended.png")
    np.testing.assert_array_equal(
        Image.open(tmp_path / "mended.png"), np.where(hole(), 4 * shown, original)
    )
    np.testing.assert_array_equal(Image.open(herd / "c.png"), original)
    assert not user.window.isWindowModified()

    user.window.files.save_to(tmp_path / "work.shapebm")
    again = open_document(tmp_path / "work.shapebm").document.layer
    assert (again.source.title, again.source.neighbours) == (
        "label 4",
        user.editor.layer.source.neighbours,
    )
    np.testing.assert_array_equal(again.source.original == 2, original == 9)


def test_the_frame_is_fitted_to_each_repair_until_it_is_dragged(user, herd):
    user.window.repair.open(herd / "d.png")
    user.press("R")
    user.stroke((160, 140), (260, 230))
    frame, repaired = user.editor.layer.frame, user.shape
    assert frame.mirrored
    user.press("Shift+F")
    user.drag(*user.on_canvas((frame.left, 120), (frame.left - 30, 125)))
    dragged = user.editor.layer.frame
    np.testing.assert_allclose(dragged.corners - frame.corners, [(-30, 0), (0, 0)], atol=1e-3)
    free_forelegs(user)
    assert user.editor.layer.frame == dragged
    user.press("Ctrl+Z", "Ctrl+Z")
    assert user.editor.layer.frame == frame
    np.testing.assert_array_equal(user.shape, repaired)


def test_a_pasted_picture_of_something_else_gets_a_warning(user, herd, tmp_path):
    ring = np.abs(np.hypot(*(np.indices((240, 320)).T - (120, 160)).T) - 90) < 12
    Image.fromarray(ring).save(tmp_path / "ring.png")
    QGuiApplication.clipboard().setImage(QImage(str(tmp_path / "ring.png")))
    user.press("Ctrl+2", "Ctrl+V")
    user.wait_until(lambda: "does not look like" in user.window.notices.label.text())
    np.testing.assert_array_equal(user.shape, ring)
    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "copy.png")
    np.testing.assert_array_equal(np.array(Image.open(tmp_path / "copy.png")) > 0, ring)
    QGuiApplication.clipboard().clear()


@pytest.mark.slow
def test_a_review_finds_damage_and_survives_a_restart(open_window, herd):
    user = open_window()
    user.answering(lambda: user.press("Ctrl+Shift+M"), herd)
    user.wait_until(lambda: user.editor.name == "a")
    user.press("D")
    assert (user.editor.name, "b.png" in user.window.notices.label.text()) == ("c", True)
    user.press("A", "Q")
    user.press("Shift+U")
    user.wait_until(lambda: user.canvas.proposal)
    assert user.editor.name == "c"
    user.window.repair.choose_object("label 4")
    free_forelegs(user)
    assert user.answering(lambda: user.press("D"), Answer.Cancel) == ["Save the changes to c?"]
    user.press("W")
    result = np.array(Image.open(herd.with_name("masks-repaired") / "c.png"))
    assert (result[185, :160] == 4).any()
    assert user.editor.name == "d"

    later = open_window()
    later.window.repair.review.start(herd)
    later.wait_until(lambda: later.editor.name == "d")
    assert "1 accepted, 1 skipped" in later.window.mask_bar.progress.text()
    later.window.repair.review.go(0, title="label 4")
    np.testing.assert_array_equal(later.shape, result == 4)


def test_stored_progress_of_version_1_opens(herd):
    (output := herd.with_name("masks-repaired")).mkdir()
    shutil.copy(STORED / "review-1.json", output / "shapebm-review.json")
    review = Review(herd)
    assert [item.file for item in review.items] == ["c.png", "a.png", "b.png", "d.png"]
    assert (review.current.verdict, review.items[0].region) == ("skipped", [1, 2, 3, 4])


def test_unsaved_work_is_offered_back_only_after_a_crash(open_window, herd):
    first = open_window()
    first.window.repair.open(herd / "a.png")
    first.window.recovery._timer.setInterval(0)
    free_forelegs(first)
    first.wait_until(lambda: list(home.autosaves().glob("*.shapebm")))
    first.finish_tasks()
    second = open_window()
    assert second.answering(second.window.recovery.offer) == []

    first.window.recovery._autosave.release()  # as the death of its process would
    (question,) = second.answering(second.window.recovery.offer, Answer.Open)
    assert "did not close properly" in question
    np.testing.assert_array_equal(second.shape, first.shape)
    assert (second.window.isWindowModified(), second.editor.name) == (True, "a")
    second.answering(second.window.close, Answer.Discard)
    assert not list(home.autosaves().glob("*.shapebm"))


def test_the_exact_tools_change_only_what_they_touch(user, tmp_path):
    labels = horse()
    labels[5:35, 270:310], labels[220:222, 20:22], labels[110:113, 170:173] = 2, 1, 0
    Image.fromarray(labels).save(tmp_path / "a.png")
    user.window.repair.open(tmp_path / "a.png")
    expected, other = labels == 1, user.editor.document.layers[1].shape
    edit_menu = user.window.commands.fill.associatedObjects()
    entries = {each.text(): each for menu in edit_menu for each in menu.actions()}

    def check(box, value):
        expected[box] = value
        np.testing.assert_array_equal(user.shape, expected)

    def check_near(box):
        changed = user.shape != expected
        assert changed.sum() == changed[box].sum() > 0
        expected[box] = user.shape[box]

    entries["Remove &Specks"].trigger()
    check(np.s_[220:222, 20:22], False)
    entries["Fill &Holes"].trigger()
    check(np.s_[110:113, 170:173], True)
    user.press("L")
    user.stroke((150, 70), (180, 70), (180, 100), (150, 100), keys=SHIFT)
    check(np.s_[70:100, 150:180], True)
    user.stroke((200, 60), (220, 60), (220, 110), (200, 110), button=RIGHT)
    check(np.s_[60:110, 200:220], False)
    user.press("Shift+L")
    user.click((10, 10), (40, 10), (40, 40), (10, 40))
    user.stroke((10, 10), keys=SHIFT)
    check(np.s_[10:40, 10:40], True)
    user.click((20, 0), (60, 0), (60, 30), (20, 30))
    user.click((20, 0), button=RIGHT)
    check(np.s_[0:30, 20:60], False)
    user.press("J")
    user.stroke((150, 70), (152, 72))
    check_near(np.s_[40:102, 120:182])
    user.press("Z", "[", "[", "[", "[")
    user.stroke((165, 134), (165, 140), (165, 146))
    assert user.shape[140, 165]
    check_near(np.s_[110:170, 140:190])
    assert user.editor.document.layers[1].shape == other

    user.press("L")
    user.stroke((200, 150), (250, 150), (250, 230), (200, 230))
    user.press("Ctrl+C", "PgUp", "Ctrl+V")
    legs = expected & hole(rows=(150, 230), columns=(200, 250))
    np.testing.assert_array_equal(user.shape, legs | (labels == 2))
    np.testing.assert_array_equal(user.editor.document.layers[0].labels, expected)


def test_an_edit_of_a_4k_mask_keeps_little_for_undo(user, tmp_path):
    Image.fromarray(255 * horse().repeat(9, axis=0).repeat(12, axis=1)).save(tmp_path / "a.png")
    user.window.repair.open(tmp_path / "a.png")
    before = user.editor.layer
    user.press("B")
    user.stroke((1000, 300), (2000, 300))
    after = user.editor.layer
    assert after.source is before.source
    assert len(after.shape.content) + len(after.paint.content) < 100_000
    user.press("Ctrl+Z")
    assert user.editor.layer.shape == before.shape != after.shape


def test_swapping_dark_and_light_takes_the_file_as_it_now_is(user, herd):
    user.window.repair.open(herd / "a.png")
    user.finish_tasks()
    smaller = horse()[::2, ::2]
    Image.fromarray(255 * smaller).save(herd / "a.png")
    user.window.repair.invert()
    np.testing.assert_array_equal(user.editor.layer.source.original, smaller == 0)
