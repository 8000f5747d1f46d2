"""A child process for GPU work.

A driver that crashes, or wgpu on losing its device, ends the whole process that uses it. So that is
never the one that holds the user's work. Drivers then also take neither its time nor its GIL.
"""

import pickle
import signal
import subprocess
import threading
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError

SERVER = "shapebm.sampling.backends.gpu.server"

PATIENCE_SECONDS = 120.0
"""For any request: enough to import torch, or compile a shader, on a slow and busy machine."""

_CLOSED = "it was closed"


class GpuError(RuntimeError):
    """A GPU cannot be used. The message says why, in one line."""


class GpuProcess:
    """Passes calls to a `Server`, one at a time, from any thread. The child starts on the first."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._ending: str | None = None
        self._calling, self._starting = threading.Lock(), threading.Lock()
        self._released: deque[int] = deque()

    @property
    def has_ended(self) -> bool:
        return self._ending is not None

    @property
    def is_closed(self) -> bool:
        """Whether it was ended on purpose."""
        return self._ending == _CLOSED

    def call(self, method: str, *arguments: Any, seconds: float = 0) -> Any:
        """The server's answer. `seconds` is how long the work itself may take."""
        with self._calling:
            child = self._started()
            assert child.stdin
            assert child.stdout
            released = [self._released.popleft() for _ in range(len(self._released))]
            watchdog = threading.Timer(PATIENCE_SECONDS + seconds, self._end, ["its driver hung"])
            watchdog.daemon = True
            watchdog.start()
            try:
                pickle.dump((released, method, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                child.stdin.flush()
                reply = pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                self._end(_why_it_ended(child.wait()))
                raise GpuError(self._ending) from error
            except BaseException:  # such as Ctrl+C, after which the next reply would be this one's
                self._end("it was interrupted")
                raise
            finally:
                watchdog.cancel()
        if isinstance(reply, ShapeBMError):
            raise reply
        if isinstance(reply, Exception):
            raise GpuError(reply)
        return reply

    def release_with(self, owner: object, handle: int) -> None:
        """Have the server let go of `handle` once `owner` is collected."""
        weakref.finalize(owner, self._released.append, handle)

    def close(self) -> None:
        """End the child, and with it any call that waits."""
        self._end(_CLOSED)

    def _started(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._ending is not None:
                raise GpuError(self._ending)
            if self._child is None:
                # Its products are small, and idle BLAS threads would spin.
                pipe, threads = subprocess.PIPE, {"OPENBLAS_NUM_THREADS": "1"}
                try:
                    self._child = start_module(SERVER, (), pipe, pipe, environment=threads)
                except OSError as error:
                    raise GpuError(f"its process did not start ({error})") from error
                weakref.finalize(self, _dispose_of, self._child)
            return self._child

    def _end(self, reason: str) -> None:
        with self._starting:
            self._ending = self._ending or reason
            if self._child is not None:
                self._child.kill()
                self._child.wait()


def _why_it_ended(status: int) -> str:
    return f"its driver crashed ({signal.strsignal(-status) if status < 0 else f'status {status}'})"


def _dispose_of(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(OSError), child:  # which closes its pipes, and waits
        pass
