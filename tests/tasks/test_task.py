import logging
import os
import threading
import time
from functools import partial

import pytest

from shapebm import ShapeBMError
from shapebm_app.tasks.reporting import report_progress
from shapebm_app.tasks.task import Task
from tests.tasks.owner import Owner

EITHER_WAY = pytest.mark.parametrize("threads", [0, 1], ids=["thread", "process"])


@pytest.fixture
def owner():
    yield (owner := Owner())
    owner.tasks.close()


def count_for_a_minute():
    for done in range(6000):
        report_progress(done, 6000)
        time.sleep(0.01)


def warn_and_count(values):
    logging.getLogger("shapebm.test").warning("mind the gap")
    print("which must not reach the pipe")
    report_progress(1, 2)
    return os.getpid(), len(values)


def refuse():
    raise ShapeBMError("it is too blue")


@EITHER_WAY
def test_progress_and_then_the_result_come_on_the_owners_thread(owner, threads):
    heard, notices = [], []

    def hear(news):
        heard.append((news[:2], threading.current_thread()))

    work = partial(warn_and_count, bytes(1_000_000))
    task = Task("", work, hear, on_progress=hear, on_notice=notices.append, process_threads=threads)
    owner.tasks.start(task)
    owner.finish()
    here, pid = threading.current_thread(), task.process.pid if threads else os.getpid()
    assert heard == [((1, 2), here), ((pid, 1_000_000), here)]
    assert notices == ["mind the gap"] * threads


@EITHER_WAY
def test_a_failure_is_told_and_frees_its_key(owner, threads):
    ended = []
    task = Task("Mixing", refuse, on_end=lambda: ended.append(1), key=1, process_threads=threads)
    owner.tasks.start(task)
    owner.finish()
    assert owner.notices == ["Mixing did not work: it is too blue."]
    assert (ended, owner.tasks.find(1)) == ([1], None)


@EITHER_WAY
def test_cancelling_stops_the_work_and_drops_its_result(owner, threads):
    results = []
    task = owner.tasks.start(Task("", count_for_a_minute, results.append, process_threads=threads))
    owner.run_until(lambda: task.progress.total)
    task.cancel()
    owner.finish()
    assert (results, owner.notices, task.progress.done < 5000) == ([], [], True)


@pytest.mark.parametrize(
    ("work", "cause"),
    [(partial(divmod, 1, 0), "ZeroDivisionError"), (partial(os._exit, 3), "status 3")],
)
def test_a_process_that_crashes_is_explained(owner, work, cause):
    owner.tasks.start(Task("Mixing", work, process_threads=1))
    owner.finish()
    assert f"the worker crashed ({cause}" in owner.notices[0]


@pytest.mark.parametrize(("runs_to_end", "expected"), [(False, [3]), (True, [0, 3])])
def test_the_newest_of_a_key_wins_and_they_never_overlap(owner, runs_to_end, expected):
    began, results, gate = [], [], threading.Event()

    def work(number):
        began.append((number, gate.is_set()))
        gate.wait(60)
        return number

    for number in range(4):
        owner.tasks.start(
            Task("", partial(work, number), results.append, key="k", runs_to_end=runs_to_end)
        )
        owner.run_until(lambda: began)
    gate.set()
    owner.finish()
    assert (began, results) == ([(0, False), (3, True)], expected)


def test_closing_cancels_some_work_and_waits_for_the_rest(owner, tmp_path):
    def write():
        counting.join()
        report_progress(1, 1)
        (tmp_path / "kept").touch()

    counting = owner.tasks.start(Task("", count_for_a_minute))
    owner.tasks.start(Task("", write, runs_to_end=True))
    owner.tasks.close()
    assert (counting.is_cancelled, (tmp_path / "kept").exists()) == (True, True)
