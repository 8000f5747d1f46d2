"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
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


@contextmanager
def activity_line() -> Iterator[Callable[[str], object]]:
    """As `progress_bar`, for a long job that names each of its steps."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    import rich.console
    import rich.live
    import rich.spinner
    import rich.text

    spinner, console = rich.spinner.Spinner("dots"), rich.console.Console(stderr=True)
    # Results appear above the spinner, unless they are on their way to a file.
    with rich.live.Live(
        spinner, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ):
        yield lambda activity: spinner.update(text=rich.text.Text(activity))
