"""The editor on a GPU, and without one."""

import signal
import sys

import numpy as np
import pytest
from PySide6.QtTest import QTest

from shapebm.canvas.frame import OFF, ON
from shapebm.editing.request import WHOLE_SHAPE
from shapebm.live import uncertainty
from shapebm_app.ui.services.settings import Settings
from tests.figures import overlap
from tests.ui.driver import LEFT, RIGHT

BACK = 17


def ready(user):
    """Wait until the chosen device has taken over, or failed; returns the status."""
    user.catch_up()
    user.wait_until(lambda: not user.sampling.link.status.is_preparing)
    return user.sampling.link.status


def device_actions(user):
    menu = user.window.commands.devices
    menu.aboutToShow.emit()
    user.finish_tasks()
    return {action.data(): action for action in menu.actions()}


def kill_the_driver(user):
    user.sampling.link._stream.backend.process._child.send_signal(signal.SIGSEGV)


@pytest.fixture
def on_gpu(open_window, gpu_adapter):
    user = open_window(device="wgpu")
    status = ready(user)
    assert (status.device, status.backend, status.notices) == (gpu_adapter.title, "wgpu kernel", ())
    return user


@pytest.mark.wgpu
def test_a_horse_is_painted_through_the_gpu_kernel(on_gpu, kernel, monkeypatch):
    user, frames, run = on_gpu, [], kernel.run
    user.settle()
    user.window.toolbox.set_reach(WHOLE_SHAPE)
    monkeypatch.setattr(kernel, "run", None)  # so that no frame can come from the CPU
    start, back = user.shape, user.chain[:, BACK].argmax()
    user.sampling.update_arrived.connect(lambda: frames.append(user.sampling.last_update))

    # Through the window system, so that the events find the canvas by themselves.
    window, viewport = user.window.windowHandle(), user.canvas.viewport()
    path = [viewport.mapTo(user.window, user.at(back - 2, BACK + n).toPoint()) for n in (-1, 0, 1)]
    QTest.mousePress(window, LEFT, pos=path[0])
    for place in path[1:]:
        QTest.mouseMove(window, place)
    request = user.sampling.newest_request
    user.wait_updates(10)
    streamed = [frame for frame in frames if frame.request >= request]
    monkeypatch.setattr(kernel, "run", run)  # the final shape is drawn on the CPU
    QTest.mouseRelease(window, LEFT, pos=path[-1])
    user.settle()

    assert len({frame.shapes.probabilities[0].tobytes() for frame in streamed}) >= 10
    for frame in streamed:
        assert frame.shapes.state.pixels[:, back - 2, BACK - 1 : BACK + 2].all()
        assert frame.sweeps >= 10 or not frame.busy
    assert user.shape[user.paint == ON].mean() > 0.95
    # The clock decides which horse this is, and at this reach its pose may be any.
    assert 0.6 < user.shape.sum() / start.sum() < 1.6
    assert user.sampling.link.status.backend == "wgpu kernel"


@pytest.mark.wgpu
@pytest.mark.skipif(sys.platform != "linux", reason="is about Linux")
def test_a_crashing_driver_leaves_a_notice_the_cpu_and_the_drawing(on_gpu):
    user = on_gpu
    user.drag(user.at(8, 20))
    user.catch_up()
    before = user.shape
    kill_the_driver(user)
    user.drag(user.at(14, 16), button=RIGHT)
    user.settle()
    assert "its driver crashed" in user.window.notices.label.text()
    assert user.sampling.link.status.device == "CPU"
    assert user.shape[user.paint == ON].mean() > 0.95
    assert user.shape[user.paint == OFF].mean() < 0.05
    assert overlap(user.shape, before) > 0.6
    user.press("Ctrl+Z")
    assert (user.paint == ON).any()


@pytest.mark.wgpu
def test_the_menu_moves_the_chains_and_is_remembered(user, open_window, gpu_adapter):
    shape, actions = user.shape, device_actions(user)
    assert (actions["cpu"].isChecked(), actions["wgpu:0"].text()) == (True, gpu_adapter.title)
    actions["wgpu:0"].trigger()
    assert ready(user).backend == "wgpu kernel"
    np.testing.assert_array_equal(user.shape, shape)
    assert user.window.close()
    assert Settings.load().device == "wgpu:0"

    again = open_window(device=None)
    assert ready(again).backend == "wgpu kernel"
    device_actions(again)["cpu"].trigger()
    assert (ready(again).backend, ready(again).notices) == ("Numba kernel", ())


@pytest.mark.slow
@pytest.mark.parametrize("device", ["wgpu:99", "not a device"])
def test_a_remembered_device_that_has_gone_gives_a_notice_and_the_cpu(open_window, device):
    Settings(device=device).save()
    user = open_window(device=None)
    assert ready(user).device == "CPU"
    user.wait_until(lambda: "Sampling on the CPU" in user.window.notices.label.text())
    assert user.shape.any()


@pytest.mark.wgpu
def test_auto_leaves_a_software_adapter_alone(open_window, gpu_adapter):
    if not gpu_adapter.is_software:
        pytest.skip("this computer has a real GPU")
    status = ready(open_window(device="auto"))
    assert (status.backend, status.notices) == ("Numba kernel", ())


@pytest.mark.wgpu
def test_on_a_gpu_the_uncertainty_comes_from_a_batch_of_its_size(on_gpu, monkeypatch):
    monkeypatch.setattr(uncertainty, "GPU_CHAINS", 24)  # a software driver would take its time
    check_uncertainty(on_gpu, chains=24)


def test_on_the_cpu_the_uncertainty_comes_from_fewer_chains(user):
    check_uncertainty(user, uncertainty.CPU_CHAINS)


def check_uncertainty(user, chains):
    """The view is yellow where the chains disagree, and paint there ends the doubt."""
    source = user.canvas.picture.uncertainty
    user.press("P", "4")
    user.wait_until(lambda: source.mean is not None)
    assert f"over {chains} chains" in user.window.choices._meaning.text()
    doubt = uncertainty.label_entropy(source.mean)
    row, column = np.unravel_index(doubt.argmax(), doubt.shape)
    assert user.colour_at(row, column).startswith("#f")  # yellow

    before = source.mean
    user.drag(user.at(row, column))
    user.editor.finish()
    user.catch_up()
    user.wait_until(lambda: user.window.scheduler.is_idle)
    held_on = ~user.sampling.conditioning.evidence.pixels.allowed[0, 0]
    assert uncertainty.label_entropy(before)[held_on].max() > 0.5
    assert uncertainty.label_entropy(source.mean)[held_on].max() < 0.01
    user.press("1")
    assert source.mean is None
