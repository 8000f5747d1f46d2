"""What commands put out: files, progress on standard error, and figures on standard output."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.storage.files import atomic_file, check_writable

if TYPE_CHECKING:
    from PIL import Image

    from shapebm.arrays import Labels
    from shapebm.model import Model

SOME_FAILED = 1
"""The exit status of a command that went on past a bad file."""


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    kept = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in kept:
            raise ShapeBMError(f"the output would overwrite the input {path}; choose another")


def check_shapes_output(
    output: Path, names: Sequence[Path], sources: Sequence[Path] = (), sizes_differ: bool = False
) -> None:
    """Refuse now what `write_shapes_output` could not write, or would write over `sources`."""
    from shapebm.artwork.writers import artwork_files
    from shapebm.masks.inputs import list_mask_files
    from shapebm.masks.writers import is_folder, output_files

    if sizes_differ and not (is_folder(output) or _is_svg(output)):
        raise ShapeBMError(f"the pictures differ in size, so {output} must be a folder or an SVG")
    outputs = artwork_files(output) if _is_svg(output) else output_files(output, names)
    inputs = [file.path for source in sources for file in list_mask_files(source) if file.path]
    refuse_to_overwrite(outputs, inputs)


def write_shapes_output(
    shapes: "Labels | Sequence[Labels]", output: Path, names: Sequence[Path], model: "Model"
) -> None:
    """Write masks, or for an SVG smooth curves at the class's natural aspect ratio."""
    from shapebm.artwork.silhouette import Silhouette
    from shapebm.artwork.style import Style
    from shapebm.artwork.writers import write_artwork
    from shapebm.masks.writers import write_shapes

    if not _is_svg(output):
        write_shapes(shapes, output, names, model.parts)
        return
    silhouettes = [
        Silhouette.of_model(name.as_posix(), shape, model)
        for name, shape in zip(names, shapes, strict=True)
    ]
    write_artwork(silhouettes, output, Style())


def check_output(path: Path, inputs: Iterable[Path], *suffixes: str) -> None:
    """Refuse a file that has none of any `suffixes`, is among `inputs`, or cannot be written."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ShapeBMError(f"cannot write {path}: use {' or '.join(suffixes)}")
    refuse_to_overwrite([path], inputs)
    check_writable(path)


def write_png(picture: "Image.Image", path: Path) -> None:
    with atomic_file(path) as file:
        picture.save(file, "PNG", optimize=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Show a bar with the time left on a terminal, and nothing anywhere else."""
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
    """Show a spinner on a terminal, and yield a function that names the step beside it."""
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


def print_tables(tables: Mapping[str, Mapping[str, Mapping[str, float]]], as_json: bool) -> None:
    """Print figures by title, row and column. In JSON, a single table has no title."""
    if as_json:
        print(json.dumps(next(iter(tables.values())) if len(tables) == 1 else tables))
        return
    for title, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        print_row(title, [column.replace("_", " ")[:12] for column in columns])
        for name, row in rows.items():
            print_row(name, [f"{row[column]:.4g}" if column in row else "" for column in columns])


def _is_svg(output: Path) -> bool:
    return output.suffix.lower() == ".svg" and not output.is_dir()
