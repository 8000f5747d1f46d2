"""Where the model's grid lies on a canvas, and what paint on the canvas means to the model."""

import math
from dataclasses import dataclass

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.errors import ShapeBMError
from shapebm.resampling import area_weights
from shapebm.sampling.evidence import LayerEvidence

FREE = 255
"""In an array of clamps, a pixel that may take any label. Other values are the label held."""

_PARTIAL_PAINT_FIELD = 8.0
"""Logits for each share of a model pixel that is painted, while that is too little to clamp it."""

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Frame:
    """A box in canvas pixels, and whether the model's shapes are mirrored in it."""

    left: float
    top: float
    width: float
    height: float
    mirrored: bool = False

    def __post_init__(self) -> None:
        box = self.left, self.top, self.width, self.height
        if not all(map(math.isfinite, box)) or min(self.width, self.height) < 1:
            raise ShapeBMError(f"{box} is no box for a frame")

    def weights(self, grid: tuple[int, int], canvas: tuple[int, int]) -> tuple[Floats, Floats]:
        """The share of each model row, and column, that each canvas row, and column, covers."""
        rows = area_weights(grid[0], self.top, self.top + self.height, canvas[0])
        columns = area_weights(grid[1], self.left, self.left + self.width, canvas[1])
        return rows, columns[::-1] if self.mirrored else columns

    def grid_positions(self, grid: tuple[int, int], box: Box) -> tuple[Floats, Floats]:
        """Where the centres of the canvas rows and columns in `box` fall, in model pixels."""
        rows, columns = (np.arange(s.start, s.stop) + 0.5 for s in box)
        down, across = (rows - self.top) / self.height, (columns - self.left) / self.width
        across = 1 - across if self.mirrored else across
        return (down * grid[0]).astype(np.float32), (across * grid[1]).astype(np.float32)


class PaintCoverage:
    """The share of each model pixel that is painted with each label, kept up to date cheaply."""

    def __init__(self, clamps: Labels, frame: Frame, grid: tuple[int, int], labels: int) -> None:
        self._rows, self._columns = frame.weights(grid, clamps.shape)
        self._shares = np.zeros((labels, *grid), np.float32)
        self.update(clamps, (slice(None), slice(None)))

    def update(self, clamps: Labels, changed: Box) -> None:
        """Measure again the model pixels that touch `changed`."""
        grid_rows, rows = _touched(self._rows, changed[0])
        grid_columns, columns = _touched(self._columns, changed[1])
        down, across = self._rows[grid_rows, rows], self._columns[grid_columns, columns]
        for label, shares in enumerate(self._shares):
            shares[grid_rows, grid_columns] = down @ (clamps[rows, columns] == label) @ across.T

    def evidence(self) -> LayerEvidence:
        """A model pixel is clamped when most of its area is, to the label that has the most.

        Less paint becomes a field, so that a fine brush still moves the shape.
        """
        shares = self._shares.round(4)  # so that rounding errors do not decide exact halves
        free = shares.sum(axis=0) <= 0.5
        values = shares.argmax(axis=0).astype(np.uint8)
        clamps = LayerEvidence.clamp(values[None], free, len(shares))
        return LayerEvidence(clamps.allowed, _PARTIAL_PAINT_FIELD * shares[None])


def _touched(weights: Floats, changed: slice) -> tuple[slice, slice]:
    """The cells that overlap the changed pixels, and all the pixels of those cells."""
    cells = _span(weights[:, changed].sum(axis=1))
    return cells, _span(weights[cells].sum(axis=0))


def _span(values: Floats) -> slice:
    nonzero = np.flatnonzero(values)
    return slice(nonzero[0], nonzero[-1] + 1) if len(nonzero) else slice(0, 0)
