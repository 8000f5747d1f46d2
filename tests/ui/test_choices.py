"""Pins, alternatives, the comparison view and the reference photo."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QColor, QContextMenuEvent
from PySide6.QtWidgets import QApplication, QMenu, QMessageBox

import shapebm
from shapebm.evaluation import baselines
from shapebm_app.document.edits import drawing
from tests.figures import overlap
from tests.ui.artwork import take_pose
from tests.ui.driver import TAG, rgb


def test_a_pin_brings_back_its_shape_paint_and_sticks(user):
    def state():
        editor.finish()
        return editor.layer.shape, editor.layer.paint, editor.layer.figure, editor.layer.frame

    editor, pins = user.editor, user.window.pins
    take_pose(user, 0)
    user.press("B")
    user.click((400, 200))
    kept = state()
    assert not pins.isVisible()
    user.press("K", "Del", "S")
    assert all(now != then for now, then in zip(state()[:3], kept, strict=False))
    pins.cards[0].click()
    assert state() == kept

    pins.cards[0].remove.click()
    assert not pins.isVisible()
    user.press("Ctrl+Z")
    assert pins.isVisible()


def test_an_alternative_can_be_pinned_without_adopting_it(user, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_PINS", 1)
    user.alternatives()
    main, thumbnail = user.shape, user.window.alternatives.thumbnails[2]
    place = thumbnail.rect().center()
    QApplication.sendEvent(
        thumbnail, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, place)
    )
    menu = thumbnail.findChild(QMenu)
    menu.actions()[1].trigger()
    menu.hide()
    assert user.editor.document.pins[0].shape is thumbnail.layer.shape
    np.testing.assert_array_equal(user.shape, main)
    user.press("K")
    assert "remove one first" in user.window.notices.label.text()


def test_more_like_this_and_different_change_only_the_alternatives(user):
    user, distances = user, []
    main = user.editor.layer
    user.window.services.alternatives.set_wanted(True)
    for key in "M", "Shift+M":
        user.press(key)
        user.wait_until(lambda: user.window.scheduler.is_idle)
        assert user.editor.layer is main
        others = user.window.services.alternatives.layers
        distances.append(np.mean([(each.labels != main.labels).sum() for each in others]))
    assert 0 < distances[0] < distances[1]


ONLY_COMPLETION, ONLY_TRAINING, _ = baselines.DIFFERENCE_COLOURS.values()


def count(view, colour):
    return (rgb(view.grab().toImage()) == QColor(colour).getRgb()[:3]).all(axis=2).sum()


def test_the_nearest_mask_stands_beside_the_completion(user, horses, tmp_path):
    folder, panel = tmp_path / "masks", user.window.comparison
    folder.mkdir()
    twin = user.chain.copy()
    twin[14:16, 14:19] = False
    tall = shapebm.sample(horses, 1, seed=1)[0]
    tall[:12, 22:28] = 1
    for name, mask in (f"{TAG}twin", twin), ("tall", tall):
        np.save(folder / f"{name}.npy", mask)
    (folder / "broken.png").write_text("?")
    user.answering(lambda: user.press("Ctrl+K"), folder)
    user.finish_tasks()
    assert panel.title.text() == f"Nearest of 2: {TAG}twin"
    assert "broken.png" in user.window.notices.label.text()
    assert (
        count(panel.difference_view, ONLY_COMPLETION)
        > count(panel.difference_view, ONLY_TRAINING)
        == 0
    )

    user.drag(user.at(2, 24), user.at(2, 26))
    user.wait_until(lambda: panel.title.text().endswith("tall"))
    assert panel.verdict.text().startswith("It breaks 0 of")
    assert count(panel.difference_view, ONLY_TRAINING)
    panel.close_button.click()
    assert not panel.isVisible()


@pytest.mark.slow
def test_baselines_learn_from_the_masks_and_obey_the_paint(user, horses, tmp_path, monkeypatch):
    brief = {kind: {**each, "updates": 30} for kind, each in baselines.BASELINE_SETTINGS.items()}
    monkeypatch.setattr(baselines, "BASELINE_SETTINGS", brief)
    (folder := tmp_path / "masks").mkdir()
    np.save(folder / "herd.npy", herd := shapebm.sample(horses, 9, seed=1))
    panel = user.window.comparison
    panel.open_folder(folder)
    user.finish_tasks()
    panel.baselines.setCurrentText("Mean shape")
    np.testing.assert_array_equal(panel.result.shape, herd.mean(axis=0) > 0.5)

    user.drag(user.at(1, 24), user.at(1, 26))
    for title, least_overlap in ("Factor analysis", 0.3), ("RBM", 0.7):
        panel.baselines.setCurrentText(title)
        assert (panel.result, panel.title.text()) == (None, "Learning from 9 masks: 0%")
        user.wait_until(lambda: panel.result)
        assert panel.result.shape[1, 25] == 1
        assert overlap(panel.result.shape, herd.mean(axis=0) > 0.5) > least_overlap
    panel.baselines.setCurrentText("Factor analysis")
    assert panel.title.text() == "Learned from 9 masks"


def test_a_folder_without_masks_is_named(user, tmp_path):
    user.window.comparison.open_folder(tmp_path)
    user.finish_tasks()
    assert "holds no masks" in user.window.notices.label.text()
    assert not user.window.comparison.isVisible()


def test_a_photo_lies_under_the_shape_and_can_be_hidden_and_undone(user, tmp_path):
    def is_reddish(row, column):
        colour = QColor(user.colour_at(row, column))
        return colour.red() > colour.green() + 50

    Image.new("RGB", (100, 400), "red").save(tmp_path / "tall.png")
    user.answering(lambda: user.press("Ctrl+R"), tmp_path / "tall.png")
    assert [is_reddish(*place) for place in [(0, 16), (13, 16), (16, 3)]] == [True, True, False]
    user.press("H")
    assert not is_reddish(0, 16)
    (tmp_path / "bad.png").write_text("?")
    user.answering(
        user.window.files.open_photo, tmp_path / "bad.png", QMessageBox.StandardButton.Ok
    )
    user.press("H")
    assert is_reddish(0, 16)
    user.press("Ctrl+Z")
    assert not is_reddish(0, 16)
