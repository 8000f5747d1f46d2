"""Choosing what to draw, and drawing people and animals."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from shapebm.live.cohesion import largest_piece
from shapebm.storage.model_file import bundled_models
from shapebm_app import library
from shapebm_app.document.storage.files import OpenedDocument, load_document, new_document
from tests.training.tiny_runs import tiny_run, train_run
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
    user.settle()


def test_the_gallery_opens_on_the_current_subject_with_its_recipe_folded(user):
    def look(dialog):
        assert (dialog.chosen.name, dialog.recipe.isVisible()) == ("horses", False)
        assert dialog.description.text().startswith("Horses")
        dialog.unfold.click()
        assert dialog.recipe.isVisible()
        dialog.reject()

    browse(user, look)
    assert user.window.commands.subject.iconText() == "Horses"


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


@pytest.mark.parametrize("name", ["people", "fish"])
def test_another_model_keeps_its_proportions_around_the_same_paint(user, name):
    user.drag(user.at(14, 15), user.at(15, 16))
    paint = user.clamps.copy()
    choose(user, name)
    frame = user.editor.layer.frame
    assert frame.width / frame.height == pytest.approx(user.editor.model.card.aspect_ratio, 0.02)
    np.testing.assert_array_equal(user.clamps, paint)


@pytest.mark.parametrize("name", bundled_models())
def test_no_canvas_is_a_sliver_and_no_frame_is_stretched(name):
    layer = new_document(name).document.layer
    assert min(layer.clamps.shape) > 0.65 * max(layer.clamps.shape)
    aspect_ratio = layer.frame.width / layer.frame.height
    assert aspect_ratio == pytest.approx(layer.model.card.aspect_ratio, 0.05)


@pytest.mark.parametrize("name", NEW_SUBJECTS)
def test_brushes_alone_pull_and_push_every_subject(open_window, name):
    user = open_window(OpenedDocument(new_document(name).document.updated(detail=False)))
    user.settle()
    rows, columns = np.nonzero(user.shape)
    row = int(np.median(rows))
    right, left = columns[rows == row].max(), columns[rows == row].min()
    outside = min(right + 3, user.shape.shape[1] - 2)
    user.drag(user.at(row, right), user.at(row, outside))
    user.drag(user.at(row - 1, left), user.at(row + 1, left), button=RIGHT)
    user.settle()
    body = largest_piece(user.shape)
    assert (body[row, outside], body[row, left]) == (True, False)
    assert body.sum() > 0.9 * user.shape.sum() > 0.4 * len(rows)


def test_the_build_slider_comes_with_sticks_and_is_undone_and_saved(open_window, tmp_path):
    user = open_window(new_document("figures"))
    slider = user.window.choices.build
    assert not slider.isVisible()
    user.window.commands.poses.menu().actions()[0].trigger()
    user.settle()
    usual = user.shape.sum()
    assert slider.isVisible()
    QTest.keyClick(slider, Qt.Key.Key_End)
    user.settle()
    assert user.shape.sum() > 1.1 * usual
    user.window.files.save_to(tmp_path / "heavy.shapebm")
    assert load_document(tmp_path / "heavy.shapebm").layer.build == 1
    user.press("Ctrl+Z")
    assert (slider.value(), user.shape.sum()) == (0, usual)
    user.press("Ctrl+[")
    assert slider.value() < 0
