"""The runs that the window knows. One trains at a time, and the others wait their turn."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.training.runs.folder import SUFFIX, AnyRun, PhotoRun, delete_run, is_run, open_run
from shapebm_app import home, library
from shapebm_app.workers.training_job import State, TrainingJob


def create_run(wanted: AnyRun, shapes: ShapeSet | None = None) -> AnyRun:
    """Among the user's runs, under its name or a numbered one. It may take a while."""

    def claim(folder: Path) -> bool:
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            return False
        except OSError as error:
            raise ShapeBMError(f"cannot write {folder}: {error.strerror}") from error
        return True

    folder = library.numbered_place(home.runs(), wanted.name, SUFFIX, claim)
    run = replace(wanted, folder=folder, name=folder.stem)
    try:
        if isinstance(run, PhotoRun):
            run.create()
        else:
            assert shapes is not None
            run.create(shapes)
    except ShapeBMError:
        with suppress(ShapeBMError):
            delete_run(folder)
        raise
    return run


class TrainingQueue:
    def __init__(self) -> None:
        self.jobs: list[TrainingJob] = []
        """Oldest first."""
        self._waiting: list[TrainingJob] = []

    @property
    def is_busy(self) -> bool:
        return any(job.worker or job.state is State.WAITING for job in self.jobs)

    def add_earlier_runs(self) -> list[str]:
        """Returns why any could not be opened."""
        problems = []
        folders = filter(is_run, home.runs().glob(f"*{SUFFIX}"))
        for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime):
            try:
                self.add(open_run(folder))
            except ShapeBMError as error:
                problems.append(str(error))
        return problems

    def add(self, run: AnyRun) -> TrainingJob:
        """A run that is known already keeps its job."""
        for job in self.jobs:
            if job.run.folder.resolve() == run.folder.resolve():
                return job
        self.jobs.append(TrainingJob(run))
        return self.jobs[-1]

    def resume(self, job: TrainingJob) -> None:
        """A job that was paused goes on first; any other joins the back of the queue."""
        if job.state in (State.PAUSED, State.STOPPED, State.FAILED):
            others = [other for other in self._waiting if other is not job]
            self._waiting = [job, *others] if job.state is State.PAUSED else [*others, job]
            job.state = State.WAITING

    def pause(self, job: TrainingJob) -> None:
        """The queue waits too, so that the machine is free."""
        if job.state is State.RUNNING:
            job.stop(State.PAUSED)

    def cancel(self, job: TrainingJob) -> None:
        """The next job starts. The checkpoints stay, so even this can be resumed."""
        if job.state in (State.WAITING, State.RUNNING, State.PAUSED):
            job.stop(State.STOPPED)

    def delete(self, job: TrainingJob) -> None:
        self.cancel(job)
        job.close()
        delete_run(job.run.folder)
        self.jobs.remove(job)

    def poll(self) -> list[str]:
        """Keep things moving; returns what the user should be told."""
        notices = [notice for job in self.jobs for notice in job.poll()]
        self._waiting = [job for job in self._waiting if job.state is State.WAITING]
        is_held = any(job.worker or job.state is State.PAUSED for job in self.jobs)
        if self._waiting and not is_held:
            self._waiting.pop(0).start()
        return notices

    def close(self) -> None:
        self._waiting.clear()
        for job in self.jobs:
            job.close()
