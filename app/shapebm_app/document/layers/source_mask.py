"""The record of the file that a mask object was read from, or will be added to."""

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
    is_inverted: bool | None = None  # None lets the reader guess
    neighbours: tuple[str, ...] = ()  # the titles of all objects in its picture, including this one
    labels: Labels | None = None  # the object's part labels, if the file has any
    content: bytes | None = None  # a copy of the file, in case the file is moved or changed
    # The neighbours that were opened as layers. If one has no layer now, the user deleted it.
    opened: tuple[str, ...] = ()
    picture: str = ""  # the picture's name within the file
    label: str = ""  # the object's class in the file
    hidden: Flags | None = None  # the pixels that the file marks as hidden
    is_photo: bool = False  # whether `path` is a photo, which has no masks yet
    not_hidden_by: tuple[str, ...] = ()
    """The titles of later objects in the file that overlap this object without hiding it."""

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
        """Return whether the object's labels fit `parts`. If not, it is used as one silhouette."""
        return self.labels is not None and self._highest_label <= len(parts)

    @cached_property
    def _highest_label(self) -> int:
        return int(np.max(self.pixels.cropped, initial=0))
