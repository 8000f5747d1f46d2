"""Starting one of ShapeBM's own modules in a fresh interpreter."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, TypeAlias

Pipe: TypeAlias = int | IO[bytes]


def start_module(
    module: str,
    arguments: Sequence[str] = (),
    stdin: Pipe = subprocess.DEVNULL,
    stdout: Pipe = subprocess.DEVNULL,
    stderr: Pipe = subprocess.DEVNULL,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Run `python -m module`, which finds the same packages as this process, even in a checkout."""
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        # -P keeps files in the user's working folder from shadowing modules.
        [sys.executable, "-P", "-m", module, *arguments],
        env={**os.environ, "PYTHONPATH": path, **(environment or {})},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
