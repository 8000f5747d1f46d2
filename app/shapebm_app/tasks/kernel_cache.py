"""Compiling the CPU kernel without freezing the window.

Compiling holds the GIL for seconds, so a child process compiles the kernel into Numba's cache,
and this process then loads it from there.
"""

import subprocess
import threading

from shapebm.child_process import start_module
from shapebm.sampling.backends.cpu import loading
from shapebm.sampling.backends.cpu.loading import KernelLoader


class KernelCache:
    """Compiles and loads kernels. Use it on a background thread; any thread may `close` it."""

    def __init__(self) -> None:
        self._compiler: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._starting = threading.Lock()

    def compile_and_load(self, loader: KernelLoader) -> None:
        """Compile an uncached kernel. Unless closed, `loader` then has a kernel or a failure."""
        failure = self._compile(loader.integer)
        if self._is_closed:
            return
        loader.load(may_compile=False)
        if not loader.is_settled:
            loader.failure = failure or "the compiled kernel could not be saved to the cache folder"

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
