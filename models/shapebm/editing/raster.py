"""An immutable, compressed image, which undo steps and threads can share."""

import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import Box
from shapebm.resampling import bounding_box


@dataclass(frozen=True)
class Raster:
    """A compressed uint8 image. Two are equal if their pixels are."""

    size: tuple[int, int]  # height and width
    background: int = 0
    # top, bottom, left and right of the pixels that are not background
    bounds: tuple[int, int, int, int] = (0, 0, 0, 0)
    content: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, pixels: Labels | Flags, background: int = 0) -> Self:
        size = pixels.shape[0], pixels.shape[1]
        rows, columns = bounding_box(pixels != background)
        if rows.start == rows.stop:
            return cls(size, background)
        bounds = int(rows.start), int(rows.stop), int(columns.start), int(columns.stop)
        content = zlib.compress(pixels[rows, columns].astype(np.uint8).tobytes(), level=1)
        return cls(size, background, bounds, content)

    def __bool__(self) -> bool:
        """Whether any pixel differs from the background."""
        return bool(self.content)

    @property
    def box(self) -> Box:
        """The smallest box around the pixels that differ from the background."""
        top, bottom, left, right = self.bounds
        return slice(top, bottom), slice(left, right)

    @property
    def cropped(self) -> Labels:
        """The pixels in `box`, read-only."""
        top, bottom, left, right = self.bounds
        content = zlib.decompress(self.content) if self else b""
        return np.frombuffer(content, np.uint8).reshape(bottom - top, right - left)

    @property
    def array(self) -> Labels:
        """All the pixels, read-only."""
        return _unpack(self)


@lru_cache(maxsize=8)
def _unpack(raster: Raster) -> Labels:
    pixels = np.full(raster.size, raster.background, np.uint8)
    pixels[raster.box] = raster.cropped
    pixels.flags.writeable = False
    return pixels
