"""Runs background work that depends on the document: redraws, alternatives and views' pictures."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from PySide6.QtCore import QObject, QTimer

from shapebm_app.tasks.task import Task, Tasks

_Result = TypeVar("_Result")


@dataclass(eq=False)
class Job(Generic[_Result]):
    """Work for a background thread. Its callbacks run on the UI thread."""

    title: str
    work: Callable[[], _Result]
    on_result: Callable[[_Result], object]
    inputs: object = field(default_factory=object)
    """A frozen value that determines the result. A job with the last job's inputs is dropped."""
    on_failure: Callable[[], object] | None = None  # the error is shown in any case
    is_listed: bool = False  # whether the status bar shows its title


class _Running(NamedTuple):
    job: Job[Any]
    task: Task[Any]
    results: list[Any]  # empty until the work succeeds, and then holds its result


@dataclass(eq=False)
class _Channel:
    inputs: object
    waiting: Job[Any] | None = None
    is_delayed: bool = False
    running: _Running | None = None


class Scheduler(QObject):
    """Runs one job at a time on each channel. Only the newest waiting job is kept."""

    def __init__(self, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._channels: dict[Hashable, _Channel] = {}

    @property
    def is_idle(self) -> bool:
        return not any(map(self.is_busy, self._channels))

    def is_busy(self, key: Hashable) -> bool:
        channel = self._channels.get(key)
        return channel is not None and bool(channel.waiting or channel.running)

    def submit(self, key: Hashable, job: Job[Any], delay_ms: int = 0) -> None:
        """Queue `job` on the channel `key`. A newer job can replace it during `delay_ms`."""
        channel = self._channels.setdefault(key, _Channel(object()))
        if channel.inputs == job.inputs:
            return
        channel.inputs, channel.waiting = job.inputs, job
        if delay_ms and not channel.is_delayed:
            channel.is_delayed = True
            QTimer.singleShot(delay_ms, self, partial(self._end_delay, channel))
        self._start_next(channel)

    def cancel(self, key: Hashable) -> None:
        """Drop the channel's jobs and their results, and forget its last inputs."""
        if channel := self._channels.get(key):
            channel.inputs, channel.waiting = object(), None
            if channel.running:
                channel.running.task.cancel()

    def wait(self, key: Hashable) -> None:
        """Block until the channel's jobs have delivered their results, without handling events."""
        while self.is_busy(key):
            channel = self._channels[key]
            self._end_delay(channel)
            assert channel.running
            task = channel.running.task
            task.join()
            self._deliver(channel, task)

    def _end_delay(self, channel: _Channel) -> None:
        channel.is_delayed = False
        self._start_next(channel)

    def _start_next(self, channel: _Channel) -> None:
        if channel.running or channel.is_delayed or (job := channel.waiting) is None:
            return
        results: list[Any] = []
        task: Task[None] = Task(
            job.title, lambda: results.append(job.work()), is_listed=job.is_listed
        )
        task.on_end = partial(self._deliver, channel, task)
        channel.waiting = None
        channel.running = _Running(job, task, results)
        self._tasks.start(task)

    def _deliver(self, channel: _Channel, task: Task[Any]) -> None:
        if channel.running is None or channel.running.task is not task:
            return  # `wait` has delivered it already
        job, _, results = channel.running
        channel.running = None
        task.on_end = None  # breaks a reference cycle that would keep the job alive
        self._start_next(channel)
        if task.is_cancelled:
            return
        if results:
            job.on_result(results[0])
        elif job.on_failure:
            job.on_failure()
