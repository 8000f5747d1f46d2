"""Filling the kernel's cache from a child process.

Compiling holds the GIL for seconds, so a background thread would freeze the window.
"""

import os
import subprocess
import sys
import tempfile


class KernelBuild:
    """Starts at once, and ends quickly when the cache is already full. Call `close` after use."""

    def __init__(self) -> None:
        # A file, unlike a pipe that nobody is reading, cannot fill up and stall the child.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            # -P keeps files in the user's working folder from shadowing modules.
            [sys.executable, "-P", "-m", __name__],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def finished(self) -> bool:
        return self._process.poll() is not None

    def failure(self) -> str | None:
        """Why a finished build failed, if it did."""
        if not self._process.returncode:
            return None
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else f"the compiler ended with status {self._process.returncode}"

    def close(self) -> None:
        """End the child if it still runs. Numba's cache writes are atomic, so that is safe."""
        self._process.kill()
        self._process.wait()
        self._errors.close()


if __name__ == "__main__":
    from shapebm.sampling.kernel import compile_for

    if hasattr(os, "nice"):
        os.nice(5)
    for integer_type in "int16", "int32":
        compile_for(integer_type)
