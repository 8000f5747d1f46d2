"""`shapebm segment`."""

import logging
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from shapebm.errors import ShapeBMError
from shapebm.storage.files import check_writable, write_atomically
from shapebm_app.cli.options import ModelClass, Seed, model_option, open_model, output_option
from shapebm_app.cli.outputs import SOME_FAILED, progress_bar, refuse_to_overwrite

if TYPE_CHECKING:
    from shapebm.masks.boxes import BoxedPhoto, BoxedPhotos
    from shapebm.model import Model
    from shapebm.repair.from_photos import Segmentation
    from shapebm.segmentation.sam import Sam

_log = logging.getLogger(__name__)


def segment_command(
    photos: Annotated[Path, Argument(metavar="PHOTOS", help="A photo, or a folder of them.")],
    output: Annotated[Path, output_option("OUT", "A folder, a COCO .json, or one mask's .png.")],
    model: Annotated[
        str | None, model_option("MODEL", "Of the objects' shape; without one, the photo decides.")
    ] = None,
    box: Annotated[
        str | None, Option(metavar="L,T,R,B", help="The object's box in every photo, in pixels.")
    ] = None,
    boxes: Annotated[
        Path | None, Option(metavar="COCO.json", help="Annotations, which need only a bbox.")
    ] = None,
    label: Annotated[
        str | None,
        Option("--label", metavar="LABEL", help="Only this category; with --box, its name."),
    ] = None,
    hidden: Annotated[
        Path | None,
        Option(metavar="MASK", help="What covers the object: a mask, a stack or a folder."),
    ] = None,
    shape_weight: Annotated[
        float, Option(metavar="SHARE", help="From 0 for the photo alone to 1 for the model.")
    ] = 0.5,
    sam: Annotated[bool, Option("--sam", help="Add SAM 2.1, downloading it if need be.")] = False,
    sam_model: Annotated[
        str | None, Option(metavar="NAME", help="Another SAM 2, by its name or its folder.")
    ] = None,
    class_name: ModelClass = None,
    seed: Seed = None,
) -> None:
    """Find the masks of boxed objects in photos, with any hidden parts."""
    import numpy as np

    from shapebm.masks.boxes import bbox_sides, with_coco_boxes, with_one_box
    from shapebm.masks.entries import examples
    from shapebm.masks.inputs import list_mask_files
    from shapebm.repair.batch import HoleMasks
    from shapebm.repair.from_photos import ObjectFinder, checked_box, checked_weight

    if (box is None) == (boxes is None):
        raise ShapeBMError("give either --box LEFT,TOP,RIGHT,BOTTOM or --boxes COCO.json")
    loaded = open_model(model, class_name) if model else None
    weight, covers = checked_weight(shape_weight), HoleMasks(hidden) if hidden else None
    if boxes:
        work = with_coco_boxes(photos, boxes, label)
    else:
        name = label or (loaded.card.name if loaded else "object")
        work = with_one_box(photos, _parse_box(str(box)), name)
    kept = [file.path for file in list_mask_files(hidden) if file.path] if hidden else []
    writer = _MaskWriter(output, work, loaded, [*kept, *filter(None, [boxes])], bool(hidden))
    finder = ObjectFinder(loaded, _load_sam(sam_model) if sam or sam_model else None)
    rng, failures, misfits = np.random.default_rng(seed), list[str](), list[str]()

    def fail(name: str, error: ShapeBMError) -> None:
        failures.append(str(error) if name in str(error) else f"cannot segment {name}: {error}")
        if writer.count == 1:
            raise ShapeBMError(failures[0]) from error
        _log.warning("%s", failures[-1])

    def segment_photo(photo: "BoxedPhoto") -> None:
        stem = photo.file.stem if photo.file else Path(photo.name)
        cover = covers.next_for(stem, Path(stem.name)) if covers else None
        request = finder.request_for(photo.read(), cover, weight)
        for number, record in enumerate(photo.objects):
            try:
                frame = checked_box(bbox_sides(record), request.clamps.shape)
                found = finder.find(request._replace(box=frame), rng)
                writer.add(photo, number, found)
                if loaded and not found.fits:
                    misfits.append(photo.name)
            except ShapeBMError as error:
                box = f", box {number + 1}" if len(photo.objects) > 1 else ""
                fail(photo.name + box, error)

    try:
        with progress_bar("Segmenting") as progress:
            for done, photo in enumerate(work.photos, start=1):
                try:
                    segment_photo(photo)
                except ShapeBMError as error:
                    fail(photo.name, error)
                progress(done, len(work.photos))
    finally:
        writer.finish()  # so that an interruption keeps what is done
    for names, notice in [
        (work.unboxed, "photos have no box"),
        (covers.unused() if covers else [], "hidden masks are named like no photo"),
        (misfits, "objects are unlike the model's shapes, so the photo alone decided"),
    ]:
        if names:
            _log.warning("%d %s (%s)", len(names), notice, examples(names))
    if hidden and not loaded:
        _log.warning("without --model, a hidden part is only a guess from the outline around it")
    if failures:
        _log.warning("%d of %d objects got no mask", writer.count - writer.written, writer.count)
        raise Exit(SOME_FAILED)


class _MaskWriter:
    """Writes each mask as a picture when it is found, or all of them as COCO at the end."""

    def __init__(
        self,
        output: Path,
        work: "BoxedPhotos",
        model: "Model | None",
        kept: list[Path],
        has_covers: bool,
    ) -> None:
        from shapebm.masks.writers import is_folder

        self._output, self._work, self._has_covers = output, work, has_covers
        self._parts, self._is_folder = model.parts if model else (), is_folder(output)
        self._is_coco = not self._is_folder and output.suffix.lower() == ".json"
        self.count, self.written = sum(len(photo.objects) for photo in work.photos), 0
        is_one_picture = self.count == 1 and output.suffix.lower() == ".png"
        if not (self._is_folder or self._is_coco or is_one_picture):
            raise ShapeBMError(f"cannot write {output}: use a folder, .json, or for one mask .png")
        present = [photo for photo in work.photos if photo.file]
        paths = [self._place(photo, n) for photo in present for n in range(len(photo.objects))]
        if self._is_folder and (twice := [p for p, n in Counter(paths).items() if n > 1]):
            raise ShapeBMError(f"two masks would be named {twice[0]}; write a .json instead")
        inputs = [*kept, *(Path(photo.name) for photo in present)]
        visible = [self._visible(path) for path in paths] if has_covers else []
        refuse_to_overwrite([*paths, *visible], inputs)
        check_writable(paths[0])

    def add(self, photo: "BoxedPhoto", number: int, found: "Segmentation") -> None:
        from shapebm.masks.boxes import set_masks
        from shapebm.masks.writers import write_mask_picture

        if not found.whole.any():
            raise ShapeBMError("nothing stands out in its box")
        if self._is_coco:
            visible = found.visible != 0 if self._has_covers else None
            set_masks(photo.objects[number], found.whole != 0, visible)
        else:
            write_mask_picture(found.whole, path := self._place(photo, number), self._parts)
            if self._has_covers:
                write_mask_picture(found.visible, self._visible(path), self._parts)
        self.written += 1

    def finish(self) -> None:
        if self._is_coco and self.written:
            write_atomically(self._output, self._work.coco_file())

    def _place(self, photo: "BoxedPhoto", number: int) -> Path:
        assert photo.file
        ending = f"_{number + 1}.png" if number else ".png"
        return self._output / f"{photo.file.stem}{ending}" if self._is_folder else self._output

    def _visible(self, path: Path) -> Path:
        """Beside the output and not in it, so that the output alone trains a model."""
        output = self._output.absolute()
        if self._is_folder:
            return output.with_name(f"{output.name}-visible") / path.relative_to(self._output)
        return output.with_stem(f"{output.stem}-visible")


def _parse_box(text: str) -> list[float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError as error:
        raise ShapeBMError(f"--box takes LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from error
    if not (left < right and top < bottom):
        raise ShapeBMError("--box takes LEFT,TOP,RIGHT,BOTTOM, with right and bottom the larger")
    return [left, top, right, bottom]


def _load_sam(source: str | None) -> "Sam | None":
    """Where nobody can be asked, --sam itself is the consent to download."""
    from shapebm.segmentation.sam import SAM_NAME, Sam, download_question, needs_download

    source = source or SAM_NAME
    try:
        is_asked = needs_download(source) and sys.stdin.isatty() and sys.stderr.isatty()
        if is_asked and not confirm(download_question(source), err=True):
            return None
        with progress_bar("Loading SAM") as progress:
            return Sam(source, progress)
    except ShapeBMError as error:
        _log.warning("going on without SAM: %s", error)
        return None
