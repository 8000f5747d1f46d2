"""What a mask object knows of the file that it came from, or is to be added to."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.editing.raster import Raster

OTHER = 2
"""In `SourceMask.original`, a pixel that the file gives to another object."""


@dataclass(frozen=True, eq=False)
class SourceMask:
    """An object as it was read, and where it was read from."""

    original: Labels  # the size of the canvas: 0, 1 for the object, or OTHER
    path: str = ""  # empty if it was pasted
    title: str = ""  # of the object in that file; empty for a new one
    is_inverted: bool | None = None  # None leaves that to the reader's guess
    neighbours: tuple[str, ...] = ()  # the titles of all objects in its picture, its own too
    labels: Labels | None = None  # if it is a map of the model's parts
    content: bytes | None = None  # its file as it was read, in case that moves or changes
    opened: tuple[str, ...] = ()  # the neighbours that became layers; any without one is deleted
    picture: str = ""  # within the file
    label: str = ""  # of the object, as the file has it
    hidden: Flags | None = None  # the part of it that the file marks as covered
    is_photo: bool = False  # whether `path` is a photo, which has no masks yet
    not_hidden_by: tuple[str, ...] = ()
    """The titles of later objects that overlap this one in the file, and yet do not cover it."""

    @property
    def is_new(self) -> bool:
        return not self.title

    @cached_property
    def pixels(self) -> Raster:
        """The object as it was read: 0, and 1 or the number of a part."""
        if self.is_new:
            return Raster((self.original.shape[0], self.original.shape[1]))
        return Raster.of(self.original == 1 if self.labels is None else self.labels)

    def is_map_of(self, parts: Sized) -> bool:
        """Whether it is a map of `parts`. To a model of fewer, a map is one silhouette."""
        return self.labels is not None and self._highest_label <= len(parts)

    @cached_property
    def _highest_label(self) -> int:
        return int(np.max(self.pixels.cropped, initial=0))
