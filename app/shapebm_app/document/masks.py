"""From a mask in a file to a document, and back."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.filling import fill_holes, fill_parts
from shapebm.canvas.frame import FREE, ON, Frame
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    ALL_LABELS,
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.writers import write_mask_picture
from shapebm.model import Model
from shapebm.storage.files import write_atomically
from shapebm_app.document import photo
from shapebm_app.document.document import Document
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.layer import MAX_CANVAS_SIDE, OTHER, Layer, SourceMask
from shapebm_app.document.rendering import drawn_shape

_PHOTO_FOLDERS = ("images", "imgs", "img", "photos", "rgb", "JPEGImages")


def mask_document(
    file: EditableFile, item: int, model: Model, source: str, invert: bool | None = None
) -> Document:
    labels = file.part_map(item, model.parts)
    original = read_item_shape(file, item).astype(np.uint8) if labels is None else np.sign(labels)
    if max(original.shape) > MAX_CANVAS_SIDE:
        raise ShapeBMError(f"{file.path} has a side of more than {MAX_CANVAS_SIDE:,} pixels")
    if (others := file.taken_pixels(item)) is not None:
        original[others] = OTHER
    title, picture, _ = file.items[item]
    neighbours = tuple(each.title for each in file.items if each.picture == picture)
    mask = SourceMask(original, str(file.path.absolute()), title, invert, neighbours, labels)
    frame, found = Frame(0, 0, *original.shape[::-1]), _photo_for(file, item)
    blank = Document.blank(model, source)
    drawing = Drawing(
        blank.updated(mask=mask, clamps=mask.clamps(), frame=frame, photo=found, room=0)
    )
    drawing.refit()
    return drawing.document


def main_item(file: EditableFile, model: Model, picture: str | None = None) -> int:
    """The item to open in `picture`, or in the first: its largest object, or a whole part map."""
    pictures = items_by_picture(file)
    items = pictures.get(picture or "") or next(iter(pictures.values()))
    if file.part_map(items[0], model.parts) is not None:
        return items[0]
    items = items_with_label(file, items, None)
    return items[0] if len(items) == 1 else max(items, key=lambda i: read_item_shape(file, i).sum())


def holds_many_masks(path: Path) -> bool:
    """Whether it is a folder, or a file of several pictures, and so a matter for a review."""
    if path.is_dir() or path.suffix.lower() in IMAGE_FORMATS:
        return path.is_dir()
    with suppress(ShapeBMError):  # opening it will say what is wrong
        return len(items_by_picture(open_editable(path))) > 1
    return False


def item_titled(file: EditableFile, title: str) -> int | None:
    return next((n for n, item in enumerate(file.items) if item.title == title), None)


def label_of(mask: SourceMask) -> str:
    file = open_editable(Path(mask.path), mask.is_inverted)
    item = item_titled(file, mask.title)
    return ALL_LABELS if item is None else file.items[item].label or ALL_LABELS


def repaired_mask(layer: Layer) -> Labels:
    """The mask at full size, with its freed pixels filled from the shape on show.

    It holds 0 and 1, or for a map of parts their numbers.
    """
    clamps, shape = layer.clamps, layer.shape
    if shape is None:
        if (clamps == FREE).any():
            raise ShapeBMError("the freed pixels have no completion yet")
        return np.where(clamps > ON, clamps - ON, clamps) if _is_by_part(layer) else np.sign(clamps)
    if _is_by_part(layer):
        return fill_parts(clamps, [drawn_shape(layer)])
    return fill_holes(clamps, [drawn_shape(layer)]).view(np.uint8)


def save_mask(layer: Layer, shape: Labels, path: Path, onto: Path | None = None) -> None:
    """Write the mask's file with its object made `shape`, or a plain picture if it has no file.

    `onto` is a copy of that file which may hold other repairs already.
    """
    mask = layer.mask
    assert mask
    if not mask.path:
        write_mask_picture(shape, path, layer.parts if _is_by_part(layer) else ())
        return
    file = open_editable(onto or Path(mask.path), mask.is_inverted)
    item = item_titled(file, mask.title)
    if item is None or (before := read_item_shape(file, item)).shape != shape.shape:
        raise ShapeBMError(f"{file.path} has changed, and no longer holds {mask.title}")
    if path.suffix.lower() != file.suffix.lower():
        raise ShapeBMError(f"{path.name} should end in {file.suffix}")
    # Outside a review, whatever another program has since changed in the file stays as it is.
    where = layer.clamps != mask.clamps()
    if _is_by_part(layer) and (labels := file.part_map(item, layer.parts)) is not None:
        file.change_parts(item, layer.parts, shape, where | (labels != shape) & bool(onto))
    else:
        file.change(item, shape != 0, where | (before != (shape != 0)) & bool(onto))
    write_atomically(path, file.content())


def _is_by_part(layer: Layer) -> bool:
    return layer.mask is not None and layer.mask.is_map_of(layer.parts)


def _photo_for(file: EditableFile, item: int) -> photo.ReferencePhoto | None:
    for path in _photo_places(file, item):
        with suppress(ShapeBMError, OSError, ValueError):
            if (
                path.suffix.lower() in photo.SUFFIXES
                and path.is_file()
                and not path.samefile(file.path)
            ):
                return photo.ReferencePhoto.read(path)
    return None


def _photo_places(file: EditableFile, item: int) -> Iterator[Path]:
    """Paths to try: where the file says, then the mask's name beside it or in a folder nearby."""
    here = file.path.absolute().parent
    folders = [above / name for above in (here, here.parent) for name in _PHOTO_FOLDERS]
    if named := PureWindowsPath(file.photo_name(item)).parts:
        yield here.joinpath(*named)
        yield from (folder / named[-1] for folder in [here, *folders])
    for folder in [here, *folders]:
        # A lossless picture beside a mask is more likely another mask.
        for suffix in (".jpg", ".jpeg") if folder == here else photo.SUFFIXES:
            yield from (folder / f"{file.path.stem}{each}" for each in (suffix, suffix.upper()))
