"""Real worker processes, each of which takes seconds to import torch."""

import os
import signal
import subprocess
import sys

import pytest

import shapebm
from shapebm import ShapeBMError
from shapebm.training.runs.folder import ShapeRun, locked
from shapebm_app import home, library
from shapebm_app.tasks.training import JobState, TrainingQueue, create_run
from tests import exact
from tests.tasks.owner import Owner
from tests.training.tiny_runs import assert_same_weights, tiny_run, tiny_shapes, train_run

ENDLESS = 10**8


class Watched(TrainingQueue):
    def __init__(self):
        self.owner = Owner()
        self.notices, self.until = self.owner.notices, self.owner.run_until
        super().__init__(self.owner.tasks, self.notices.append)
        self.listeners.append(self._check_turns)

    def queued(self, name, **settings):
        job = self.add(tiny_run(home.runs() / f"{name}.run", **settings))
        self.resume(job)
        return job

    def _check_turns(self):
        assert sum(job.task is not None for job in self.jobs) <= 1


@pytest.fixture
def queue():
    queue = Watched()
    yield queue
    queue.owner.tasks.close()


@pytest.mark.slow
def test_pausing_holds_the_queue_and_a_killed_worker_loses_nothing(queue, tmp_path):
    first, second = queue.queued("first", updates=200), queue.queued("second", updates=ENDLESS)
    queue.until(lambda: first.updates_done)
    queue.pause(first)
    queue.until(lambda: not first.task)
    assert (first.state, second.state) == (JobState.PAUSED, JobState.WAITING)
    paused_at = first.run.progress().updates_done
    assert 0 < paused_at == first.updates_done

    queue.resume(first)
    queue.until(lambda: first.updates_done > paused_at)
    os.kill(first.task.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    queue.until(lambda: second.task)
    assert first.state is JobState.FAILED
    assert f"checkpoint at update {first.updates_done} is safe" in queue.notices[0]

    queue.resume(first)
    queue.cancel(second)
    queue.until(lambda: first.state is JobState.FINISHED)
    assert (second.state, queue.owner.tasks.active) == (JobState.STOPPED, [])
    whole, _ = train_run(tiny_run(tmp_path / "whole", updates=200))
    assert_same_weights(shapebm.load_model(home.models() / "first.safetensors"), whole)
    assert first.add_newest_to_library() == home.models() / "first.safetensors"


@pytest.mark.slow
def test_diverging_weights_are_reported_by_the_worker(queue):
    job = queue.queued("wild", updates=100, learning_rate=900)
    queue.until(lambda: job.state is JobState.FAILED)
    assert "lower learning rate" in queue.notices[0]
    assert shapebm.load_model(job.add_newest_to_library()).card.name == "wild at 0"


@pytest.mark.slow
def test_a_worker_stops_at_a_checkpoint_when_its_window_is_killed():
    run = tiny_run(home.runs() / "orphan.run", updates=ENDLESS)
    script = f"""
import os, pathlib
from shapebm.training.runs.folder import ShapeRun
from shapebm_app.tasks.training import TrainingJob
from tests.tasks.owner import Owner
job, owner = TrainingJob(ShapeRun.open(pathlib.Path({str(run.folder)!r}))), Owner()
job.start(owner.tasks, print, bool)
owner.run_until(lambda: job.updates_done or not job.task)
os._exit(0)
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=180)

    def is_free():
        try:
            with locked(run.folder):
                return True
        except ShapeBMError:
            return False

    Watched().until(is_free)
    assert run.progress().updates_done > 0


def test_earlier_runs_are_found_and_a_damaged_one_is_named(queue):
    train_run(tiny_run(home.runs() / "done.run", updates=2))
    train_run(tiny_run(home.runs() / "half.run", updates=4), stop_at=2)
    train_run(cut := tiny_run(home.runs() / "cut.run", updates=2))
    cut.checkpoint.write_bytes(cut.checkpoint.read_bytes()[:-5])
    tiny_run(home.runs() / "scrambled.run")
    (home.runs() / "scrambled.run" / "shapebm-run.json").write_text("{")
    [problem] = queue.add_earlier_runs()
    assert "scrambled.run" in problem
    states = {job.run.name: (job.state, job.percent_done) for job in queue.jobs}
    assert states == {
        "done": (JobState.FINISHED, 100),
        "half": (JobState.STOPPED, 50),
        "cut": (JobState.FAILED, 0),
    }


def test_names_never_clash_or_leave_their_folder(tmp_path):
    wanted = ShapeRun(tmp_path, "../a/b", tiny_run(tmp_path / "plan").plan, seed=0)
    folders = [create_run(wanted, tiny_shapes()).folder for _ in range(2)]
    assert folders == [home.runs() / "_a_b.run", home.runs() / "_a_b 2.run"]
    models = [exact.random_model(exact.TINY, seed) for seed in (0, 1, 0)]
    assert [library.add_to_library(model, "cat").stem for model in models] == [
        "cat",
        "cat 2",
        "cat",
    ]
