"""Finding the masks that are least like a model, and where."""

from itertools import product
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Floats, Labels
from shapebm.completion.frame import Box
from shapebm.completion.holes import batches, burned_in_chains
from shapebm.repair.mending import Mender
from shapebm.resampling import bounding_box, fit_to_size, framed

_WINDOWS = 4  # along each side; each is a third of it, so they overlap
_CHAINS, _BURN_IN, _SWEEPS = 4, 15, 20
_CALIBRATING_SHAPES = 64
_LEAST_SPREAD = 0.002  # of the grid's area, where samples never surprise the model
_EXCESS_WEIGHT = 0.5  # masks lose parts more often than they gain them
_OVERREACH = 0.3  # of the shape, since what is missing may have lain outside its box


class Suspicion(NamedTuple):
    score: float  # in standard deviations; higher is less like the model
    region: Box  # of the mask


class Auditor:
    """Frees each of some windows in turn, and sees where the model is sure that the mask is wrong.

    Legs vary more than backs do, so each window is judged against the model's own samples.
    """

    def __init__(self, mender: Mender) -> None:
        self._model, self._backend = mender.model, mender.backend
        self._windows = list(product(_spans(mender.model.size[0]), _spans(mender.model.size[1])))
        pool = mender.placer.exemplars
        samples = pool[:: max(len(pool) // _CALIBRATING_SHAPES, 1)] > 0.5
        usual = self._surprises(samples.astype(np.uint8))
        self._mean, self._spread = usual.mean(axis=0), np.hypot(usual.std(axis=0), _LEAST_SPREAD)

    def suspicion(self, mask: Labels) -> Suspicion:
        """The mask may face either way."""
        model = self._model
        shape = fit_to_size(np.sign(mask), model.size, model.card.is_padded)
        deviations = (
            self._surprises(np.stack([shape, shape[:, ::-1]])) - self._mean
        ) / self._spread
        scores = np.maximum(deviations[..., 0], _EXCESS_WEIGHT * deviations[..., 1])
        way = int(scores.max(axis=1).argmin())
        window = self._windows[int(scores[way].argmax())]
        return Suspicion(float(scores[way].max()), self._on_mask(mask, window, mirrored=bool(way)))

    def _surprises(self, shapes: Labels) -> Floats:
        """[n, windows, 2]: how much is confidently missing, and how much is confidently extra."""
        free = np.zeros((len(self._windows), *shapes.shape[1:]), bool)
        for plane, window in zip(free, self._windows, strict=True):
            plane[window] = True
        cases, holes = shapes.repeat(len(free), axis=0), np.tile(free, (len(shapes), 1, 1))
        gaps = np.empty(cases.shape, np.float32)
        rng = np.random.default_rng(0)  # so that a mask's score does not depend on the others
        for batch in batches(len(cases), self._backend, _CHAINS):
            sampler = burned_in_chains(
                self._backend,
                self._model.mean_shape,
                cases[batch],
                holes[batch],
                _CHAINS,
                rng,
                _BURN_IN,
            )
            means = sampler.run(_SWEEPS)[:, 1].reshape(-1, _CHAINS, *shapes.shape[1:]).mean(axis=1)
            gaps[batch] = means - cases[batch]
        sides = [
            (gaps.clip(min=0) ** 4).mean(axis=(1, 2)),
            (gaps.clip(max=0) ** 4).mean(axis=(1, 2)),
        ]
        return np.stack(sides, axis=1).reshape(len(shapes), -1, 2)

    def _on_mask(self, mask: Labels, window: Box, mirrored: bool) -> Box:
        model, box = self._model, bounding_box(mask)
        seen = framed(mask, model.size, model.card.is_padded).shape
        box = (slice(0, seen[0]), slice(0, seen[1])) if mask.shape == model.size else box
        spans = []
        for axis, span in enumerate(window):
            cells, middle = model.size[axis], (box[axis].start + box[axis].stop) / 2
            start = span.start / cells if span.start else -_OVERREACH
            stop = span.stop / cells if span.stop < cells else 1 + _OVERREACH
            ends = (1 - stop, 1 - start) if mirrored and axis else (start, stop)
            start, stop = (round(middle + (end - 0.5) * seen[axis]) for end in ends)
            spans.append(slice(max(start, 0), min(stop, mask.shape[axis])))
        return spans[0], spans[1]


def _spans(side: int) -> list[slice]:
    length = max(round(side / 3), 1)
    starts = np.unique(np.linspace(0, side - length, _WINDOWS).round().astype(int)).tolist()
    return [slice(start, start + length) for start in starts]
