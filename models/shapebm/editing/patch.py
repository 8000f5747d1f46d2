"""New pixels for a region of a shape. Every tool's result has this form."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.frame import Box

FULL = 255
"""In a raster of coverage, the value of a pixel that lies wholly inside the shape."""


@dataclass(frozen=True, eq=False)
class Patch:
    """New pixels for a box of a shape. The arrays have the size of `box`.

    Outside `changed`, `coverage` is that of the old shape. Unless the canvas ends there, the box
    has a few unchanged pixels on every side, so that a traced outline joins the old one smoothly.
    """

    box: Box
    changed: Flags
    coverage: Floats  # the share of each pixel that is inside the shape
    parts: Labels | None = None  # each pixel's part from 1, also outside the shape
    replaces_all: bool = False  # whether nothing of the old shape is left, its parts included

    def applied_to(self, labels: Labels, has_parts: bool = False) -> Labels:
        """A copy of the mask `labels` with this patch applied.

        has_parts: whether the mask holds part numbers; otherwise the result holds 0 and 1.
        """
        result = np.zeros_like(labels) if self.replaces_all else labels.copy()
        new = (self.coverage > 0.5).astype(np.uint8)
        if has_parts:
            new = np.where(new, self._parts_in(labels), 0).astype(np.uint8)
        np.copyto(result[self.box], new, where=self.changed)
        return result

    def _parts_in(self, labels: Labels) -> Labels:
        """The part of each pixel of the box: the patch's own, or else the nearest in `labels`."""
        if self.parts is not None:
            return self.parts
        if labels[self.box].any():
            return nearest_parts(labels[self.box])
        return nearest_parts(labels)[self.box]


def nearest_parts(labels: Labels) -> Labels:
    """`labels`, with each pixel of the background given to the nearest part."""
    if not labels.any():
        return np.ones_like(labels)
    rows, columns = scipy.ndimage.distance_transform_edt(labels == 0, return_indices=True)[1]
    return np.asarray(labels[rows, columns])
