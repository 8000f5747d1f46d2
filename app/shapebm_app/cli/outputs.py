"""The output of commands: files, progress on standard error, and results on standard output."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm.progress import Progress, no_progress
from shapebm.storage.files import is_file, write_atomically
from shapebm.storage.outputs import OutputFiles

if TYPE_CHECKING:
    from PIL import Image

    from shapebm.arrays import Labels
    from shapebm.model import Model

SOME_FAILED = 1
"""The exit status of a command that skipped a bad file and processed the rest."""

SAMPLE = "sample"
"""The prefix of the file names of samples."""

_SIDE_FILE_ENDINGS = ("joints.csv", ".yaml", ".yml")
_NUMBER = re.compile(r"(?<=.)_\d{4,}$")  # the number that is appended for a sample, page or object


def input_files(sources: Iterable[Path]) -> list[Path]:
    """Return `sources`, and every file that ShapeBM can read in those that are folders."""
    from shapebm.masks.picture_types import PHOTO_SUFFIXES
    from shapebm.masks.readers import READABLE_SUFFIXES
    from shapebm.masks.sources import ARCHIVE_SUFFIXES, list_files

    endings = (*READABLE_SUFFIXES, *PHOTO_SUFFIXES, *ARCHIVE_SUFFIXES, *_SIDE_FILE_ENDINGS)
    files = []
    for source in sources:
        files.append(source)
        # Errors and unreadable files are reported later, when the command reads the folder.
        with suppress(ShapeBMError):
            files += [Path(each.name) for each in list_files(source, endings, on_other_file=bool)]
    return files


def check_output(path: Path, inputs: Iterable[Path], *suffixes: str) -> None:
    """Raise ShapeBMError if `path` is an input, cannot be written, or has the wrong suffix.

    `inputs` are files and folders of files. If no `suffixes` are given, any suffix is allowed.
    """
    if suffixes and path.suffix.lower() not in suffixes:
        raise ShapeBMError(f"cannot write {path}: use {' or '.join(suffixes)}")
    # Listing a large folder is slow, and is needless if the output does not exist yet.
    OutputFiles(input_files(inputs) if is_file(path) else ()).add_named(path)


class ShapesWriter:
    """Writes the output of `sample` or `complete`.

    The constructor raises ShapeBMError if the output cannot be written, so create it before the
    slow work. `names` has one name for each shape. `sources` are the files and folders that the
    command reads, which must not be overwritten.
    """

    def __init__(
        self,
        output: Path,
        names: Sequence[Path],
        sources: Sequence[Path] = (),
        sizes_differ: bool = False,
    ) -> None:
        from shapebm.artwork.writers import check_artwork_file
        from shapebm.masks.writers import check_shapes_file, is_folder, paths_in_folder

        self._output, self._names = output, names
        self._paths: list[Path] = []  # one for each shape if the output is a folder, else empty
        inputs = input_files(sources)
        self._files = OutputFiles(inputs)
        if is_folder(output):
            self._paths = paths_in_folder(output, names)
            stems = {SAMPLE, *(path.stem for path in inputs)}
            self._files.add_derived(self._paths, partial(_series_among, stems))
            return
        if _is_svg(output):
            check_artwork_file(output)
        elif sizes_differ:
            raise ShapeBMError(
                f"the pictures differ in size, so {output} must be a folder or an SVG"
            )
        else:
            check_shapes_file(output)
        self._files.add_named(output)

    @property
    def writes_curves(self) -> bool:
        return not self._paths and _is_svg(self._output)

    def write(self, shapes: "Labels | Sequence[Labels]", model: "Model") -> None:
        """Write masks, or for an SVG smooth curves at the class's natural aspect ratio."""
        from shapebm.artwork.silhouette import Silhouette
        from shapebm.artwork.style import Style
        from shapebm.artwork.writers import write_artwork
        from shapebm.masks.writers import encode_mask_picture, write_shapes

        if self._paths:
            for shape, path in zip(shapes, self._paths, strict=True):
                self._files.write(path, encode_mask_picture(shape, path.suffix, model.parts))
            self._files.finish()
        elif self.writes_curves:
            silhouettes = [
                Silhouette.of_model(name.as_posix(), shape, model)
                for name, shape in zip(self._names, shapes, strict=True)
            ]
            write_artwork(silhouettes, self._output, Style())
        else:
            write_shapes(shapes, self._output, model.parts)


def _series_among(stems: set[str], path: Path) -> Path:
    """Return the series of `path`, given the `stems` to which ShapeBM may have added a number."""
    is_page = path.stem not in stems and _NUMBER.sub("", path.stem) in stems
    return series_of(path, is_page)


def series_of(path: Path, is_page: bool) -> Path:
    """Return the name of the series that a file in an output folder belongs to.

    A series is a set of files that are replaced together, such as stack_0000.png and
    stack_0001.png. `is_page` says that ShapeBM appended the number. If the number was already in
    the input's name, the file is a series of its own.
    """
    return path.with_name(_NUMBER.sub("", path.stem) if is_page else path.stem)


def encode_png(picture: "Image.Image") -> bytes:
    content = io.BytesIO()
    picture.save(content, "PNG", optimize=True)
    return content.getvalue()


def write_png(picture: "Image.Image", path: Path) -> None:
    write_atomically(path, encode_png(picture))


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Show a progress bar if standard error is a terminal, and yield its update function."""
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
    """Show a spinner if standard error is a terminal, and yield a function that sets its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    import rich.console
    import rich.live
    import rich.spinner
    import rich.text

    spinner, console = rich.spinner.Spinner("dots"), rich.console.Console(stderr=True)
    # Printed results appear above the spinner, unless standard output is redirected.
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
    """Print `tables[title][row][column]`. In JSON, the title is left out if there is one table."""
    if as_json:
        values = list(tables.values())
        print(json.dumps(values[0] if len(values) == 1 else tables))
        return
    for title, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        print_row(title, [column.replace("_", " ")[:12] for column in columns])
        for name, row in rows.items():
            print_row(name, [f"{row[column]:.4g}" if column in row else "" for column in columns])


def _is_svg(output: Path) -> bool:
    return output.suffix.lower() == ".svg" and not output.is_dir()
