"""The mask that a document is repairing."""

from dataclasses import dataclass

import numpy as np

from shapebm.arrays import Labels

OTHER = 2
"""In `SourceMask.original`, a pixel of another object, which this one cannot take."""


@dataclass(frozen=True, eq=False)
class SourceMask:
    """The document's clamps start as this mask, so only what is freed or painted can change."""

    original: Labels  # the size of the canvas: 0, 1 for the object, or OTHER
    path: str = ""  # empty if it was pasted
    title: str = ""  # of the object in that file
    is_inverted: bool | None = None  # None leaves that to the reader's guess
    neighbours: tuple[str, ...] = ()  # the titles of all objects in its picture, its own too

    def clamps(self) -> Labels:
        return np.asarray(self.original == 1, np.uint8)
