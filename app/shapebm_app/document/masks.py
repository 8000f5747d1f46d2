"""From a mask in a file to a document, and back."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    ALL_LABELS,
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.photos import photos_of
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.readers.tiff import TIFF_SUFFIXES
from shapebm.masks.writers import write_mask_picture
from shapebm.model import Model
from shapebm.parts import numbered_parts
from shapebm.storage.files import check_unchanged, content_digest, is_file, write_atomically
from shapebm_app.document import photo
from shapebm_app.document.document import Document
from shapebm_app.document.drawing import Drawing
from shapebm_app.document.layer import MAX_CANVAS_SIDE, OTHER, Layer, SourceMask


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
    mask = SourceMask(
        original, str(file.path.absolute()), title, invert, neighbours, labels, file.original
    )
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
    if path.is_dir() or is_one_picture(path):
        return path.is_dir()
    with suppress(ShapeBMError):  # opening it will say what is wrong
        return len(items_by_picture(open_editable(path))) > 1
    return False


def is_one_picture(path: Path) -> bool:
    """Whether its name alone says so. That spares opening each file of a folder."""
    suffix = path.suffix.lower()
    return suffix in (*IMAGE_FORMATS, ".txt") and suffix not in TIFF_SUFFIXES


def item_titled(file: EditableFile, title: str) -> int | None:
    return next((n for n, item in enumerate(file.items) if item.title == title), None)


def label_of(mask: SourceMask) -> str:
    file = open_editable(Path(mask.path), mask.is_inverted, content=mask.content)
    item = item_titled(file, mask.title)
    return ALL_LABELS if item is None else file.items[item].label or ALL_LABELS


def save_mask(layer: Layer, shape: Labels, path: Path, may_replace: bool = False) -> str | None:
    """Write the mask's file with its object made `shape`; returns anything that is worth saying.

    may_replace: whether `path` may be the source although that has changed since it was read.
    """
    mask = layer.mask
    assert mask
    source, notice = source_of(mask) if mask.path else (None, None)
    if notice and not may_replace and path.resolve() == Path(mask.path).resolve():
        check_unchanged(path, content_digest(mask.content or b""))
    if source:
        write_object(layer, shape, source, path)
        return notice
    if mask.path and path.suffix.lower() != ".png":
        raise ShapeBMError(f"{mask.path} is gone, so the mask can only be saved as a .png picture")
    write_mask_picture(shape, path, layer.parts if layer.is_part_map else ())
    return notice


def source_of(mask: SourceMask) -> tuple[EditableFile | None, str | None]:
    """The file to write a repair into, and a notice if it is not the one on disk.

    What others have done to the rest of that is kept, as long as this object is as it was read.
    """
    path = Path(mask.path)
    with suppress(ShapeBMError):
        file = open_editable(path, mask.is_inverted)
        if file.original == mask.content or _holds_original(file, mask):
            return file, None
    fate = "has changed" if is_file(path) else "has been moved or deleted"
    notice = f"{path.name} {fate} since it was opened. What you saved is what you see here."
    with suppress(ShapeBMError):
        if mask.content is not None:
            return open_editable(path, mask.is_inverted, content=mask.content), notice
    return None, notice


def write_object(layer: Layer, shape: Labels, file: EditableFile, path: Path) -> None:
    """Write `file` to `path`, with the layer's object made `shape` and the rest as it is."""
    mask = layer.mask
    assert mask
    item = item_titled(file, mask.title)
    if item is None or (before := read_item_shape(file, item)).shape != shape.shape:
        raise ShapeBMError(f"{path} has changed, and no longer holds {mask.title}")
    if path.suffix.lower() != file.suffix.lower():
        raise ShapeBMError(f"{path.name} should end in {file.suffix}")
    edited = layer.clamps != mask.clamps()
    if layer.is_part_map and (labels := file.part_map(item, layer.parts)) is not None:
        file.change_parts(item, layer.parts, shape, edited | (labels != shape))
    else:
        file.change(item, shape != 0, edited | (before != (shape != 0)))
    write_atomically(path, file.content(path))


def _holds_original(file: EditableFile, mask: SourceMask) -> bool:
    if (item := item_titled(file, mask.title)) is None:
        return False
    if mask.labels is not None:
        labels = file.part_map(item, numbered_parts(int(mask.labels.max())))
        if labels is not None and not np.array_equal(labels, mask.labels):
            return False
    return np.array_equal(read_item_shape(file, item), mask.original == 1)


def _photo_for(file: EditableFile, item: int) -> photo.ReferencePhoto | None:
    for found in photos_of(file, item):
        with suppress(ShapeBMError):
            return photo.ReferencePhoto.read(found)
    return None
