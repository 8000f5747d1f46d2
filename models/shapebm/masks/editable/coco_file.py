"""Editing the objects of a COCO file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import coco_layout, cocoa
from shapebm.masks.editable.annotations import JsonFile, next_id
from shapebm.masks.editable.base import EditableItem
from shapebm.masks.readers import amodal, annotated, coco, coco_masks, stored_parts
from shapebm.masks.readers.stored_parts import fitted_labels
from shapebm.masks.sources import SourceFile
from shapebm.parts import Part

_Record = dict[str, Any]


class CocoFile(JsonFile):
    keeps_visible = True

    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file, stored)
        self._index = index = coco.CocoIndex(stored)
        self._annotations = stored["annotations"] if isinstance(stored, dict) else stored
        drawn = list(filter(amodal.has_mask, index.records))
        # Include pictures without objects, so that the pictures' names do not change when one gains
        # its first object or loses its last.
        photos = {
            key: str(each.get("file_name") or each["id"]) for key, each in index.images.items()
        }
        self._image_ids = {key: each["id"] for key, each in index.images.items()}
        for record in drawn:
            key = index.image_id(record)
            stored_id = index.annotation(record).get("image_id")
            photos[key] = index.photo(record) or str(stored_id)
            self._image_ids[key] = stored_id
        keys = dict(zip(photos, annotated.picture_keys(list(photos.values())), strict=True))
        self._image_keys = {picture: key for key, picture in keys.items()}
        self._records: list[_Record] = []
        for number, record in enumerate(drawn, start=1):
            image, label = index.image_id(record), index.class_name(record)
            title = f"{annotated.photo_path(photos[image]).stem}, {label} {number}"
            if index.is_crowd(record):
                self.crowds.append(EditableItem(title, keys[image], label))
            else:
                self.items.append(EditableItem(title, keys[image], label))
                self._records.append(record)

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        record = self._records[item]
        return amodal.whole_pixels(record, self._index.image(record))

    def photo_name(self, item: int) -> str:
        return self._index.photo(self._records[item])

    @classmethod
    def of_photo(cls, path: Path, photo: str, size: tuple[int, ...]) -> Self:
        """A file at `path` that has one picture, and no objects yet."""
        image = {"id": 1, "file_name": photo, "height": size[0], "width": size[1]}
        stored = {"images": [image], "categories": [], "annotations": []}
        return cls(SourceFile.in_memory(path, b""), stored)

    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        if picture not in self._image_keys:
            raise ShapeBMError(f"{self.path.name} no longer has the picture {picture}")
        masks = self._layout.start_record(shape != 0)
        record = self._insert(self._image_ids[self._image_keys[picture]], label)
        with self._layout.changing(record):
            record |= masks
            image = self._index.image(record)
            key = amodal.whole_key(record, image)
            whole = amodal.whole_pixels(record, image)
            self._layout.update(record, key, whole, _fitted_visible(shape != 0, visible, whole))
        if len(parts) > 1:
            record |= stored_parts.parts_record(fitted_labels(shape.astype(np.uint8), whole), parts)

    def remove(self, item: int) -> None:
        record = self._records[item]
        with self._layout.changing(record):
            annotation = self._index.annotation(record)
            if annotation is not record:
                cocoa.remove_region(annotation, record)
            for listed in self._annotations, self._index.records:
                listed[:] = [each for each in listed if each is not record]

    def relabel(self, item: int, label: str) -> None:
        record = self._records[item]
        if "name" in record and record.get("category_id") is None:
            record["name"] = label
        else:
            record["category_id"] = self._category_id(label)

    def visible(self, item: int) -> Flags | None:
        record = self._records[item]
        try:
            return amodal.visible_pixels(record, self._index.image(record))
        except MALFORMED as error:
            where = f"{self.items[item].title} in {self.path}"
            raise ShapeBMError(f"cannot read the visible part of {where}") from error

    def set_visible(self, item: int, shape: Flags, visible: Flags) -> None:
        record, whole, stored = self._records[item], self.shape(item), self.visible(item)
        fitted = _fitted_visible(shape, visible, whole)
        if fitted is None or np.array_equal(fitted, whole if stored is None else stored & whole):
            return
        with self._layout.changing(record):
            key = amodal.whole_key(record, self._index.image(record))
            self._layout.update(record, key, whole, fitted, is_whole_changed=False)

    @cached_property
    def _layout(self) -> coco_layout.CocoLayout:
        return coco_layout.CocoLayout(self._index, self._records)

    def _insert(self, image_id: Any, label: str) -> _Record:
        """Add a record that has no mask yet."""
        record: _Record
        annotation = {"id": next_id(self._annotations), "image_id": image_id}
        if nested := list(filter(coco.has_regions, self._annotations)):  # COCOA
            owner = next((each for each in nested if each.get("image_id") == image_id), None)
            if owner is None:
                owner = annotation | {"depth_constraint": "", "regions": []}
                self._annotations.append(owner)
            record = {"name": label}
            cocoa.add_region(owner, record)
        else:
            flag = int(self._index.flags_every_object)  # a 0 would turn the others into crowds
            owner = record = annotation | {"category_id": self._category_id(label), "iscrowd": flag}
            self._annotations.append(record)
        self._index.add(record, owner)
        return record

    def _category_id(self, label: str) -> Any:
        """The id of the category `label`, which is added if it is new."""
        if not isinstance(self._stored, dict):  # a detector's results have only numbers
            if not label.isdecimal():
                raise ShapeBMError(f"{self.path.name} has no names, so a label must be a number")
            return int(label)
        listed = self._stored.setdefault("categories", [])
        for each in listed:
            if annotated.label_text(each.get("name") or each.get("id")) == label:
                return each["id"]
        unlisted = [{"id": record.get("category_id")} for record in self._index.records]
        if not listed and label.isdecimal():
            return int(label)
        listed.append({"id": next_id(listed + unlisted), "name": label})
        return listed[-1]["id"]

    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None:
        record, visible = self._records[item], self.visible(item)
        with self._layout.changing(record):
            image = self._index.image(record)
            key = amodal.whole_key(record, image)
            record[key] = coco_layout.edited_mask(record[key], before, after, edited)
            whole = coco_masks.rasterise_segmentation(record[key], image)
            self._layout.update(record, key, whole, _fitted_visible(before, visible, whole))

    def _records_of(self, item: int) -> list[_Record]:
        return [self._records[item]]

    def _json_for(self, destination: Path | None) -> Any:
        coco_layout.complete_visible_masks(self._index)
        has_only_crowds = self.crowds and all(map(self._index.is_crowd, self._index.records))
        if has_only_crowds and isinstance(self._stored, dict):
            return self._stored | {coco.HAS_CROWDS: True}
        return self._stored


def _fitted_visible(shape: Flags, visible: Flags | None, whole: Flags) -> Flags | None:
    """The visible part of the new mask `whole`, given the `visible` part of the old `shape`.

    A new pixel is visible if the nearest old pixel is.
    """
    if visible is None:
        return None
    shown, hidden = 1, 2
    labels = np.where(shape, np.where(visible, shown, hidden), 0).astype(np.uint8)
    return np.asarray(fitted_labels(labels, whole) == shown)
