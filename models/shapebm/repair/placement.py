"""Finding the model's frame on a mask of which some pixels are unknown."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import FREE, Box, Frame, is_on, widen_box
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.resampling import area_weights, bounding_box

Sides = tuple[float, float, float, float]  # left, top, right, bottom

_MAX_MOVE = 1.0  # the furthest that a side moves out, as a multiple of the known shape's length
_SPECK = 0.01  # a piece below this fraction of the largest piece's area is ignored
_WORKING_SIDE = 128
_STEPS = (0.03, 0.06, 0.09, 0.12, 0.16, 0.2, 0.25, 0.3, 0.36, 0.43, 0.5, 0.6, 0.75, _MAX_MOVE)
_NEIGHBOURS = 5
_GROWTH_COST = 0.4  # times the log of the factor by which a box's area has grown
_ASPECT_COST = 0.3  # times the squared log of its departure from the model's aspect ratio
_TEMPERATURE = 0.025  # of the softmax from costs to the weights of frames
_MAX_MISFIT = 0.6


class Placement(NamedTuple):
    """A frame on a mask, and how well the model's shapes fit the mask in it."""

    frame: Frame
    cost: float  # the known pixels that the best exemplars get wrong, per shape pixel, plus a prior
    misfit: float  # those pixels, per pixel of the shape or background, whichever is smaller

    @property
    def is_unlike_the_model(self) -> bool:
        return self.misfit > _MAX_MISFIT


@dataclass(frozen=True, eq=False)
class Placer:
    """Searches for the frame in which a model's samples, its exemplars, best match a mask."""

    model: Model
    exemplars: Floats  # [n, height, width]; the mean shape alone also works, less well

    def placements(self, clamps: Labels) -> list[Placement]:
        """The frames that were tried, best first. Parts play no role.

        The frame is the known shape's bounding box, but a side may move outward into a hole.
        """
        found = self._search(clamps)
        if self.model.card.is_general:  # it has no class, so no shape is a misfit
            return [placement._replace(misfit=0) for placement in found]
        return found

    def _search(self, clamps: Labels) -> list[Placement]:
        rows, columns = _box_without_specks(clamps)
        if rows.start == rows.stop:
            raise ShapeBMError("none of the shape is left outside the freed pixels")
        known = columns.start, rows.start, columns.stop, rows.stop
        options = _side_positions(known, clamps)
        widest = options[0][-1], options[1][-1], options[2][-1], options[3][-1]
        search = _Search(self, clamps, known, self._padded(widest))
        # Two sides at a time, since all four at once would be tens of thousands of frames.
        best: list[float] = list(known)
        movable = [side for side in range(4) if len(options[side]) > 1]
        pairs = [movable] if len(movable) <= 2 else [[0, 2], [1, 3], [0, 2], [1, 3]]
        for pair in pairs:
            lefts, tops, rights, bottoms = (
                options[side] if side in pair else [best[side]] for side in range(4)
            )
            best = list(search.best_of(list(product(lefts, tops, rights, bottoms))))
        return sorted(search.tried.values(), key=lambda placement: placement.cost)

    def _padded(self, sides: Sides) -> Sides:
        """For a model trained on padded masks, widen a box to the grid's aspect ratio."""
        if not self.model.card.is_padded:
            return sides
        (left, top, right, bottom), (height, width) = sides, self.model.size
        scale = max((right - left) / width, (bottom - top) / height) / 2
        x, y = (left + right) / 2, (top + bottom) / 2
        return x - scale * width, y - scale * height, x + scale * width, y + scale * height


def poor_fit_notice(name: str, model: Model) -> str:
    return f"{name} does not look like what {model.card.name} has learned, so check its fill"


def likely_frames(placements: list[Placement], count: int) -> list[Frame]:
    """Pick `count` frames in proportion to their likelihood. Likely frames are repeated."""
    costs = np.array([placement.cost for placement in placements])
    shares = np.exp((costs[0] - costs) / _TEMPERATURE).cumsum()
    rows = np.searchsorted(shares, shares[-1] * (np.arange(count) + 0.5) / count)
    return [placements[row].frame for row in rows]


def _box_without_specks(clamps: Labels) -> Box:
    """The bounding box of the known shape without specks. Pieces that a hole joins count as one."""
    on = is_on(clamps)
    around = widen_box(bounding_box(on), 1, clamps.shape)
    pieces = scipy.ndimage.label(clamps[around] != 0, np.ones((3, 3)))[0] * on[around]
    areas = np.bincount(pieces.ravel(), minlength=2)
    areas[0] = 0
    kept = np.zeros(clamps.shape, bool)
    kept[around] = (areas > _SPECK * areas.max())[pieces]
    return bounding_box(kept)


def _side_positions(known: Sides, clamps: Labels) -> list[list[float]]:
    """The candidate positions of the left, top, right and bottom sides, from the inside out."""
    rows, columns = bounding_box(clamps == FREE)
    hole = (columns.start, rows.start, columns.stop, rows.stop) if rows.stop else known
    options = []
    for side, outward in enumerate((-1, -1, 1, 1)):
        axis = side % 2
        length = known[axis + 2] - known[axis]
        room = outward * (hole[side] - known[side])
        moves = {min(step * length, max(room, 0)) for step in (0, *_STEPS)}
        options.append([known[side] + outward * move for move in sorted(moves)])
    return options


class _Search:
    """Scores candidate boxes on a small copy of the mask's `region`, and keeps them in `tried`."""

    def __init__(self, placer: Placer, clamps: Labels, known: Sides, region: Sides) -> None:
        self.tried: dict[tuple[Sides, bool], Placement] = {}
        self._placer, self._known, self._origin = placer, known, region[:2]
        left, top, right, bottom = region
        self._scales = _WORKING_SIDE / (right - left), _WORKING_SIDE / (bottom - top)
        off, on = Frame(left, top, right - left, bottom - top).shares(clamps, (_WORKING_SIDE,) * 2)
        self._paint = np.stack([on, off])
        both = np.stack([placer.exemplars, placer.exemplars[:, :, ::-1]])
        self._exemplars = both.reshape(2, len(placer.exemplars), -1)

    def best_of(self, boxes: list[Sides]) -> Sides:
        """Score `boxes`, plain and mirrored, and return the one of lowest cost."""
        frames = [self._placer._padded(box) for box in boxes]
        misfits, area_ratios = self._misfits(frames)
        costs = []
        for row, (box, both) in enumerate(zip(boxes, misfits, strict=True)):
            left, top, right, bottom = map(float, frames[row])
            prior = self._prior_cost(box)
            costs.append(both.min() + prior)
            for mirrored, misfit in zip((False, True), both.tolist(), strict=True):
                frame = Frame(left, top, right - left, bottom - top, mirrored)
                self.tried[box, mirrored] = Placement(
                    frame, misfit + prior, misfit * float(area_ratios[row])
                )
        return boxes[int(np.argmin(costs))]

    def _misfits(self, frames: list[Sides]) -> tuple[Floats, Floats]:
        """Each frame's wrong pixels per shape pixel, plain and mirrored: [frames, 2].

        Also returns the shape's area over the smaller of its and the background's area: [frames].
        """
        height, width = self._placer.model.size
        resized = [
            self._weights(height, frame, 1) @ self._paint @ self._weights(width, frame, 0).T
            for frame in frames
        ]
        seen = np.stack(resized).reshape(len(frames), 2, -1)
        on, off = seen[:, 0], seen[:, 1]
        area = on.sum(axis=1).clip(min=1e-6)
        wrong = 1 + self._exemplars @ ((off - on) / area[:, None]).T  # [2, exemplars, frames]
        nearest = np.sort(wrong, axis=1)[:, :_NEIGHBOURS]
        return nearest.mean(axis=1).T, (area / off.sum(axis=1).clip(min=1)).clip(min=1)

    def _weights(self, cells: int, frame: Sides, axis: int) -> Floats:
        """The matrix that resizes the copy to `cells` across `frame`. Axis 0 is x, and 1 is y."""
        start, stop = (
            (frame[n] - self._origin[axis]) * self._scales[axis] for n in (axis, axis + 2)
        )
        return area_weights(cells, start, stop, _WORKING_SIDE)

    def _prior_cost(self, box: Sides) -> float:
        """The cost of a box's growth and aspect ratio.

        Without it, larger boxes would fit better.
        """
        known, card = self._known, self._placer.model.card
        width, height = box[2] - box[0], box[3] - box[1]
        growth = math.log(width * height / (known[2] - known[0]) / (known[3] - known[1]))
        stretch = 0 if card.is_padded else math.log(width / height / card.aspect_ratio)
        return _GROWTH_COST * growth + _ASPECT_COST * stretch**2
