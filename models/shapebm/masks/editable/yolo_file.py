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
from shapebm.masks.editable.polygons import edit_polygons, join_polygons, point_formatter
from shapebm.masks.readers import regions, yolo
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text
from shapebm.parts import Part


class YoloFile(AnnotationFile):
    """A file of YOLO labels. An object has only one outline, so slits join its pieces."""

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        text = decode_text(self.original)
        self._lines = text.splitlines(keepends=True)
        lines = yolo.parse_yolo(text, file) if text.strip() else []
        self._objects = [line for line in lines if line.has_outline]
        self._file = file
        self._size = yolo.yolo_picture_size(file)
        self._photo = yolo.yolo_photo(file)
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
        line, outline = self._objects[item], self._outline(item)
        height, width = self._size
        edits = edit_polygons([outline], before & ~after, after & ~before, edited)
        pieces = [piece for each in edits for piece in each]
        if not pieces:
            raise ShapeBMError(NOTHING_LEFT)
        number, *rest = line.words
        pairs = [rest[2 * row : 2 * row + 2] for row in range(len(outline))]

        def format_new(point: list[float]) -> list[str]:
            x, y = point
            return [f"{x / width:.9f}", f"{y / height:.9f}"]

        format_points = point_formatter(outline, pairs, format_new)
        points = [word for pair in format_points(join_polygons(pieces)) for word in pair]
        words = [number, *points, *rest[2 * len(outline) :]]
        old = self._lines[line.row]
        line_ending = old[len(old.rstrip()) :]
        self._lines[line.row] = " ".join(words) + line_ending
        self._objects[item] = line._replace(words=words)
