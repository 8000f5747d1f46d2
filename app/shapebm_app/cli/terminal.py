"""Progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from shapebm.progress import Progress, no_progress


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """A bar with the time left on a terminal, and silence anywhere else."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
