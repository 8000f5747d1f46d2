"""Keeping scikit-learn's threads from clashing with torch's."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def limit_openmp_on_macos() -> AbstractContextManager[Any]:
    """A context manager for calls to scikit-learn, which limits OpenMP to one thread on macOS.

    There, torch and scikit-learn each bring their own OpenMP, and running the threads of both in
    one process can crash it.
    """
    if sys.platform != "darwin":
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="openmp")
