import csv
import os
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialogButtonBox, QMessageBox

import shapebm
from shapebm_app import home, library
from shapebm_app.tasks import importing
from shapebm_app.tasks.training import JobState
from tests.figures import blobs
from tests.training.tiny_runs import tiny_run, train_run
from tests.ui.driver import LEFT, NO_KEYS, RIGHT, TAG, drop, rgb, set_settings

YES = QMessageBox.StandardButton.Yes


@pytest.fixture
def user(user):
    return user


@pytest.fixture
def masks(tmp_path):
    """Two classes of twelve, black on white, and a broken file."""
    for number, mask in enumerate(blobs(24)):
        path = tmp_path / f"{TAG}shapes" / ("hook", "crook")[number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 * (1 - mask).repeat(3, 0).repeat(3, 1)).save(path)
    (path.parent / "broken.png").write_text("?")
    return path.parents[1]


def previewed(user, *paths):
    drop(user, *paths)
    preview = user.window.training.preview
    user.wait_until(preview.train.isEnabled)
    return preview


def click_cell(sheet, cell, button=LEFT):
    place = sheet.visualRect(sheet.model().index(cell, 0)).center()
    QTest.mouseClick(sheet.viewport(), button, NO_KEYS, place)


def warnings(preview):
    return [preview.warnings.item(row).text() for row in range(preview.warnings.count())]


@pytest.mark.slow
def test_from_a_dropped_folder_to_painting_with_the_model(user, masks, tmp_path):
    user.drag(user.at(5, 14), user.at(5, 20))
    shape, drawing = user.shape, user.paint.copy()
    preview = previewed(user, masks)
    assert (
        preview.counts.text()
        == "23 to learn from  \u00b7  1 held out  \u00b7  1 unreadable or empty"
    )
    assert ["dark shapes" in warnings(preview)[0], "broken.png" in warnings(preview)[1]] == [
        True
    ] * 2

    left_out, mirrored = np.flatnonzero(preview.sheet.split_plan.is_learned)[:2]
    before = rgb(preview.sheet.grab().toImage())
    click_cell(preview.sheet, left_out)
    click_cell(preview.sheet, mirrored, RIGHT)
    assert (rgb(preview.sheet.grab().toImage()) != before).any()
    for side in preview.shapes.sides:
        side.setValue(12)
    assert not preview.train.isEnabled()
    user.wait_until(preview.train.isEnabled)
    arranged, shapes = preview.sheet.split_plan, preview.sheet.imported.shapes.shapes
    assert np.flatnonzero(~arranged.is_included).tolist() == [left_out]
    expected = [
        s[:, ::-1] if row == mirrored else s for row, s in enumerate(shapes) if row != left_out
    ]

    set_settings(user, preview, updates=60, filters=8, top_units=4, **{"sticks.batch": 2})
    QTest.keyClick(preview.plan.name, Qt.Key.Key_Return)
    assert preview.isVisible()
    preview.train.click()
    user.wait_until(lambda: "is trained" in user.window.notices.label.text())
    user.finish_tasks()
    panel, [job] = user.window.training.panel, user.window.training.queue.jobs
    np.testing.assert_array_equal(job.run.shapes().shapes, expected)
    [curve] = panel.curves.plots["completion_error"].listDataItems()
    assert curve.getData()[0].tolist() == [0, 25, 50, 60]
    assert (len(panel.samples.tiles), len(panel.filters.tiles)) == (12, 8)
    for tiles in panel.samples, panel.filters:
        assert len(np.unique(rgb(tiles.grab().toImage()))) > 10

    panel.use.click()
    user.finish_tasks()
    user.catch_up()
    assert (user.editor.model.card.name, user.chain.shape) == ("_b_shapes", (12, 12))
    np.testing.assert_array_equal(user.paint, drawing)
    np.testing.assert_array_equal(user.shape, shape)
    user.answering(panel.export.click, tmp_path / "curves.csv")
    with (tmp_path / "curves.csv").open() as file:
        errors = [100 * float(row["completion_error"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(errors, curve.getData()[1])


@pytest.mark.slow
def test_a_bbp_rbm_learns_the_folders_as_classes(user, masks):
    preview = previewed(user, masks)
    set_settings(user, preview, top_units=4)
    preview.plan.kind.setCurrentText("BBP-RBM")
    set_settings(user, preview, updates=20, filters=8, **{"sticks.batch": 2})
    preview.train.click()
    user.wait_until(lambda: "is trained" in user.window.notices.label.text())
    user.window.training.panel.use.click()
    user.finish_tasks()
    user.catch_up()
    assert user.editor.model.classes == ("crook", "hook")
    assert user.window.constraints.classes.isVisible()


@pytest.mark.slow
def test_options_classes_and_facing_change_the_preview(user, masks):
    preview = previewed(user, masks)
    as_guessed = preview.sheet.imported.shapes.shapes
    preview.warnings.itemClicked.emit(preview.warnings.item(0))
    assert preview.reading.polarity.isVisible()
    preview.reading.polarity.setCurrentText("Dark shapes on light")
    preview.reading.transpose.click()
    user.wait_until(preview.train.isEnabled)
    np.testing.assert_array_equal(preview.sheet.imported.shapes.shapes, as_guessed.swapaxes(1, 2))
    assert not any("dark shapes" in line for line in warnings(preview))

    click_cell(preview.shapes.classes, 1)
    preview.shapes.facing.setCurrentText("All the other way")
    preview.shapes.held_out.setValue(0)
    user.wait_until(preview.train.isEnabled)
    assert preview.counts.text().startswith("12 to learn from  \u00b7  12 mirrored")

    preview.reading.polarity.setCurrentText("Guess")
    preview.reading.labels.setText("7")
    user.wait_until(lambda: preview.counts.text() == "Nothing could be read")
    assert "none of the chosen labels" in warnings(preview)[0]
    assert not preview.train.isEnabled()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_text_are_shown(user, masks):
    odd = os.fsdecode(b"caf\xe9")
    (masks / "hook").rename(masks / odd)
    (masks / odd / f"{odd}.png").write_text("?")
    preview = previewed(user, masks)
    assert preview.shapes.classes.item(1).text().startswith("caf")
    assert "2 unreadable" in preview.counts.text()
    assert "caf" in warnings(preview)[1]


def test_a_setting_that_cannot_work_is_refused_where_it_is_typed(user, masks):
    preview, problems = previewed(user, masks), []

    def fill(dialog):
        dialog.fields["batch"].setText("many")
        dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Ok).click()
        problems.append(dialog.problem.text())
        dialog.reject()

    user.answering(preview.plan.all_settings.click, fill)
    assert "batch must be a whole number" in problems[0]
    assert preview.plan.changes == {}


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="probes a process with a signal")
def test_closing_the_window_ends_its_worker_at_a_checkpoint(user, open_window):
    run = tiny_run(home.runs() / "long.run", updates=10**8)
    user.press("Ctrl+J")
    panel, [job] = user.window.training.panel, user.window.training.queue.jobs
    panel.pause.click()
    user.wait_until(lambda: job.seconds_left and "left" in panel.status.text())
    assert user.window.status.training.text() == "Training long: 0%"
    pid, done = job.task.process.pid, job.updates_done
    assert user.window.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert run.progress().updates_done >= done

    panel = open_window().window.training.panel
    panel.refresh()
    assert (panel.runs.current.state, panel.pause.text()) == (JobState.STOPPED, "Resume")


def test_runs_are_compared_and_deleted(user, tmp_path):
    train_run(tiny_run(home.runs() / "earlier.run", updates=3))
    train_run(tiny_run(tmp_path / "elsewhere.run", updates=5))
    drop(user, tmp_path / "elsewhere.run")
    panel = user.window.training.panel

    def ends():
        return [
            curve.getData()[0][-1]
            for curve in panel.curves.plots["imputation_score"].listDataItems()
        ]

    assert ends() == [5]
    panel.runs.topLevelItem(1).setCheckState(0, Qt.CheckState.Checked)
    assert ends() == [3, 5]
    user.finish_tasks()
    user.answering(panel.delete.click, YES)
    assert (ends(), (tmp_path / "elsewhere.run").exists()) == ([3], False)


def test_a_model_to_start_from_sets_the_grid_and_goes_into_the_run(user, masks, monkeypatch):
    monkeypatch.setattr(user.window.training.queue, "resume", lambda _: None)
    preview = previewed(user, masks)
    choice = preview.plan.start_from
    [message] = user.answering(lambda: choice.setCurrentText("silhouettes-bbp"))
    assert ("only a ShapeBM" in message.replace("Only", "only"), choice.currentIndex()) == (True, 0)
    choice.setCurrentText("fish")
    user.wait_until(preview.train.isEnabled)
    preview.train.click()
    user.finish_tasks()
    run, fish = user.window.training.queue.jobs[0].run, shapebm.load_model("fish")
    assert (run.start().fingerprint, run.plan.geometry) == (fish.fingerprint, fish.geometry)
    assert (run.shapes().is_padded, "PhyloPic" in run.credit) == (True, True)


def test_the_library_shows_cards_and_refuses_bad_files(user, tmp_path):
    library.add_to_library(train_run(tiny_run(tmp_path / "run", updates=2))[0], "mine")
    torch.save({"weights": torch.ones(1)}, home.models() / "pickled.safetensors")
    seen = {}

    def browse(dialog):
        for row in range(dialog.list.count()):
            dialog.list.setCurrentRow(row)
            text = dialog.description.text() + dialog.recipe.toPlainText()
            seen[dialog.chosen.name] = text, dialog.use.isEnabled()
        user.answering(dialog.delete.click, YES)
        user.answering(dialog.copy.click, tmp_path / "copy.safetensors")
        dialog.use.click()

    user.answering(lambda: (user.press("Ctrl+L"), user.finish_tasks()), browse)
    assert "Borenstein" in seen["horses"][0]
    assert "ShapeBM, learned from 9 shapes" in seen["mine"][0]
    assert ("it is a pickle" in seen["pickled"][0], seen["pickled"][1]) == (True, False)
    assert [path.stem for path in home.models().iterdir()] == ["mine"]
    assert (
        user.editor.model.fingerprint
        == shapebm.load_model(tmp_path / "copy.safetensors").fingerprint
    )


def test_a_dropped_pickle_is_refused_and_a_dropped_document_opens(user, tmp_path):
    torch.save({"weights": torch.ones(1)}, tmp_path / "model.pt")
    [message] = user.answering(lambda: drop(user, tmp_path / "model.pt"))
    assert "pickle" in message
    user.window.files.save_to(tmp_path / "first.shapebm")
    user.window.files.save_to(tmp_path / "second.shapebm")
    drop(user, tmp_path / "first.shapebm")
    assert user.editor.name == "first"


def test_synthetic_figures_need_no_data(user, monkeypatch):
    monkeypatch.setattr(importing, "_SYNTHETIC_FIGURES", 4)
    user.window.training.try_synthetic()
    preview = user.window.training.preview
    user.wait_until(preview.train.isEnabled)
    assert set(preview.sheet.imported.classes) == {"bird", "person", "quadruped"}
    assert "Synthetic" in preview.plan.run().credit
    preview.shapes.classes.item(1).setSelected(True)  # as Ctrl+click does, beside "All"
    assert preview.shapes.choices()[2] == {"bird"}
