import threading
import time

import numpy as np
import pytest

from shapebm import Evidence, LayerEvidence
from shapebm.completion.guide import Guide
from shapebm.completion.live import LiveChains
from shapebm_app.workers import sampler_thread
from shapebm_app.workers.sampler_thread import SamplerThread
from shapebm_app.workers.stream import FEWEST_SWEEPS


class Build:
    """A kernel build that ends when the test says so."""

    done, reason, closed = False, None, False

    def finished(self):
        return self.done

    def failure(self):
        return self.reason

    def close(self):
        self.closed = True


@pytest.fixture
def build(monkeypatch):
    build = Build()
    monkeypatch.setattr(sampler_thread, "KernelBuild", lambda: build)
    return build


@pytest.fixture
def thread(build, horses):
    thread = SamplerThread("cpu", seed=0)
    thread.start()
    frame_after(thread, thread.load(horses, Guide()))
    yield thread
    thread.close()
    assert build.closed


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def frame_after(thread, request):
    wait_for(lambda: thread.newest and thread.newest.request >= request)
    return thread.newest


def row_on(row):
    values = np.zeros((1, 32, 32), np.uint8)
    values[:, row] = 1
    return Guide(Evidence(LayerEvidence.clamp(values, free=values == 0)))


def test_it_streams_before_the_kernel_is_built_and_then_moves_to_it(thread, build):
    assert (thread.status.backend, thread.status.compiling) == ("torch reference", True)
    before = thread.newest.shapes.probabilities[0]
    build.done = True
    wait_for(lambda: not thread.status.compiling)
    assert (thread.status.backend, thread.status.notices) == ("Numba kernel", ())
    frame = frame_after(thread, thread.call(lambda chains: None))
    np.testing.assert_array_equal(frame.shapes.probabilities[0], before)


def test_a_failed_build_is_reported_and_sampling_goes_on(thread, build):
    build.reason, build.done = "no LLVM here", True
    wait_for(lambda: not thread.status.compiling)
    assert "no LLVM here" in thread.status.notices[0]
    assert frame_after(thread, thread.edit(row_on(0))).sweeps


def test_a_backlog_of_edits_costs_one_frame(thread, monkeypatch):
    applied, edit, gate = [], LiveChains.edit, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(LiveChains, "edit", lambda *given: (applied.append(given), edit(*given)))
    thread.call(lambda chains: (gate.wait(), gate.wait()))
    gate.wait()
    requests = [thread.edit(row_on(row)) for row in range(32)]
    gate.wait()
    frame = frame_after(thread, requests[-1])
    assert len(applied) == 1
    assert frame.shapes.state.pixels[:, 31].all()
    assert frame.sweeps >= FEWEST_SWEEPS


def test_while_paused_it_answers_requests_but_makes_no_sweeps(thread):
    thread.set_running(False)
    frame = frame_after(thread, thread.edit(row_on(0)))
    sweeps = thread.chain_sweeps
    time.sleep(0.4)
    assert (thread.newest, thread.chain_sweeps, frame.sweeps) == (frame, sweeps, 0)
    assert frame.shapes.state.pixels[:, 0].all()
    thread.acknowledge(frame)
    thread.set_running(True)
    wait_for(lambda: thread.chain_sweeps > sweeps)


def test_it_does_not_run_ahead_of_the_window(thread):
    frame = frame_after(thread, thread.edit(row_on(0)))
    time.sleep(0.4)
    assert thread.newest is frame
    thread.acknowledge(frame)
    wait_for(lambda: thread.newest is not frame)
    assert thread.newest.serial == frame.serial + 1


def test_a_crash_is_reported_and_another_model_can_be_loaded(thread, horses):
    thread.call(lambda chains: 1 / 0)
    wait_for(lambda: thread.status.notices)
    assert "division by zero" in thread.status.notices[0]
    assert not thread.is_sampling
    assert frame_after(thread, thread.load(horses, row_on(5))).shapes.state.pixels[:, 5].all()
