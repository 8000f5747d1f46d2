"""Editing one object of a COCO or LabelMe file. Outlines read back as exactly their pixels."""

import base64
import io
import json
from abc import abstractmethod
from pathlib import Path, PureWindowsPath
from typing import Any, cast

import contourpy
import numpy as np
from PIL import Image

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.base import EditableFile, EditableItem
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import coco, labelme, regions
from shapebm.masks.sources import SourceFile
from shapebm.resampling import bounding_box


class _JsonFile(EditableFile):
    def __init__(self, path: Path, stored: Any, is_indented: bool) -> None:
        super().__init__(path)
        self._stored, self._indent = stored, 2 if is_indented else None

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        before = self.shape(item)
        if not np.array_equal(after := np.where(where, shape, before), before):
            self._store(item, after)

    @abstractmethod
    def _store(self, item: int, shape: Flags) -> None: ...

    def content(self) -> bytes:
        text = json.dumps(self._stored, indent=self._indent, ensure_ascii=False)
        return text.encode(errors="backslashreplace")


class CocoFile(_JsonFile):
    """A COCO file. Polygons stay polygons, unless a hole calls for run lengths."""

    def __init__(self, path: Path, stored: Any, content: Any, is_indented: bool) -> None:
        super().__init__(path, stored, is_indented)
        entries = coco.read_entries(content, SourceFile.on_disk(path), ReadOptions())
        pairs = zip(entries, content["annotations"], strict=True)
        usable = [(e, r) for e, r in pairs if isinstance(r, dict) and r.get("segmentation")]
        self._images = {str(image.get("id")): image for image in content.get("images", ())}
        self._records = [record for _, record in usable]
        for row, (entry, record) in enumerate(usable):
            picture = PureWindowsPath(self.photo_name(row)).stem or str(record.get("image_id"))
            title = f"{picture}, {entry.class_name} {row + 1}"
            self.items.append(EditableItem(title, picture, entry.class_name))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        return coco.rasterise_segmentation(self._records[item]["segmentation"], self._image(item))

    def _store(self, item: int, shape: Flags) -> None:
        old = (record := self._records[item])["segmentation"]
        if isinstance(old, list) and (outlines := _trace_polygons(shape)):
            record["segmentation"] = [outline.ravel().tolist() for outline in outlines]
        else:
            is_plain = isinstance(old, dict) and not isinstance(old.get("counts"), str)
            counts = coco.encode_run_lengths(shape, compressed=not is_plain)
            record["segmentation"] = {"size": list(shape.shape), "counts": counts}
        rows, columns = bounding_box(shape)
        box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        measured = {"area": int(shape.sum()), "bbox": list(map(int, box))}
        record |= {key: value for key, value in measured.items() if key in record}

    def photo_name(self, item: int) -> str:
        return str((self._image(item) or {}).get("file_name", ""))

    def _image(self, item: int) -> Any:
        return self._images.get(str(self._records[item].get("image_id")))


class LabelMeFile(_JsonFile):
    """A LabelMe file. A shape with a hole becomes a bitmap, as background would cut others too."""

    def __init__(self, path: Path, stored: Any, is_indented: bool) -> None:
        super().__init__(path, stored, is_indented)
        self._objects = list(labelme.group_objects(stored["shapes"]).values())
        for number, records in enumerate(self._objects, start=1):
            label = str(records[0].get("label", ""))
            self.items.append(EditableItem(f"{label} {number}", path.stem, label))

    def shape(self, item: int, known: Flags | None = None) -> Flags:
        size = labelme.picture_size(self._stored)
        pieces = [labelme.shape_region(record, size) for record in self._objects[item]]
        return regions.paint_regions(pieces, size).values.astype(bool)

    def _store(self, item: int, shape: Flags) -> None:
        records = self._stored["shapes"]
        if not shape.any():
            raise ShapeBMError("nothing would be left of the object")
        own = [record for record in self._objects[item] if not labelme.is_hole(record)]
        holes = [record for record in self._objects[item] if labelme.is_hole(record)]
        # Background cuts into whatever comes before it, so what covers it must come last. The
        # rest stays in its place, by which the object is numbered.
        cut = np.zeros_like(shape)
        for hole in holes:
            cut |= labelme.rasterise_shape(hole, shape.shape)
        in_place, last = _labelme_records(shape), _labelme_records(shape & cut)
        kept = {key: value for key, value in own[0].items() if key != "mask"}
        if len(in_place + last) > 1 and kept.get("group_id") is None:
            groups = [record.get("group_id") for record in records]
            kept["group_id"] = 1 + max((g for g in groups if isinstance(g, int)), default=0)
        in_place, last = ([kept | piece for piece in pieces] for pieces in (in_place, last))
        is_own = [any(record is each for each in own) for record in records]
        place = is_own.index(True)
        others = [record for record, goes in zip(records, is_own, strict=True) if not goes]
        records[:] = others[:place] + in_place + others[place:] + last
        self._objects[item] = in_place + holes + last

    def photo_name(self, item: int) -> str:
        return str(self._stored.get("imagePath") or "")


def _trace_polygons(shape: Flags) -> list[Points]:
    """Outline `shape` along the edges of its pixels, x then y. Empty if it has a hole."""
    rows, columns = bounding_box(shape)
    if not shape.any():
        return []
    padded = np.pad(shape[rows, columns], 1).astype(float)
    tracer = contourpy.contour_generator(z=padded, line_type="Separate")
    outlines = []
    for line in cast("list[Points]", tracer.lines(0.5)):
        # Each point is the middle of a pixel's edge; diagonal steps turn at the corner between.
        starts, ends = line[:-1], line[1:]
        corners = np.where(starts % 1 != 0, starts, ends)
        is_corner = (corners % 1 != 0).all(axis=1, keepdims=True)
        points = np.where(is_corner, corners, (starts + ends) / 2)
        (ax, ay), (bx, by) = ((np.roll(points, way, axis=0) - points).T for way in (1, -1))
        outlines.append(points[ax * by != ay * bx] + (columns.start - 0.5, rows.start - 0.5))
    return outlines if np.array_equal(regions.fill_polygons(outlines, shape.shape), shape) else []


def _labelme_records(shape: Flags) -> list[dict[str, Any]]:
    """LabelMe shapes that cover exactly `shape`."""
    if not shape.any():
        return []
    if outlines := _trace_polygons(shape):
        return [{"shape_type": "polygon", "points": outline.tolist()} for outline in outlines]
    (rows, columns), file = bounding_box(shape), io.BytesIO()
    Image.fromarray(shape[rows, columns].astype(np.uint8)).save(file, "PNG")
    corners = [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]]
    points, bitmap = np.array(corners, float).tolist(), base64.b64encode(file.getvalue()).decode()
    return [{"shape_type": "mask", "points": points, "mask": bitmap}]
