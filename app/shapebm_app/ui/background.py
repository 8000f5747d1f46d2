"""Slow jobs, such as an export, off the window's thread."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from shapebm.errors import ShapeBMError, first_line

Result = TypeVar("Result")

_log = logging.getLogger(__name__)


class BackgroundJobs(QObject):
    failed = Signal(str)
    _finished = Signal(object)  # what is left to do on the window's thread

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.activities: list[str] = []
        self.is_closing = False
        """For jobs that nobody needs once the window has gone, and that should then give up."""
        self._threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="job")
        self._finished.connect(self._finish)

    def start(
        self,
        activity: str,
        job: Callable[[], Result],
        then: Callable[[Result], object],
        otherwise: Callable[[], object] = bool,
    ) -> None:
        """Run `job`, and hand its result to `then` on the window's thread.

        If it fails, the user is told, and `otherwise` is called there instead.
        """

        def fail(message: str) -> None:
            self.failed.emit(message)
            otherwise()

        def run() -> None:
            try:
                self._finished.emit((activity, partial(then, job())))
            except Exception as error:  # the window must live on, and say what went wrong
                if self.is_closing or not isinstance(error, ShapeBMError):
                    _log.exception("%s failed", activity)
                message = f"{activity} did not work: {first_line(error)}."
                self._finished.emit((activity, partial(fail, message)))

        self.activities.append(activity)
        self._threads.submit(run)

    def close(self) -> None:
        """Wait, so that an export which was asked for is not lost."""
        self.is_closing = True
        self._threads.shutdown()

    def _finish(self, outcome: tuple[str, Callable[[], object]]) -> None:
        activity, rest = outcome
        self.activities.remove(activity)
        if not self.is_closing:
            rest()
