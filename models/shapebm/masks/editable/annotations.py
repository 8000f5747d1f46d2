"""Base classes for editing annotation files: COCO, LabelMe and YOLO."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Labels, Points
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.polygons import trace_polygons
from shapebm.masks.readers import stored_parts
from shapebm.masks.readers.stored_parts import StoredParts, fitted_labels
from shapebm.masks.sources import SourceFile
from shapebm.parts import Part

_Record = dict[str, Any]
NOTHING_LEFT = "nothing would be left of the object"


class AnnotationFile(EditableFile):
    """A file that stores a separate outline or mask for each object."""

    has_objects = True

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        before = self.shape(item)
        after = np.where(where, shape, before)
        if not np.array_equal(after, before):
            self._store(item, before, after, where)

    @abstractmethod
    def _store(self, item: int, before: Flags, after: Flags, edited: Flags) -> None:
        """Change the item's mask from `before` to `after`. It must be exact outside `edited`."""


class JsonFile(AnnotationFile):
    """An annotation file in JSON, whose records can also store parts. `stored` is its content."""

    keeps_parts = True

    def __init__(self, file: SourceFile, stored: Any) -> None:
        super().__init__(file)
        self._stored = stored

    def change(self, item: int, shape: Flags, where: Flags) -> None:
        """Change the object, and assign the pixels that it gains to the nearest of its parts."""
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
        after = np.where(where, labels, before)
        if not np.array_equal(after, before):
            super().change(item, after != 0, where)
            self._write_parts(item, after, parts)

    def content(self, destination: Path | None = None) -> bytes:
        # Keep the original file's indentation.
        indent = re.match(rb"[^\n]*\n([ \t]*)\S", self.original)
        spaces = indent[1].decode() if indent else None
        # A file in ASCII stays so, because pycocotools on Windows misreads UTF-8.
        is_ascii = self.original.isascii()
        text = json.dumps(self._json_for(destination), indent=spaces, ensure_ascii=is_ascii)
        return text.encode(errors="backslashreplace")

    def _stored_parts(self, item: int) -> StoredParts | None:
        return stored_parts.parts_among(self._records_of(item))

    def _write_parts(self, item: int, labels: Labels, parts: Sequence[Part]) -> None:
        records = self._records_of(item)
        for record in records:
            record.pop(stored_parts.KEY, None)
        records[0] |= stored_parts.parts_record(fitted_labels(labels, self.shape(item)), parts)

    @abstractmethod
    def _records_of(self, item: int) -> list[_Record]:
        """The JSON records that make up the item."""

    @abstractmethod
    def _json_for(self, destination: Path | None) -> Any:
        """The JSON value to save at `destination`."""


def next_id(records: Iterable[Any], key: str = "id") -> int:
    """One more than the highest number that any of `records` has under `key`."""
    ids = (str(record.get(key)) for record in records if isinstance(record, dict))
    return 1 + max((int(each) for each in ids if each.isdecimal()), default=0)


def simple_polygons(shape: Flags) -> list[Points]:
    """Trace `shape` with few vertices. An edge may be off by less than a pixel."""
    return trace_polygons(shape, np.ones_like(shape))
