"""The window's training runs. One trains at a time, in a process, and the others wait."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import Model
from shapebm.recognition.network import save_photo_network
from shapebm.storage.model_file import SUFFIX as MODEL_SUFFIX
from shapebm.storage.model_file import load_model
from shapebm.training.runs.checkpoint import RunProgress
from shapebm.training.runs.folder import (
    SUFFIX,
    PhotoRun,
    Run,
    ShapeRun,
    delete_run,
    is_run,
    open_run,
)
from shapebm_app import home, library
from shapebm_app.tasks.reporting import REPORTER, ProgressReport
from shapebm_app.tasks.task import Task, Tasks

if TYPE_CHECKING:
    from shapebm.training.runs.runner import RunStatus

_REPORT_SECONDS = 0.5  # each report redraws the panel, on the same thread as the canvas
_PACE_REPORTS = 120  # the time left is estimated from the last minute, as stages differ in speed
_MIN_PACE_SECONDS = 2


class JobState(Enum):
    WAITING = "Waiting"
    RUNNING = "Training"
    PAUSED = "Paused"
    STOPPED = "Stopped"
    FAILED = "Failed"
    FINISHED = "Finished"


class TrainingJob:
    """One training run.

    Stopping ends its process at a checkpoint, and resuming starts a new one.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.progress: RunProgress | None = None
        self.updates_done = 0
        self.activity = self.problem = ""
        self.task: Task[None] | None = None  # set until its process has ended
        self.when_trained: Callable[[], object] | None = None  # called instead of the usual notice
        self._pace: deque[tuple[float, int]] = deque(maxlen=_PACE_REPORTS)
        self.state = JobState.STOPPED
        self._read_checkpoint()

    @property
    def is_running(self) -> bool:
        return self.state is JobState.RUNNING

    @property
    def percent_done(self) -> int:
        return self.updates_done * 100 // self.run.updates

    @property
    def seconds_left(self) -> float | None:
        if self.state is not JobState.RUNNING or not self._pace:
            return None
        (began, first), (now, last) = self._pace[0], self._pace[-1]
        if now - began < _MIN_PACE_SECONDS or last == first:
            return None
        return (self.run.updates - last) * (now - began) / (last - first)

    def start(
        self, tasks: Tasks, notify: Callable[[str], object], changed: Callable[[], object]
    ) -> None:
        """Train in a process. `changed` is called after each report, and when it has ended."""

        def take_report(progress: ProgressReport) -> None:
            if progress.detail.is_saved:
                self._read_checkpoint()
            self.updates_done, self.activity = progress.done, progress.detail.activity
            if self.progress:
                self._pace.append((time.monotonic(), self.updates_done))
            changed()

        def end() -> None:
            self.task = None
            self._read_checkpoint()
            if self.state is JobState.FINISHED and self.when_trained and not task.failure:
                self.when_trained()
            elif notice := self._closing_notice(task.failure):
                notify(notice)
            changed()

        self.state, self.activity, self.problem = JobState.RUNNING, "Starting", ""
        self._pace.clear()
        self.task = task = Task(
            "Training",
            partial(_train, self.run.folder),
            on_failure=lambda _: None,  # `end` reports the failure
            on_progress=take_report,
            on_notice=notify,
            on_end=end,
            process_threads=self.run.threads,
            is_listed=False,
        )
        tasks.start(task)

    def stop(self, state: JobState) -> None:
        self.state = state
        if self.task:
            self.task.cancel()

    def add_newest_to_library(self) -> Path:
        """Copy the newest checkpoint to the library, so that documents can keep referring to it."""
        model = load_model(self.run.checkpoint)
        done = model.card.recipe.get("updates_done")
        keeps_machine = isinstance(self.run, ShapeRun) and self.run.keeps_machine
        is_final = keeps_machine or done == self.run.updates
        name = self.run.name if is_final else f"{self.run.name} at {done}"
        return library.add_to_library(model, name)

    def _closing_notice(self, failure: str | None) -> str | None:
        if failure:
            self.state, self.problem = JobState.FAILED, failure
            notice = f"Training {self.run.name} failed: {self.problem}."
            if self.progress:
                notice += f" Its checkpoint at update {self.updates_done:,} is safe."
            return notice
        if self.state is not JobState.FINISHED:
            return None
        if isinstance(self.run, PhotoRun):
            return f"{self.run.name} is trained, and kept in {home.networks()}. Inspect shows it."
        return f"{self.run.name} is trained. Use in Editor lets it complete your drawing."

    def _read_checkpoint(self) -> None:
        try:
            self.progress = self.run.progress()
        except ShapeBMError as error:
            self.progress, self.problem = None, str(error)
            if not self.task:
                self.state = JobState.FAILED
        self.updates_done = self.progress.updates_done if self.progress else 0
        if self.updates_done == self.run.updates and not self.task:
            self.state = JobState.FINISHED


class _Activity(NamedTuple):
    """The `detail` of a training report. Unlike `RunStatus`, it unpickles without torch."""

    activity: str
    is_saved: bool


def _train(folder: Path) -> None:
    """Train the run in `folder`, in a worker process. A finished model goes to the library."""
    from shapebm.training.runs.runner import run_training

    run, reporter = open_run(folder), REPORTER.get()
    reporter.seconds_between_reports = _REPORT_SECONDS

    def tell(status: "RunStatus") -> None:
        reporter.has_unsaved_work |= status.is_saved
        detail = _Activity(status.activity, status.is_saved)
        report = ProgressReport(status.updates_done, run.updates, detail)
        reporter.report(report, urgent=status.is_saved)

    trained, progress = run_training(run, tell, reporter.cancelled.is_set)
    if progress.updates_done < run.updates:
        return
    if isinstance(trained, Model):
        library.add_to_library(trained, run.name)
    else:
        path = library.unused_path(
            home.networks(), run.name, MODEL_SUFFIX, lambda p: not p.exists()
        )
        save_photo_network(trained, path)


def create_run(wanted: Run, shapes: ShapeSet | None = None, start: Model | None = None) -> Run:
    """Create `wanted` in the user's folder of runs, numbered if its name is taken. It is slow."""

    def claim(folder: Path) -> bool:
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            return False
        except OSError as error:
            raise ShapeBMError(f"cannot write {folder}: {error.strerror}") from error
        return True

    folder = library.unused_path(home.runs(), wanted.name, SUFFIX, claim)
    run = replace(wanted, folder=folder, name=folder.stem)
    try:
        if isinstance(run, PhotoRun):
            run.create()
        else:
            assert shapes is not None
            run.create(shapes, start=start)
    except ShapeBMError:
        with suppress(ShapeBMError):
            delete_run(folder)
        raise
    return run


class TrainingQueue:
    """The window's training jobs. `notify` tells the user when a job finishes or fails."""

    def __init__(self, tasks: Tasks, notify: Callable[[str], object]) -> None:
        self.jobs: list[TrainingJob] = []
        """Oldest first."""
        self.listeners: list[Callable[[], object]] = []
        """Called whenever a job's state or progress has changed."""
        self._tasks, self._notify = tasks, notify
        self._waiting: list[TrainingJob] = []

    def add_earlier_runs(self) -> list[str]:
        """Add the runs in the user's folder. Returns an error message for each that cannot open."""
        problems = []
        folders = filter(is_run, home.runs().glob(f"*{SUFFIX}"))
        for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime):
            try:
                self.add(open_run(folder))
            except ShapeBMError as error:
                problems.append(str(error))
        return problems

    def add(self, run: Run) -> TrainingJob:
        """Return the job of `run`, and add one if it has none yet."""
        for job in self.jobs:
            if job.run.folder.resolve() == run.folder.resolve():
                return job
        self.jobs.append(TrainingJob(run))
        return self.jobs[-1]

    def resume(self, job: TrainingJob) -> None:
        """Queue a job again: at the front if it was paused, and otherwise at the back."""
        if job.state in (JobState.PAUSED, JobState.STOPPED, JobState.FAILED):
            others = [other for other in self._waiting if other is not job]
            self._waiting = [job, *others] if job.state is JobState.PAUSED else [*others, job]
            job.state = JobState.WAITING
            self._advance()

    def pause(self, job: TrainingJob) -> None:
        """Pause a job. No other job starts meanwhile, so that the computer is free."""
        if job.state is JobState.RUNNING:
            job.stop(JobState.PAUSED)
            self._advance()

    def cancel(self, job: TrainingJob) -> None:
        """Stop a job, and start the next. Its checkpoints are kept, so it can be resumed."""
        if job.state in (JobState.WAITING, JobState.RUNNING, JobState.PAUSED):
            job.stop(JobState.STOPPED)
            self._advance()

    def delete(self, job: TrainingJob) -> None:
        self.cancel(job)
        if job.task:
            job.task.join()
        delete_run(job.run.folder)
        self.jobs.remove(job)
        self._advance()

    def _advance(self) -> None:
        """Start the next job if none is running or paused, and call the listeners."""
        self._waiting = [job for job in self._waiting if job.state is JobState.WAITING]
        is_held = any(job.task or job.state is JobState.PAUSED for job in self.jobs)
        if self._waiting and not is_held:
            self._waiting.pop(0).start(self._tasks, self._notify, self._advance)
        for listener in self.listeners:
            listener()
