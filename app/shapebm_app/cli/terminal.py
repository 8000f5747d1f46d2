"""Progress on standard error, and figures on standard output."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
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


def print_figures(figures: Mapping[str, float], as_json: bool) -> None:
    lines = (
        f"{name.replace('_', ' ').capitalize():<24}{value:.5g}" for name, value in figures.items()
    )
    print(json.dumps(figures) if as_json else "\n".join(lines))


def print_row(title: str, cells: list[str]) -> None:
    print(f"{title:<20}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def print_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print_row(title, [column.replace("_", " ")[:12] for column in columns])
    for name, row in rows.items():
        print_row(name, [f"{row[column]:.4g}" if column in row else "" for column in columns])
