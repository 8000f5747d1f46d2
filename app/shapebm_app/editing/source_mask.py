"""The mask that a document is repairing."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property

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
    labels: Labels | None = None  # if it is a map of the model's parts

    def is_map_of(self, parts: Sized) -> bool:
        """After a change to a model of fewer parts, a map of parts is one silhouette."""
        return self.labels is not None and self._highest_label <= len(parts)

    @cached_property
    def _highest_label(self) -> int:
        return 0 if self.labels is None else int(self.labels.max())

    def clamps(self) -> Labels:
        on = np.asarray(self.original == 1, np.uint8)
        return on if self.labels is None else on + self.labels
