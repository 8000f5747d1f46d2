"""Choosing, from many shapes, a few that are plausible and differ from each other.

A shape is plausible if it is in one piece, and is close to some of the model's unconditional
samples, the exemplars. The model's energy would be a worse measure, as it favours simple blobs.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats

_DISTANCE_LIMIT = 1 / 8  # signed distances are clipped at this fraction of the grid's longer side
_NEIGHBOURS = 5
_MIN_SCALE = 1e-6

# Costs. A cost of 1 is the typical distance from an exemplar to its nearest neighbours.
_STRAY_PIECE = 0.5
_STRAY_AREA = 20.0  # times the fraction of the area outside the largest piece
_HOLE = 0.25
_SHORT_OUTLINE = 2.5  # times the fraction of the usual length that is missing, as limbs are lost
_DUPLICATE = 0.6  # for an exact copy of a shape that is already chosen
_DUPLICATE_DISTANCE = 0.5  # the distance over which that cost decays


class Shortlist:
    """Scores silhouettes, [n, height, width], against `exemplars`: the model's own samples."""

    def __init__(self, exemplars: Flags) -> None:
        self._exemplars = _signed_distances(exemplars)
        distances = np.sort(_squared_distances(self._exemplars, self._exemplars), axis=1)
        to_neighbours = distances[:, 1 : 1 + _NEIGHBOURS].mean(axis=1)  # column 0 is to itself
        self._scale = max(float(np.median(to_neighbours)), _MIN_SCALE)
        self._outline = max(float(np.median(_outline_lengths(exemplars))), 1)
        self._usual_pieces = np.median([_count_pieces(shape)[:2] for shape in exemplars], axis=0)

    def costs(self, shapes: Flags) -> Floats:
        """How implausible each shape is: [n]. A typical shape costs about 1."""
        distances = np.sort(_squared_distances(_signed_distances(shapes), self._exemplars), axis=1)
        pieces, holes, stray_share = np.transpose([_count_pieces(shape) for shape in shapes])
        usual_pieces, usual_holes = self._usual_pieces
        stray_area_cost = _STRAY_AREA if usual_pieces == 1 else 0.0
        costs = (
            distances[:, :_NEIGHBOURS].mean(axis=1) / self._scale
            + _STRAY_PIECE * (pieces - usual_pieces).clip(min=0)
            + stray_area_cost * stray_share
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
        """The indices of `count` low-cost shapes that differ from each other and from `beside`."""
        features = _signed_distances(np.concatenate([shapes, beside]))
        distances = _squared_distances(features, features)[: len(shapes)]
        # Strong evidence makes all the shapes similar. Small differences must then count for more.
        scale = min(self._scale, max(float(np.median(distances)), _MIN_SCALE))
        similarity = np.exp(-distances / (_DUPLICATE_DISTANCE * scale))
        chosen, taken = [], list(range(len(shapes), len(features)))
        costs = costs.copy()
        for _ in range(count):
            best = int(np.argmin(costs + _DUPLICATE * similarity[:, taken].max(axis=1, initial=0)))
            chosen.append(best)
            taken.append(best)
            costs[best] = np.inf
        return chosen


def _signed_distances(shapes: Flags) -> Floats:
    """Each shape's clipped signed distance map, flattened: [n, height * width].

    In this form, unlike in pixels, shapes whose legs are slightly apart are still close.
    """
    limit, distance = _DISTANCE_LIMIT * max(shapes.shape[1:]), scipy.ndimage.distance_transform_edt
    rows = np.empty((len(shapes), shapes.shape[1] * shapes.shape[2]), np.float32)
    for row, shape in zip(rows, shapes, strict=True):
        if shape.all() or not shape.any():  # there is no outline
            signed = limit * (2.0 * shape - 1)
        else:
            signed = distance(shape) - distance(~shape)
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
    _, backgrounds = scipy.ndimage.label(np.pad(~shape, 1, constant_values=True))
    areas = np.bincount(pieces.ravel(), minlength=2)[1:]
    return int(count), int(backgrounds) - 1, 1 - float(areas.max() / max(areas.sum(), 1))
