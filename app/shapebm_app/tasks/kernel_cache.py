"""Getting the CPU kernel for a window.

Compiling holds the GIL for seconds, so a child process does that, and fills Numba's cache.
"""

import subprocess
import threading

from shapebm.child_process import start_module
from shapebm.sampling.backends.cpu import loading
from shapebm.sampling.backends.cpu.loading import KernelLoader


class KernelCache:
    """Loads kernels, on a thread that can wait. `close`, from any other, cuts that short."""

    def __init__(self) -> None:
        self._compiler: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._starting = threading.Lock()

    def compile_and_load(self, loader: KernelLoader) -> None:
        """Compile a kernel that is not cached. Unless closed, `loader` ends up settled."""
        failure = self._compile(loader.integer)
        if self._is_closed:
            return
        loader.load(may_compile=False)
        if not loader.is_settled:
            loader.failure = failure or "what was compiled could not be kept"

    def close(self) -> None:
        """End the child if it still runs. Numba's cache writes are atomic, so that is safe."""
        with self._starting:
            self._is_closed = True
            if self._compiler is not None:
                self._compiler.kill()

    def _compile(self, integer: str) -> str | None:
        """Run the compiler; returns why it failed, if it did."""
        with self._starting:
            if self._is_closed:
                return None
            try:
                child = start_module(loading.__name__, [integer], stderr=subprocess.PIPE)
            except OSError as error:
                return f"its compiler did not start ({error})"
            self._compiler = child
        errors = child.communicate()[1].decode(errors="replace").strip().splitlines()
        if not child.returncode:
            return None
        return errors[-1] if errors else f"its compiler ended with status {child.returncode}"
