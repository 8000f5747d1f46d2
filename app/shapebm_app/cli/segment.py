"""`shapebm segment`: find the masks of objects in photos, from their bounding boxes."""

import logging
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from shapebm.errors import ShapeBMError
from shapebm_app.cli.options import ModelClass, Seed, model_option, open_model, output_option
from shapebm_app.cli.outputs import SOME_FAILED, input_files, progress_bar
from shapebm_app.cli.wildcards import files_of, refuse_wildcard_after

if TYPE_CHECKING:
    from shapebm.masks.boxes.box import Sides
    from shapebm.masks.boxes.photos import BoxedPhoto
    from shapebm.masks.sources import SourceFile
    from shapebm.segmentation.sam import Sam

_log = logging.getLogger(__name__)


def segment_command(
    photos: Annotated[
        list[Path], Argument(metavar="PHOTOS...", help="Photos, or folders of them.")
    ],
    output: Annotated[
        Path,
        output_option(
            "OUT", "A folder of masks, a COCO .json file, or a .png file if there is only one mask."
        ),
    ],
    model: Annotated[
        str | None,
        model_option(
            "MODEL",
            "A model of the objects' shape: a bundled name or a model file. Without one, only "
            "the photo is used.",
        ),
    ] = None,
    box: Annotated[
        str | None,
        Option(
            metavar="L,T,R,B",
            help="The object's box in every photo: left, top, right and bottom, in pixels.",
        ),
    ] = None,
    boxes: Annotated[
        Path | None,
        Option(
            "--boxes",
            metavar="BOXES",
            help="Read the boxes from a COCO, YOLO, VOC, LabelMe or Ultralytics file, or a "
            "folder of them.",
        ),
    ] = None,
    min_score: Annotated[
        float, Option(metavar="S", help="Skip a detector's boxes whose score is below this.")
    ] = 0.25,
    label: Annotated[
        str | None,
        Option(
            "--label",
            metavar="LABEL",
            help="With --boxes, use only this category. With --box, give the object this name.",
        ),
    ] = None,
    hidden: Annotated[
        Path | None,
        Option(
            metavar="MASK",
            help="The pixels that hide part of the object: one mask for all, a stack in order, "
            "or a folder matched by name.",
        ),
    ] = None,
    shape_weight: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="The weight of the model against the photo, from 0 for the photo alone to 1 for "
            "the model.",
        ),
    ] = 0.5,
    sam: Annotated[
        bool,
        Option("--sam", help="Also use Segment Anything (SAM 2.1), and download it if necessary."),
    ] = False,
    sam_model: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Use this SAM 2 model instead of the default: a name or a folder."
        ),
    ] = None,
    class_name: ModelClass = None,
    seed: Seed = None,
) -> None:
    """Segment objects in photos from their bounding boxes.

    Give either --box or --boxes. With --hidden, each mask includes the object's hidden part, and
    its visible part is written too.
    """
    import numpy as np

    from shapebm.masks.boxes.photos import with_boxes_from, with_one_box
    from shapebm.masks.entries import examples
    from shapebm.repair.batch import HoleMasks
    from shapebm.repair.from_photos import ObjectFinder, checked_box, checked_weight
    from shapebm_app.cli.segment_output import MaskWriter

    if (box is None) == (boxes is None):
        raise ShapeBMError("give either --box LEFT,TOP,RIGHT,BOTTOM or --boxes BOXES")
    if not min_score >= 0:
        raise ShapeBMError(f"--min-score must be 0 or more, not {min_score}")
    refuse_wildcard_after("--boxes", boxes, photos)
    refuse_wildcard_after("--hidden", hidden, photos)
    loaded = open_model(model, class_name) if model else None
    weight = checked_weight(shape_weight)
    covers = HoleMasks(hidden) if hidden else None
    files = files_of(photos, partial(_list_photos, output=output))
    if boxes:
        are_all_folders = all(source.is_dir() for source in photos)
        work = with_boxes_from(boxes, files, label, min_score, are_all_folders)
    else:
        work = with_one_box(files, _parse_box(str(box)), label or "")
    inputs = [Path(file.name) for file in files] + work.box_files
    inputs += input_files([hidden] if hidden else [])
    writer = MaskWriter(output, work, loaded, inputs, bool(hidden))
    for notice in work.failures + work.notices:
        _log.warning("%s", notice)
    finder = ObjectFinder(loaded, _load_sam(sam_model) if sam or sam_model else None)
    rng = np.random.default_rng(seed)
    failures: list[str] = []
    misfits: list[str] = []  # the photo of each object that is unlike the model's shapes

    def fail(name: str, error: ShapeBMError) -> None:
        failures.append(str(error) if name in str(error) else f"cannot segment {name}: {error}")
        if writer.count == 1:
            raise ShapeBMError(failures[0]) from error
        _log.warning("%s", failures[-1])

    def segment_photo(photo: "BoxedPhoto") -> None:
        stem = photo.file.stem if photo.file else Path(photo.name)
        cover = covers.next_for(stem, Path(stem.name)) if covers else None
        picture = photo.read()
        request = finder.request_for(picture, cover, weight)
        for number, each in enumerate(photo.boxes):
            try:
                frame = checked_box(each.pixels(*picture.size), request.clamps.shape)
                found = finder.find(request._replace(box=frame), rng)
                writer.add(photo, number, found)
                if loaded and not found.fits:
                    misfits.append(photo.name)
            except ShapeBMError as error:
                which_box = f", box {number + 1}" if len(photo.boxes) > 1 else ""
                fail(photo.name + which_box, error)

    try:
        with progress_bar("Segmenting") as progress:
            for done, photo in enumerate(work.photos, start=1):
                try:
                    segment_photo(photo)
                except ShapeBMError as error:
                    fail(photo.name, error)
                progress(done, len(work.photos))
    finally:
        writer.finish()  # also after an interruption, to keep the finished masks
    for names, notice in [
        (covers.unused() if covers else [], "hidden masks match no photo's name"),
        (misfits, "objects are unlike the model's shapes, so the photo alone decided"),
    ]:
        if names:
            _log.warning("%d %s (%s)", len(names), notice, examples(names))
    if hidden and not loaded:
        _log.warning("without --model, a hidden part is only a guess from the outline around it")
    if failures:
        _log.warning("%d of %d objects got no mask", writer.count - writer.written, writer.count)
    if failures or work.failures:
        raise Exit(SOME_FAILED)


def _list_photos(source: Path, output: Path) -> list["SourceFile"]:
    """List the photos in `source`, without any masks that an earlier run wrote among them."""
    from shapebm.masks.picture_types import PHOTO_SUFFIXES
    from shapebm.masks.sources import list_files
    from shapebm.storage.output_record import is_unchanged
    from shapebm_app.cli.segment_output import visible_folder

    files = list_files(source, PHOTO_SUFFIXES)
    if not source.is_dir():
        return files
    folders = output.resolve(), visible_folder(output).resolve()

    def is_earlier_mask(path: Path) -> bool:
        is_in_output = any(path.resolve().is_relative_to(folder) for folder in folders)
        return is_in_output and is_unchanged(path)

    return [file for file in files if not is_earlier_mask(Path(file.name))] or files


def _parse_box(text: str) -> "Sides":
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError as error:
        raise ShapeBMError(f"--box takes LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from error
    if not (left < right and top < bottom):
        raise ShapeBMError("--box takes LEFT,TOP,RIGHT,BOTTOM, with right and bottom the larger")
    return left, top, right, bottom


def _load_sam(source: str | None) -> "Sam | None":
    """Load SAM, or return None if that fails or the user declines the download.

    Without a terminal to ask on, the flag --sam counts as consent to download.
    """
    from shapebm.segmentation.sam import SAM_NAME, Sam, download_question, needs_download

    source = source or SAM_NAME
    try:
        is_asked = needs_download(source) and sys.stdin.isatty() and sys.stderr.isatty()
        if is_asked and not confirm(download_question(source), err=True):
            return None
        with progress_bar("Loading SAM") as progress:
            return Sam(source, progress)
    except ShapeBMError as error:
        _log.warning("continuing without SAM: %s", error)
        return None
