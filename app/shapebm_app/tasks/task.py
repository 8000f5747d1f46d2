"""Background work. All of it runs as a `Task`, on a thread or in a process."""

import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from shapebm.errors import ShapeBMError
from shapebm_app.tasks.process import WorkerProcess
from shapebm_app.tasks.reporting import (
    REPORTER,
    ProgressReport,
    Reporter,
    TaskCancelledError,
    failure_text,
)

_Result = TypeVar("_Result")
_CLOSING_SECONDS = 5  # time for a worker to save a last checkpoint; the previous one is recent
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Task(Generic[_Result]):
    """A piece of work and its callbacks. The callbacks run on the thread that owns the `Tasks`.

    The work may call `report_progress`, which also raises once the task is cancelled.
    """

    title: str  # such as "Exporting"
    work: Callable[[], _Result]
    on_result: Callable[[_Result], object] | None = None
    _: KW_ONLY
    on_failure: Callable[[str], object] | None = None  # without it, the user gets a notice
    on_progress: Callable[[ProgressReport], object] | None = None
    on_notice: Callable[[str], object] | None = None  # for the library's warnings in a process
    on_end: Callable[[], object] | None = None  # after a result, a failure or cancelling
    key: Hashable = None
    """A new task cancels older tasks with the same key, and starts when they have ended."""
    process_threads: int = 0
    """If not 0, the work runs in a process with this many threads. Work and result must pickle."""
    runs_to_end: bool = False
    """Whether, once started, it continues despite newer tasks or a closed window.

    Only `cancel` stops it.
    """
    is_listed: bool = True  # whether the status bar names it
    offers_cancel: bool = False  # whether the status bar shows its progress, with a button

    progress: ProgressReport = field(default=ProgressReport(), init=False)
    failure: str | None = field(default=None, init=False)  # set even if the task was cancelled
    process: WorkerProcess | None = field(default=None, init=False)
    _cancelled: threading.Event = field(default_factory=threading.Event, init=False)
    _thread: threading.Thread | None = field(default=None, init=False)

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """Ask the work to stop. Its result is dropped, unless it finishes and `runs_to_end`."""
        self._cancelled.set()
        if self.process:
            self.process.ask_to_stop()

    def join(self) -> None:
        """Wait for the work to end. A cancelled process that takes too long is killed."""
        if self._thread and self.process and self.is_cancelled:
            self._thread.join(_CLOSING_SECONDS)
            self.process.kill()
            self._thread.join()
            self.failure = None
        elif self._thread:
            self._thread.join()


class Tasks:
    """Runs tasks for one owner thread. Each task gets its own thread, so none blocks another.

    post: schedules a function on the owner's thread. It may be called from any thread.
    notify: tells the user about a failure that a task does not handle.
    """

    def __init__(
        self, post: Callable[[Callable[[], object]], object], notify: Callable[[str], object]
    ) -> None:
        self.active: list[Task[Any]] = []
        """The running and waiting tasks, oldest first."""
        self.listeners: list[Callable[[], object]] = []
        """Called when a task begins, reports or ends."""
        self._post, self._notify, self._is_closed = post, notify, False

    @property
    def listed(self) -> list[Task[Any]]:
        return [task for task in self.active if task.is_listed]

    def find(self, key: Hashable) -> Task[Any] | None:
        """Return the newest task with `key` that has neither ended nor been cancelled."""
        for task in self._with_key(key)[::-1]:
            if not task.is_cancelled:
                return task
        return None

    def start(self, task: Task[_Result]) -> Task[_Result]:
        if self._is_closed:
            return task
        earlier = self._with_key(task.key)
        for each in earlier:
            self._supersede(each)
        self.active.append(task)
        if not earlier:
            self._begin(task)
        self._call_listeners()
        return task

    def cancel(self, key: Hashable) -> None:
        for task in self._with_key(key):
            task.cancel()

    def close(self) -> None:
        """Cancel all tasks except those that run to their end, and wait. No callback follows."""
        self._is_closed = True
        for task in list(self.active):
            self._supersede(task)
        while self.active:
            self.active.pop().join()

    def _with_key(self, key: Hashable) -> list[Task[Any]]:
        return [] if key is None else [task for task in self.active if task.key == key]

    def _supersede(self, task: Task[Any]) -> None:
        if task._thread is None:
            self.active.remove(task)
            self._call_on_owner(task.on_end)
        if task._thread is None or not task.runs_to_end:
            task.cancel()

    def _begin(self, task: Task[Any]) -> None:
        task._thread = threading.Thread(target=self._run, args=[task], name=task.title)
        task._thread.start()

    def _run(self, task: Task[Any]) -> None:
        """Do the work on the task's thread, and post the outcome to the owner's thread."""
        conclusion: Callable[[], object] | None = None
        try:
            conclusion = partial(self._succeed, task, self._work(task))
        except TaskCancelledError:
            pass
        except Exception as error:  # any failure is reported, and must not end the program
            if not isinstance(error, ShapeBMError) or (self._is_closed and task.runs_to_end):
                _log.exception("%s failed", task.title)
            task.failure = failure_text(error)
            conclusion = partial(self._fail, task, task.failure)
        self._call_on_owner(self._end, task, conclusion)

    def _work(self, task: Task[_Result]) -> _Result:
        report = partial(self._call_on_owner, self._take_report, task)
        if task.is_cancelled:
            raise TaskCancelledError
        if not task.process_threads:
            REPORTER.set(Reporter(report, task._cancelled))
            return task.work()
        task.process = WorkerProcess(task.process_threads)
        if task.is_cancelled:  # it was cancelled just before the process existed
            task.process.ask_to_stop()
        result: _Result = task.process.run(
            task.work, report, partial(self._call_on_owner, task.on_notice)
        )
        return result

    def _call_on_owner(self, callback: Callable[..., object] | None, *arguments: object) -> None:
        """Call `callback` on the owner's thread, unless this object is closed by then."""
        if callback is None or self._is_closed:
            return

        def call() -> None:
            if not self._is_closed:
                callback(*arguments)

        self._post(call)

    def _take_report(self, task: Task[Any], progress: ProgressReport) -> None:
        task.progress = progress
        if task.on_progress and not task.is_cancelled:
            task.on_progress(progress)
        self._call_listeners()

    def _end(self, task: Task[Any], conclusion: Callable[[], object] | None) -> None:
        self.active.remove(task)
        for waiting in self._with_key(task.key):
            self._begin(waiting)
        self._call_listeners()
        try:
            if conclusion and (task.runs_to_end or not task.is_cancelled):
                conclusion()
        finally:
            if task.on_end:
                task.on_end()

    def _succeed(self, task: Task[_Result], result: _Result) -> None:
        if task.on_result:
            task.on_result(result)

    def _fail(self, task: Task[Any], cause: str) -> None:
        if task.on_failure:
            task.on_failure(cause)
        else:
            self._notify(f"{task.title} did not work: {cause}.")

    def _call_listeners(self) -> None:
        for listener in self.listeners:
            listener()
