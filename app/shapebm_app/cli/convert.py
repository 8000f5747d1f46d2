"""`shapebm convert`."""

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
    output: Annotated[Path, output_option("OUT", "A folder; or for COCO without photos a .json.")],
    masks: Annotated[
        Literal["visible", "whole", "both"],
        Option(help="Whole masks include the parts that are hidden."),
    ] = "visible",
    polygons: Annotated[
        bool | None,
        Option(
            "--polygons/--run-lengths",
            help="For COCO. By default polygons stay, and pixels become run lengths.",
        ),
    ] = None,
    photos: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to look for the photos first.")
    ] = None,
    hold_out: Annotated[
        float, Option(metavar="SHARE", help="Of the photos, for a val split if there is none.")
    ] = 0,
    classes: Classes = None,
    *,
    options: "ReadOptions",
) -> None:
    """Write masks and their photos as one COCO, YOLO or LabelMe data set."""
    from shapebm.masks.conversion.formats import Extent
    from shapebm.masks.conversion.reading import Sources
    from shapebm.masks.conversion.writing import Format, Target
    from shapebm_app.document.review.data_sets import export_sources, with_reviews

    if photos and not photos.is_dir():
        raise ShapeBMError(f"--photos takes a folder, which {photos} is not")
    target = Target(output, Format(to), Extent(masks), polygons, hold_out)
    wanted, remarks = with_reviews(Sources(sources, options, photos, classes or ()))
    with progress_bar("Converting") as progress:
        outcome = export_sources(wanted, target, progress=progress)
    for line in remarks + outcome.remarks:
        _log.warning("%s", line)
    print(f"{output}: {outcome.summary}")
    if outcome.has_failures:
        raise Exit(SOME_FAILED)
