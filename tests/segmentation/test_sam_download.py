"""Downloading SAM, from a server on this computer."""

import signal
import subprocess
import sys
import threading

import pytest
from PIL import Image

from shapebm import ShapeBMError
from shapebm.child_process import start_module
from shapebm.progress import no_progress
from shapebm.segmentation.hub_download import download_files
from shapebm.segmentation.sam import SAM_NAME, Sam, needs_download
from tests.segmentation.mock_hub import FILES, PART, WEIGHTS, mock_hub

PATIENCE_SECONDS = 120


class CancelledError(Exception):
    pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(tmp_path / "hub", monkeypatch) as hub:
        yield hub


def download(progress=no_progress):
    download_files(SAM_NAME, list(FILES), progress)


def assert_downloaded(hub):
    assert not needs_download(SAM_NAME)
    assert next(hub.cache.rglob("model.safetensors")).read_bytes() == WEIGHTS
    assert not hub.partial_files()


def test_progress_comes_in_steps_and_on_the_callers_thread(hub):
    reports = []
    download(lambda *report: reports.append((*report, threading.current_thread())))
    assert_downloaded(hub)
    size = len(WEIGHTS) >> 10
    steps = [done for done, total, _ in reports if total == size]
    assert (steps, steps[-1]) == (sorted(steps), size)
    assert len(set(steps)) >= 8
    assert {thread for *_, thread in reports} == {threading.current_thread()}


def test_a_dropped_connection_resumes_where_it_was(hub):
    hub.fault = "drop"
    download()
    assert hub.starts == [0, PART, 2 * PART, 3 * PART]
    assert_downloaded(hub)


@pytest.mark.parametrize("fault", ["gone", "drop and restart"])
def test_a_lost_download_gives_one_line_and_the_next_one_works(hub, capfd, fault):
    hub.fault = fault
    with pytest.raises(ShapeBMError, match=r"^cannot download \S+: the connection failed[^\n]*$"):
        Sam()
    assert capfd.readouterr() == ("", "")
    assert needs_download(SAM_NAME)
    assert not hub.partial_files()
    hub.fault = None
    download()
    assert_downloaded(hub)


def test_a_stalled_download_can_be_cancelled(hub):
    stalled_reports = []

    def cancel_when_stalled(done, total):
        if done == PART >> 10:
            stalled_reports.append(done)
        if len(stalled_reports) > 2:
            assert hub.partial_files()
            raise CancelledError

    hub.fault = "stall"
    with pytest.raises(CancelledError):
        Sam(SAM_NAME, cancel_when_stalled)
    assert hub.client_left.wait(PATIENCE_SECONDS)
    assert not hub.partial_files()


def test_other_failures_name_their_cause(hub, monkeypatch):
    with pytest.raises(ShapeBMError, match="no public model of that name"):
        Sam("nobody/nothing")
    with pytest.raises(ShapeBMError, match=r"^cannot load SAM[^\n]*$"):
        Sam()  # the mock's weights are noise
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ShapeBMError, match="HF_HUB_OFFLINE"):
        Sam("nobody/nothing")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_ending_the_command_ends_its_download(hub, tmp_path, ending):
    hub.fault = "stall"
    Image.effect_noise((64, 64), 50).convert("RGB").save(photo := tmp_path / "a.jpg")
    line = ["segment", photo, "--box", "8,8,40,40", "--sam", "-o", tmp_path / "mask.png"]
    # A suite that runs in the background ignores Ctrl+C, and its children would inherit that.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = start_module("main", list(map(str, line)), stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, usual)
    with command:
        try:
            assert hub.is_stalled.wait(PATIENCE_SECONDS)
            assert hub.partial_files()
            command.send_signal(getattr(signal, ending))
            errors = command.communicate(timeout=PATIENCE_SECONDS)[1]
        finally:
            command.kill()
    assert hub.client_left.wait(PATIENCE_SECONDS)
    if ending == "SIGINT":
        assert (command.returncode, errors.strip(), hub.partial_files()) == (130, b"", [])
    hub.fault = None
    download()
    assert_downloaded(hub)


def test_a_download_that_is_running_elsewhere_keeps_its_file(hub):
    def start_another(done, total):
        if done == PART >> 10:
            with pytest.raises(CancelledError):
                download(cancel)
            assert hub.partial_files()
            raise CancelledError

    def cancel(*_):
        raise CancelledError

    hub.fault = "stall"
    with pytest.raises(CancelledError):
        download(start_another)


def test_the_suites_guard_refuses_and_notes_a_download(hub, refused_downloads, monkeypatch):
    """Without its exemption, the mock stands for any other host."""
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)  # on Windows, both are one variable
    with pytest.raises(ShapeBMError, match="403"):
        Sam()
    assert refused_downloads[-1].endswith(f"/{SAM_NAME}/resolve/main/config.json")
    assert not hub.starts
    refused_downloads.clear()
