"""Editing the objects of a LabelMe file."""

import base64
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.annotations import NOTHING_LEFT, JsonFile, next_id, simple_polygons
from shapebm.masks.editable.base import EditableItem
from shapebm.masks.editable.labelme_shapes import as_polygon, edited_shapes
from shapebm.masks.editable.polygons import trace_polygons
from shapebm.masks.readers import labelme, regions, stored_parts
from shapebm.masks.readers.stored_parts import fitted_labels
from shapebm.masks.sources import SourceFile
from shapebm.parts import Part
from shapebm.storage.files import is_file

_Record = dict[str, Any]


class LabelMeFile(JsonFile):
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
        pieces = simple_polygons(shape != 0)
        group = next_id(self._stored["shapes"], "group_id") if len(pieces) > 1 else None
        template: _Record = {"label": label, "group_id": group, "flags": {}}
        records = [as_polygon(template, piece.tolist()) for piece in pieces]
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

    def _json_for(self, destination: Path | None) -> Any:
        """Update the photo's path, which is relative to the file, if the file moves."""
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
            raise ShapeBMError(NOTHING_LEFT)
        records, own = self._stored["shapes"], self._objects[item]
        drawn = [record for record in own if not labelme.is_hole(record)]
        # A hole erases all earlier shapes, so pixels added within a hole need a shape after it.
        cut = np.zeros_like(after)
        for hole in filter(labelme.is_hole, own):
            cut |= labelme.rasterise_shape(hole, after.shape)
        added = after & ~before
        successors = edited_shapes(drawn, before & ~after, added & ~cut, edited)
        last = [as_polygon(drawn[0], each.tolist()) for each in trace_polygons(added & cut)]

        pieces = [*(piece for each in successors for piece in each), *last]
        if len(pieces) > 1 and drawn[0].get("group_id") is None:
            group = next_id(records, "group_id")
            for piece in pieces:
                piece["group_id"] = group
        by_id = dict(zip(map(id, drawn), successors, strict=True))
        for listed in records, own:  # replace in place, since the order numbers the objects
            listed[:] = [new for old in listed for new in by_id.get(id(old), [old])] + last
