"""Open a mask file, or a photo that has no masks yet, as a document."""

from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.photos import read_photo_of
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.entries import PhotographError
from shapebm.masks.photo_pixels import read_photo
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.readers.tiff import TIFF_SUFFIXES
from shapebm_app.document.document import MAX_LAYERS, Document
from shapebm_app.document.edits.arranging import OBJECT_COLOURS
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE, Layer
from shapebm_app.document.layers.mask_object import (
    USUAL_LABEL,
    MaskObject,
    in_order_of_depth,
    with_occlusions_assigned,
)
from shapebm_app.document.layers.source_mask import OTHER, SourceMask
from shapebm_app.document.photo import ReferencePhoto

_MAX_LAYER_PIXELS = 300_000_000  # over all layers; further objects are opened when they are chosen


def picture_document(
    path: Path,
    like: Layer,
    title: str = "",
    invert: bool | None = None,
    photos: Path | None = None,
) -> Document:
    """Open a photo, or the first picture of a mask file, with the model of `like`.

    A picture that could be either is treated as a mask.
    """
    if invert is None and picture_kind(path) is PictureKind.PHOTO:
        return photo_document(path, like)
    try:
        file = open_editable(path, invert)
    except PhotographError:
        return photo_document(path, like)
    item = item_titled(file, title)
    if item is None:
        item = main_item(file, like)
    return mask_document(file, item, like, invert, photos)


def mask_document(
    file: EditableFile,
    item: int,
    like: Layer,
    invert: bool | None = None,
    photos: Path | None = None,
) -> Document:
    """Return a document with a layer for each object in the picture that contains `item`.

    The layer of `item` is active. `photos` is a folder to search first for the picture's photo.
    """
    picture, size = file.items[item].picture, read_item_shape(file, item).shape
    _check_sides(file.path, size)
    around = items_by_picture(file)[picture]
    items = items_with_label(file, around, None)
    max_layers = min(MAX_LAYERS, max(_MAX_LAYER_PIXELS // (size[0] * size[1]), 1))
    if item in items:
        other_items = [each for each in items if each != item]
        items = sorted([item, *other_items[: max_layers - 1]])
    else:
        items = [item]
    neighbours = tuple(file.items[each].title for each in around)
    opened = tuple(file.items[each].title for each in items)
    layers = []
    for number, colour in zip(items, cycle(OBJECT_COLOURS if len(items) > 1 else [""])):
        labels, shape = file.part_map(number, like.parts), read_item_shape(file, number)
        original = shape.astype(np.uint8) if labels is None else np.sign(labels)
        if (others := file.taken_pixels(number)) is not None:
            original[others] = OTHER
        title, _, label = file.items[number]
        visible = file.visible(number)
        hidden = None if visible is None or visible.shape != size else shape & ~visible
        source = SourceMask(
            original=original,
            path=str(file.path.absolute()),
            title=title,
            is_inverted=invert,
            neighbours=neighbours,
            labels=labels,
            content=file.original,
            opened=opened,
            picture=picture,
            label=label,
            hidden=hidden,
        )
        layers.append(MaskObject.of_source(source, like, name=label, colour=colour))
    found = read_photo_of(file, item, size, photos)
    photo = ReferencePhoto.of(found) if found else None
    layers = with_occlusions_assigned(in_order_of_depth(layers))
    active = [each.source.title for each in layers].index(file.items[item].title)
    return Document(tuple(layers), active, photo=photo)


def photo_document(path: Path, like: Layer, label: str = "") -> Document:
    """Return a document of the photo, with one empty layer for the first object."""
    photo = read_photo(path)
    size = (photo.height, photo.width)
    _check_sides(path, size)
    place = str(path.absolute())
    mask = SourceMask(np.zeros(size, np.uint8), place, picture=path.stem, is_photo=True)
    layer = MaskObject.of_source(mask, like, name=label or USUAL_LABEL)
    return Document((layer,), photo=ReferencePhoto.of(photo))


def main_item(file: EditableFile, like: Layer, picture: str = "", label: str | None = None) -> int:
    """Return the item to select in `picture`, or in the file's first picture.

    That is the whole part map if there is one. Otherwise it is the largest object, preferably of
    the class `label`.
    """
    pictures = items_by_picture(file)
    items = pictures.get(picture) or next(iter(pictures.values()))
    if not file.has_objects and file.part_map(items[0], like.parts) is not None:
        return items[0]
    items = items_with_label(file, items, label) or items_with_label(file, items, None)
    return items[0] if len(items) == 1 else max(items, key=lambda i: read_item_shape(file, i).sum())


def holds_many_masks(path: Path) -> bool:
    """Return whether `path` is a folder or a file of several pictures, which opens as a review."""
    if path.is_dir():
        return True
    if is_one_picture(path):
        return False
    with suppress(ShapeBMError):  # the error is reported when the file is opened
        return len(items_by_picture(open_editable(path))) > 1
    return False


def is_one_picture(path: Path) -> bool:
    """Return whether the suffix implies a single picture, so the file need not be opened."""
    suffix = path.suffix.lower()
    return suffix in (*IMAGE_FORMATS, ".txt") and suffix not in TIFF_SUFFIXES


def item_titled(file: EditableFile, title: str) -> int | None:
    return next((n for n, item in enumerate(file.items) if item.title == title), None)


def _check_sides(path: Path, size: tuple[int, ...]) -> None:
    if max(size) > MAX_CANVAS_SIDE:
        raise ShapeBMError(f"{path} has a side of more than {MAX_CANVAS_SIDE:,} pixels")
