"""Editing and writing PNG files that list their objects, which may then overlap and have names."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.coco_file import CocoFile
from shapebm.masks.editable.containers import PictureFile, StoredPicture
from shapebm.masks.editable.pixels import commonest_value, part_values, value_named
from shapebm.masks.entries import RawValues
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import amodal, coco, stored_parts
from shapebm.masks.readers.object_pictures import KEYWORD, UNNAMED, ObjectList, parse_objects
from shapebm.masks.sources import SourceFile
from shapebm.masks.writers import encode_mask_picture
from shapebm.parts import Part, numbered_parts

_Record = dict[str, Any]
_WHITE = 255


class NamedObject(NamedTuple):
    """An object for a new picture."""

    label: str
    whole: Labels  # 0 for the background, and 1 or the number of one of `parts`
    visible: Flags | None = None
    parts: Sequence[Part] = ()


def open_picture_file(file: SourceFile, options: ReadOptions, label: str | None) -> EditableFile:
    """Open a picture by its list of objects if it has one, or else by its pixel values."""
    picture = StoredPicture(file)
    if listed := parse_objects(picture.text.get(KEYWORD), picture.planes[0]):
        return ObjectPictureFile(file, listed)
    return PictureFile(file, options, label, picture)


class ObjectPictureFile(CocoFile):
    """A PNG file with a list of objects.

    The list is edited like a COCO file. On saving, the pixels are repainted from it, in the values
    that the picture already uses.
    """

    def __init__(self, file: SourceFile, listed: ObjectList) -> None:
        records = [deepcopy(record) | {"image_id": 1} for record in listed.records]
        image = {"id": 1, "file_name": Path(file.name).name}
        super().__init__(file, {"images": [image], "annotations": records})
        if self.suffix.lower() != ".png":
            self.suffix = ".png"
        self._file, self._listed = file, listed
        self._pixels = StoredPicture(file).planes[0]  # as they were read

    @classmethod
    def of_objects(cls, path: Path, objects: Sequence[NamedObject]) -> Self:
        """A new picture of `objects`, which are listed from back to front.

        A single object is white, or a map of its parts. Several objects are numbered from 1.
        """
        size, palette = objects[0].whole.shape, objects[0].parts
        if len(objects) > 1:
            palette = numbered_parts(len(objects))
            values = [[number] for number in range(1, len(objects) + 1)]
        elif len(palette) > 1:
            values = [list(range(1, len(palette) + 1))]
        else:
            values = [[_WHITE]]
        records = [_record(each, own) for each, own in zip(objects, values, strict=True)]
        listed = ObjectList(records, ground=0)
        pixels = _painted(listed, np.zeros(size, np.uint8))
        content = encode_mask_picture(
            pixels if len(palette) > 1 else np.sign(pixels), ".png", palette
        )
        return cls(SourceFile.in_memory(path, content), listed)

    @classmethod
    def of_pixels(
        cls, plain: PictureFile, items: Sequence[int], parts: Sequence[Part]
    ) -> Self | None:
        """Convert `plain` to a picture that lists its `items` as objects.

        Returns None unless it is a single PNG picture whose items can be listed.

        parts: the parts that the whole picture may be a map of.
        """
        if plain.suffix.lower() != ".png" or len(plain.picture.planes) > 1:
            return None
        pixels = plain.picture.planes[0]
        records = []
        for item in items:
            label, shape = plain.items[item].label, plain.shape(item)
            if (labels := plain.part_map(item, parts)) is not None:
                whole = NamedObject(label, labels, parts=parts)
                records.append(_record(whole, part_values(parts, pixels)))
            elif not label and len(plain.items) > 1:
                return None  # the whole shape has several values, and they are not `parts`
            elif shape.any():
                value = commonest_value(pixels[shape], pixels).tolist()
                records.append(_record(NamedObject(label, shape.astype(np.uint8)), [value]))
        ground = commonest_value(pixels[~plain.shape(0)], pixels).tolist()
        is_label_map = any(plain.items[item].label for item in items)
        listed = ObjectList(records, ground, is_label_map)
        return cls(SourceFile.in_memory(plain.path, plain.original), listed)

    def photo_name(self, item: int) -> str:
        return ""

    def relabel(self, item: int, label: str) -> None:
        super().relabel(item, label)
        if self._listed.is_label_map and (value := value_named(label, self._pixels)) is not None:
            self._records[item]["values"] = [value]

    def content(self, destination: Path | None = None) -> bytes:
        listed = self._current_list()
        picture = self._picture_with(_painted(listed, self._pixels))
        if _needs_object_list(listed.records):
            picture.text[KEYWORD] = listed.as_text(picture.planes[0])
        return picture.encode()

    def visible_content(self) -> bytes | None:
        """The bytes of a picture of only the visible pixels, or None if nothing is hidden."""
        listed = self._current_list()
        if not any(map(amodal.may_be_hidden, listed.records)):
            return None
        return self._picture_with(_painted(listed, self._pixels, only_visible=True)).encode()

    def _current_list(self) -> ObjectList:
        kept = ("name", "values", "segmentation", "visible_mask", stored_parts.KEY)
        records = [{key: each[key] for key in kept if key in each} for each in self._annotations]
        return replace(self._listed, records=records)

    def _picture_with(self, painted: RawValues) -> StoredPicture:
        """The picture without its list, and with the pixels of `painted` that have changed."""
        picture = StoredPicture(self._file)
        is_changed = np.atleast_3d(painted != _painted(self._listed, self._pixels)).any(axis=2)
        picture.planes[0][is_changed] = painted[is_changed]
        picture.text.pop(KEYWORD, None)
        return picture

    def _insert(self, image_id: Any, label: str) -> _Record:
        record = {"image_id": image_id, "name": label, "values": [self._value_for(label)]}
        self._annotations.append(record)
        self._index.add(record, record)
        return record

    def _value_for(self, label: str) -> Any:
        """The pixel value for a new object. In a binary mask, it is that of the other objects."""
        records = [*self._listed.records, *self._annotations]
        used = [self._listed.ground, *(value for each in records for value in each["values"])]
        if self._listed.is_label_map and (value := value_named(label, self._pixels)) is not None:
            return value
        if len(used) == 1:
            raise ShapeBMError("the mask is blank, so it has no value for the shape")
        if not self._listed.is_label_map and all(value == used[1] for value in used[1:]):
            return used[1]
        for value in part_values(numbered_parts(_WHITE), self._pixels):
            if value not in used:
                return value
        raise ShapeBMError(f"{self.path.name} has no value left for another object")


def _record(each: NamedObject, values: list[Any]) -> _Record:
    masks = coco.mask_record(each.whole, each.visible, each.parts)
    return {"name": each.label or UNNAMED, "values": values} | masks


def _needs_object_list(records: list[_Record]) -> bool:
    """Whether the records hold anything that a plain mask could not."""
    return len(records) > 1 or any(
        each["name"] != UNNAMED or stored_parts.KEY in each or amodal.may_be_hidden(each)
        for each in records
    )


def _painted(listed: ObjectList, like: RawValues, only_visible: bool = False) -> RawValues:
    """Paint the whole objects in order, and then their visible pixels over them."""
    pixels = np.full_like(like, listed.ground)
    passes = [True] if only_visible else [False, True]
    for is_visible in passes:
        for record in listed.records:
            where = shape = amodal.whole_pixels(record, None)
            if is_visible and (visible := amodal.visible_pixels(record, None)) is not None:
                where = shape & visible
            values, parts = np.array(record["values"], like.dtype), stored_parts.parts_in(record)
            if parts and len(values) > 1:
                pixels[where] = values[np.minimum(parts.labels(shape)[where], len(values)) - 1]
            else:
                pixels[where] = values[0]
    return pixels
