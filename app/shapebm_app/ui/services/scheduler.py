"""The one way to keep derived work up to date: redraws, alternatives, and the views' pictures."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, QTimer

from shapebm_app.tasks.task import Task, Tasks

_Result = TypeVar("_Result")


@dataclass(eq=False)
class Job(Generic[_Result]):
    """Work for a background thread. Its callbacks run on the window's."""

    title: str
    work: Callable[[], _Result]
    on_result: Callable[[_Result], object]
    question: object = field(default_factory=object)
    """A frozen value that decides the result. A job that repeats the last question is dropped."""
    on_failure: Callable[[], object] | None = None  # the user is told in any case
    is_listed: bool = False  # whether the status bar names it


@dataclass(eq=False)
class _Channel:
    question: object
    waiting: Job[Any] | None = None
    is_delayed: bool = False
    running: tuple[Job[Any], Task[Any], list[Any]] | None = None  # the list gets the result


class Scheduler(QObject):
    """Runs one job at a time for each channel. Of those that wait meanwhile, the newest wins."""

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
        """Queue `job` on the channel `key`. It first waits `delay_ms` for newer ones."""
        channel = self._channels.setdefault(key, _Channel(object()))
        if channel.question == job.question:
            return
        channel.question, channel.waiting = job.question, job
        if delay_ms and not channel.is_delayed:
            channel.is_delayed = True
            QTimer.singleShot(delay_ms, self, partial(self._end_delay, channel))
        self._start_next(channel)

    def cancel(self, key: Hashable) -> None:
        """Drop the channel's jobs and their results, and forget its last question."""
        if channel := self._channels.get(key):
            channel.question, channel.waiting = object(), None
            if channel.running:
                channel.running[1].cancel()

    def wait(self, key: Hashable) -> None:
        """Block until the channel's jobs have delivered. No event is handled meanwhile."""
        while self.is_busy(key):
            channel = self._channels[key]
            self._end_delay(channel)
            assert channel.running
            task = channel.running[1]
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
        channel.waiting, channel.running = None, (job, task, results)
        self._tasks.start(task)

    def _deliver(self, channel: _Channel, task: Task[Any]) -> None:
        if channel.running is None or channel.running[1] is not task:
            return  # `wait` has delivered it already
        (job, _, results), channel.running = channel.running, None
        task.on_end = None  # which would keep the job alive until garbage is collected
        self._start_next(channel)
        if task.is_cancelled:
            return
        if results:
            job.on_result(results[0])
        elif job.on_failure:
            job.on_failure()
