"""Choosing what to draw, and drawing people and animals."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from shapebm.live.cohesion import largest_piece
from shapebm.storage.model_file import bundled_models
from shapebm_app import library
from shapebm_app.document.storage.files import OpenedDocument, new_document, open_document
from tests.animation.creatures import starting
from tests.figures import letter_f
from tests.rigging.measures import shown
from tests.training.tiny_runs import tiny_run, train_run
from tests.ui.artwork import longer_side, take_pose
from tests.ui.driver import RIGHT, wait_for

NEW_SUBJECTS = "figures", "mammals", "birds", "fish"


def browse(user, look):
    button = user.window.controls.widgetForAction(user.window.commands.subject)
    user.answering(lambda: (button.click(), user.finish_tasks()), look)


def choose(user, name):
    def pick(dialog):
        (item,) = dialog.list.findItems(name, Qt.MatchFlag.MatchFixedString)
        dialog.list.setCurrentItem(item)
        dialog.use.click()

    browse(user, pick)
    user.editor.finish()


def test_the_gallery_opens_on_the_current_subject_with_its_recipe_folded(user):
    def look(dialog):
        assert (dialog.chosen.name, dialog.recipe.isVisible()) == ("horses", False)
        assert dialog.description.text().startswith("Horses")
        dialog.unfold.click()
        assert dialog.recipe.isVisible()
        dialog.reject()

    browse(user, look)
    assert user.window.commands.subject.iconText() == "Horses"


def test_research_models_are_on_a_second_shelf(user):
    def listed(dialog):
        items = map(dialog.list.item, range(dialog.list.count()))
        return [item.text().lower() for item in items if not item.isHidden()]

    def look(dialog):
        assert listed(dialog)[:5] == [*NEW_SUBJECTS, "anything"]
        assert not any("bbp" in name for name in listed(dialog))
        assert not dialog.shelves.isTabVisible(1), "the user has no models"
        dialog.shelves.setCurrentIndex(2)
        assert listed(dialog) == ["animals", "creatures-bbp", "silhouettes-bbp"]
        assert dialog.chosen.name == "animals"
        dialog.reject()

    browse(user, look)


def test_a_picture_is_of_no_known_class_until_a_subject_is_chosen(open_window, tmp_path):
    user, path = open_window(new_document()), tmp_path / "f.png"
    Image.fromarray(255 * letter_f().repeat(4, axis=0).repeat(4, axis=1)).save(path)
    user.window.files.open(path)
    assert user.editor.model.card.name == "anything"
    user.window.files.new()
    user.editor.finish()
    assert user.editor.model.card.name == "horses"
    choose(user, "horses")
    user.window.files.open(path)
    assert user.editor.model.card.name == "horses"


@pytest.mark.parametrize(("chosen", "taken"), [("mammals", "mammals"), ("figures", "anything")])
def test_an_imported_wolf_does_not_take_a_persons_model(open_window, tmp_path, chosen, taken):
    user, path = open_window(new_document(chosen)), tmp_path / "wolf.png"
    Image.fromarray(shown(starting("mammals", "wolf"))).save(path)
    user.window.files.add_artwork(path)
    assert user.editor.model.card.name == taken


def test_every_bundled_model_comes_with_samples_and_its_terms():
    entries = library.library_entries()
    assert sorted(each.name for each in entries) == sorted(bundled_models())
    for each in entries:
        assert 0.05 < (each.preview != 0).mean() < 0.7
        assert "\n\nTerms. " in each.description


def test_a_users_model_gets_its_samples_in_the_background(user, tmp_path):
    library.add_to_library(train_run(tiny_run(tmp_path / "run", updates=2))[0], "mine")

    def look(dialog):
        dialog.list.setCurrentRow(dialog.list.count() - 1)
        wait_for(lambda: dialog.chosen.preview is not None)
        assert dialog.chosen.preview.any()
        dialog.reject()

    browse(user, look)


def test_an_empty_drawing_gives_way_without_a_question(user):
    user.press("S")
    choose(user, "figures")
    assert user.editor.model.card.name == "figures"


def test_another_subject_leaves_a_shape_that_was_worked_on(illustrator):
    user = illustrator
    user.stroke((370, 160), (370, 120))
    before = user.editor.layer
    choose(user, "people")
    assert (user.editor.layer.shape, user.editor.layer.paint) == (before.shape, before.paint)
    user.stroke((340, 280), (340, 320))
    assert (user.editor.model.card.name, user.shape[320, 340]) == ("people", True)


@pytest.mark.parametrize("name", ["people", "fish"])
def test_a_new_layer_of_another_subject_has_its_proportions(illustrator, name):
    user, first = illustrator, illustrator.editor.layer
    user.press("Ctrl+Shift+N", "Ctrl+D")
    choose(user, name)
    frame = user.editor.layer.frame
    assert frame.width / frame.height == pytest.approx(user.editor.model.card.aspect_ratio, 0.02)
    assert user.shape.any()
    assert user.editor.document.layers[0] is first


@pytest.mark.parametrize("name", bundled_models())
def test_no_canvas_is_a_sliver_and_no_frame_is_stretched(name):
    layer = new_document(name).document.layer
    assert min(layer.canvas) > 0.65 * max(layer.canvas)
    aspect_ratio = layer.frame.width / layer.frame.height
    assert aspect_ratio == pytest.approx(layer.model.card.aspect_ratio, 0.05)


@pytest.mark.parametrize("name", NEW_SUBJECTS)
def test_brushes_alone_pull_and_push_every_subject(open_window, name):
    user = open_window(OpenedDocument(new_document(name).document.updated(detail=False)))
    rows, columns = np.nonzero(user.shape)
    row, step = int(np.median(rows)), longer_side(user.shape) // 16
    right, left = columns[rows == row].max(), columns[rows == row].min()
    outside = min(right + step, user.shape.shape[1] - 2)
    user.stroke((right, row), (outside, row))
    user.stroke((left, row - 10), (left, row + 10), button=RIGHT)
    body = largest_piece(user.shape)
    assert (body[row, outside], body[row, left]) == (True, False)
    assert body.sum() > 0.9 * user.shape.sum() > 0.4 * len(rows)


def test_the_build_slider_comes_with_sticks_and_is_undone_and_saved(open_window, tmp_path):
    user = open_window(OpenedDocument(new_document("figures").document.updated(detail=False)))
    slider = user.window.choices.build
    assert not slider.isVisible()
    take_pose(user, 0)
    usual = user.shape.sum()
    user.wait_until(slider.isVisible)
    QTest.keyClick(slider, Qt.Key.Key_End)
    assert user.shape.sum() > 1.1 * usual
    user.window.files.save_to(tmp_path / "heavy.shapebm")
    assert open_document(tmp_path / "heavy.shapebm").document.layer.build == 1
    user.press("Ctrl+Z")
    assert (slider.value(), user.shape.sum()) == (0, usual)
    user.press("Ctrl+[")
    assert slider.value() < 0
