"""Apply the edits of a document's objects to one picture of a mask file."""

from collections.abc import Iterable, Sequence

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import (
    items_by_picture,
    items_with_label,
    open_editable,
    read_item_shape,
)
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.pixels import WHOLE_SHAPE
from shapebm_app.document.layers.mask_object import USUAL_LABEL
from shapebm_app.document.layers.source_mask import SourceMask
from shapebm_app.document.review.finished import FinishedObject
from shapebm_app.document.review.opening import item_titled


def apply_changes(
    objects: Sequence[FinishedObject],
    file: EditableFile,
    deleted: Iterable[Flags] = (),
    is_own: bool = False,
) -> EditableFile:
    """Apply the changes of `objects` to `file`. Return it, or the reopened file that replaces it.

    deleted: the original shapes of the objects whose layers were deleted.
    is_own: whether these layers wrote the picture, so that it may be made to match them exactly.
    """
    mask = objects[0].mask
    picture = FilePicture(file, mask)
    for shape in deleted:
        if not any(np.array_equal(shape, each.labels != 0) for each in objects):
            picture.remove(picture.find(shape))
    kept = [each for each in objects if each.labels.any() or not each.mask.is_new]
    kept = [each for each in kept if is_own or each.mask.is_photo or not each.is_as_read]
    places = picture.match(kept, is_own)
    unopened = set(mask.neighbours) - set(mask.opened)
    holds_all = mask.is_photo or all(title.endswith(WHOLE_SHAPE) for title in unopened)
    if is_own and holds_all:  # items that match no layer have been deleted since the last save
        for item in picture.separate():
            if item not in places and (file.items[item].label or not kept):
                picture.remove(item)
    # In a label map, objects cannot overlap. Shrink them all first, so that pixels that one object
    # loses are available to another.
    for each, place in zip(kept, places, strict=True):
        if place is not None and len(kept) > 1 and not file.has_objects:
            picture.change(place, each, only_shrinks=True)
    for each, place in zip(kept, places, strict=True):
        if place is not None:
            picture.change(place, each)
    for each, place in zip(kept, places, strict=True):
        if place is None:
            picture.add(each)
    return picture.file


class FilePicture:
    """One picture of a mask file that is being changed.

    Items are identified by the numbers that they had at the start, even if changes renumber them in
    the file.
    """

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
        """Return the remaining items that are separate objects."""
        return [item for item in self._separate if item in self._shapes]

    def find(self, shape: Flags, excluded: Sequence[int | None] = ()) -> int | None:
        """Return an item with exactly this `shape`, preferably a separate object, or None."""
        among = (n for n in [*self.separate(), *self._shapes] if n not in excluded)
        return next((n for n in among if np.array_equal(self._shapes[n], shape)), None)

    def match(self, objects: Sequence[FinishedObject], is_own: bool) -> list[int | None]:
        """Return the item of each object, or None for an object that must be added.

        Objects are matched by shape, because titles change when a file is edited.
        """
        places: list[int | None] = [None] * len(objects)
        for row, each in enumerate(objects):
            if not each.mask.is_new:
                other_titles = [n for n in self._shapes if self._items[n].title != each.mask.title]
                places[row] = self.find(each.mask.original == 1, [*places, *other_titles])
        for row, each in enumerate(objects):
            if places[row] is None and not each.mask.is_new:
                places[row] = self.find(each.mask.original == 1, places)
        for row, each in enumerate(objects):
            if places[row] is None and is_own:
                places[row] = self._most_similar_item(each, places)
            elif places[row] is None and not (each.mask.is_new or each.mask.is_photo):
                places[row] = self._item_with_title(each.mask)
        return places

    def change(self, item: int, each: FinishedObject, only_shrinks: bool = False) -> None:
        """Give `item` the pixels, parts and label of `each`, or only remove the pixels it lost."""
        layer, before, shape = each.layer, self._shapes[item], each.labels != 0
        if only_shrinks and (shape & before).any():
            shape = shape & before
        edited = before != shape
        if not each.mask.is_new:
            edited |= (layer.freed.array != 0) | (shape != (each.mask.original == 1))
        parts = () if only_shrinks else each.parts
        if parts and (labels := self.file.part_map(item, parts)) is not None:
            self.file.change_parts(item, parts, each.labels, edited | (labels != each.labels))
        elif parts and self.file.keeps_parts:
            self.file.change_parts(item, parts, each.labels, edited | shape)
        elif (before != shape).any():
            number = self._current_number(item)
            taken = self.file.taken_pixels(number)
            self.file.change(number, shape, edited)
            self._record_shape(item, shape if taken is None else shape & ~taken)
        if only_shrinks:
            return
        label = self._items[item].label
        has_label = bool(label) or self.file.has_objects  # a plain binary mask cannot store a label
        if has_label and layer.name not in ("", label) and self.file.holds_label(layer.name):
            number = self._current_number(item)
            self.file.relabel(number, layer.name)
            self._record_shape(item, self._shapes[item])
        self.file.set_visible(item, shape, shape if each.visible is None else each.visible)

    def add(self, each: FinishedObject) -> None:
        self._reopen_if_stale()
        label = each.layer.name or USUAL_LABEL
        self.file.add(self._name, label, each.labels, each.visible, each.parts)
        self._is_stale = not self.file.has_objects

    def remove(self, item: int | None) -> None:
        if item is not None:
            number = self._current_number(item)
            self.file.remove(number)
            self._record_shape(item, None)

    def _most_similar_item(self, each: FinishedObject, taken: list[int | None]) -> int | None:
        """Return the item not in `taken` with the highest IoU with `each`, if any overlaps it."""
        is_whole = not each.mask.is_new and len(each.mask.opened) == 1 and not each.layer.name
        among = list(self._shapes)[:1] if is_whole else self.separate()
        shape, among = each.labels != 0, [n for n in among if n not in taken]
        likeness = {
            n: (self._shapes[n] & shape).sum() / max((self._shapes[n] | shape).sum(), 1)
            for n in among
        }
        best = max(among, key=likeness.__getitem__, default=None)
        return best if best is not None and (likeness[best] or is_whole) else None

    def _item_with_title(self, mask: SourceMask) -> int:
        item = item_titled(self.file, mask.title)
        if item not in self._shapes or self._shapes[item].shape != mask.original.shape:
            raise ShapeBMError(f"{self.file.path} has changed, and no longer holds {mask.title}")
        return item

    def _record_shape(self, item: int, shape: Flags | None) -> None:
        self._is_stale = not self.file.has_objects
        if shape is None:
            del self._shapes[item]
        else:
            self._shapes[item] = shape

    def _current_number(self, item: int) -> int:
        """Return the item's current number in `file`, since changing pixels may renumber items."""
        self._reopen_if_stale()
        if self.file.items == self._items:
            return item
        shapes = ((n, read_item_shape(self.file, n)) for n in range(len(self.file.items))[::-1])
        for number, shape in shapes:
            if np.array_equal(shape, self._shapes[item]):
                return number
        raise ShapeBMError(f"after these changes, {self.file.path.name} would read differently")

    def _reopen_if_stale(self) -> None:
        """Reopen a changed label map from its content, since its items follow from its pixels."""
        if self._is_stale:
            path, self._is_stale = self.file.path.with_suffix(self.file.suffix), False
            self.file = open_editable(path, self._mask.is_inverted, content=self.file.content())
