"""The scheduler, with jobs that wait at a gate so that the order of events is known."""

import threading
from contextlib import closing

import pytest
from PySide6.QtCore import QObject

from shapebm.errors import ShapeBMError
from shapebm_app.ui.services import TaskBridge
from shapebm_app.ui.services.scheduler import Job, Scheduler
from tests.ui.driver import PATIENCE_SECONDS, wait_for

AN_HOUR_MS = 3_600_000


class Bench:
    """Submits jobs that answer with their own question, and notes what becomes of them."""

    def __init__(self):
        self.started, self.results, self.failures, self.notices = [], [], [], []
        self.gate, self._owner = threading.Event(), QObject()
        self.tasks = TaskBridge(self.notices.append, self._owner).tasks
        self.scheduler = Scheduler(self.tasks, self._owner)

    def submit(self, question, key="channel", delay_ms=0):
        def work():
            self.started.append(question)
            assert question == "quick" or self.gate.wait(PATIENCE_SECONDS)
            if question == "bad":
                raise ShapeBMError("it is bad")
            return question

        job = Job("Asking", work, self.results.append, question, lambda: self.failures.append(1))
        self.scheduler.submit(key, job, delay_ms)

    def finish(self):
        self.gate.set()
        wait_for(lambda: self.scheduler.is_idle and not self.tasks.active)

    def close(self):
        self.gate.set()
        self.tasks.close()


@pytest.fixture
def bench(qapp):
    with closing(Bench()) as bench:
        yield bench


def test_of_the_jobs_that_wait_the_newest_wins(bench):
    for question in "abcd":
        bench.submit(question)
    bench.finish()
    assert bench.started == bench.results == ["a", "d"]


def test_a_delay_gathers_jobs_before_any_starts(bench):
    for question in "abc":
        bench.submit(question, delay_ms=1)
    bench.finish()
    assert bench.started == bench.results == ["c"]


def test_a_repeated_question_is_dropped_while_it_runs_and_once_it_is_answered(bench):
    for question in "aa":
        bench.submit(question)
    bench.finish()
    for question in "aba":
        bench.submit(question)
    bench.finish()
    assert bench.results == ["a", "b", "a"]


def test_a_channel_does_not_wait_for_another(bench):
    bench.submit("a")
    bench.submit("quick", key="other")
    wait_for(lambda: bench.results == ["quick"])
    assert (bench.scheduler.is_busy("channel"), bench.scheduler.is_busy("other")) == (True, False)


def test_waiting_skips_the_delay_and_delivers_each_result_once(bench):
    bench.submit("a")
    bench.submit("b", delay_ms=AN_HOUR_MS)
    bench.gate.set()
    bench.scheduler.wait("channel")
    assert (bench.results, bench.scheduler.is_idle) == (["a", "b"], True)
    bench.finish()
    assert bench.results == ["a", "b"]


def test_cancelling_drops_all_jobs_and_lets_their_question_be_asked_again(bench):
    bench.submit("a")
    wait_for(lambda: bench.started)
    bench.submit("b")
    bench.scheduler.cancel("channel")
    bench.finish()
    assert (bench.started, bench.results, bench.failures) == (["a"], [], [])
    bench.submit("b")
    bench.finish()
    assert bench.results == ["b"]


@pytest.mark.parametrize("waits", [False, True])
def test_a_failure_is_reported_once_and_the_next_job_runs(bench, waits):
    bench.submit("bad")
    bench.submit("good")
    if waits:
        bench.gate.set()
        bench.scheduler.wait("channel")
    bench.finish()
    assert (bench.failures, bench.results) == ([1], ["good"])
    assert bench.notices == ["Asking did not work: it is bad."]
