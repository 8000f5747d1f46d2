"""Save a document's mask objects back into their file, or into a new file for a photo."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapebm.arrays import Flags
from shapebm.editing.raster import Raster
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.coco_file import CocoFile
from shapebm.masks.editable.containers import PictureFile
from shapebm.masks.editable.object_pictures import NamedObject, ObjectPictureFile
from shapebm.masks.editable.photos import photos_of
from shapebm.parts import numbered_parts
from shapebm.storage import output_record
from shapebm.storage.files import allowed_name, check_unchanged, content_digest, is_file
from shapebm.storage.outputs import OutputFiles
from shapebm_app.document.document import Document
from shapebm_app.document.layers.mask_object import USUAL_LABEL
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.changes import FilePicture, apply_changes
from shapebm_app.document.review.finished import FinishedObject


def finished_objects(document: Document) -> list[FinishedObject]:
    """Return every object with its hidden part, given the current order of the layers."""
    if not document.is_of_masks:
        raise ShapeBMError("one of its objects has become a drawing; choose File > Save As")
    objects = []
    for number, layer in enumerate(document.objects):
        hidden = layer.hidden_area(document.layers[number + 1 :])
        if hidden:
            hidden = Raster.of((hidden.array != 0) & (layer.shape.array != 0))
        objects.append(FinishedObject(layer, hidden))
    return objects


def save_objects(
    objects: Sequence[FinishedObject],
    path: Path,
    may_replace: bool = False,
    may_replace_others: bool = False,
    photos: Path | None = None,
) -> str | None:
    """Save the objects' file, with their changes, as `path`. Return a remark for the user, if any.

    may_replace: overwrite the source file even if it has changed since it was read.
    may_replace_others: the user has agreed to replace the files of a `ForeignFilesError`.
    photos: the folder of photos that the user has named.
    """
    mask = objects[0].mask
    is_source = bool(mask.path) and _is_same_file(path, Path(mask.path))
    if mask.is_photo and is_source:
        raise ShapeBMError(f"{path.name} is the photo itself; choose another name")
    source, notice = None, None
    if mask.path and not mask.is_photo:
        source, notice = source_of(objects)
    inputs = _photos(source, mask, photos)
    if mask.path and not is_source:
        inputs.append(Path(mask.path))
    outputs = OutputFiles(inputs, may_replace_others)
    outputs.add_named(path)
    had_hidden_parts = isinstance(source, ObjectPictureFile) and bool(source.visible_content())
    if mask.is_photo and path.suffix.lower() == ".json":
        source = file_for_photo(mask, path)
    file = _changed_file(objects, source, path) if source else _new_picture(objects, path)

    others: dict[Path, bytes] = {}
    if isinstance(file, ObjectPictureFile) and (visible := file.visible_content()):
        others[path.with_stem(f"{path.stem}-visible")] = visible
    remarks = [notice]
    complete_path = _complete_copy_path(mask, file, path)
    if _cannot_store(file, objects):
        others[complete_path] = _complete_copy(objects, file, complete_path, keeps_old=is_source)
        remarks.append(_complete_copy_remark(path, complete_path))
    for other in others:
        outputs.add_derived([other], series=other if other == complete_path else path)
    if notice and is_source and not may_replace:
        check_unchanged(path, content_digest(mask.content or b""))
    for each, content in (others | {path: file.content(path)}).items():
        outputs.write(each, content)
    if not is_source:
        outputs.finish(also=[complete_path])
    elif had_hidden_parts:  # otherwise a -visible file beside it has data that was never loaded
        outputs.finish()
    return " ".join(filter(None, remarks)) or None


def write_objects(
    objects: Sequence[FinishedObject],
    file: EditableFile,
    path: Path,
    is_own: bool = False,
    copies: Path | None = None,
    may_replace_others: bool = False,
) -> str | None:
    """Apply the objects' changes to `file`, and write it as a review's result at `path`.

    Returns a remark for the user, if any.

    is_own: whether these layers wrote the picture, so that it may be made to match them exactly.
    copies: the folder for objects that the format cannot store fully; by default that of `path`.
    may_replace_others: the user has agreed to replace the files of a `ForeignFilesError`.
    """
    file = _changed_file(objects, file, path, is_own)
    outputs = OutputFiles(may_replace=may_replace_others)
    outputs.add_named(path)
    remark = None
    if _cannot_store(file, objects):
        place = (copies or path.parent) / _complete_copy_path(objects[0].mask, file, path).name
        outputs.add_derived([place])
        outputs.write(place, _complete_copy(objects, file, place, keeps_old=is_own))
        remark = _complete_copy_remark(path, place)
    content = file.content(path)
    output_record.expect_saved_work(path, content)
    outputs.write(path, content)
    return remark


def file_for_photo(mask: SourceMask, path: Path) -> EditableFile:
    """Return an empty COCO file for `path`, which refers to the photo by a relative path."""
    name = Path(mask.path)
    with suppress(ValueError):  # on another drive, it stays absolute
        name = Path(os.path.relpath(name, path.absolute().parent))
    return CocoFile.of_photo(path, name.as_posix(), mask.original.shape)


def source_of(objects: Sequence[FinishedObject]) -> tuple[EditableFile | None, str | None]:
    """Return the file to apply the changes to, and a notice if it is not the file on disk.

    The file on disk is used, with any changes by other programs, unless they affect the objects
    that were edited here. In that case the copy made when the file was opened is used.
    """
    mask = objects[0].mask
    path, as_read = Path(mask.path), file_as_read(mask)
    with suppress(ShapeBMError):
        file = open_editable(path, mask.is_inverted, may_be_empty=True)
        if file.original == mask.content or _is_untouched_by_others(file, objects, as_read):
            return file, None
    fate = "has changed" if is_file(path) else "has been moved or deleted"
    notice = f"{path.name} {fate} since it was opened. What you saved is what you see here."
    return as_read, notice


def file_as_read(mask: SourceMask) -> EditableFile | None:
    """Open the copy of the mask's file that was made when it was read. None if there is none."""
    with suppress(ShapeBMError):
        if mask.content is not None:
            path = Path(mask.path).with_suffix(".json") if mask.is_photo else Path(mask.path)
            return open_editable(path, mask.is_inverted, None, mask.content, may_be_empty=True)
    return None


def _changed_file(
    objects: Sequence[FinishedObject], file: EditableFile, path: Path, is_own: bool = False
) -> EditableFile:
    """Apply the changes to `file`. A PNG gets a list of objects if pixels cannot store them."""
    if path.suffix.lower() != file.suffix.lower():
        raise ShapeBMError(f"{path.name} should end in {file.suffix}")
    if isinstance(file, PictureFile) and _cannot_store(file, objects):
        whole = [each for each in objects if not (each.mask.is_new or each.mask.label)]
        items = [0] if whole else items_with_label(file, list(range(len(file.items))), None)
        file = ObjectPictureFile.of_pixels(file, items, whole[0].parts if whole else ()) or file
    deleted = _deleted_shapes(objects, file_as_read(objects[0].mask))
    return apply_changes(objects, file, deleted, is_own)


def _new_picture(objects: Sequence[FinishedObject], path: Path) -> EditableFile:
    mask = objects[0].mask
    if path.suffix.lower() != ".png":
        if mask.is_photo:
            raise ShapeBMError("masks from a photo are saved as .png or .json")
        cause = f"{mask.path} is gone" if mask.path else "it has no file"
        raise ShapeBMError(f"{cause}, so the mask can only be saved as a .png picture")
    drawn = [each for each in objects if each.labels.any()] or objects[:1]
    named = [NamedObject(each.layer.name, each.labels, each.visible, each.parts) for each in drawn]
    return ObjectPictureFile.of_objects(path, named)


def _cannot_store(file: EditableFile, objects: Sequence[FinishedObject]) -> bool:
    """Return whether the objects have parts, labels or hidden pixels that `file` cannot store."""
    for each in objects:
        if not each.labels.any():
            continue
        mask, name = each.mask, each.layer.name
        is_whole = not (mask.is_new or mask.label or file.has_objects)
        is_map_of_parts = is_whole and mask.labels is not None
        if each.parts and not (file.keeps_parts or is_map_of_parts):
            return True
        if each.visible is not None and not (file.keeps_visible or each.is_as_read):
            return True
        is_named = name not in ("", mask.label or USUAL_LABEL)
        if is_named and (is_whole or not file.holds_label(name)):
            return True
    return False


def _complete_copy_path(mask: SourceMask, file: EditableFile, path: Path) -> Path:
    picture = f"-{mask.picture}" if len(items_by_picture(file)) > 1 else ""
    return path.parent / allowed_name(Path(f"{path.name}{picture}-objects.json"))


def _complete_copy(
    objects: Sequence[FinishedObject], file: EditableFile, path: Path, keeps_old: bool
) -> bytes:
    """Return the content of a COCO file for `path`, with everything about the objects.

    If `keeps_old`, objects without parts keep the parts that they have in the file at `path`.
    """
    mask = objects[0].mask
    photo = next(iter(_photos(file, mask, None)), path.with_name(mask.picture or path.stem))
    copy = file_for_photo(replace(mask, path=str(photo)), path)
    if keeps_old and is_file(path):
        with suppress(ShapeBMError):  # such a file is not ShapeBM's, so the user is asked about it
            copy = open_editable(path)
    picture = copy.items[0].picture if copy.items else photo.stem
    as_new = SourceMask(np.zeros_like(mask.original), picture=picture, is_photo=True)
    drawn = [each for each in objects if each.labels.any()]
    layers = [replace(each.layer, source=as_new, shape=Raster.of(each.labels)) for each in drawn]
    fresh = [each._replace(layer=layer) for each, layer in zip(drawn, layers, strict=True)]
    return apply_changes(fresh, copy, is_own=True).content(path)


def _complete_copy_remark(path: Path, copy: Path) -> str:
    where = copy.name if copy.parent == path.parent else copy
    return f"{path.name} has no place for some parts, labels or hidden pixels; they are in {where}."


def _photos(file: EditableFile | None, mask: SourceMask, folder: Path | None) -> list[Path]:
    """Return the files that may be the photo of the mask's picture."""
    items = items_by_picture(file).get(mask.picture) if file else None
    found = photos_of(file, items[0], folder) if file and items else ()
    return [each for each in found if isinstance(each, Path)]


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _deleted_shapes(
    objects: Sequence[FinishedObject], file: EditableFile | None
) -> Iterator[Flags]:
    """Yield the original shape of each object that was opened, but no longer has a layer."""
    mask = objects[0].mask
    if gone := set(mask.opened) - {each.mask.title for each in objects}:
        file = file or open_editable(Path(mask.path), mask.is_inverted)
        items = (n for n, each in enumerate(file.items) if each.title in gone)
        yield from (read_item_shape(file, item) for item in items)


def _is_untouched_by_others(
    file: EditableFile, objects: Sequence[FinishedObject], as_read: EditableFile | None
) -> bool:
    """Return whether the objects that were edited or deleted here are unchanged in `file`."""
    picture = FilePicture(file, objects[0].mask)
    # If the file has gained an object, it may be one of the new objects, from an earlier save.
    earlier = FilePicture(as_read, objects[0].mask) if as_read else picture
    has_gained = len(picture.separate()) > len(earlier.separate())
    if has_gained and any(each.mask.is_new for each in objects):
        return False
    for each in objects:
        mask = each.mask
        if mask.is_new or (each.is_as_read and len(objects) > 1):
            continue
        if (item := picture.find(mask.original == 1)) is None:
            return False
        if mask.labels is not None:
            labels = file.part_map(item, numbered_parts(int(mask.labels.max())))
            if labels is not None and not np.array_equal(labels, mask.labels):
                return False
    return all(picture.find(shape) is not None for shape in _deleted_shapes(objects, as_read))
