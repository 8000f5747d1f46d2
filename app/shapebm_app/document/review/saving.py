"""Writing the objects of a document back into their file, or into a new one for a photo."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.editing.raster import Raster
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.annotations import CocoFile
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.writers import write_mask_picture
from shapebm.parts import numbered_parts
from shapebm.storage.files import check_unchanged, content_digest, is_file, write_atomically
from shapebm_app.document.document import Document
from shapebm_app.document.layers.mask_object import USUAL_LABEL, MaskObject
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.opening import item_titled


class FinishedObject(NamedTuple):
    """An object as it is to be saved."""

    layer: MaskObject
    hidden: Raster  # the part of it that its covers and the layers in front hide

    @property
    def mask(self) -> SourceMask:
        return self.layer.source

    @property
    def labels(self) -> Labels:
        return self.layer.labels

    @property
    def is_as_read(self) -> bool:
        layer, source = self.layer, self.mask
        hidden = Raster(layer.canvas) if source.hidden is None else Raster.of(source.hidden)
        is_same = layer.shape == source.pixels and self.hidden == hidden
        return is_same and layer.name == source.label and not source.is_new

    @property
    def visible(self) -> Flags | None:
        """None if all of it is."""
        return (self.labels != 0) & (self.hidden.array == 0) if self.hidden else None


def finished_objects(document: Document) -> list[FinishedObject]:
    """Every object, with what hides it in the present order of the layers."""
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
    objects: Sequence[FinishedObject], path: Path, may_replace: bool = False
) -> str | None:
    """Write the objects' file with their changes; returns anything that is worth saying.

    may_replace: whether `path` may be the source although that has changed since it was read.
    """
    mask = objects[0].mask
    is_source = bool(mask.path) and path.resolve() == Path(mask.path).resolve()
    if mask.is_photo and is_source:
        raise ShapeBMError(f"{path.name} is the photo itself; choose another name")
    if mask.is_photo and path.suffix.lower() == ".json":
        return write_objects(objects, file_for_photo(mask, path), path)
    source, notice = source_of(objects) if mask.path and not mask.is_photo else (None, None)
    if notice and is_source and not may_replace:
        check_unchanged(path, content_digest(mask.content or b""))
    if source:
        return " ".join(filter(None, [notice, write_objects(objects, source, path)])) or None
    if mask.path and path.suffix.lower() != ".png":
        gone = f"{mask.path} is gone, so the mask can only be saved as a .png picture"
        raise ShapeBMError(
            "masks from a photo are saved as .png or .json" if mask.is_photo else gone
        )
    _write_picture(objects, path)
    return notice


def file_for_photo(mask: SourceMask, path: Path) -> EditableFile:
    """An empty COCO file at `path`, from where its picture's name leads to the photo."""
    name = Path(mask.path)
    with suppress(ValueError):  # on another drive, it stays absolute
        name = Path(os.path.relpath(name, path.absolute().parent))
    return CocoFile.of_photo(path, name.as_posix(), mask.original.shape)


def source_of(objects: Sequence[FinishedObject]) -> tuple[EditableFile | None, str | None]:
    """The file to write into, and a notice if it is not the one on disk.

    What others have done to the rest of that is kept, as long as the objects that were changed
    here are as they were read.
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


def write_objects(
    objects: Sequence[FinishedObject], file: EditableFile, path: Path, is_own: bool = False
) -> str | None:
    """Write `file` to `path` with the changes of `objects`; returns anything worth saying.

    is_own: whether the picture is as these layers last wrote it, and may be made just like them.
    """
    mask = objects[0].mask
    if path.suffix.lower() != file.suffix.lower():
        raise ShapeBMError(f"{path.name} should end in {file.suffix}")
    picture = _Picture(file, mask)
    for shape in _deleted_shapes(objects, file_as_read(mask)):
        if not any(np.array_equal(shape, each.labels != 0) for each in objects):
            picture.remove(picture.find(shape))
    kept = [each for each in objects if each.labels.any() or not each.mask.is_new]
    kept = [each for each in kept if is_own or each.mask.is_photo or not each.is_as_read]
    places = picture.match(kept, is_own)
    holds_all = mask.is_photo or len(mask.opened) >= len(mask.neighbours) - (not file.has_objects)
    for item in picture.separate() if is_own and holds_all else ():
        if item not in places and not (kept and not file.items[item].label):
            picture.remove(item)
    # Where a pixel has one label, those that one object gives up may go to another.
    for each, place in zip(kept, places, strict=True):
        if place is not None and len(kept) > 1 and not file.has_objects:
            picture.change(place, each, only_shrinks=True)
    for each, place in zip(kept, places, strict=True):
        if place is not None:
            picture.change(place, each)
    for each, place in zip(kept, places, strict=True):
        if place is None:
            picture.add(each)
    write_atomically(path, picture.file.content(path))
    if not file.keeps_visible and any(each.visible is not None for each in kept):
        return f"{path.name} holds the whole shapes; only COCO keeps their visible parts too."
    return None


class _Picture:
    """One picture of a file under change. Its items keep their numbers meanwhile."""

    def __init__(self, file: EditableFile, mask: SourceMask) -> None:
        self.file, self._mask, self._items = file, mask, list(file.items)
        pictures, titled = items_by_picture(file), item_titled(file, mask.title)
        self._name = mask.picture or ("" if titled is None else file.items[titled].picture)
        if self._name not in pictures and len(pictures) == 1 and not file.has_objects:
            (self._name,) = pictures
        self._shapes = {n: read_item_shape(file, n) for n in pictures.get(self._name, [])}
        self._separate = items_with_label(file, list(self._shapes), None)
        self._is_stale = False

    def separate(self) -> list[int]:
        return [item for item in self._separate if item in self._shapes]

    def find(self, shape: Flags, but: Sequence[int | None] = ()) -> int | None:
        among = (n for n in [*self.separate(), *self._shapes] if n not in but)
        return next((n for n in among if np.array_equal(self._shapes[n], shape)), None)

    def match(self, objects: Sequence[FinishedObject], is_own: bool) -> list[int | None]:
        """The item of each object, or None for a new one. Titles shift, so shapes decide."""
        places: list[int | None] = [None] * len(objects)
        for row, each in enumerate(objects):
            if not each.mask.is_new:
                titled = [n for n in self._shapes if self._items[n].title != each.mask.title]
                places[row] = self.find(each.mask.original == 1, [*places, *titled])
        for row, each in enumerate(objects):
            if places[row] is None and not each.mask.is_new:
                places[row] = self.find(each.mask.original == 1, places)
        for row, each in enumerate(objects):
            if places[row] is None and is_own:
                places[row] = self._most_like(each, places)
            elif places[row] is None and not (each.mask.is_new or each.mask.is_photo):
                places[row] = self._titled(each.mask)
        return places

    def change(self, item: int, each: FinishedObject, only_shrinks: bool = False) -> None:
        layer, before, shape = each.layer, self._shapes[item], each.labels != 0
        shape = shape & before if only_shrinks and (shape & before).any() else shape
        edited = before != shape
        if not each.mask.is_new:
            edited |= (layer.freed.array != 0) | (shape != (each.mask.original == 1))
        is_map = layer.has_model_parts and not only_shrinks
        if is_map and (labels := self.file.part_map(item, layer.parts)) is not None:
            self.file.change_parts(item, layer.parts, each.labels, edited | (labels != each.labels))
        elif (before != shape).any():
            now = self._now(item)
            taken = self.file.taken_pixels(now)
            self.file.change(now, shape, edited)
            self._note(item, shape if taken is None else shape & ~taken)
        if only_shrinks:
            return
        if self._items[item].label not in ("", layer.name) and layer.name:
            now = self._now(item)
            self.file.relabel(now, layer.name)
            self._note(item, self._shapes[item])
        if (visible := each.visible) is not None or self.file.visible(item) is not None:
            visible, stored = shape if visible is None else visible, self.file.visible(item)
            if stored is None or not np.array_equal(stored, visible):
                self.file.set_visible(item, visible)

    def add(self, each: FinishedObject) -> None:
        self._refresh()
        self.file.add(self._name, each.layer.name or USUAL_LABEL, each.labels != 0, each.visible)
        self._is_stale = not self.file.has_objects

    def remove(self, item: int | None) -> None:
        if item is not None:
            now = self._now(item)
            self.file.remove(now)
            self._note(item, None)

    def _most_like(self, each: FinishedObject, taken: list[int | None]) -> int | None:
        is_whole = not each.mask.is_new and len(each.mask.opened) == 1 and not each.layer.name
        among = list(self._shapes)[:1] if is_whole else self.separate()
        shape, among = each.labels != 0, [n for n in among if n not in taken]
        likeness = {
            n: (self._shapes[n] & shape).sum() / max((self._shapes[n] | shape).sum(), 1)
            for n in among
        }
        best = max(among, key=likeness.__getitem__, default=None)
        return best if best is not None and (likeness[best] or is_whole) else None

    def _titled(self, mask: SourceMask) -> int:
        item = item_titled(self.file, mask.title)
        if item not in self._shapes or self._shapes[item].shape != mask.original.shape:
            raise ShapeBMError(f"{self.file.path} has changed, and no longer holds {mask.title}")
        return item

    def _note(self, item: int, shape: Flags | None) -> None:
        self._is_stale = not self.file.has_objects
        if shape is None:
            del self._shapes[item]
        else:
            self._shapes[item] = shape

    def _now(self, item: int) -> int:
        """The item's number in `file`, whose labels a change of its pixels may have shifted."""
        self._refresh()
        if self.file.items == self._items:
            return item
        shapes = ((n, read_item_shape(self.file, n)) for n in range(len(self.file.items))[::-1])
        for number, shape in shapes:
            if np.array_equal(shape, self._shapes[item]):
                return number
        raise ShapeBMError(f"after these changes, {self.file.path.name} would read differently")

    def _refresh(self) -> None:
        if self._is_stale:
            path, self._is_stale = self.file.path.with_suffix(self.file.suffix), False
            self.file = open_editable(path, self._mask.is_inverted, content=self.file.content())


def file_as_read(mask: SourceMask) -> EditableFile | None:
    with suppress(ShapeBMError):
        if mask.content is not None:
            path = Path(mask.path).with_suffix(".json") if mask.is_photo else Path(mask.path)
            return open_editable(path, mask.is_inverted, None, mask.content, may_be_empty=True)
    return None


def _deleted_shapes(
    objects: Sequence[FinishedObject], file: EditableFile | None
) -> Iterator[Flags]:
    mask = objects[0].mask
    if gone := set(mask.opened) - {each.mask.title for each in objects}:
        file = file or open_editable(Path(mask.path), mask.is_inverted)
        items = (n for n, each in enumerate(file.items) if each.title in gone)
        yield from (read_item_shape(file, item) for item in items)


def _is_untouched_by_others(
    file: EditableFile, objects: Sequence[FinishedObject], as_read: EditableFile | None
) -> bool:
    picture = _Picture(file, objects[0].mask)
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


def _write_picture(objects: Sequence[FinishedObject], path: Path) -> None:
    """One object as a mask, or several numbered from the back; and beside it what is visible."""
    objects = [each for each in objects if each.labels.any()] or objects[:1]
    layer, whole = objects[0].layer, objects[0].labels
    parts, visible = layer.parts if layer.has_model_parts else (), np.zeros_like(whole)
    if len(objects) > 1:
        parts, whole = numbered_parts(len(objects)), np.zeros_like(whole)
        for number, each in enumerate(objects, start=1):
            whole[each.labels != 0] = number
    write_mask_picture(whole, path, parts)
    if any(each.visible is not None for each in objects):
        for each in objects:
            np.copyto(
                visible, whole, where=each.labels != 0 if each.visible is None else each.visible
            )
        write_mask_picture(visible, path.with_stem(f"{path.stem}-visible"), parts)
