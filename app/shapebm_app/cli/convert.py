"""`shapebm convert`: write masks and their photos as a COCO, YOLO or LabelMe data set."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import DATA_HELP, Classes, output_option, with_read_options
from shapebm_app.cli.outputs import SOME_FAILED, progress_bar

if TYPE_CHECKING:
    from shapebm.masks.options import ReadOptions

_log = logging.getLogger(__name__)


@with_read_options
def convert_command(
    sources: Annotated[list[Path], Argument(metavar="SOURCES...", help=DATA_HELP)],
    to: Annotated[Literal["coco", "yolo", "labelme"], Option(help="The format to write.")],
    output: Annotated[
        Path,
        output_option(
            "OUT", "The folder to write, or a .json file for COCO annotations without the photos."
        ),
    ],
    masks: Annotated[
        Literal["visible", "whole", "both"],
        Option(
            help="Which mask of a partly hidden object to write: its visible pixels, the whole "
            "object with its hidden part, or both."
        ),
    ] = "visible",
    polygons: Annotated[
        bool | None,
        Option(
            "--polygons/--run-lengths",
            help="How COCO output stores masks. By default polygons stay polygons, and pixel "
            "masks become run lengths.",
        ),
    ] = None,
    photos: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="The folder in which to look first for the masks' photos."),
    ] = None,
    hold_out: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="The fraction of the photos to put in a val split, if the sources have none.",
        ),
    ] = 0,
    classes: Classes = None,
    *,
    options: "ReadOptions",
) -> None:
    """Write a COCO, YOLO or LabelMe data set.

    The masks of all SOURCES, and their photos, become one data set.
    """
    from shapebm.masks.conversion.formats import Extent
    from shapebm.masks.conversion.reading import Sources
    from shapebm.masks.conversion.writing import Format, Target
    from shapebm_app.document.review.data_sets import export_sources, with_reviews

    if photos and not photos.is_dir():
        raise ShapeBMError(f"--photos must be a folder, but {photos} is not one")
    target = Target(output, Format(to), Extent(masks), polygons, hold_out)
    to_export, remarks = with_reviews(Sources(sources, options, photos, classes or ()))
    with progress_bar("Converting") as progress:
        outcome = export_sources(to_export, target, progress=progress)
    for line in remarks + outcome.remarks:
        _log.warning("%s", line)
    print(f"{output}: {outcome.summary}")
    if outcome.has_failures:
        raise Exit(SOME_FAILED)
