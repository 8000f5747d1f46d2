"""The sizes of a machine and the layout of its patches."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shapebm.errors import ShapeBMError
from shapebm.parts import MAX_PARTS

MAX_SIDE = 512
MAX_WEIGHTS = 200_000_000


@dataclass(frozen=True)
class Geometry:
    """A grid of overlapping patches that share `filters` filters (Eslami et al., 3.1).

    The 1x1 grid with no top units is a plain RBM. Two labels make a binary shape.
    """

    height: int = 32
    width: int = 32
    overlap: int = 4
    filters: int = 500
    top_units: int = 64
    labels: int = 2
    patch_rows: int = 2
    patch_columns: int = 2

    def __post_init__(self) -> None:
        if any(type(getattr(self, name)) is not int for name in self.__dataclass_fields__):
            raise ShapeBMError("a model's sizes must be whole numbers")
        for side, patches in (self.height, self.patch_rows), (self.width, self.patch_columns):
            if not 1 <= patches <= side <= MAX_SIDE:
                raise ShapeBMError(
                    f"height and width must be from {max(patches, 1)} to {MAX_SIDE}, not {side}"
                )
            if patches > 1 and not 0 <= self.overlap <= side:
                raise ShapeBMError(f"the overlap must be from 0 to {side}, not {self.overlap}")
        if self.filters < 1 or self.top_units < 0 or not 1 <= self.parts <= MAX_PARTS:
            raise ShapeBMError(f"a model needs at least one filter, and 1 to {MAX_PARTS} parts")
        weights = self.filters * self.parts * self.patch_pixels + self.hidden_units * self.top_units
        if weights > MAX_WEIGHTS:
            raise ShapeBMError(f"{weights:,} weights are too many; the limit is {MAX_WEIGHTS:,}")

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def area(self) -> int:
        return self.height * self.width

    @property
    def parts(self) -> int:
        """The number of labels other than the background."""
        return self.labels - 1

    @property
    def patches(self) -> int:
        return self.patch_rows * self.patch_columns

    @property
    def hidden_units(self) -> int:
        """Units in h1, ordered by patch and then by filter."""
        return self.patches * self.filters

    @property
    def patch_size(self) -> tuple[int, int]:
        return self._side(self.height, self.patch_rows), self._side(self.width, self.patch_columns)

    @property
    def patch_pixels(self) -> int:
        return math.prod(self.patch_size)

    @property
    def connections(self) -> int:
        """The number of connected pairs of units. Patches share weights, so weights are fewer."""
        return self.hidden_units * (self.parts * self.patch_pixels + self.top_units)

    @property
    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each parameter of a machine."""
        return {
            "filters": (self.filters, self.parts, *self.patch_size),
            "top_weights": (self.hidden_units, self.top_units),
            "pixel_bias": (self.parts, *self.size),
            "hidden_bias": (self.hidden_units,),
            "top_bias": (self.top_units,),
        }

    @cached_property
    def patch_corners(self) -> list[tuple[int, int]]:
        """Top and left of each patch, in reading order."""
        patch_height, patch_width = self.patch_size
        tops = np.linspace(0, self.height - patch_height, self.patch_rows).round()
        lefts = np.linspace(0, self.width - patch_width, self.patch_columns).round()
        return [(int(top), int(left)) for top in tops for left in lefts]

    @cached_property
    def patch_boxes(self) -> list[tuple[slice, slice]]:
        """The rows and columns of each patch, in reading order."""
        height, width = self.patch_size
        return [(slice(y, y + height), slice(x, x + width)) for y, x in self.patch_corners]

    def patch_index(self) -> NDArray[np.int64]:
        """Row-major number of each pixel of each patch: [patches, patch_pixels]."""
        numbers = np.arange(self.area, dtype=np.int64).reshape(self.size)
        return np.stack([numbers[box].ravel() for box in self.patch_boxes])

    def plane_index(self) -> NDArray[np.int64]:
        """`patch_index` within a stack of part planes: [patches, parts * patch_pixels]."""
        return np.hstack([self.patch_index() + part * self.area for part in range(self.parts)])

    def _side(self, length: int, patches: int) -> int:
        """The length of a patch, if `patches` overlapping patches cover `length` pixels."""
        # Rounding up means that odd sizes overlap by one pixel more, and never leave a gap.
        return math.ceil((length + (patches - 1) * self.overlap) / patches)
