"""Choosing, from many shapes, a few that are plausible and differ from each other.

A shape is plausible if it is whole, and near some of the model's own free samples. The model's
energy is a poorer guide, as it favours simple blobs.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_DEPTH = 1 / 8  # of the grid's side, beyond which the distance to an outline no longer counts
_NEIGHBOURS = 5
_MIN_SCALE = 1e-6

# Costs, against 1 for lying as far from the exemplars as they do from each other.
_STRAY_PIECE = 0.5
_STRAY_AREA = 20.0  # times its share of the shape
_HOLE = 0.25
_SHORT_OUTLINE = 2.5  # times the share that it lacks; such a shape has lost its limbs
_TWIN = 0.6  # for a copy of one that is chosen already
_TWIN_REACH = 0.5  # the distance over which that fades


class Shortlist:
    """Judges silhouettes, [n, height, width], against `exemplars`: the model's own samples."""

    def __init__(self, exemplars: Flags) -> None:
        self._exemplars = _signed_distances(exemplars)
        apart = np.sort(_squared_distances(self._exemplars, self._exemplars), axis=1)
        self._scale = max(float(np.median(apart[:, 1 : 1 + _NEIGHBOURS].mean(axis=1))), _MIN_SCALE)
        self._outline = max(float(np.median(_outline_lengths(exemplars))), 1)
        self._usual_pieces = np.median([_count_pieces(shape)[:2] for shape in exemplars], axis=0)

    def costs(self, shapes: Flags) -> Floats:
        """How implausible each shape is. A usual one has about 1."""
        apart = np.sort(_squared_distances(_signed_distances(shapes), self._exemplars), axis=1)
        pieces, holes, stray_share = np.transpose([_count_pieces(shape) for shape in shapes])
        usual_pieces, usual_holes = self._usual_pieces
        costs = (
            apart[:, :_NEIGHBOURS].mean(axis=1) / self._scale
            + _STRAY_PIECE * (pieces - usual_pieces).clip(min=0)
            + _STRAY_AREA * stray_share * (usual_pieces == 1)
            + _HOLE * (holes - usual_holes).clip(min=0)
            + _SHORT_OUTLINE * (1 - _outline_lengths(shapes) / self._outline).clip(min=0)
        )
        return np.asarray(costs, np.float32)

    def distances(self, shapes: Flags, others: Flags) -> Floats:
        """How far each shape is from each of `others`, in the units of `costs`."""
        return (
            _squared_distances(_signed_distances(shapes), _signed_distances(others)) / self._scale
        )

    def choose(self, shapes: Flags, costs: Floats, count: int, beside: Flags) -> list[int]:
        """The rows of the `count` best shapes that are unlike each other, and those `beside`."""
        features = _signed_distances(np.concatenate([shapes, beside]))
        apart = _squared_distances(features, features)[: len(shapes)]
        # Under a tight drawing all are alike, and small differences are all that there is to offer.
        scale = min(self._scale, max(float(np.median(apart)), _MIN_SCALE))
        likeness = np.exp(-apart / (_TWIN_REACH * scale))
        chosen, taken = [], list(range(len(shapes), len(features)))
        costs = costs.copy()
        for _ in range(count):
            best = int(np.argmin(costs + _TWIN * likeness[:, taken].max(axis=1, initial=0)))
            chosen.append(best)
            taken.append(best)
            costs[best] = np.inf
        return chosen


def _signed_distances(shapes: Flags) -> Floats:
    """Each pixel's distance to the outline, by which a leg that has moved is still near."""
    limit, distance = _DEPTH * max(shapes.shape[1:]), scipy.ndimage.distance_transform_edt
    rows = np.empty((len(shapes), shapes.shape[1] * shapes.shape[2]), np.float32)
    for row, shape in zip(rows, shapes, strict=True):
        is_plain = shape.all() or not shape.any()
        signed = limit * (2.0 * shape - 1) if is_plain else distance(shape) - distance(~shape)
        row[:] = signed.clip(-limit, limit).ravel()
    return rows


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.asarray((squares - 2 * rows @ others.T).clip(min=0))


def _outline_lengths(shapes: Flags) -> Floats:
    padded = np.pad(shapes, ((0, 0), (1, 1), (1, 1)))
    return np.asarray(
        sum(np.diff(padded, axis=axis).sum(axis=(1, 2)) for axis in (1, 2)), np.float32
    )


def _count_pieces(shape: Flags) -> tuple[int, int, float]:
    """The numbers of pieces and of holes, and the share of the shape outside its largest piece."""
    pieces, count = scipy.ndimage.label(shape, np.ones((3, 3)))
    grounds = scipy.ndimage.label(np.pad(~shape, 1, constant_values=True))[1]
    areas = np.bincount(pieces.ravel(), minlength=2)[1:]
    return int(count), int(grounds) - 1, 1 - float(areas.max() / max(areas.sum(), 1))
