"""How a task's work reports its progress, and detects that it has been cancelled.

These functions work both on a thread and in a worker process, and do nothing outside a task.
"""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from shapebm.errors import TORCH_IS_MISSING, first_line


class TaskCancelledError(Exception):
    """Raised inside a task's work, to end it once the task is cancelled."""


class ProgressReport(NamedTuple):
    done: int = 0
    total: int = 0  # 0 until it is known
    detail: Any = None  # any other information about the progress


class Reporter:
    """The connection from a task's work back to the task."""

    def __init__(
        self, send: Callable[[ProgressReport], object], cancelled: threading.Event
    ) -> None:
        self.cancelled = cancelled
        self.has_unsaved_work = False
        """Until the work sets this, cancelling a task in a process ends that process at once."""
        self.seconds_between_reports = 0.1
        self._send, self._next_report = send, 0.0

    def report(self, progress: ProgressReport, urgent: bool = False) -> None:
        """Send `progress`. Reports are rate-limited, unless they are `urgent`."""
        if urgent or time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + self.seconds_between_reports
            self._send(progress)


REPORTER: ContextVar[Reporter] = ContextVar("reporter")


def report_progress(done: int, total: int) -> None:
    """The `Progress` callback for library calls. It raises once the task is cancelled."""
    if reporter := REPORTER.get(None):
        if reporter.cancelled.is_set():
            raise TaskCancelledError
        reporter.report(ProgressReport(done, total))


def failure_text(error: Exception) -> str:
    """One line that tells the user why a task failed."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":
        return TORCH_IS_MISSING
    return first_line(error)
