"""Editing the objects of a YOLO file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapebm.arrays import Flags, Labels, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.editable.annotations import NOTHING_LEFT, AnnotationFile, simple_polygons
from shapebm.masks.editable.base import EditableItem
from shapebm.masks.editable.polygons import (
    edit_polygons,
    join_polygons,
    point_speller,
)
from shapebm.masks.readers import (
    regions,
    yolo,
)
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text
from shapebm.parts import Part


class YoloFile(AnnotationFile):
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
        shares = join_polygons(simple_polygons(shape != 0)) / self._size[::-1]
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
            raise ShapeBMError(NOTHING_LEFT)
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
