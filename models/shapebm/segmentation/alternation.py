"""Finding an object by turns: its colours from the last guess, its shape from those, and so on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, likeliest, sigmoid
from shapebm.canvas.frame import Frame, frame_for
from shapebm.canvas.upsampler import Upsampler
from shapebm.model import Model
from shapebm.resampling import span_of
from shapebm.sampling.annealing import restart_state
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.outline_network import SIDE, outline_inputs

BOX_SLACK = 0.06
"""The share of a box by which the object may pass each of its sides."""

USUAL_SHAPE_WEIGHT = 0.5

_SURE = 4.0  # logits: the limit of what one source may say of a pixel
_COLOUR_FIELD, _GUESS_FIELD, _PAINT_FIELD = 0.6, 0.35, 12.0
_CHAINS, _SWEEPS = 6, 10
_TAUGHT, _LEAST_TAUGHT = 4.0, 0.3  # a painted pixel's extra count; all paint's least share of it
_STROKE_REACH = 20.0  # pixels of the crop, over which a stroke's nearness falls to 1/e
_MAX_STROKES = 0.1  # of the crop; more paint is a mask under repair, and no stroke
_LEAST_FIELD = 0.2  # of the photo's field on the machine, when all the weight is on the shape
WHOLE_CROP = (slice(0, SIDE), slice(0, SIDE))


class Hints(NamedTuple):
    """What the user has said of a crop. Planes hold the share of each of its pixels."""

    box: Frame  # in the crop's pixels
    on: Floats
    off: Floats
    hidden: Floats  # where something covers the object, so that the photo says nothing of it
    taken: Floats  # where another object shows, so that this one does not


class Guess(NamedTuple):
    """Where the object is thought to be."""

    logits: Floats  # for each pixel of the crop
    box: Frame  # in the crop's pixels, and mirrored if it faces the other way than the model
    planes: Floats | None = None  # the machine's mean: [labels, height, width]
    score: float = 0  # the log of the machine's unnormalised probability, with its field


class Alternation:
    """The turns of one crop under one set of hints. Without a `model`, the photo alone decides.

    shape_weight: from 0, for no say of the machine, to 1, for its shape as it is.
    """

    def __init__(
        self,
        crop: Crop,
        hints: Hints,
        model: Model | None,
        backend: Backend | None,
        rng: np.random.Generator,
        shape_weight: float = USUAL_SHAPE_WEIGHT,
    ) -> None:
        self.crop, self.hints, self.model = crop, hints, model if shape_weight else None
        self._backend, self._rng, self._weight = backend, rng, shape_weight
        self._sampler = backend.make(_CHAINS, rng) if backend and self.model else None
        box = hints.box
        self._slack = BOX_SLACK * np.array([box.width, box.height])
        self._in_box = _covered(box.corners)
        self._beyond = (1 - _covered(box.corners + np.outer([-1, 1], self._slack))) * (
            hints.on == 0
        )
        self._excluded = np.maximum(self._beyond, hints.taken * (hints.on == 0))
        self._off = np.maximum(hints.off, self._excluded)
        self._excess = max(shape_weight / USUAL_SHAPE_WEIGHT - 1, 0)

    def first_guess(self, mirrored: bool) -> Guess:
        """The model's mean shape in the box, or else the middle of the box."""
        box = replace(self.hints.box, mirrored=mirrored)
        if self.model:
            mean = Upsampler(1 - self.model.mean_shape[:1], self.frame_of(box))
            return Guess(_logits(mean.probability(WHOLE_CROP)), box)
        rows, columns = box.grid_positions((2, 2), WHOLE_CROP)
        return Guess(2 - 3 * np.add.outer((rows - 1) ** 2, (columns - 1) ** 2), box)

    def advance(self, guess: Guess, network: Callable[[Floats], Floats]) -> Guess:
        inputs, shape, guess = self.inputs_after(guess)
        logits = network(inputs)
        if self.model and self._excess:
            logits += self._excess * (shape - logits)
        return self.concluded(guess, logits)

    def colour_ratio(self, guess: Guess) -> Floats:
        """The log of how much likelier each pixel's colour is on the object than on the ground."""
        inside = sigmoid(guess.logits).clip(self.hints.on, 1 - self._off)
        on, off = (
            self._likelihood(inside, self.hints.on),
            self._likelihood(1 - inside, self.hints.off),
        )
        return np.asarray((on - off).clip(-_SURE, _SURE) * (1 - self.hints.hidden))

    def _near_strokes(self, inside: Floats) -> tuple[Floats, Floats]:
        """How near each pixel is to a stroke, and how like it in colour. Off counts negatively."""
        nearness, likeness = np.zeros((2, SIDE, SIDE), np.float32)
        for painted, other_side, sign in (
            (self.hints.on, 1 - inside, 1),
            (self.hints.off, inside, -1),
        ):
            if 0 < painted.mean() < _MAX_STROKES:
                near = np.exp(scipy.ndimage.distance_transform_edt(painted == 0) / -_STROKE_REACH)
                ratio = self.crop.log_likelihood(painted) - self.crop.log_likelihood(other_side)
                nearness += sign * near
                likeness += sign * near * ratio.clip(-2, _SURE)
        return nearness, likeness

    def _likelihood(self, guessed: Floats, painted: Floats) -> Floats:
        extra = max(_TAUGHT, _LEAST_TAUGHT * guessed.sum() / max(painted.sum(), 30))
        return self.crop.log_likelihood((guessed + extra * painted) * (1 - self.hints.hidden))

    def inputs_after(self, guess: Guess) -> tuple[Floats, Floats, Guess]:
        """The network's inputs, the machine's logits, and `guess` with the machine's answer."""
        hints, ratio = self.hints, self.colour_ratio(guess)
        before, shape, trust = sigmoid(guess.logits), np.zeros_like(ratio), 0.0
        if self.model:
            field = _COLOUR_FIELD * ratio + _GUESS_FIELD * guess.logits.clip(-_SURE, _SURE)
            field *= (1 - hints.hidden) * (1 - hints.taken)
            field *= 1 - (1 - _LEAST_FIELD) * self._excess
            field += _PAINT_FIELD * (hints.on - hints.off)
            guess = self.sampled(guess, field - _SURE * self._beyond)
            assert guess.planes is not None
            drawn = Upsampler(guess.planes[1:], self.frame_of(guess.box))
            shape = _logits(drawn.probability(WHOLE_CROP))
            trust = min(self._weight / USUAL_SHAPE_WEIGHT, 1)
        inputs = self._inputs(before, ratio, trust * shape, trust, self._in_box, self._excluded)
        return inputs, shape, guess

    def correction_inputs(self, inside: Floats) -> Floats:
        """The network's inputs for a mask that a stroke corrects. No box confines that."""
        ratio = self.colour_ratio(Guess(6 * inside - 3, self.hints.box))
        nothing = np.zeros_like(ratio)
        return self._inputs(inside, ratio, nothing, 0, nothing, self.hints.taken)

    def _inputs(
        self,
        inside: Floats,
        colour_ratio: Floats,
        shape: Floats,
        trust: float,
        in_box: Floats,
        excluded: Floats,
    ) -> Floats:
        """inside: the last guess. shape, trust: the machine's logits, and their weight."""
        hints = self.hints
        nearness, likeness = self._near_strokes(inside)
        colours, paint = self.crop.colours * (1 - hints.hidden), hints.on - hints.off
        fine = [*colours, colour_ratio / 2, shape / 2, 2 * paint, 2 * inside - 1, likeness]
        coarse = [in_box, excluded, hints.hidden, hints.on + hints.off, 2 * nearness]
        coarse.append(np.full_like(inside, trust))
        return outline_inputs(np.array(fine), np.array(coarse))

    def sampled(self, guess: Guess, field: Floats) -> Guess:
        """`guess` with the machine's answer to a `field` on the crop, or to one for each part."""
        model, sampler, backend = self.model, self._sampler, self._backend
        assert model
        assert sampler
        assert backend
        down, across = self.frame_of(guess.box).weights(model.size, (SIDE, SIDE))
        logits = np.zeros(model.mean_shape.shape, np.float32)
        logits[1:] = down @ field @ across.T
        start = model.mean_shape if guess.planes is None else guess.planes
        start = (start + 1e-3) * np.exp(logits.clip(-_SURE, _SURE))
        sampler.set_state(restart_state(sampler, start, Evidence(), self._rng))
        sampler.set_evidence(Evidence(LayerEvidence(field=logits[None])))
        sampler.run(_SWEEPS)
        each = sampler.run(_SWEEPS)
        shapes = likeliest(each)
        gains = np.take_along_axis(logits[None], shapes[:, None], axis=1).sum(axis=(1, 2, 3))
        score = float((gains - backend.machine.free_energy(shapes)).mean())
        return guess._replace(planes=each.mean(axis=0), score=score)

    def concluded(self, guess: Guess, logits: Floats) -> Guess:
        """`guess` with new logits, which obey the hints, and with its box drawn to them."""
        least, most = (2 * _SURE * (2 * each - 1) for each in (self.hints.on, 1 - self._off))
        logits = logits.clip(least, most)
        inside = (logits > 0) | (self.hints.hidden * self._in_box > 0.5)
        rows, columns = (span_of(inside.sum(axis=axis) > 1) for axis in (1, 0))
        if not (rows.stop and columns.stop):
            return guess._replace(logits=logits)
        found = np.array([(columns.start, rows.start), (columns.stop, rows.stop)])
        corners = self.hints.box.corners
        (left, top), end = found.clip(corners - self._slack, corners + self._slack).tolist()
        box = Frame(left, top, max(end[0] - left, 1), max(end[1] - top, 1), guess.box.mirrored)
        return guess._replace(logits=logits, box=box)

    def frame_on_canvas(self, guess: Guess, model: Model | None) -> Frame:
        """Where the grid of `model` lies."""
        box = self.crop.outer(guess.box)
        return frame_for(model, box) if model else box

    def frame_of(self, box: Frame) -> Frame:
        """Where in the crop the model's grid lies, for an object that has `box`."""
        return self.crop.inner(frame_for(self.model, self.crop.outer(box))) if self.model else box


def _covered(corners: np.ndarray) -> Floats:
    across, down = (
        np.abs(np.arange(0.5, SIDE) - ends.mean()) < np.ptp(ends) / 2 for ends in corners.T
    )
    return np.outer(down, across).astype(np.float32)


def _logits(probabilities: Floats) -> Floats:
    limited = probabilities.clip(0.02, 0.98)
    return np.asarray(np.log(limited / (1 - limited)), np.float32)
