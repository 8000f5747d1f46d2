"""Starting one of ShapeBM's own modules as a child process."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, TypeAlias

Pipe: TypeAlias = int | IO[bytes]

RUN_MODULE_FLAG = "--run-module"
"""The standalone program has no `python -m`. It runs a module when given this first argument."""


def start_module(
    module: str,
    arguments: Sequence[str] = (),
    stdin: Pipe = subprocess.DEVNULL,
    stdout: Pipe = subprocess.DEVNULL,
    stderr: Pipe = subprocess.DEVNULL,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Run `module` as `python -m` would, with the same import path as this process."""
    variables = {**os.environ, **(environment or {})}
    if getattr(sys, "frozen", False):
        command = [sys.executable, RUN_MODULE_FLAG, module, *arguments]
    else:
        # -P keeps files in the user's working folder from shadowing modules.
        command = [sys.executable, "-P", "-m", module, *arguments]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        command,
        env=variables,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
