"""Editing one object of a COCO, LabelMe or YOLO file. Polygons stay polygons."""

import base64
import io
import json
import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path, PureWindowsPath
from typing import Any, Self, TypeVar

import numpy as np
from PIL import Image

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.base import EditableFile, EditableItem
from shapebm.masks.editable.polygons import edit_polygons, join_polygons, trace_polygons
from shapebm.masks.readers import annotated, coco, labelme, regions, yolo
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text
from shapebm.resampling import bounding_box
from shapebm.storage.files import is_file

_Record = dict[str, Any]
_Spelling = TypeVar("_Spelling")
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
    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file)
        self._stored = stored

    def content(self, destination: Path | None = None) -> bytes:
        indent = re.match(rb"[^\n]*\n([ \t]*)\S", self.original)
        spaces = indent[1].decode() if indent else None
        text = json.dumps(self._as_at(destination), indent=spaces, ensure_ascii=False)
        return text.encode(errors="backslashreplace")

    def _as_at(self, destination: Path | None) -> Any:
        return self._stored


class CocoFile(_JsonFile):
    keeps_visible = True

    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file, stored)
        self._index = index = coco.CocoIndex(stored)
        self._all = stored["annotations"] if isinstance(stored, dict) else stored
        self._records = [record for record in index.records if record.get("segmentation")]
        # With those that have no object, so that names stay when one gains or loses its last.
        photos = {
            key: str(each.get("file_name") or each["id"]) for key, each in index.images.items()
        }
        self._ids = {key: each["id"] for key, each in index.images.items()}
        for record in self._records:
            photos[key := index.image_id(record)] = index.photo(record) or str(
                record.get("image_id")
            )
            self._ids[key] = record.get("image_id")
        keys = dict(zip(photos, annotated.picture_keys(list(photos.values())), strict=True))
        self._images = {picture: key for key, picture in keys.items()}
        for number, record in enumerate(self._records, start=1):
            image, label = index.image_id(record), index.class_name(record)
            title = f"{annotated.photo_path(photos[image]).stem}, {label} {number}"
            self.items.append(EditableItem(title, keys[image], label))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        record = self._records[item]
        return coco.rasterise_segmentation(record["segmentation"], self._index.image(record))

    def photo_name(self, item: int) -> str:
        return self._index.photo(self._records[item])

    @classmethod
    def of_photo(cls, path: Path, photo: str, size: tuple[int, ...]) -> Self:
        """A file at `path` that has one picture, and no objects yet."""
        image = {"id": 1, "file_name": photo, "height": size[0], "width": size[1]}
        stored = {"images": [image], "categories": [], "annotations": []}
        return cls(SourceFile.in_memory(path, b""), stored)

    def add(self, picture: str, label: str, shape: Flags, visible: Flags | None = None) -> None:
        if picture not in self._images:
            raise ShapeBMError(f"{self.path.name} no longer has the picture {picture}")
        record = {"id": _next_id(self._all), "image_id": self._ids[self._images[picture]]}
        record |= {"category_id": self._category(label), "iscrowd": 0}
        record |= coco.mask_record(shape, visible)
        if any(isinstance(each["segmentation"], list) for each in self._records):
            record["segmentation"] = [each.ravel().tolist() for each in _simple_polygons(shape)]
        self._all.append(record)

    def remove(self, item: int) -> None:
        self._all[:] = [record for record in self._all if record is not self._records[item]]

    def relabel(self, item: int, label: str) -> None:
        self._records[item]["category_id"] = self._category(label)

    def visible(self, item: int) -> Flags | None:
        stored = (record := self._records[item]).get("visible_mask")
        return coco.rasterise_segmentation(stored, self._index.image(record)) if stored else None

    def set_visible(self, item: int, visible: Flags) -> None:
        self._records[item]["visible_mask"] = coco.run_length_record(visible)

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
        old = (record := self._records[item])["segmentation"]
        if isinstance(old, list) and after.any():
            outlines = coco.segmentation_outlines(old)
            written = [np.array(each, object).reshape(-1, 2).tolist() for each in _listed(old)]
            pairs = [pair for each in written for pair in each]
            spell = _speller(np.array(pairs, float), pairs, list)
            edits = edit_polygons(outlines, before & ~after, after & ~before, edited)
            pieces = (spell(piece) for each in edits for piece in each)
            record["segmentation"] = [[n for pair in piece for n in pair] for piece in pieces]
        else:
            is_plain = isinstance(old, dict) and not isinstance(old.get("counts"), str)
            record["segmentation"] = coco.run_length_record(after, compressed=not is_plain)
        measured = coco.mask_record(self.shape(item))
        del measured["segmentation"]
        record |= {key: value for key, value in measured.items() if key in record}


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

    def add(self, picture: str, label: str, shape: Flags, visible: Flags | None = None) -> None:
        pieces = _simple_polygons(shape)
        group = _next_id(self._stored["shapes"], "group_id") if len(pieces) > 1 else None
        like: _Record = {"label": label, "group_id": group, "flags": {}}
        self._stored["shapes"] += [_as_polygon(like, piece.tolist()) for piece in pieces]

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
        successors = _edited_shapes(drawn, before & ~after, added & ~cut, edited)
        last = [_as_polygon(drawn[0], each.tolist()) for each in trace_polygons(added & cut)]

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

    def add(self, picture: str, label: str, shape: Flags, visible: Flags | None = None) -> None:
        shares = join_polygons(_simple_polygons(shape)) / self._size[::-1]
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
        spell = _speller(outline, pairs, lambda p: [f"{p[0] / width:.9f}", f"{p[1] / height:.9f}"])
        points = [word for pair in spell(join_polygons(pieces)) for word in pair]
        words = [number, *points, *rest[2 * len(outline) :]]
        old = self._lines[line.row]
        self._lines[line.row] = " ".join(words) + old[len(old.rstrip()) :]
        self._objects[item] = line._replace(words=words)


def _next_id(records: Iterable[Any], key: str = "id") -> int:
    ids = (str(record.get(key)) for record in records if isinstance(record, dict))
    return 1 + max((int(each) for each in ids if each.isdecimal()), default=0)


def _simple_polygons(shape: Flags) -> list[Points]:
    return trace_polygons(shape, np.ones_like(shape))


def _listed(segmentation: list[Any]) -> list[Any]:
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return [outline for outline in outlines if np.size(outline) % 2 == 0]


def _speller(
    points: Points, written: Iterable[_Spelling], spell_new: Callable[[list[float]], _Spelling]
) -> Callable[[Points], list[_Spelling]]:
    """A function that spells a polygon's points, those among `points` as they were `written`."""
    known = dict(zip(map(tuple, points.tolist()), written, strict=True))
    return lambda polygon: [known.get(tuple(each)) or spell_new(each) for each in polygon.tolist()]


def _edited_shapes(
    shapes: Sequence[_Record], removed: Flags, added: Flags, edited: Flags
) -> list[list[_Record]]:
    """The LabelMe shapes that take the place of each of an object's `shapes`."""
    results, added = {}, added.copy()
    for row, shape in enumerate(shapes):
        if labelme.shape_type(shape) == "mask":
            old = labelme.rasterise_shape(shape, added.shape)
            new, added = old & ~removed | added, np.zeros_like(added)
            results[row] = [shape] if np.array_equal(old, new) else _as_bitmap(shape, new)
    rows = [row for row in range(len(shapes)) if row not in results]
    outlines = [labelme.shape_outline(shapes[row]) for row in rows]
    *edits, fresh = edit_polygons(outlines, removed, added, edited)
    for row, outline, pieces in zip(rows, outlines, edits, strict=True):
        shape, kind = shapes[row], labelme.shape_type(shapes[row])
        if pieces and pieces[0] is outline:
            results[row] = [shape]
            continue
        if kind == "circle":  # it has no vertices of its own to keep
            pieces = trace_polygons(regions.fill_polygons(pieces, added.shape))
        spell = _speller(outline, shape["points"] if kind == "polygon" else outline.tolist(), list)
        results[row] = [_as_polygon(shape, spell(piece)) for piece in pieces]
    results[0] += [_as_polygon(shapes[0], piece.tolist()) for piece in fresh]
    return [results[row] for row in range(len(shapes))]


def _as_polygon(like: _Record, points: list[Any]) -> _Record:
    bitmap = {"mask": None} if "mask" in like else {}
    return like | {"shape_type": "polygon", "points": points} | bitmap


def _as_bitmap(like: _Record, shape: Flags) -> list[_Record]:
    if not shape.any():
        return []
    (rows, columns), file = bounding_box(shape), io.BytesIO()
    Image.fromarray(shape[rows, columns].astype(np.uint8)).save(file, "PNG")
    corners = [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]]
    points, bitmap = np.array(corners, float).tolist(), base64.b64encode(file.getvalue()).decode()
    return [like | {"points": points, "mask": bitmap}]
