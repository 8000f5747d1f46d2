"""Segmenting an object by alternating between its colours and its shape.

Each turn estimates colours from the last guess, samples the machine under those colours, and lets
the outline network combine both into the next guess.
"""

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
"""How far the object may extend beyond each side of its box, as a fraction of the box."""

USUAL_SHAPE_WEIGHT = 0.5

_MAX_LOGIT = 4.0  # the limit on any one source of evidence for a pixel
# The weights of the colours, the last guess and the strokes in the field on the machine.
_COLOUR_FIELD, _GUESS_FIELD, _PAINT_FIELD = 0.6, 0.35, 12.0
_CHAINS, _SWEEPS = 6, 10
_STROKE_WEIGHT = 4.0  # the extra weight of a painted pixel in a colour histogram
_MIN_STROKE_SHARE = 0.3  # the least weight of all strokes, as a fraction of the guess's weight
_STROKE_REACH = 20.0  # pixels of the crop, over which a stroke's nearness falls to 1/e
_MAX_STROKES = 0.1  # of the crop; a larger painted area is a mask under repair, not strokes
_LEAST_FIELD = 0.2  # the factor on the photo's field when `shape_weight` is 1
WHOLE_CROP = (slice(0, SIDE), slice(0, SIDE))


class Hints(NamedTuple):
    """The user's input for a crop. Each plane holds coverage from 0 to 1: [SIDE, SIDE]."""

    box: Frame  # in the crop's pixels
    on: Floats
    off: Floats
    hidden: Floats  # where something covers the object, so that the photo gives no evidence
    taken: Floats  # where another object is visible, so that this one is not


class Guess(NamedTuple):
    """The present estimate of where the object is."""

    logits: Floats  # for each pixel of the crop
    box: Frame  # in the crop's pixels; mirrored if the object faces opposite to the model's shapes
    planes: Floats | None = None  # the machine's mean: [labels, height, width]
    score: float = 0  # the log of the machine's unnormalised probability, with its field


class Alternation:
    """The steps of segmenting one crop with one set of hints.

    Without a `model`, only the photo is used.

    shape_weight: from 0, which ignores the machine, to 1, which takes its shape unchanged.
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
        self.crop, self.hints = crop, hints
        self.model = model if shape_weight else None
        self._backend, self._rng, self._weight = backend, rng, shape_weight
        self._sampler = backend.make(_CHAINS, rng) if backend and self.model else None
        box = hints.box
        self._slack = BOX_SLACK * np.array([box.width, box.height])
        self._in_box = _box_plane(box.corners)
        in_widened_box = _box_plane(box.corners + np.outer([-1, 1], self._slack))
        self._beyond = (1 - in_widened_box) * (hints.on == 0)
        self._excluded = np.maximum(self._beyond, hints.taken * (hints.on == 0))
        self._off = np.maximum(hints.off, self._excluded)
        # From 0 at the usual weight to 1 at the full weight: how far the machine overrides the
        # photo.
        self._override = max(shape_weight / USUAL_SHAPE_WEIGHT - 1, 0)

    def first_guess(self, mirrored: bool) -> Guess:
        """The model's mean shape in the box; without a model, an ellipse in the box."""
        box = replace(self.hints.box, mirrored=mirrored)
        if self.model:
            mean = Upsampler(1 - self.model.mean_shape[:1], self.frame_of(box))
            return Guess(_logits(mean.probability(WHOLE_CROP)), box)
        rows, columns = box.grid_positions((2, 2), WHOLE_CROP)
        return Guess(2 - 3 * np.add.outer((rows - 1) ** 2, (columns - 1) ** 2), box)

    def advance(self, guess: Guess, network: Callable[[Floats], Floats]) -> Guess:
        """Run one turn, and return the next guess."""
        inputs, shape, guess = self.next_turn_inputs(guess)
        logits = network(inputs)
        if self.model and self._override:
            logits += self._override * (shape - logits)
        return self.concluded(guess, logits)

    def colour_ratio(self, guess: Guess) -> Floats:
        """The log-likelihood ratio of each pixel's colour, for object against background."""
        inside = sigmoid(guess.logits).clip(self.hints.on, 1 - self._off)
        on = self._likelihood(inside, self.hints.on)
        off = self._likelihood(1 - inside, self.hints.off)
        return np.asarray((on - off).clip(-_MAX_LOGIT, _MAX_LOGIT) * (1 - self.hints.hidden))

    def _near_strokes(self, inside: Floats) -> tuple[Floats, Floats]:
        """Each pixel's nearness to strokes, and its likeness to them in colour.

        Strokes on the background count negatively.
        """
        nearness, likeness = np.zeros((2, SIDE, SIDE), np.float32)
        for painted, other_side, sign in (
            (self.hints.on, 1 - inside, 1),
            (self.hints.off, inside, -1),
        ):
            if 0 < painted.mean() < _MAX_STROKES:
                near = np.exp(scipy.ndimage.distance_transform_edt(painted == 0) / -_STROKE_REACH)
                ratio = self.crop.log_likelihood(painted) - self.crop.log_likelihood(other_side)
                nearness += sign * near
                likeness += sign * near * ratio.clip(-2, _MAX_LOGIT)
        return nearness, likeness

    def _likelihood(self, guessed: Floats, painted: Floats) -> Floats:
        """The log likelihood of each pixel's colour, for a guessed region and strokes in it."""
        extra = max(_STROKE_WEIGHT, _MIN_STROKE_SHARE * guessed.sum() / max(painted.sum(), 30))
        return self.crop.log_likelihood((guessed + extra * painted) * (1 - self.hints.hidden))

    def next_turn_inputs(self, guess: Guess) -> tuple[Floats, Floats, Guess]:
        """The network's inputs, the machine's logits, and `guess` with the machine's shape."""
        hints, ratio = self.hints, self.colour_ratio(guess)
        before = sigmoid(guess.logits)
        shape, trust = np.zeros_like(ratio), 0.0
        if self.model:
            field = _COLOUR_FIELD * ratio + _GUESS_FIELD * guess.logits.clip(
                -_MAX_LOGIT, _MAX_LOGIT
            )
            field *= (1 - hints.hidden) * (1 - hints.taken)
            field *= 1 - (1 - _LEAST_FIELD) * self._override
            field += _PAINT_FIELD * (hints.on - hints.off)
            guess = self.sampled(guess, field - _MAX_LOGIT * self._beyond)
            assert guess.planes is not None
            drawn = Upsampler(guess.planes[1:], self.frame_of(guess.box))
            shape = _logits(drawn.probability(WHOLE_CROP))
            trust = min(self._weight / USUAL_SHAPE_WEIGHT, 1)
        inputs = self._inputs(before, ratio, trust * shape, trust, self._in_box, self._excluded)
        return inputs, shape, guess

    def correction_inputs(self, inside: Floats) -> Floats:
        """The network's inputs for correcting the mask `inside` with a stroke, with no box."""
        ratio = self.colour_ratio(Guess(6 * inside - 3, self.hints.box))
        zeros = np.zeros_like(ratio)
        return self._inputs(
            inside, ratio, shape=zeros, trust=0, in_box=zeros, excluded=self.hints.taken
        )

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
        """Sample the machine under `field`, and return `guess` with the new `planes` and `score`.

        field: logits on the crop, [SIDE, SIDE], or [parts, SIDE, SIDE].
        """
        model, sampler, backend = self.model, self._sampler, self._backend
        assert model
        assert sampler
        assert backend
        down, across = self.frame_of(guess.box).weights(model.size, (SIDE, SIDE))
        logits = np.zeros(model.mean_shape.shape, np.float32)
        logits[1:] = down @ field @ across.T
        start = model.mean_shape if guess.planes is None else guess.planes
        start = (start + 1e-3) * np.exp(logits.clip(-_MAX_LOGIT, _MAX_LOGIT))
        sampler.set_state(restart_state(sampler, start, Evidence(), self._rng))
        sampler.set_evidence(Evidence(LayerEvidence(field=logits[None])))
        sampler.run(_SWEEPS)  # burn-in
        probabilities = sampler.run(_SWEEPS)
        shapes = likeliest(probabilities)
        gains = np.take_along_axis(logits[None], shapes[:, None], axis=1).sum(axis=(1, 2, 3))
        score = float((gains - backend.machine.free_energy(shapes)).mean())
        return guess._replace(planes=probabilities.mean(axis=0), score=score)

    def concluded(self, guess: Guess, logits: Floats) -> Guess:
        """`guess` with new `logits`, clipped to obey the hints, and its box fitted to them."""
        least, most = (2 * _MAX_LOGIT * (2 * each - 1) for each in (self.hints.on, 1 - self._off))
        logits = logits.clip(least, most)
        inside = (logits > 0) | (self.hints.hidden * self._in_box > 0.5)
        rows, columns = (span_of(inside.sum(axis=axis) > 1) for axis in (1, 0))
        if not (rows.stop and columns.stop):
            return guess._replace(logits=logits)
        found = np.array([(columns.start, rows.start), (columns.stop, rows.stop)])
        corners = self.hints.box.corners
        (left, top), (right, bottom) = found.clip(
            corners - self._slack, corners + self._slack
        ).tolist()
        box = Frame(left, top, max(right - left, 1), max(bottom - top, 1), guess.box.mirrored)
        return guess._replace(logits=logits, box=box)

    def frame_on_canvas(self, guess: Guess, model: Model | None) -> Frame:
        """Where the grid of `model` lies on the canvas; without a model, the object's box."""
        box = self.crop.outer(guess.box)
        return frame_for(model, box) if model else box

    def frame_of(self, box: Frame) -> Frame:
        """Where in the crop the model's grid lies, for an object that has `box`."""
        return self.crop.inner(frame_for(self.model, self.crop.outer(box))) if self.model else box


def _box_plane(corners: np.ndarray) -> Floats:
    """A plane of the crop that is 1 inside the box with these `corners`, and 0 outside."""
    across, down = (
        np.abs(np.arange(0.5, SIDE) - ends.mean()) < np.ptp(ends) / 2 for ends in corners.T
    )
    return np.outer(down, across).astype(np.float32)


def _logits(probabilities: Floats) -> Floats:
    limited = probabilities.clip(0.02, 0.98)
    return np.asarray(np.log(limited / (1 - limited)), np.float32)
