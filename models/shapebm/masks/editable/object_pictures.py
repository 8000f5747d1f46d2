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
    whole: Labels  # 0, and 1 or the number of one of `parts`
    visible: Flags | None = None
    parts: Sequence[Part] = ()


def open_picture_file(file: SourceFile, options: ReadOptions, label: str | None) -> EditableFile:
    """Open a picture by the objects that it lists, or else by the values of its pixels."""
    picture = StoredPicture(file)
    if listed := parse_objects(picture.text.get(KEYWORD), picture.planes[0]):
        return ObjectPictureFile(file, listed)
    return PictureFile(file, options, label, picture)


class ObjectPictureFile(CocoFile):
    """The list is edited as a COCO file is, and the pixels follow it, in the file's own values."""

    def __init__(self, file: SourceFile, listed: ObjectList) -> None:
        records = [deepcopy(record) | {"image_id": 1} for record in listed.records]
        image = {"id": 1, "file_name": Path(file.name).name}
        super().__init__(file, {"images": [image], "annotations": records})
        self.suffix = self.suffix if self.suffix.lower() == ".png" else ".png"
        self._file, self._listed = file, listed
        self._pixels = StoredPicture(file).planes[0]  # as they were read

    @classmethod
    def of_objects(cls, path: Path, objects: Sequence[NamedObject]) -> Self:
        """A new picture: one object white or in its parts, or several numbered from the back."""
        size, palette = objects[0].whole.shape, objects[0].parts
        if len(objects) > 1:
            palette = numbered_parts(len(objects))
            values = [[number] for number in range(1, len(objects) + 1)]
        else:
            values = [list(range(1, len(palette) + 1)) if len(palette) > 1 else [_WHITE]]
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
        """`plain` with its `items` as objects. None if it is not one PNG picture that can be so.

        parts: those that the whole picture may be a map of.
        """
        if plain.suffix.lower() != ".png" or len(plain.picture.planes) > 1:
            return None
        (pixels,), records = plain.picture.planes, []
        for item in items:
            label, shape = plain.items[item].label, plain.shape(item)
            if (labels := plain.part_map(item, parts)) is not None:
                records.append(
                    _record(NamedObject(label, labels, None, parts), part_values(parts, pixels))
                )
            elif not label and len(plain.items) > 1:
                return None  # its many values are no parts
            elif shape.any():
                value = commonest_value(pixels[shape], pixels).tolist()
                records.append(_record(NamedObject(label, shape.astype(np.uint8)), [value]))
        ground = commonest_value(pixels[~plain.shape(0)], pixels).tolist()
        listed = ObjectList(records, ground, any(plain.items[item].label for item in items))
        return cls(SourceFile.in_memory(plain.path, plain.original), listed)

    def photo_name(self, item: int) -> str:
        return ""

    def relabel(self, item: int, label: str) -> None:
        super().relabel(item, label)
        if self._listed.is_label_map and (value := value_named(label, self._pixels)) is not None:
            self._records[item]["values"] = [value]

    def content(self, destination: Path | None = None) -> bytes:
        listed = self._present_list()
        picture = self._picture_with(_painted(listed, self._pixels))
        if _says_more_than_pixels(listed.records):
            picture.text[KEYWORD] = listed.as_text(picture.planes[0])
        return picture.encode()

    def visible_content(self) -> bytes | None:
        """A picture like this one of what can be seen, or None if nothing is hidden."""
        listed = self._present_list()
        if not any(map(amodal.may_be_hidden, listed.records)):
            return None
        return self._picture_with(_painted(listed, self._pixels, only_visible=True)).encode()

    def _present_list(self) -> ObjectList:
        kept = ("name", "values", "segmentation", "visible_mask", stored_parts.KEY)
        records = [{key: each[key] for key in kept if key in each} for each in self._all]
        return replace(self._listed, records=records)

    def _picture_with(self, painted: RawValues) -> StoredPicture:
        """The file, without its list. Only pixels whose object has changed are written."""
        picture = StoredPicture(self._file)
        is_changed = np.atleast_3d(painted != _painted(self._listed, self._pixels)).any(axis=2)
        picture.planes[0][is_changed] = painted[is_changed]
        picture.text.pop(KEYWORD, None)
        return picture

    def _insert(self, image_id: Any, label: str) -> _Record:
        record = {"image_id": image_id, "name": label, "values": [self._value_for(label)]}
        self._all.append(record)
        self._index.add(record, record)
        return record

    def _value_for(self, label: str) -> Any:
        """The pixel of a new object. In a mask of two values, it joins the others."""
        records = [*self._listed.records, *self._all]
        used = [self._listed.ground, *(value for each in records for value in each["values"])]
        if self._listed.is_label_map and (value := value_named(label, self._pixels)) is not None:
            return value
        if len(used) == 1:
            raise ShapeBMError("the mask is blank, so it has no value for the shape")
        if not self._listed.is_label_map and all(value == used[1] for value in used[1:]):
            return used[1]
        unused = (v for v in part_values(numbered_parts(_WHITE), self._pixels) if v not in used)
        if (value := next(unused, None)) is None:
            raise ShapeBMError(f"{self.path.name} has no value left for another object")
        return value


def _record(each: NamedObject, values: list[Any]) -> _Record:
    masks = coco.mask_record(each.whole, each.visible, each.parts)
    return {"name": each.label or UNNAMED, "values": values} | masks


def _says_more_than_pixels(records: list[_Record]) -> bool:
    return len(records) > 1 or any(
        each["name"] != UNNAMED or stored_parts.KEY in each or amodal.may_be_hidden(each)
        for each in records
    )


def _painted(listed: ObjectList, like: RawValues, only_visible: bool = False) -> RawValues:
    """Paint the objects in their order, and over them what shows of each."""
    pixels = np.full_like(like, listed.ground)
    for is_visible in [True] if only_visible else [False, True]:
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
