"""Background work as the user meets it: progress, cancelling, failures, and no waiting in line."""

import threading

import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm import ShapeBMError
from shapebm.artwork import writers
from shapebm.masks import editable
from shapebm.repair import inpaint
from shapebm_app import home
from shapebm_app.tasks.task import Task
from shapebm_app.ui.comparison import panel as comparison
from shapebm_app.ui.export.dialog import ExportKind
from tests.repair.making import horse, lame


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


def held_after_first_call(monkeypatch, module, name, gate):
    """The function of that name waits for `gate`, from its second call on a task's thread."""
    real, calls = getattr(module, name), []

    def held(*arguments):
        if threading.current_thread() is not threading.main_thread():
            calls.append(arguments)
            assert len(calls) == 1 or gate.wait(60)
        return real(*arguments)

    monkeypatch.setattr(module, name, held)
    return calls


@pytest.fixture
def ranking(user, tmp_path, monkeypatch, gate):
    """A review whose ranking has got as far as the second of three masks."""
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 32)
    (folder := tmp_path / "masks").mkdir()
    for name, mask in ("a", horse()), ("b", horse()), ("c", lame()):
        Image.fromarray(255 * mask).save(folder / f"{name}.png")
    user.window.repair.review.start(folder)
    user.finish_tasks()
    calls = held_after_first_call(monkeypatch, editable, "open_editable", gate)
    user.press("Shift+U")
    user.wait_until(lambda: len(calls) == 2 and user.window.status.progress.maximum() == 3)
    return user, calls


def test_a_ranking_shows_its_progress_and_can_be_cancelled(ranking, gate):
    user, calls = ranking
    status, review = user.window.status, user.window.repair.review
    assert (status.progress.isVisible(), status.progress.value()) == (True, 1)
    user.press("Ctrl+.")
    gate.set()
    user.finish_tasks()
    assert (len(calls), status.progress.isVisible()) == (2, False)
    assert [item.score for item in review.state.items] == [None] * 3
    user.press("Shift+U")
    user.finish_tasks()
    assert review.state.items[0].file == "c.png"


def test_autosave_waits_behind_no_other_work(ranking, gate):
    user, _ = ranking
    for _ in range(8):
        user.window.tasks.start(Task("Waiting", lambda: gate.wait(60)))
    user.window.recovery._timer.setInterval(0)
    user.click((100, 100))
    user.wait_until(lambda: list(home.autosaves().glob("*.shapebm")))
    assert len(user.window.tasks.listed) >= 9
    gate.set()


def test_an_export_shows_its_progress_and_once_cancelled_writes_nothing(
    user, tmp_path, monkeypatch, gate
):
    def choose(dialog):
        dialog.kinds.setCurrentIndex(list(ExportKind).index(ExportKind.CHAIN))
        dialog.accept()

    user, status = user, user.window.status
    calls = held_after_first_call(monkeypatch, writers, "render_for_gif", gate)
    assert not status.cancel_button.isVisible()
    user.answering(user.window.commands.export.trigger, choose, tmp_path / "long")
    user.wait_until(lambda: len(calls) == 2 and status.progress.value() > 0)
    assert (status.activity.text(), status.progress.maximum()) == ("Exporting…", 2 * 48)
    status.cancel_button.click()
    gate.set()
    user.finish_tasks()
    assert (len(calls), list(tmp_path.glob("*.gif"))) == (2, [])
    assert status.currentMessage() == "Exporting was cancelled"


def test_the_comparison_goes_on_after_a_failure(user, horses, tmp_path, monkeypatch):
    real = comparison.complete_with

    def fail_once(model, query):
        monkeypatch.setattr(comparison, "complete_with", real)
        raise ShapeBMError("the chain broke")

    (folder := tmp_path / "masks").mkdir()
    np.save(folder / "herd.npy", shapebm.sample(horses, 3, seed=1))
    panel = user.window.comparison
    panel.open_folder(folder)
    user.finish_tasks()
    panel._models["rbm"] = horses  # which spares a training
    monkeypatch.setattr(comparison, "complete_with", fail_once)
    panel.baselines.setCurrentText("RBM")
    user.finish_tasks()
    assert (panel.result, "the chain broke" in user.window.notices.label.text()) == (None, True)
    user.drag(user.at(1, 24), user.at(1, 26))
    user.settle()
    user.wait_until(lambda: panel.result and not user.window.tasks.listed)
    held_on = ~user.sampling.conditioning.evidence.pixels.allowed[0, 0]
    assert held_on.any()
    user.wait_until(lambda: panel.result.shape[held_on].all())
