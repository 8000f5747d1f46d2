"""Running a task's work in a fresh interpreter, which can neither hold up the window nor crash it.

The work goes to the child as a pickle, and its reports and its result come back likewise. Closing
the child's input asks it to stop. That also happens if the window dies, so no child is left behind.
"""

import logging
import os
import pickle
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any, BinaryIO, NoReturn, cast

from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.cpu.backend import count_cores
from shapebm_app.tasks.reporting import (
    REPORTER,
    ProgressReport,
    Reporter,
    TaskCancelledError,
    failure_text,
)

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_KILLED = -9
_MAX_USEFUL_THREADS = 4
_NICENESS = 10
_LAST_CHECKPOINT_SECONDS = 60


class WorkerProcess:
    """A child process that runs one task. `run` blocks; any other thread may stop the child."""

    def __init__(self, threads: int) -> None:
        budget, pipe = thread_budget(threads), subprocess.PIPE
        try:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115
            self._child = start_module(__name__, (), pipe, pipe, self._errors, budget)
        except OSError as error:
            raise ShapeBMError(f"the worker did not start: {error.strerror or error}") from error
        self.pid = self._child.pid

    def run(
        self,
        work: Callable[[], Any],
        report: Callable[[ProgressReport], object],
        notify: Callable[[str], object],
    ) -> Any:
        """Return what `work` returns, once the child is gone and its locks and memory are free."""
        assert self._child.stdin
        assert self._child.stdout
        with self._errors, self._child.stdout as messages:
            with suppress(OSError, ValueError):  # it has died, or been asked to stop, already
                self._child.stdin.write(pickle.dumps(work))
                self._child.stdin.flush()
            kind, content = _receive(messages)
            while kind in ("progress", "notice"):
                if kind == "progress":
                    report(content)
                else:
                    notify(content)
                kind, content = _receive(messages)
            status = self._child.wait()
            self.ask_to_stop()  # to close the pipe
            if kind == "result":
                return content
            if kind == "stopped":
                raise TaskCancelledError
            raise ShapeBMError(content or self._explain(status))

    def ask_to_stop(self) -> None:
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.close()

    def kill(self) -> None:
        self._child.kill()

    def _explain(self, status: int) -> str:
        if status == _KILLED:
            return "the worker was killed, most likely by the system for lack of memory"
        if status < 0:
            return f"the worker crashed ({signal.strsignal(-status)})"
        self._errors.seek(max(self._errors.seek(0, 2) - 2000, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return f"the worker crashed ({lines[-1] if lines else f'status {status}'})"


def thread_budget(threads: int) -> dict[str, str]:
    """Environment variables that limit a child's numerical libraries to `threads` threads."""
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def spare_cores() -> int:
    """How many threads a worker should use, so that one core is left for the editor."""
    return min(max(count_cores() - 1, 1), _MAX_USEFUL_THREADS)


def _receive(messages: IO[bytes]) -> tuple[str, Any]:
    try:
        return cast("tuple[str, Any]", pickle.load(messages))
    except (EOFError, pickle.UnpicklingError):  # cut off by a crash
        return "failure", ""


def private_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Take over a child's standard input and output, so that no library reads or prints there."""
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return from_parent, to_parent


class _Child(logging.Handler):
    """Runs the task inside the child. As a log handler, it sends warnings to the parent."""

    def __init__(self) -> None:
        super().__init__()
        self._input, self._output = private_pipes()
        self._sending = threading.Lock()
        self._reporter = Reporter(partial(self._send, "progress"), threading.Event())

    def run(self) -> NoReturn:
        REPORTER.set(self._reporter)
        logging.getLogger("shapebm").addHandler(self)
        try:
            work = pickle.load(self._input)
        except (EOFError, pickle.UnpicklingError):
            self._end("stopped")
        except ModuleNotFoundError as error:
            self._end("failure", failure_text(error))
        threading.Thread(target=self._wait_for_stop, daemon=True).start()
        try:
            self._end("result", work())
        except TaskCancelledError:
            self._end("stopped")
        except (ShapeBMError, MemoryError, ModuleNotFoundError) as error:
            self._end("failure", failure_text(error))

    def emit(self, record: logging.LogRecord) -> None:
        self._send("notice", record.getMessage())

    def _send(self, kind: str, content: Any) -> None:
        with self._sending:
            try:
                pickle.dump((kind, content), self._output, pickle.HIGHEST_PROTOCOL)
                self._output.flush()
            except OSError:
                self._reporter.cancelled.set()

    def _end(self, kind: str, content: Any = None) -> NoReturn:
        """Send the last message, and exit at once: unloading torch would take a second.

        That is safe because every file is written atomically.
        """
        self._send(kind, content)
        os._exit(0)

    def _wait_for_stop(self) -> None:
        self._input.read()
        self._reporter.cancelled.set()
        if self._reporter.has_unsaved_work:
            time.sleep(_LAST_CHECKPOINT_SECONDS)
        self._end("stopped")


if __name__ == "__main__":
    # Ctrl+C is for the window, which may ask about unsaved work and then carry on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)  # the editor comes first whenever both want a core
    _Child().run()
