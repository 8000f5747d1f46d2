"""Two windows on one file, and files that change under a window."""

import json
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMessageBox

from shapebm.repair import inpaint
from shapebm_app.document.review.progress import PROGRESS_FILE
from shapebm_app.document.storage.files import open_document
from shapebm_app.ui.annotate import commands
from shapebm_app.ui.services.settings import Settings
from shapebm_app.ui.services.toolbox import Tool
from tests.repair.making import horse

Answer = QMessageBox.StandardButton


@pytest.fixture
def masks(tmp_path, monkeypatch):
    monkeypatch.setattr(inpaint, "_EXEMPLARS", 16)
    (folder := tmp_path / "masks").mkdir()
    for name in "abc":
        Image.fromarray(255 * horse()).save(folder / f"{name}.png")
    return folder


def dab(user, x):
    user.window.toolbox.set_tool(Tool.ON_BRUSH)
    user.window.toolbox.set_reach(0)
    user.stroke((x, 10))


def shape_in(path):
    return open_document(path).document.layer.labels != 0


def reviewing(open_window, masks):
    user = open_window()
    user.window.repair.review.start(masks)
    user.wait_until(lambda: user.editor.name == "a")
    return user


def test_a_document_that_another_window_has_saved_is_replaced_only_on_request(
    open_window, tmp_path
):
    user = open_window()
    user.window.files.save_to(path := tmp_path / "a.shapebm")
    other = open_window(open_document(path))
    dab(user, 10)
    assert user.answering(user.window.files.save) == []
    dab(other, 30)
    assert "another window" in other.answering(other.window.files.save, Answer.No)[0]
    np.testing.assert_array_equal(shape_in(path), user.shape)
    assert other.window.isWindowModified()
    other.answering(other.window.files.save, Answer.Yes)
    np.testing.assert_array_equal(shape_in(path), other.shape)


def test_two_windows_on_one_review_keep_each_others_work(open_window, masks):
    first, second = (reviewing(open_window, masks) for _ in range(2))
    output = masks.with_name("masks-repaired")
    dab(first, 10)
    first.press("W", "W")
    assert "another window" in second.answering(lambda: second.press("W"), Answer.No)[0]
    second.press("Q")
    assert second.editor.name == "c"
    second.press("Q")
    stops = json.loads((output / PROGRESS_FILE).read_bytes())["stops"]
    assert [each["verdict"] for each in stops] == ["accepted", "accepted", "skipped"]
    assert np.array(Image.open(output / "a.png"))[10, 10] == 255


@pytest.mark.parametrize("fate", ["moved", "changed"])
@pytest.mark.parametrize("in_review", [False, True])
def test_a_mask_is_saved_as_shown_whatever_became_of_its_file(open_window, masks, fate, in_review):
    user = reviewing(open_window, masks) if in_review else open_window()
    if not in_review:
        user.window.repair.open(masks / "a.png")
    dab(user, 10)
    (masks / "a.png").rename(masks / "z.png")
    if fate == "changed":
        Image.fromarray(horse(mirrored=True)).save(masks / "a.png")
    result = masks.with_name("masks-repaired") / "a.png" if in_review else masks / "out.png"
    save = user.window.repair.review.accept if in_review else user.window.files.save
    user.answering(save, *([] if in_review else [result]))
    np.testing.assert_array_equal(Image.open(result), 255 * user.shape)
    assert fate in user.window.notices.label.text()


def test_recovered_work_is_back_in_its_review(open_window, masks):
    first = reviewing(open_window, masks)
    first.press("D")
    dab(first, 10)
    first.window.recovery.close(is_deliberate=False)
    second = open_window()
    second.answering(lambda: second.window.begin(masks), Answer.Open)
    second.press("W")
    assert np.array(Image.open(masks.with_name("masks-repaired") / "b.png"))[10, 10] == 255
    assert second.editor.name == "c"


def test_the_window_lives_while_a_mask_is_saved(open_window, masks, monkeypatch):
    user, is_alive = open_window(), threading.Event()
    user.window.repair.open(masks / "a.png")
    monkeypatch.setattr(user.window.dialogs, "file_to_save", lambda *_: masks / "out.png")
    monkeypatch.setattr(commands, "save_objects", lambda *_: None if is_alive.wait(60) else 1 / 0)
    QTimer.singleShot(20, is_alive.set)
    assert user.window.files.save()


def test_a_listing_that_ends_during_a_save_waits_for_it(open_window, masks, monkeypatch):
    user, real_save = open_window(), commands.save_objects
    user.window.repair.open(masks / "b.png")
    dab(user, 10)
    shape, is_listed = user.shape, threading.Event()

    def slow_save(*arguments):
        assert is_listed.wait(60)
        return real_save(*arguments)

    def watch():
        if "Listing the masks" not in [task.title for task in user.window.tasks.listed]:
            is_listed.set()

    monkeypatch.setattr(commands, "save_objects", slow_save)
    monkeypatch.setattr(user.window.dialogs, "file_to_save", lambda *_: masks.parent / "out.png")
    timer = QTimer(user.window, interval=10)
    timer.timeout.connect(watch)
    timer.start()
    user.window.repair.review.start(masks)
    assert user.answering(user.window.files.save) == []
    np.testing.assert_array_equal(Image.open(masks.parent / "out.png"), 255 * shape)
    user.wait_until(lambda: user.editor.name == "a")
    assert user.window.repair.review.is_open


def test_settings_keep_what_another_window_has_chosen():
    first, second = Settings.load(), Settings.load()
    first.theme, second.device = "dark", "cpu"
    first.save()
    second.save()
    assert (Settings.load().theme, Settings.load().device) == ("dark", "cpu")
