"""A task in a process of its own, which can neither hold up the window nor take it down.

The request goes to the child as one line of JSON, and messages come back likewise. Closing the
child's input asks it to stop; that also happens if this process dies, so no child is left behind.
"""

import json
import queue
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from typing import Any, TypeAlias

from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.cpu.backend import cores

Message: TypeAlias = dict[str, Any]
"""Has a "kind". The last is always a "result" or an "error", which has a "text"."""

_CHILD = "shapebm_app.workers.child"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_ENDINGS = ("result", "error")
_KILLED = -9
_MAX_USEFUL_THREADS = 4


class WorkerProcess:
    def __init__(self, task: str, arguments: dict[str, Any], threads: int = 1) -> None:
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        budget = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        pipe = subprocess.PIPE
        try:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = start_module(_CHILD, (), pipe, pipe, self._errors, budget)
        except OSError as error:
            raise ShapeBMError(f"the worker did not start: {error.strerror or error}") from error
        assert self._process.stdin
        with suppress(OSError):  # a child that has died already is reported by the listener
            self._process.stdin.write(json.dumps([task, arguments]).encode() + b"\n")
            self._process.stdin.flush()
        self._listener = threading.Thread(target=self._listen, name="worker listener", daemon=True)
        self._listener.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def messages(self) -> list[Message]:
        """Those that have come since the last call. It never waits."""
        return [self._messages.get() for _ in range(self._messages.qsize())]

    def ask_to_stop(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def close(self, patience: float = 0) -> None:
        """End the child, by force once `patience` seconds have passed."""
        self.ask_to_stop()
        self._listener.join(patience)
        self._process.kill()
        self._listener.join()

    def _listen(self) -> None:
        assert self._process.stdout
        ending = None
        with self._process.stdout as lines, self._errors:
            for line in lines:
                with suppress(ValueError):  # a line that was cut off by a crash
                    message = json.loads(line)
                    if message["kind"] in _ENDINGS:
                        ending = message
                    else:
                        self._messages.put(message)
            # Only once the child is gone are its lock and its memory free for the next.
            status = self._process.wait()
            self._messages.put(ending or {"kind": "error", "text": self._explain(status)})

    def _explain(self, status: int) -> str:
        if status == _KILLED:
            return "the worker was killed, most likely by the system for lack of memory"
        if status < 0:
            return f"the worker crashed ({signal.strsignal(-status)})"
        self._errors.seek(max(self._errors.seek(0, 2) - 2000, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return f"the worker crashed ({lines[-1] if lines else f'status {status}'})"


def spare_cores() -> int:
    """A worker's usual share, which leaves one for the editor."""
    return min(max(cores() - 1, 1), _MAX_USEFUL_THREADS)
