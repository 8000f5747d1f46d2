"""Editing one object of a COCO, LabelMe or YOLO file. Polygons stay polygons."""

import base64
import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import numpy as np

from shapebm.arrays import Flags, Labels, Points
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.editable import coco_layout, cocoa
from shapebm.masks.editable.base import EditableFile, EditableItem
from shapebm.masks.editable.labelme_shapes import as_polygon, edited_shapes
from shapebm.masks.editable.polygons import (
    edit_polygons,
    join_polygons,
    point_speller,
    trace_polygons,
)
from shapebm.masks.readers import (
    amodal,
    annotated,
    coco,
    coco_masks,
    labelme,
    regions,
    stored_parts,
    yolo,
)
from shapebm.masks.readers.stored_parts import StoredParts, fitted_labels
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text
from shapebm.parts import Part
from shapebm.storage.files import is_file

_Record = dict[str, Any]
_NOTHING_LEFT = "nothing would be left of the object"


class _AnnotationFile(EditableFile):
    has_objects = True

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        before = self.shape(item)
        if not np.array_equal(after := np.where(where, shape, before), before):
            self._store(item, before, after, where)

    @abstractmethod
    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None: ...


class _JsonFile(_AnnotationFile):
    keeps_parts = True

    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file)
        self._stored = stored

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Pixels that an object gains go to its nearest part."""
        before, stored = self.shape(item), self._stored_parts(item)
        super().change(item, shape, where)
        if stored and not np.array_equal(before, self.shape(item)):
            self._write_parts(item, stored.labels(before), stored.parts)

    def part_map(
        self, item: int, parts: Sequence[Part], known: Flags | None = None
    ) -> Labels | None:
        if len(parts) < 2 or (stored := self._stored_parts(item)) is None:
            return None
        labels = stored.labels(self.shape(item))
        if labels.max() > len(parts):
            return None
        return labels if known is None else np.where(known, labels, 0)

    def change_parts(self, item: int, parts: Sequence[Part], labels: Labels, where: Flags) -> None:
        shape, stored = self.shape(item), self._stored_parts(item)
        before = stored.labels(shape) if stored else shape.astype(np.uint8)
        if not np.array_equal(after := np.where(where, labels, before), before):
            super().change(item, after != 0, where)
            self._write_parts(item, after, parts)

    def content(self, destination: Path | None = None) -> bytes:
        indent = re.match(rb"[^\n]*\n([ \t]*)\S", self.original)
        spaces = indent[1].decode() if indent else None
        text = json.dumps(self._as_at(destination), indent=spaces, ensure_ascii=False)
        return text.encode(errors="backslashreplace")

    def _stored_parts(self, item: int) -> StoredParts | None:
        return next(filter(None, map(stored_parts.parts_in, self._records_of(item))), None)

    def _write_parts(self, item: int, labels: Labels, parts: Sequence[Part]) -> None:
        records = self._records_of(item)
        for record in records:
            record.pop(stored_parts.KEY, None)
        records[0] |= stored_parts.parts_record(fitted_labels(labels, self.shape(item)), parts)

    @abstractmethod
    def _records_of(self, item: int) -> list[_Record]: ...

    @abstractmethod
    def _as_at(self, destination: Path | None) -> Any:
        """What to write as JSON at `destination`."""


class CocoFile(_JsonFile):
    keeps_visible = True

    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file, stored)
        self._index = index = coco.CocoIndex(stored)
        self._all = stored["annotations"] if isinstance(stored, dict) else stored
        drawn = list(filter(amodal.has_mask, index.records))
        # With those that have no object, so that names stay when one gains or loses its last.
        photos = {
            key: str(each.get("file_name") or each["id"]) for key, each in index.images.items()
        }
        self._ids = {key: each["id"] for key, each in index.images.items()}
        for record in drawn:
            key, given = index.image_id(record), index.annotation(record).get("image_id")
            photos[key], self._ids[key] = index.photo(record) or str(given), given
        keys = dict(zip(photos, annotated.picture_keys(list(photos.values())), strict=True))
        self._images = {picture: key for key, picture in keys.items()}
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
        if picture not in self._images:
            raise ShapeBMError(f"{self.path.name} no longer has the picture {picture}")
        masks = self._layout.start_record(shape != 0)
        record = self._insert(self._ids[self._images[picture]], label)
        with self._layout.changing(record):
            record |= masks
            key = amodal.whole_key(record, image := self._index.image(record))
            whole = amodal.whole_pixels(record, image)
            self._layout.update(record, key, whole, _fitted_visible(shape != 0, visible, whole))
        if len(parts) > 1:
            record |= stored_parts.parts_record(fitted_labels(shape.astype(np.uint8), whole), parts)

    def remove(self, item: int) -> None:
        with self._layout.changing(record := self._records[item]):
            if (annotation := self._index.annotation(record)) is not record:
                cocoa.remove_region(annotation, record)
            for listed in self._all, self._index.records:
                listed[:] = [each for each in listed if each is not record]

    def relabel(self, item: int, label: str) -> None:
        record = self._records[item]
        if "name" in record and record.get("category_id") is None:
            record["name"] = label
        else:
            record["category_id"] = self._category(label)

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
        annotation = {"id": _next_id(self._all), "image_id": image_id}
        if nested := list(filter(coco.has_regions, self._all)):
            same = (each for each in nested if each.get("image_id") == image_id)
            if (owner := next(same, None)) is None:
                self._all.append(owner := annotation | {"depth_constraint": "", "regions": []})
            cocoa.add_region(owner, record := {"name": label})
        else:
            flag = int(self._index.flags_every_object)  # a 0 would turn the others into crowds
            owner = record = annotation | {"category_id": self._category(label), "iscrowd": flag}
            self._all.append(record)
        self._index.add(record, owner)
        return record

    def _category(self, label: str) -> Any:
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
        listed.append({"id": _next_id(listed + unlisted), "name": label})
        return listed[-1]["id"]

    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None:
        record, visible = self._records[item], self.visible(item)
        with self._layout.changing(record):
            key = amodal.whole_key(record, image := self._index.image(record))
            record[key] = coco_layout.edited_mask(record[key], before, after, edited)
            whole = coco_masks.rasterise_segmentation(record[key], image)
            self._layout.update(record, key, whole, _fitted_visible(before, visible, whole))

    def _records_of(self, item: int) -> list[_Record]:
        return [self._records[item]]

    def _as_at(self, destination: Path | None) -> Any:
        coco_layout.complete_visible_masks(self._index)
        has_only_crowds = self.crowds and all(map(self._index.is_crowd, self._index.records))
        if has_only_crowds and isinstance(self._stored, dict):
            return self._stored | {coco.HAS_CROWDS: True}
        return self._stored


class LabelMeFile(_JsonFile):
    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file, stored)
        self._objects = list(labelme.group_objects(stored["shapes"]).values())
        for number, records in enumerate(self._objects, start=1):
            label = str(records[0].get("label", ""))
            self.items.append(EditableItem(f"{label} {number}", self.path.stem, label))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        size = labelme.picture_size(self._stored)
        pieces = [labelme.shape_region(record, size) for record in self._objects[item]]
        return regions.paint_regions(pieces, size).values.astype(bool)

    def photo_name(self, item: int) -> str:
        return str(self._stored.get("imagePath") or "")

    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        pieces = _simple_polygons(shape != 0)
        group = _next_id(self._stored["shapes"], "group_id") if len(pieces) > 1 else None
        like: _Record = {"label": label, "group_id": group, "flags": {}}
        records = [as_polygon(like, piece.tolist()) for piece in pieces]
        if len(parts) > 1:
            labels = fitted_labels(
                shape.astype(np.uint8), regions.fill_polygons(pieces, shape.shape)
            )
            records[0] |= stored_parts.parts_record(labels, parts)
        self._stored["shapes"] += records

    def remove(self, item: int) -> None:
        own = {id(record) for record in self._objects[item] if not labelme.is_hole(record)}
        self._stored["shapes"][:] = [each for each in self._stored["shapes"] if id(each) not in own]

    def relabel(self, item: int, label: str) -> None:
        for record in filterfalse(labelme.is_hole, self._objects[item]):
            record["label"] = label

    def embedded_photo(self) -> bytes | None:
        with suppress(ValueError, TypeError):
            return base64.b64decode(self._stored.get("imageData")) or None
        return None

    def _records_of(self, item: int) -> list[_Record]:
        return list(filterfalse(labelme.is_hole, self._objects[item]))

    def _as_at(self, destination: Path | None) -> Any:
        """Its photo's path is relative to the file, and so has to follow a move."""
        named = PureWindowsPath(self.photo_name(0))
        photo = self.path.resolve().parent.joinpath(*named.parts)
        folder = (destination or self.path).resolve().parent
        if named.anchor or not is_file(photo) or folder == self.path.resolve().parent:
            return self._stored
        with suppress(ValueError):  # on another drive, it stays absolute
            photo = Path(os.path.relpath(photo, folder))
        return self._stored | {"imagePath": photo.as_posix()}

    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None:
        if not after.any():
            raise ShapeBMError(_NOTHING_LEFT)
        records, own = self._stored["shapes"], self._objects[item]
        drawn = [record for record in own if not labelme.is_hole(record)]
        # Background cuts into whatever comes before it, so what covers it again must come last.
        cut = np.zeros_like(after)
        for hole in filter(labelme.is_hole, own):
            cut |= labelme.rasterise_shape(hole, after.shape)
        added = after & ~before
        successors = edited_shapes(drawn, before & ~after, added & ~cut, edited)
        last = [as_polygon(drawn[0], each.tolist()) for each in trace_polygons(added & cut)]

        pieces = [*(piece for each in successors for piece in each), *last]
        if len(pieces) > 1 and drawn[0].get("group_id") is None:
            group = _next_id(records, "group_id")
            for piece in pieces:
                piece["group_id"] = group
        by_id = dict(zip(map(id, drawn), successors, strict=True))
        for listed in records, own:  # each stays in its place, by which objects are numbered
            listed[:] = [new for old in listed for new in by_id.get(id(old), [old])] + last


class YoloFile(_AnnotationFile):
    """A file of YOLO labels. An object is one line, so slits join its pieces."""

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        text = decode_text(self.original)
        self._lines = text.splitlines(keepends=True)
        lines = yolo.parse_yolo(text, file) if text.strip() else []
        self._objects, self._file = [line for line in lines if line.has_outline], file
        self._size, self._photo = yolo.yolo_picture_size(file), yolo.yolo_photo(file)
        for number, line in enumerate(self._objects, start=1):
            title = f"{line.class_name} {number}"
            self.items.append(EditableItem(title, self.path.stem, line.class_name))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        return regions.fill_polygons([self._outline(item)], self._size)

    def photo_name(self, item: int) -> str:
        return os.path.relpath(self._photo.name, self.path.parent) if self._photo else ""

    def content(self, destination: Path | None = None) -> bytes:
        return "".join(self._lines).encode()

    def add(
        self,
        picture: str,
        label: str,
        shape: Labels | Flags,
        visible: Flags | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        shares = join_polygons(_simple_polygons(shape != 0)) / self._size[::-1]
        if not "".join(self._lines).endswith(("\n", "\r")) and any(self._lines):
            self._lines.append("\n")
        words = [self._number_of(label), *(f"{share:.9f}" for share in shares.ravel())]
        self._lines.append(" ".join(words) + "\n")

    def remove(self, item: int) -> None:
        self._lines[self._objects[item].row] = ""

    def relabel(self, item: int, label: str) -> None:
        row = self._objects[item].row
        self._lines[row] = re.sub(r"\S+", self._number_of(label), self._lines[row], count=1)

    def _number_of(self, label: str) -> str:
        numbers = {name: number for number, name in yolo.yolo_class_names(self._file).items()}
        if label not in numbers and not label.isdecimal():
            known = ", ".join(numbers) or "none is named, so give a number"
            raise ShapeBMError(f"{label!r} is not among the classes of {self.path.name}: {known}")
        return numbers.get(label, label)

    def _outline(self, item: int) -> Points:
        return np.asarray(self._objects[item].shares() * self._size[::-1])

    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None:
        line, outline, (height, width) = self._objects[item], self._outline(item), self._size
        edits = edit_polygons([outline], before & ~after, after & ~before, edited)
        if not (pieces := [piece for each in edits for piece in each]):
            raise ShapeBMError(_NOTHING_LEFT)
        number, *rest = line.words
        pairs = [rest[2 * row : 2 * row + 2] for row in range(len(outline))]
        spell = point_speller(
            outline, pairs, lambda p: [f"{p[0] / width:.9f}", f"{p[1] / height:.9f}"]
        )
        points = [word for pair in spell(join_polygons(pieces)) for word in pair]
        words = [number, *points, *rest[2 * len(outline) :]]
        old = self._lines[line.row]
        self._lines[line.row] = " ".join(words) + old[len(old.rstrip()) :]
        self._objects[item] = line._replace(words=words)


def _next_id(records: Iterable[Any], key: str = "id") -> int:
    ids = (str(record.get(key)) for record in records if isinstance(record, dict))
    return 1 + max((int(each) for each in ids if each.isdecimal()), default=0)


def _fitted_visible(shape: Flags, visible: Flags | None, whole: Flags) -> Flags | None:
    """What shows of `whole`, if `visible` shows of `shape`. New pixels are like the nearest."""
    if visible is None:
        return None
    shown, hidden = 1, 2
    labels = np.where(shape, np.where(visible, shown, hidden), 0).astype(np.uint8)
    return np.asarray(fitted_labels(labels, whole) == shown)


def _simple_polygons(shape: Flags) -> list[Points]:
    return trace_polygons(shape, np.ones_like(shape))
