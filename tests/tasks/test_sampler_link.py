import threading
import time

import numpy as np
import pytest

from shapebm import Evidence, LayerEvidence
from shapebm.completion.conditioning import Conditioning
from shapebm.live.chains import BURST_UPDATES, LiveChain
from shapebm.sampling.backends.cpu.loading import LOADERS, KernelLoader
from shapebm_app.tasks import backends
from shapebm_app.tasks.sampler_link import IDLE_UPDATES, SamplerLink
from shapebm_app.tasks.stream import MIN_SWEEPS


class Build:
    """A kernel cache whose compiling ends when the test says so."""

    def __init__(self, kernel):
        self.kernel, self.reason, self.done = kernel, None, threading.Event()

    def compile_and_load(self, loader):
        self.done.wait(120)
        loader.kernel, loader.failure = None if self.reason else self.kernel, self.reason

    def close(self):
        self.done.set()


@pytest.fixture
def build(monkeypatch, kernel):
    build, loader = Build(kernel), KernelLoader("int16")
    monkeypatch.setattr(loader, "load", lambda may_compile: None)
    monkeypatch.setitem(LOADERS, "int16", loader)
    monkeypatch.setattr(backends, "KernelCache", lambda: build)
    return build


@pytest.fixture
def thread(build, horses):
    thread = SamplerLink("cpu", seed=0)
    thread.backends.allow_preparing()
    thread.start()
    update_after(thread, thread.load(horses, Conditioning()))
    yield thread
    thread.close()
    assert build.done.is_set()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def update_after(thread, request):
    wait_for(lambda: thread.newest and thread.newest.request >= request)
    return thread.newest


def row_on(row):
    values = np.zeros((1, 32, 32), np.uint8)
    values[:, row] = 1
    return Conditioning(Evidence(LayerEvidence.clamp(values, free=values == 0)))


def test_it_streams_before_the_kernel_is_built_and_then_moves_to_it(thread, build):
    wait_for(lambda: thread.status.waiting_for == "compiling the kernel")
    assert (thread.status.backend, thread.status.is_preparing) == ("NumPy", True)
    before = thread.newest.shapes.probabilities[0]
    build.done.set()
    wait_for(lambda: not thread.status.is_preparing)
    assert (thread.status.backend, thread.status.notices) == ("Numba kernel", ())
    update = update_after(thread, thread.call(lambda chain: None))
    np.testing.assert_array_equal(update.shapes.probabilities[0], before)


def test_a_failed_build_is_reported_and_sampling_goes_on(thread, build):
    build.reason = "no LLVM here"
    build.done.set()
    wait_for(lambda: not thread.status.is_preparing)
    assert update_after(thread, thread.edit(row_on(0))).sweeps
    assert "no LLVM here" in thread.status.notices[0]


@pytest.mark.parametrize("has_kernel", [False, True])
def test_the_update_that_answers_a_stroke_has_swept_under_it(thread, build, has_kernel):
    if has_kernel:  # the update is then made on this thread
        build.done.set()
        wait_for(lambda: not thread.status.is_preparing)
    before, made = thread.newest, thread.chain_sweeps
    for row in range(5):
        thread.answer(row_on(row), seconds=60)
        assert (thread.newest.request, thread.newest.sweeps) == (thread.last_request, MIN_SWEEPS)
        assert thread.newest.shapes.state.pixels[:, row].all()
        assert (thread.newest.shapes.state.hidden != before.shapes.state.hidden).any()
        before = thread.newest
    assert thread.chain_sweeps - made == 5 * MIN_SWEEPS


def test_a_failure_in_answering_a_stroke_is_reported_and_not_raised(thread, build, monkeypatch):
    build.done.set()
    wait_for(lambda: not thread.status.is_preparing)
    monkeypatch.setattr(LiveChain, "edit", lambda *_: 1 / 0)
    thread.answer(row_on(0), seconds=60)
    assert "division by zero" in thread.status.notices[0]


def test_left_alone_the_chain_drifts_briefly_and_then_rests(thread, build):
    build.done.set()
    idle, update = 0, thread.newest
    for _ in range(BURST_UPDATES + IDLE_UPDATES):
        if idle == IDLE_UPDATES:
            break
        thread.acknowledge(update)
        wait_for(lambda update=update: thread.newest is not update)
        update = thread.newest
        idle += not update.busy
    thread.acknowledge(update)
    time.sleep(0.4)
    assert (thread.newest is update, thread.is_resting) == (True, True)
    update_after(thread, thread.edit(row_on(0)))
    assert not thread.is_resting


def test_a_backlog_of_edits_costs_one_update(thread, monkeypatch):
    applied, edit, gate = [], LiveChain.edit, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(LiveChain, "edit", lambda *given: (applied.append(given), edit(*given)))
    thread.call(lambda chain: (gate.wait(), gate.wait()))
    gate.wait()
    requests = [thread.edit(row_on(row)) for row in range(32)]
    gate.wait()
    update = update_after(thread, requests[-1])
    assert len(applied) == 1
    assert update.shapes.state.pixels[:, 31].all()
    assert update.sweeps >= MIN_SWEEPS


def test_while_paused_it_answers_requests_but_makes_no_sweeps(thread):
    thread.set_running(False)
    update = update_after(thread, thread.edit(row_on(0)))
    sweeps = thread.chain_sweeps
    time.sleep(0.4)
    assert (thread.newest, thread.chain_sweeps, update.sweeps) == (update, sweeps, 0)
    assert update.shapes.state.pixels[:, 0].all()
    thread.acknowledge(update)
    thread.set_running(True)
    wait_for(lambda: thread.chain_sweeps > sweeps)


def test_it_does_not_run_ahead_of_the_window(thread):
    update = update_after(thread, thread.edit(row_on(0)))
    time.sleep(0.4)
    assert thread.newest is update
    thread.acknowledge(update)
    wait_for(lambda: thread.newest is not update)
    assert thread.newest.serial == update.serial + 1


def test_a_crash_is_reported_and_another_model_can_be_loaded(thread, horses):
    thread.call(lambda chain: 1 / 0)
    wait_for(lambda: thread.status.notices)
    assert "division by zero" in thread.status.notices[0]
    assert not thread.is_sampling
    assert update_after(thread, thread.load(horses, row_on(5))).shapes.state.pixels[:, 5].all()
