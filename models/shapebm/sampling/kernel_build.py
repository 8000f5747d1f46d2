"""Filling the kernel's cache from a child process.

Compiling holds the GIL for seconds, so a background thread would freeze the window.
"""

import gc
import signal
import subprocess
import threading

from shapebm.child_process import start_module


class KernelBuild:
    """Starts at once, and ends quickly when the cache is already full. Call `close` after use."""

    def __init__(self) -> None:
        self._failure: str | None = None
        self._process: subprocess.Popen[bytes] | None = None
        try:
            self._process = start_module(__name__, stderr=subprocess.PIPE)
        except OSError as error:
            self._failure = f"its compiler did not start ({error})"
        self._watcher = threading.Thread(target=self._watch, name="kernel build", daemon=True)
        self._watcher.start()

    def finished(self) -> bool:
        return not self._watcher.is_alive()

    def failure(self) -> str | None:
        """Why a finished build failed, if it did."""
        return self._failure

    def close(self) -> None:
        """End the child if it still runs. Numba's cache writes are atomic, so that is safe."""
        if self._process is not None:
            self._process.kill()
        self._watcher.join()

    def _watch(self) -> None:
        if self._process is None:
            return
        errors = self._process.communicate()[1].decode(errors="replace").strip().splitlines()
        if status := self._process.returncode:
            self._failure = errors[-1] if errors else f"its compiler ended with status {status}"


if __name__ == "__main__":
    # Ctrl+C is for the parent, which may ask about unsaved work and then carry on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # this process is brief
    from shapebm.sampling.kernel import compile_for

    for integer_type in "int16", "int32":
        compile_for(integer_type)
