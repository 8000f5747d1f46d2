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
    """One object. A box that cannot be read has a `problem`, and fails without the others."""

    label: str
    sides: Sides = (0, 0, 0, 0)
    units: Units = Units.PIXELS
    score: float | None = None
    class_number: int | None = None  # by which it can be chosen, as by its label
    record: Record = field(default_factory=dict)  # the COCO annotation that it was read from
    problem: str = ""

    def pixels(self, width: int, height: int) -> Sides:
        """Its sides in a photo of that size."""
        if self.problem:
            raise ShapeBMError(self.problem)
        if self.units is Units.PIXELS:
            return self.sides
        left, top, right, bottom = self.sides
        return left * width, top * height, right * width, bottom * height


@dataclass
class BoxedPicture:
    """What a file says of one picture."""

    names: list[str]  # paths that its photo may have, the likeliest first
    boxes: list[Box]
    is_named: bool  # whether the file states a name, so that no other photo can be meant
    size: tuple[object, object] | None = None  # width and height, as the file states them
    image: Record = field(default_factory=dict)  # the COCO image that it was read from


@dataclass
class BoxFile:
    """The contents of one file."""

    name: str
    pictures: list[BoxedPicture]
    header: Record | None = None  # of a COCO file: all but its images and annotations
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each one's kind and label


def sides_around(xs: Iterable[float], ys: Iterable[float]) -> Sides:
    """The box around points, such as two opposite corners in either order."""
    xs, ys = list(xs), list(ys)
    return min(xs), min(ys), max(xs), max(ys)


def sides_around_centre(numbers: Sequence[float]) -> Sides:
    """From the centre's x and y, the width and the height."""
    x, y, width, height = numbers
    return sides_around([x - width / 2, x + width / 2], [y - height / 2, y + height / 2])
