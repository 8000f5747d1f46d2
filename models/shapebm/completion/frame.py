"""Where the model's grid lies on a canvas, and what paint on the canvas means to the model."""

import math
from dataclasses import dataclass

import numpy as np

from shapebm.arrays import Floats, Labels, Points
from shapebm.errors import ShapeBMError
from shapebm.resampling import area_weights, bounding_box, span_of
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

    @property
    def corners(self) -> Points:
        """The least and the greatest."""
        return np.cumsum([(self.left, self.top), (self.width, self.height)], axis=0, dtype=float)

    def weights(self, grid: tuple[int, int], canvas: tuple[int, int]) -> tuple[Floats, Floats]:
        """The share of each model row, and column, that each canvas row, and column, covers."""
        rows = area_weights(grid[0], self.top, self.top + self.height, canvas[0])
        columns = area_weights(grid[1], self.left, self.left + self.width, canvas[1])
        return rows, columns[::-1] if self.mirrored else columns

    def shares(self, clamps: Labels, grid: tuple[int, int]) -> Floats:
        """How much of each pixel of `grid` is held off, and on: [2, height, width]."""
        return PaintCoverage(clamps, self, grid, labels=2).shares()

    def to_grid(self, points: Points, grid: tuple[int, ...]) -> Points:
        """From canvas pixels to model pixels."""
        shares = (points - (self.left, self.top)) / (self.width, self.height)
        return self._mirror(shares) * grid[::-1]

    def to_canvas(self, points: Points, grid: tuple[int, ...]) -> Points:
        shares = self._mirror(points / grid[::-1])
        return shares * (self.width, self.height) + (self.left, self.top)

    def resample(self, plane: Floats, source: "Frame", grid: tuple[int, int]) -> Floats:
        """What this frame's `grid` sees of a `plane` that lies in `source`; beyond it is zero."""
        height, width = plane.shape
        corners = self.to_canvas(np.array([(0, 0), (1, 1)], np.float64), (1, 1))
        (left, top), (right, bottom) = source.to_grid(corners, plane.shape).tolist()
        columns = area_weights(grid[1], min(left, right), max(left, right), width)
        rows = area_weights(grid[0], top, bottom, height)
        return rows @ plane @ (columns if left < right else columns[::-1]).T

    def _mirror(self, shares: Points) -> Points:
        return shares * (-1, 1) + (1, 0) if self.mirrored else shares

    def grid_positions(self, grid: tuple[int, int], box: Box) -> tuple[Floats, Floats]:
        """Where the centres of the canvas rows and columns in `box` fall, in model pixels."""
        rows, columns = (np.arange(s.start, s.stop, s.step) + 0.5 for s in box)
        down, across = (rows - self.top) / self.height, (columns - self.left) / self.width
        across = 1 - across if self.mirrored else across
        return (down * grid[0]).astype(np.float32), (across * grid[1]).astype(np.float32)


class PaintCoverage:
    """The share of each model pixel that is painted with each label, kept up to date cheaply."""

    def __init__(self, clamps: Labels, frame: Frame, grid: tuple[int, int], labels: int) -> None:
        self._frame = frame
        self._shares = np.zeros((labels, *grid), np.float32)
        # A dragged joint moves the frame all the time, and mostly there is no paint to measure.
        if clamps.min() != FREE:
            self.update(clamps, bounding_box(clamps != FREE))

    def update(self, clamps: Labels, changed: Box) -> None:
        """Measure again the model pixels that touch `changed`."""
        grid = self._shares.shape[1], self._shares.shape[2]
        row_weights, column_weights = self._frame.weights(grid, clamps.shape)
        grid_rows, rows = _touched(row_weights, changed[0])
        grid_columns, columns = _touched(column_weights, changed[1])
        down, across = row_weights[grid_rows, rows], column_weights[grid_columns, columns]
        for label, shares in enumerate(self._shares):
            shares[grid_rows, grid_columns] = down @ (clamps[rows, columns] == label) @ across.T

    def shares(self) -> Floats:
        """A copy, [labels, height, width], rounded so that tiny errors do not decide halves."""
        return self._shares.round(4)

    def evidence(self) -> LayerEvidence:
        """A model pixel is clamped when most of its area is, to the label that has the most.

        Less paint becomes a field, so that a fine brush still moves the shape.
        """
        shares = self.shares()
        free = shares.sum(axis=0) <= 0.5
        values = shares.argmax(axis=0).astype(np.uint8)
        clamps = LayerEvidence.clamp(values[None], free, len(shares))
        return LayerEvidence(clamps.allowed, _PARTIAL_PAINT_FIELD * shares[None])


def _touched(weights: Floats, changed: slice) -> tuple[slice, slice]:
    """The cells that overlap the changed pixels, and all the pixels of those cells."""
    cells = span_of(weights[:, changed].sum(axis=1))
    return cells, span_of(weights[cells].sum(axis=0))
