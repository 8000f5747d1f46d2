"""From a folder of photos to a data set, in the window: classes, depth, progress and export."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialogButtonBox, QMessageBox, QToolButton

import shapebm
from shapebm.training.plan import Plan
from shapebm_app.document.storage.files import new_document
from shapebm_app.tasks import class_training
from shapebm_app.ui.annotate import learning
from tests.figures import overlap
from tests.segmentation.photos import photo_of
from tests.ui.audits import MARKUP, beyond_the_keyboard, read_as_markup
from tests.ui.driver import pause
from tests.ui.test_annotating import box, open_photo, type_class

Answer = QMessageBox.StandardButton
LEFT_BOX, RIGHT_BOX = (38, 68, 142, 172), (178, 68, 282, 172)


def disc(x, radius=50):
    rows, columns = np.indices((240, 320))
    return np.hypot(rows - 120, columns - x) < radius


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed, name in enumerate("abc"):
        pixels = photo_of(disc(90) | disc(230), seed=seed)
        Image.fromarray(pixels).save(folder / f"{name}.jpg", quality=95)
    return folder


def annotating(open_window, folder):
    user = open_window(new_document())
    user.window.repair.review.start(folder)
    user.wait_until(lambda: user.window.repair.review.is_open)
    return user


@pytest.fixture
def user(open_window, photos):
    return annotating(open_window, photos)


def label_both(user):
    """A ball on the left, and a cheese on the right."""
    for sides, name in (LEFT_BOX, "ball"), (RIGHT_BOX, "cheese"):
        box(user, sides)
        type_class(user, name, *([] if name in user.window.classes.list.names else [Answer.Yes]))


def export(user, format_name, *answers):
    def fill(dialog):
        dialog.format.setCurrentText(format_name)
        dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok).click()

    user.answering(lambda: user.press("Ctrl+E"), *answers, fill)
    user.finish_tasks()


def verdicts(user):
    return [each.verdict for each in user.window.repair.review.state.items]


def test_labelling_quitting_resuming_and_exporting(open_window, user, photos):
    label_both(user)
    user.press("W")
    label_both(user)
    user.stroke((90, 120), (95, 120), button=Qt.MouseButton.RightButton)
    unfinished = [each.shape for each in user.editor.document.layers]
    user.answering(user.window.close, Answer.Save)
    assert not (photos.with_name("photos-masks") / "b.json").exists()

    user = open_window(new_document())
    user.window.begin(None)
    (button,) = user.window.recent.findChildren(QToolButton)
    button.click()
    user.wait_until(lambda: user.editor.name == "b")
    assert verdicts(user) == ["accepted", "in progress", ""]
    assert [each.shape for each in user.editor.document.layers] == unfinished
    assert user.window.recent.isHidden()
    export(user, "YOLO segmentation")
    assert [each.name for each in photos.with_name("photos-yolo").rglob("*.txt")] == ["a.txt"]
    assert "in progress" in user.window.notices.label.text()

    user.press("W")
    assert not (photos.with_name("photos-masks") / "in-progress").exists()
    box(user, RIGHT_BOX)
    export(user, "COCO, with polygons", Answer.Yes)  # to accept the open photo
    coco = COCO(photos.with_name("photos-coco") / "annotations/instances.json")
    assert [(key, each["name"]) for key, each in coco.cats.items()] == [(1, "ball"), (2, "cheese")]
    assert sorted(each["file_name"] for each in coco.imgs.values()) == ["a.jpg", "b.jpg", "c.jpg"]
    cheeses = coco.loadAnns(coco.getAnnIds(catIds=[2]))
    assert [overlap(coco.annToMask(each) > 0, disc(230)) > 0.93 for each in cheeses] == [True] * 3


def test_saving_an_accepted_photo_changes_no_result_until_it_is_accepted_again(user, photos):
    label_both(user)
    user.press("W", "A", "Ctrl+S")
    assert verdicts(user)[0] == "accepted"
    accepted = (result := photos.with_name("photos-masks") / "a.json").read_bytes()
    user.press("Ctrl+Del", "Ctrl+S")
    assert (verdicts(user)[0], result.read_bytes()) == ("in progress", accepted)
    user.press("D", "A")
    assert len(user.editor.document.layers) == 1
    user.press("W")
    assert len(json.loads(result.read_bytes())["annotations"]) == 1


def test_keys_give_classes_and_a_slip_adds_none(user):
    label_both(user)
    classes, colour = user.window.classes.list, user.window.toolbox.colour_of
    user.press("1")
    document = user.editor.document
    assert [each.name for each in document.layers] == ["ball", "ball"]
    assert {colour(each, document) for each in document.layers} == {classes.named("ball").colour}
    assert type_class(user, " CHEESE") == []
    assert user.editor.layer.name == "cheese"
    assert "blal" in type_class(user, "blal", Answer.No)[0]
    assert user.editor.layer.name == "ball"
    rename = user.window.layer_panel.list.currentItem().setText
    user.answering(lambda: (rename("zebra"), pause(20)), Answer.Cancel)
    assert (classes.names, user.editor.layer.name) == (["ball", "cheese"], "ball")
    assert user.window.layer_panel.list.currentItem().text() == "ball"


def test_a_class_is_completed_from_the_keyboard(user):
    label_both(user)
    user.press("/")
    QTest.keyClicks(field := user.window.class_panel.field, "al")
    pause(50)  # for the list of completions to show
    for key in Qt.Key.Key_Down, Qt.Key.Key_Return:
        QTest.keyClick(field.completer().popup(), key)
    pause(20)
    assert (user.editor.layer.name, field.text()) == ("ball", "")
    assert user.window.focusWidget() is user.canvas


@pytest.mark.slow
def test_renaming_reaches_results_drafts_and_the_export(user, photos):
    label_both(user)
    user.press("W")
    label_both(user)
    user.press("Ctrl+S", "D")
    label_both(user)
    panel, classes = user.window.class_panel, user.window.classes
    panel.rename(classes.list.named("ball"), MARKUP)
    assert classes.list.names == [MARKUP, "cheese"]
    for _ in "cba":
        assert {each.name for each in user.editor.document.layers} == {MARKUP, "cheese"}
        user.press("A")
    assert not read_as_markup()
    assert not beyond_the_keyboard(user.window)
    export(user, "YOLO segmentation")
    settings = yaml.safe_load((photos.with_name("photos-yolo") / "data.yaml").read_bytes())
    assert settings["names"] == {0: MARKUP, 1: "cheese"}

    with pytest.raises(shapebm.ShapeBMError, match="has objects"):
        panel.remove(classes.list.named("cheese"))
    user.answering(lambda: panel.rename(classes.list.named(MARKUP), "Cheese"), Answer.Yes)
    assert classes.list.names == ["cheese"]
    assert user.window.repair.review.state.accepted_count("cheese") == 2


@pytest.mark.slow
def test_each_class_keeps_its_own_model_and_drawing_gives_none(open_window, photos):
    user = open_window(new_document())
    user.window.files.use_model("birds")
    user.editor.mark_saved()
    user.window.repair.review.start(photos)
    user.wait_until(lambda: user.editor.name == "a")
    label_both(user)
    assert user.editor.model.card.name == "anything"
    user.window.files.use_model("horses")
    user.press("W")
    box(user, LEFT_BOX)
    assert (user.editor.layer.name, user.editor.model.card.name) == ("cheese", "horses")
    user.press("1")
    assert (user.editor.layer.name, user.editor.model.card.name) == ("ball", "anything")
    user.press("Ctrl+Z")
    assert user.editor.model.card.name == "horses"

    user = annotating(open_window, photos)
    user.press("A")
    models = {each.name: each.model.card.name for each in user.editor.document.layers}
    assert models == {"ball": "anything", "cheese": "horses"}


def test_a_new_object_keeps_out_of_the_others_until_it_is_put_in_front(open_window, tmp_path):
    user, back, front = open_window(new_document()), disc(130, 60), disc(190, 60)
    photo = np.where(front[..., None], photo_of(front, (40, 60, 200)), photo_of(back))
    open_photo(user, tmp_path, photo)
    user.press("Shift+L")
    user.click((70, 60), (190, 60), (190, 180), (70, 180))
    user.drag(*user.on_canvas((70, 60)), keys=Qt.KeyboardModifier.ShiftModifier)
    first = user.shape
    second = box(user, (128, 58, 252, 182))
    assert overlap(second, front & ~first) > 0.9
    assert not (first & second).any()
    user.press("Shift+PgUp")
    assert overlap(user.shape, front) > 0.9
    assert user.editor.document.active == 1
    small = box(user, (80, 100, 110, 130))  # which lies on the first
    assert small.any()
    assert user.editor.document.active == 1


def test_a_vertex_is_dragged_and_the_rest_of_the_mask_stays(open_window, tmp_path):
    square = np.zeros((240, 320), np.uint8)
    square[60:180, 80:200] = 255
    square[100:140, 120:160] = 0
    Image.fromarray(square).save(tmp_path / "square.png")
    user = open_window()
    user.window.repair.open(tmp_path / "square.png")
    user.press("Shift+L")
    user.stroke((200, 60), (220, 50), (240, 40))
    added = user.shape & (square == 0)
    assert added[45, 232]
    assert added.sum() == pytest.approx(120 * 20 / 2 + 120 * 40 / 2, rel=0.05)
    assert user.shape[square > 0].all()
    user.stroke((240, 40), (220, 50), (200, 60))
    assert overlap(user.shape, square > 0) > 0.99
    user.stroke((140, 140), (140, 150), (140, 160))  # an edge of the hole
    assert (user.shape[150, 140], user.shape[165, 140]) == (False, True)
    assert user.editor.history.undo_name == "Move Vertex"


def test_the_corners_of_a_new_polygon_are_dragged_before_and_after_it_is_closed(user):
    user.press("Shift+L")
    user.click((20, 20), (100, 20), (100, 100))
    user.stroke((100, 20), (120, 20), (140, 20))
    user.click((20, 20))
    user.stroke((100, 100), (100, 120), (100, 140))
    np.testing.assert_allclose(user.editor.selection.outline, [(20, 20), (140, 20), (100, 140)])


@pytest.mark.slow
@pytest.mark.parametrize("zoom", [0.5, 1, 6])
def test_the_outline_is_one_pixel_of_the_screen_wide(user, zoom):
    box(user, LEFT_BOX)
    user.window.toolbox.set_overlay("#ff00ff", 0, True)
    left = int(np.flatnonzero(user.shape[120])[0])
    user.canvas.zoom(zoom, user.on_canvas((left, 120.5))[0])
    place = user.on_canvas((left, 120.5))[0].toPoint()
    row = user.screen()[place.y(), place.x() - 20 : place.x() + 20]
    assert (row == (255, 0, 255)).all(axis=1).sum() == 1


def test_the_photo_stays_put_while_bars_come_and_go(user):
    def place():
        pause(20)
        corners = user.on_canvas((0, 0), (320, 240))
        origin = user.canvas.viewport().mapTo(user.window, QPoint()).toPointF()
        return [(each + origin).toTuple() for each in corners]

    before = place()
    user.window.repair.session.sam.offer.button.click()
    label_both(user)
    user.press("Shift+C")
    user.stroke((230, 60), (230, 100))
    user.window.notices.add("A notice")
    assert user.window.alternatives.isVisible()
    np.testing.assert_allclose(place(), before, atol=0.01)


def test_the_alternatives_do_not_hide_the_part_that_was_filled(user):
    label_both(user)
    user.press("Shift+C")
    user.stroke((230, 180), (230, 225))
    pause(20)
    assert user.window.alternatives.isVisible()
    assert user.on_canvas((230, 225))[0].y() < user.canvas.height()


def test_annotate_shows_nothing_that_is_only_for_drawing(user):
    label_both(user)
    user.press("Shift+C")
    user.stroke((230, 60), (230, 100))
    pause(20)
    shown = {each.text() for each in user.window.findChildren(QToolButton) if each.isVisible()}
    assert "Cover" in shown
    assert not shown & {"Pin", "Detail", "New Details", "More Like This", "Duplicate", "Poses"}
    menus = [each.text() for each in user.window.menuBar().actions() if each.isVisible()]
    assert "&Animate" not in menus
    user.press("Ctrl+1")
    assert user.window.commands.pin.isVisible()


@pytest.mark.slow
def test_a_class_with_enough_masks_is_offered_its_own_model(user, monkeypatch):
    monkeypatch.setattr(learning, "ENOUGH_MASKS", 4)
    monkeypatch.setattr(learning, "_MIN_MASKS", 4)
    brief = Plan.of("quick", {"updates": 20, "sticks": False})
    monkeypatch.setattr(class_training, "class_plan", lambda: brief)
    offer = user.window.repair.learning.offer
    for _ in "ab":
        assert offer.isHidden()
        label_both(user)
        user.press("1", "W")
    assert "4 masks of ball" in offer.label.text()
    offer.yes.click()
    user.wait_until(lambda: user.window.classes.list.named("ball").model)
    assert (user.editor.model.card.name, user.editor.model.card.training_shapes) == ("ball", 4)
    assert user.window.toolbox.workspace.title == "Annotate"
    user.press("Shift+U")
    user.finish_tasks()
    scores = {each.file: each.score for each in user.window.repair.review.state.items}
    assert [scores[f"{name}.jpg"] is not None for name in "abc"] == [True, True, False]
