"""Masks from photos, in the window."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import shapebm
from shapebm.repair import inpaint
from shapebm_app.document.storage.files import open_document
from tests.document.test_objects import records_in, visible_in, write_file
from tests.figures import overlap
from tests.repair.making import hole, horse, lame
from tests.segmentation.photos import BOX, behind_a_fence, photo_of
from tests.ui.driver import RIGHT, drop, pause, rgb

Answer = QMessageBox.StandardButton
SHIFT = Qt.KeyboardModifier.ShiftModifier
FENCE_BOX = 53, 133, 162, 227


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 32)


@pytest.fixture
def user(open_window):
    """Nothing here waits for the chains."""
    return open_window()


def box(user, sides=BOX):
    user.press("Shift+R")
    user.stroke(sides[:2], sides[2:])
    return user.shape


def open_photo(user, folder, pixels):
    Image.fromarray(pixels).save(folder / "yard.png")
    user.answering(lambda: user.press("Ctrl+Shift+R"), folder / "yard.png")


def type_class(user, text, *answers):
    """Returns the questions that it was asked."""

    def enter():
        QTest.keyClicks(field := user.window.class_panel.field, text)
        field.completer().popup().hide()
        QTest.keyClick(field, Qt.Key.Key_Return)
        pause(20)

    return user.answering(enter, *answers)


def test_from_a_dropped_photo_to_a_corrected_mask(open_window, tmp_path):
    user = open_window(size=(1366, 740))
    user.window.hint.dismiss()
    Image.fromarray(photo_of(horse())).save(tmp_path / "yard.jpg", quality=95)
    drop(user, tmp_path / "yard.jpg")
    user.window.repair.session.sam.offer.button.click()
    first = box(user)
    assert overlap(first, horse() > 0) > 0.93
    pause(50)  # for the window to lay itself out
    assert user.canvas.width() * user.canvas.height() > 0.6 * 1366 * 768

    user.drag(*user.on_canvas((235, 120), (235, 140)), button=RIGHT, release=False)
    user.wait_until(lambda: user.editor.sketch)  # while the button is down
    assert not user.editor.sketch.array[120, 235]
    user.drag(*user.on_canvas((235, 140), (235, 150)), button=RIGHT)
    second = user.shape
    assert not second[120:150, 235].any()
    user.press("Ctrl+Z", "Ctrl+Z")
    np.testing.assert_array_equal(user.shape, first)
    user.press("Ctrl+Shift+Z", "Ctrl+Shift+Z")
    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "mask.png")
    np.testing.assert_array_equal(np.array(Image.open(tmp_path / "mask.png")) > 0, second)

    user.window.files.save_to(tmp_path / "work.shapebm")
    user.editor.open(open_document(tmp_path / "work.shapebm"))
    np.testing.assert_array_equal(user.shape, second)
    assert not user.window.isWindowModified()


def test_the_overlay_shows_the_photo_through_and_a_key_hides_it(user, tmp_path):
    open_photo(user, tmp_path, photo_of(horse(), colour=(20, 20, 25)))
    box(user)
    (at,) = user.on_canvas((170, 110))
    colours = []
    for change in bool, lambda: user.window.mask_bar.opacity.setValue(20), lambda: user.press("`"):
        change()
        colours.append(user.screen()[int(at.y()), int(at.x())].astype(int))
    usual, opaque, hidden = colours
    assert "#" + bytes(opaque.tolist()).hex() == user.window.toolbox.overlay_colour
    np.testing.assert_allclose(usual, 0.4 * opaque + 0.6 * hidden, atol=3)


def test_a_covered_part_is_completed_with_alternatives_and_saved_apart(user, tmp_path):
    photo, fence = behind_a_fence()
    open_photo(user, tmp_path, photo)
    box(user)
    assert not user.window.alternatives.isVisible()
    user.press("Shift+C", "]", "]", "]")
    user.drag(*user.on_canvas((75, 155), (75, 210), (108, 210), (108, 155), (140, 155), (140, 210)))
    first = user.shape
    assert 0.1 < first[fence].mean() < 0.6
    assert first[175:, :160].any()
    assert user.window.alternatives.isVisible()
    assert len(user.alternatives()) >= 3
    cards = user.window.alternatives
    place = cards.rect().translated(cards.mapTo(user.window, QPoint()))
    picture = rgb(user.window.grab(place).toImage())
    assert (picture.max(axis=2) < 100).mean() > 0.03, "the cards show their masks"
    user.press("Alt+3")
    whole, covered = user.shape, user.editor.layer.covered.array > 0
    assert (whole != first).any()
    np.testing.assert_array_equal(whole[~covered], first[~covered])
    assert overlap(covered, fence) > 0.8
    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "yard.json")
    content = json.loads((tmp_path / "yard.json").read_bytes())
    assert content["images"][0]["file_name"] == "yard.png"
    (record,) = content["annotations"]
    np.testing.assert_array_equal(coco_masks.decode(record["segmentation"]), whole)
    np.testing.assert_array_equal(coco_masks.decode(record["visible_mask"]), whole & ~covered)


def test_a_mask_changes_only_by_its_own_edits_and_a_save_follows_the_layers(user, tmp_path):
    photo, _ = behind_a_fence()
    open_photo(user, tmp_path, photo)
    box(user)
    user.press("Shift+L")
    user.click((60, 140), (100, 140), (100, 170), (60, 170))
    user.stroke((60, 140), keys=SHIFT)  # so that the horse surely goes on behind the fence
    behind, stored = user.shape, user.editor.layer.shape
    assert not (box(user, FENCE_BOX) & behind).any()
    user.press("Shift+PgUp")
    fence = user.shape
    assert overlap(fence, behind_a_fence()[1]) > 0.9
    assert not user.editor.layer.fits

    def visible():
        (path := tmp_path / "yard.json").unlink(missing_ok=True)
        user.answering(user.window.files.save, path)
        return visible_in(path)

    np.testing.assert_array_equal(visible(), [behind & ~fence, fence])
    user.click((200, 110))
    assert (user.editor.document.active, user.editor.history.modified) == (0, False)
    user.press("Ctrl+PgUp")
    np.testing.assert_array_equal(visible(), [fence & ~behind, behind])
    user.press("Ctrl+PgDown", "Ctrl+Shift+N", "Ctrl+Del", "Ctrl+Del")
    user.finish_drawing()
    assert [each.shape for each in user.editor.document.layers] == [stored]

    user.press("Ctrl+Z", "PgDown", "Shift+S")
    whole = user.shape
    assert user.window.alternatives.isVisible()
    np.testing.assert_array_equal(whole[~fence], behind[~fence])
    assert 0.1 < whole[fence].mean() < 0.6
    assert whole[185:, :160].any()
    np.testing.assert_array_equal(visible(), [behind & ~fence, fence])
    saved = coco_masks.decode(records_in(tmp_path / "yard.json")[0]["segmentation"])
    np.testing.assert_array_equal(saved, whole)


def test_a_stroke_is_local_and_does_the_same_after_reopening(user, tmp_path):
    """A rug on the horse's back is cut out of the mask, and so is its muzzle."""
    photo, rug, muzzle = photo_of(horse()), hole(rows=(0, 120), columns=(150, 190)), np.s_[:, :66]
    photo[rug & (horse() > 0)] = 30, 40, 190
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(photo).save(folder / "a.png")
    review = user.window.repair.review
    review.start(folder)
    user.wait_until(lambda: user.editor.name == "a")
    box(user)
    user.press("L")
    for left, right in (149, 191), (0, 66):
        user.stroke((left, 0), (right, 0), (right, 121), (left, 121), button=RIGHT)
    before = user.shape

    def corrected():
        np.testing.assert_array_equal(user.shape, before)
        user.press("B")
        user.stroke((160.5, 105.5), (180.5, 105.5))
        return user.shape

    after = corrected()
    assert after[rug & (horse() > 0)].mean() > 0.9
    assert not after[muzzle].any()
    assert not (after != before)[~hole(rows=(70, 130), columns=(140, 200))].any()

    user.press("Ctrl+Z", "W")
    review.go()
    assert not user.editor.layer.source.is_new
    np.testing.assert_array_equal(corrected(), after)
    user.press("Ctrl+Z")
    user.window.files.save_to(tmp_path / "work.shapebm")
    user.editor.open(open_document(tmp_path / "work.shapebm"))
    np.testing.assert_array_equal(corrected(), after)


def test_an_object_that_is_left_at_once_is_still_found_and_saved(user, tmp_path):
    herd = horse((240, 640)) | horse((240, 640), (370, 40, 220, 170))
    open_photo(user, tmp_path, photo_of(herd))
    for shift in 0, 320:
        user.drag(*user.on_canvas((46 + shift, 37), (274 + shift, 213)))
    user.answering(user.window.files.save, tmp_path / "herd.png")
    labels = np.array(Image.open(tmp_path / "herd.png"))
    assert overlap(labels > 0, herd > 0) > 0.93
    assert (labels[:, :320].max(), labels[:, 320:].max()) == (2, 1)  # counted from the back


def test_a_repair_uses_the_photo_until_the_slider_says_otherwise(user, tmp_path):
    truth = lame()
    truth[140:200, 100:150] = 1
    Image.fromarray(255 * lame()).save(tmp_path / "a.png")
    (tmp_path / "far").mkdir()
    Image.fromarray(photo_of(truth)).save(tmp_path / "far" / "a.jpg", quality=95)
    user.window.repair.open(tmp_path / "a.png")
    missing = user.window.commands.masks.find_photos
    assert missing.isVisible()
    user.answering(missing.trigger, tmp_path / "far")
    user.press("R")
    user.drag(*user.on_canvas((60.5, 140.5), (159.5, 229.5)))
    assert (user.shape != truth)[hole()].mean() < 0.04
    user.window.mask_bar.weight.setValue(20)
    assert (user.shape != truth)[hole()].mean() > 0.1


def test_a_folder_of_photos_becomes_masks_to_train_on(user, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, mirrored in ("a", False), ("b", True):
        Image.fromarray(photo_of(horse(mirrored=mirrored))).save(folder / f"{name}.jpg", quality=95)
    user.window.repair.review.start(folder)
    user.wait_until(lambda: user.editor.name == "a")
    type_class(user, "pony", Answer.Yes)
    first = box(user)
    user.press("W")
    assert (user.editor.name, user.editor.layer.name) == ("b", "pony")
    user.drag(*user.on_canvas(BOX[:2], BOX[2:]))
    user.press("W")  # before the object has been found
    masks = list(shapebm.read_masks(tmp_path / "photos-masks", classes=["pony"]))
    np.testing.assert_array_equal(masks[0], first)
    assert overlap(masks[1] > 0, horse(mirrored=True) > 0) > 0.93
    user.press("A")
    np.testing.assert_array_equal(user.shape, first)
    assert user.editor.document.photo


def test_a_review_lists_verdicts_and_keeps_to_a_class(user, tmp_path):
    content = json.loads(write_file(tmp_path, "labelme").read_bytes())
    (folder := tmp_path / "masks").mkdir()
    for name, shapes in ("a", np.s_[:]), ("b", np.s_[:1]), ("c", np.s_[1:]):
        (folder / f"{name}.json").write_text(
            json.dumps(content | {"shapes": content["shapes"][shapes]})
        )
    user.window.repair.review.start(folder)
    user.wait_until(lambda: user.editor.name == "a")
    files = user.window.file_list
    assert [each.name for each in user.editor.document.layers] == ["1", "2", "3"]
    files.classes.activated.emit(files.classes.findText("3"))
    user.press("W")
    assert (user.editor.name, user.editor.layer.name) == ("c", "3")
    rows = files.table.model()
    cells = [
        [rows.index(row, column).data() for column in (0, 1)] for row in range(rows.rowCount())
    ]
    assert cells == [["\u2713", "a.json"], ["", "c.json"]]
    files.table.clicked.emit(rows.index(0, 1))
    assert (user.editor.name, user.editor.layer.name) == ("a", "3")


def test_a_hidden_part_is_completed_where_what_hides_it_was_erased(user, tmp_path):
    photo, rug = photo_of(horse()), hole(rows=(70, 130), columns=(150, 190))
    photo[rug] = 30, 40, 190
    open_photo(user, tmp_path, photo)
    box(user)
    user.stroke((170, 100), (170, 125), button=RIGHT)
    assert not user.shape[105:125, 170].any()
    assert overlap(box(user, (146, 66, 194, 134)), rug) > 0.9
    user.click((110, 100))
    user.press("Shift+S")
    assert user.shape[105:125, 170].all()
    assert not user.editor.layer.paint
