"""A box, and a picture with boxes, whichever format they were read from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from shapebm.errors import ShapeBMError

Record = dict[str, Any]
Sides = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Units(Enum):
    PIXELS = auto()
    SHARES = auto()  # of the photo's width and height


@dataclass
class Box:
    """One object's bounding box. An invalid box has a `problem`, which `pixels` raises."""

    label: str
    sides: Sides = (0, 0, 0, 0)
    units: Units = Units.PIXELS
    score: float | None = None
    class_number: int | None = None  # an alternative to its label for choosing it
    record: Record = field(default_factory=dict)  # the COCO annotation that it was read from
    problem: str = ""

    def pixels(self, width: int, height: int) -> Sides:
        """The box's sides in pixels, in a photo of this size."""
        if self.problem:
            raise ShapeBMError(self.problem)
        if self.units is Units.PIXELS:
            return self.sides
        left, top, right, bottom = self.sides
        return left * width, top * height, right * width, bottom * height


@dataclass
class BoxedPicture:
    """One picture of a box file, with its boxes."""

    names: list[str]  # paths that its photo may have, the likeliest first
    boxes: list[Box]
    is_named: bool  # whether the file names the photo, so that no other can be meant
    size: tuple[object, object] | None = None  # width and height, as the file states them
    image: Record = field(default_factory=dict)  # the COCO image that it was read from


@dataclass
class BoxFile:
    """The contents of one file."""

    name: str
    pictures: list[BoxedPicture]
    header: Record | None = None  # a COCO file's fields, except images and annotations
    # The kind and label of each skipped shape.
    left_out: list[tuple[str, str]] = field(default_factory=list)


def sides_around(xs: Iterable[float], ys: Iterable[float]) -> Sides:
    """The box around points, such as two opposite corners in either order."""
    xs, ys = list(xs), list(ys)
    return min(xs), min(ys), max(xs), max(ys)


def sides_around_centre(numbers: Sequence[float]) -> Sides:
    """The box for four numbers: the centre's x and y, the width and the height."""
    x, y, width, height = numbers
    return sides_around([x - width / 2, x + width / 2], [y - height / 2, y + height / 2])
