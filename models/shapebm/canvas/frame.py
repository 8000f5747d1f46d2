"""The frame in which the model's grid lies on a canvas: fitting it, and measuring paint in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapebm.arrays import Flags, Floats, Labels, Points, one_hot
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.networks.framing import FRAME_ROOM, figure_bounds, predict_box
from shapebm.networks.weights import StickWeights
from shapebm.resampling import area_weights, bounding_box, span_of
from shapebm.sampling.evidence import LayerEvidence

OFF, ON, FREE = 0, 1, 255
"""The codes in an array of clamps, or paint: background, any part of the shape, and unpainted.

Part n is `ON` + n. A model without that part reads it as `ON`, so paint works with any model.
"""

_PARTIAL_PAINT_FIELD = 8.0
"""Logits for a fully painted model pixel, scaled by the share that is painted."""

_MIN_SIDE = 0.25  # a fitted frame's shorter side is at least this share of its longer side
_MIN_PIXELS = 16
_MIN_LOGIT_TO_TURN = 1.0

Box = tuple[slice, slice]  # rows and columns


def is_on(clamps: Labels) -> Flags:
    """The pixels that are painted on, with or without a part."""
    return np.asarray((clamps != OFF) & (clamps != FREE))


def labels_to_paint(labels: Labels, parts: int) -> Labels:
    """The paint that clamps each pixel to its label, for a model with this many `parts`."""
    if parts > 1:
        return np.asarray(labels + (labels != 0) * np.uint8(ON), np.uint8)
    return labels.astype(np.uint8)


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
            raise ShapeBMError(
                f"{box} is not a valid frame: it must be finite and at least 1 pixel in size"
            )

    @property
    def corners(self) -> Points:
        """The top left and the bottom right corner: [2, 2]."""
        return np.cumsum([(self.left, self.top), (self.width, self.height)], axis=0, dtype=float)

    def weights(self, grid: tuple[int, int], canvas: tuple[int, int]) -> tuple[Floats, Floats]:
        """The share of each model row, and column, that each canvas row, and column, covers."""
        rows = area_weights(grid[0], self.top, self.top + self.height, canvas[0])
        columns = area_weights(grid[1], self.left, self.left + self.width, canvas[1])
        return rows, columns[::-1] if self.mirrored else columns

    def shares(self, clamps: Labels, grid: tuple[int, int]) -> Floats:
        """How much of each pixel of `grid` is painted off, and on: [2, height, width]."""
        return PaintCoverage(clamps, self, grid, labels=2).shares()

    def to_grid(self, points: Points, grid: tuple[int, ...]) -> Points:
        """From canvas pixels to model pixels."""
        shares = (points - (self.left, self.top)) / (self.width, self.height)
        return self._mirror(shares) * grid[::-1]

    def to_canvas(self, points: Points, grid: tuple[int, ...]) -> Points:
        shares = self._mirror(points / grid[::-1])
        return shares * (self.width, self.height) + (self.left, self.top)

    def resample(self, planes: Floats, source: "Frame", grid: tuple[int, int]) -> Floats:
        """Resample `planes`, which fill `source`, to this frame's `grid`. Outside them is zero."""
        height, width = planes.shape[-2:]
        corners = self.to_canvas(np.array([(0, 0), (1, 1)], np.float64), (1, 1))
        (left, top), (right, bottom) = source.to_grid(corners, (height, width)).tolist()
        columns = area_weights(grid[1], min(left, right), max(left, right), width)
        rows = area_weights(grid[0], top, bottom, height)
        return rows @ planes @ (columns if left < right else columns[::-1]).T

    def grid_positions(self, grid: tuple[int, ...], box: Box) -> tuple[Floats, Floats]:
        """Where the centres of the canvas rows and columns in `box` fall, in model pixels."""
        rows, columns = (np.arange(s.start, s.stop, s.step) + 0.5 for s in box)
        down, across = (rows - self.top) / self.height, (columns - self.left) / self.width
        across = 1 - across if self.mirrored else across
        return (down * grid[0]).astype(np.float32), (across * grid[1]).astype(np.float32)

    def _mirror(self, shares: Points) -> Points:
        return shares * (-1, 1) + (1, 0) if self.mirrored else shares


class PaintCoverage:
    """The share of each model pixel that is painted with each label, kept up to date cheaply."""

    def __init__(self, clamps: Labels, frame: Frame, grid: tuple[int, int], labels: int) -> None:
        self._frame = frame
        # One plane for each kind of paint that the model distinguishes.
        self._shares = np.zeros((2 if labels == 2 else labels + ON, *grid), np.float32)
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
        paint, shares = clamps[rows, columns], self._shares[:, grid_rows, grid_columns]
        shares[OFF] = down @ (paint == OFF) @ across.T
        shares[ON] = down @ is_on(paint) @ across.T
        for code in range(ON + 1, len(shares)):
            painted = paint == code
            shares[code] = down @ painted @ across.T if painted.any() else 0

    def shares(self) -> Floats:
        """The share of each model pixel that has each label: [labels, height, width].

        Paint that names no part is spread over them all. Rounding stops tiny errors deciding ties.
        """
        if len(self._shares) == 2:
            return self._shares.round(4)
        named, unnamed = self._by_part()
        return np.concatenate([self._shares[:1], named + unnamed / len(named)]).round(4)

    def evidence(self) -> LayerEvidence:
        """The paint as evidence: a mostly painted model pixel is clamped to its commonest paint.

        Less paint becomes a field, so that a fine brush still moves the shape.
        """
        field = self._shares[:2].round(4)
        off, on = field
        parts = (on > off)[None]
        if len(self._shares) > 2:
            named, unnamed = self._by_part()
            most = one_hot(named.argmax(axis=0).astype(np.uint8)[None], len(named))[0]
            parts = parts & (most | (unnamed >= named.max(axis=0)))
            field = np.concatenate([off[None], (named + unnamed).round(4)])
        allowed = np.concatenate([(off >= on)[None], parts]) | (off + on <= 0.5)
        return LayerEvidence(allowed[None], _PARTIAL_PAINT_FIELD * field[None])

    def _by_part(self) -> tuple[Floats, Floats]:
        """The share that is painted with each part, and the share painted on with no part."""
        on, named = self._shares[ON], self._shares[ON + 1 :]
        return named, (on - named.sum(axis=0)).clip(min=0)


def fit_frame(
    weights: StickWeights | None,
    segments: Points,
    canvas: tuple[int, ...],
    mirrored: bool = False,
    may_turn: bool = True,
    also_around: Sequence[Points] = (),
    border: float = 0,
) -> Frame:
    """The likely frame of the shape around a stick figure, wherever and however large that is.

    segments: [bones, 2, 2] in canvas pixels.
    canvas: its height and width.
    mirrored: the facing. It changes only if `may_turn` and the figure clearly faces the other way.
    also_around: more points that the frame must contain.
    border: as in `frame_around`.
    """
    corners, mirrored = likely_box(weights, segments, mirrored, may_turn)
    return frame_around([corners, *also_around], canvas, mirrored, border)


def likely_box(
    weights: StickWeights | None, segments: Points, mirrored: bool, may_turn: bool
) -> tuple[Points, bool]:
    """The corners of `fit_frame`'s frame before clipping to a canvas, and if it is mirrored."""
    margins, mirrored_logit = predict_box(weights, segments)
    if may_turn and abs(mirrored_logit) > _MIN_LOGIT_TO_TURN:
        mirrored = mirrored_logit > 0
    least, greatest, length = figure_bounds(segments)
    before, after = length * margins[int(mirrored)].reshape(2, 2)
    least, greatest = least - before, greatest + after
    room = FRAME_ROOM * (greatest - least)
    return np.array([least - room, greatest + room]), mirrored


def frame_for(model: Model, box: Frame) -> Frame:
    """The frame for a shape with this bounding `box`: larger, if the model's masks were padded."""
    if not model.card.is_padded:
        return box
    width = max(box.width, model.card.aspect_ratio * box.height)
    height = width / model.card.aspect_ratio
    left, top = box.left - (width - box.width) / 2, box.top - (height - box.height) / 2
    return Frame(left, top, width, height, box.mirrored)


def frame_around(
    points: Sequence[Points], canvas: tuple[int, ...], mirrored: bool, border: float = 0
) -> Frame:
    """The box of all `points`, cut to the canvas, and widened if it is a mere sliver.

    border: the share of the canvas that it leaves clear on each side.
    """
    low = border * np.array(canvas[::-1], np.float64)
    high = np.array(canvas[::-1], np.float64) - low
    together = np.concatenate([some.reshape(-1, 2) for some in points]).clip(low, high)
    least, greatest = together.min(axis=0), together.max(axis=0)
    sides = greatest - least
    sides = sides.clip(min=max(_MIN_SIDE * sides.max(), _MIN_PIXELS)).clip(max=high - low)
    left, top = ((least + greatest - sides) / 2).clip(low, high - sides).tolist()
    width, height = sides.tolist()
    return Frame(left, top, width, height, mirrored)


def widen_box(box: Box, margin: int, size: tuple[int, ...]) -> Box:
    """`box` with `margin` more pixels on each side, clipped to an image of `size`."""
    rows, columns = (
        slice(max(span.start - margin, 0), min(span.stop + margin, side))
        for span, side in zip(box, size, strict=True)
    )
    return rows, columns


def _touched(weights: Floats, changed: slice) -> tuple[slice, slice]:
    """The cells that overlap the changed pixels, and all the pixels of those cells."""
    cells = span_of(weights[:, changed].sum(axis=1))
    return cells, span_of(weights[cells].sum(axis=0))
