"""Downloading SAM in the window, from a server on this computer."""

import pytest
from PySide6.QtWidgets import QMessageBox, QProgressBar

from tests.repair.making import horse
from tests.segmentation.mock_hub import PART, WEIGHTS, mock_hub
from tests.segmentation.photos import photo_of
from tests.ui.driver import pause, wait_for
from tests.ui.test_annotating import open_photo


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(tmp_path / "hub", monkeypatch) as hub:
        yield hub


@pytest.fixture
def user(hub, open_window, tmp_path):
    user = open_window()
    open_photo(user, tmp_path, photo_of(horse()))
    return user


def press_sam(user):
    user.answering(user.window.commands.masks.sam.trigger, QMessageBox.StandardButton.Yes)


def start_and_stall(user, hub):
    hub.fault = "stall"
    press_sam(user)
    bar = user.window.statusBar().findChild(QProgressBar)
    wait_for(lambda: bar.maximum() == len(WEIGHTS) >> 10 and bar.value() > 0)
    assert bar.isVisible()
    assert bar.value() <= PART >> 10
    assert [task.title for task in user.window.tasks.listed] == ["Downloading SAM"]


def test_it_shows_progress_outlasts_a_change_of_photo_and_can_be_cancelled(user, hub, tmp_path):
    start_and_stall(user, hub)
    user.editor.mark_saved()
    open_photo(user, tmp_path, photo_of(horse())[::-1])
    pause(300)
    assert not hub.client_left.is_set()
    user.window.commands.cancel_task.trigger()
    user.finish_tasks()
    wait_for(hub.client_left.is_set)
    assert not user.window.commands.masks.sam.isChecked()
    assert (hub.starts, hub.partial_files()) == ([0], [])


def test_switching_it_off_and_on_restarts_the_download(user, hub):
    start_and_stall(user, hub)
    user.window.commands.masks.sam.trigger()
    press_sam(user)
    wait_for(lambda: hub.starts == [0, 0])
    assert user.window.commands.masks.sam.isChecked()


def test_quitting_does_not_wait_for_it(user, hub):
    start_and_stall(user, hub)
    user.editor.mark_saved()
    assert user.window.close()
    wait_for(hub.client_left.is_set)
    assert not hub.partial_files()


def test_a_lost_download_gives_a_notice(user, hub):
    hub.fault = "drop and restart"
    press_sam(user)
    user.finish_tasks()
    assert "without SAM: cannot download" in user.window.notices.label.text()
    assert not user.window.commands.masks.sam.isChecked()
