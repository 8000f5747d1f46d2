"""`shapebm import`, which writes masks as they are read, and `shapebm data`, which gets data."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Argument, Option

from shapebm.errors import ShapeBMError
from shapebm.storage.files import allowed_name
from shapebm.storage.outputs import OutputFiles
from shapebm_app import home
from shapebm_app.cli.options import (
    Classes,
    Data,
    Pad,
    Seed,
    Split,
    check_grid,
    output_option,
    parse_size,
    with_read_options,
)
from shapebm_app.cli.outputs import check_output, input_files, progress_bar, series_of

if TYPE_CHECKING:
    from shapebm.arrays import Labels
    from shapebm.masks.datasets import DatasetMask
    from shapebm.masks.options import ReadOptions

_Folder: TypeAlias = Annotated[
    Path | None,
    output_option("FOLDER", "The folder to write. The default is inside ShapeBM's data folder."),
]


@with_read_options
def import_command(
    data: Data,
    output: Annotated[
        Path,
        output_option(
            "OUT",
            "A .npy array, a picture (a contact sheet if there are several masks), or a folder "
            "if OUT has no extension.",
        ),
    ],
    size: Annotated[
        str | None,
        Option(
            metavar="HxW",
            help="Crop each mask and resize it to this height and width, as training does.",
        ),
    ] = None,
    pad: Pad = False,
    classes: Classes = None,
    split: Split = "all",
    *,
    options: "ReadOptions",
) -> None:
    """Read masks, and write them as ShapeBM sees them.

    Use this to check the reading options before training. Without --size, nothing is cropped or
    resized.
    """
    from shapebm.masks.datasets import MaskReader, log_report
    from shapebm.masks.selection import Selection
    from shapebm.masks.writers import is_folder
    from shapebm.resampling import fit_to_size

    if pad and not size:
        raise ShapeBMError("--pad applies only with --size")
    grid = check_grid(parse_size(size)) if size else None
    reader = MaskReader(data, Selection([split], classes or ()), options)
    with progress_bar("Reading masks") as progress:
        masks = reader.masks(progress)
        if grid:
            masks = (mask._replace(labels=fit_to_size(mask.labels, grid, pad)) for mask in masks)
        if is_folder(output):
            _write_folder(masks, output, data)
        else:
            _write_file(masks, output, data)
    log_report(reader.report)


def get_command(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="The data set: caltech101, the outlines of 101 classes of object."
        ),
    ],
    output: _Folder = None,
    mirror: Annotated[
        str | None,
        Option(
            "--from",
            metavar="URL|FILE",
            help="Use this mirror or local copy of the official archive.",
        ),
    ] = None,
) -> None:
    """Download a public data set of shapes.

    The command verifies the checksum, and prints the data set's folder.
    """
    from shapebm.masks.downloads import fetch_dataset

    with progress_bar("Downloading") as progress:
        print(fetch_dataset(name, output or home.datasets() / name, mirror, progress))


def synthetic_command(
    output: _Folder = None,
    count: Annotated[
        int,
        Option(
            "--count",
            "-n",
            min=1,
            max=100_000,
            metavar="N",
            help="How many shapes to draw of each class.",
        ),
    ] = 200,
    seed: Seed = 0,
) -> None:
    """Generate synthetic shapes with parts.

    The command draws jointed birds, people and quadrupeds, and prints their folder.
    """
    from shapebm.masks.synthetic import write_figures

    folder = output or home.synthetic_figures()
    with progress_bar("Drawing") as progress:
        write_figures(folder, count, seed, progress, may_replace=output is None)
    print(folder)


def _write_folder(masks: Iterable["DatasetMask"], folder: Path, sources: list[Path]) -> None:
    from shapebm.masks.writers import encode_mask_picture

    files, written = OutputFiles(input_files(sources)), set[Path]()
    for mask in masks:
        if mask.is_self_described:
            # The source file stored the split and class. A PNG cannot, so they become folders.
            parent = Path(
                *(_as_folder_name(name) for name in (mask.split, mask.class_name) if name)
            )
        else:
            parent = mask.stem.parent
        path = first = folder / allowed_name(parent / f"{mask.stem.name}.png")
        number = 1
        while path in written:
            number += 1
            path = first.with_stem(f"{first.stem}-{number}")
        files.add_derived([path], series_of(first, is_page=mask.stem.name not in mask.name))
        files.write(path, encode_mask_picture(mask.labels, path.suffix))
        written.add(path)
    files.finish()


def _write_file(masks: Iterable["DatasetMask"], path: Path, sources: list[Path]) -> None:
    import numpy as np

    from shapebm.masks.limits import MAX_PIXELS
    from shapebm.masks.writers import check_shapes_file, write_shapes, write_stack

    check_shapes_file(path)
    check_output(path, sources)
    if path.suffix.lower() == ".npy":
        write_stack(_of_one_size(masks), path)
        return
    shapes = []
    for shape in _of_one_size(masks):
        shapes.append(shape)
        if len(shapes) * shape.size > MAX_PIXELS:
            raise ShapeBMError("that sheet would be too large; give a --size, or write a .npy file")
    write_shapes(np.stack(shapes), path)


def _of_one_size(masks: Iterable["DatasetMask"]) -> Iterator["Labels"]:
    """Yield each mask's labels, and raise an error if its size differs from the first mask's."""
    first = None
    for mask in masks:
        first = first or mask
        if mask.labels.shape != first.labels.shape:
            raise ShapeBMError(
                "{} is {}x{} but {} is {}x{}; give a --size, or write a folder".format(
                    first.name, *first.labels.shape, mask.name, *mask.labels.shape
                )
            )
        yield mask.labels


def _as_folder_name(name: str) -> str:
    return home.safe_name(name) or "_"
