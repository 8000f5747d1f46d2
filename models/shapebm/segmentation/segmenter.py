"""Cutting the visible part of an object out of a photo."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Flags, Floats, Labels, sigmoid
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame, is_on, labels_to_paint
from shapebm.canvas.upsampler import Upsampler
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.resampling import bounding_box
from shapebm.sampling.backends.base import Backend
from shapebm.segmentation.alternation import (
    BOX_SLACK,
    USUAL_SHAPE_WEIGHT,
    WHOLE_CROP,
    Alternation,
    Guess,
    Hints,
)
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.outline_network import OutlineNetwork

Proposer = Callable[[Crop, Hints], Floats]
"""A stronger source of logits, for masks that may be meant, with its choice first: [n, *crop]."""

_TRIAL_TURNS, _TURNS = 2, 1  # facing each way, and then facing the better one
_LEAST_FIT = 0.8  # the overlap of the machine's shape with what the photo alone gives
_MAX_AREA_GAP = 0.27  # of the frame, between the machine's shape and its mean shape
_PROPOSAL_WEIGHT, _PROPOSAL_BIAS = 4.0, 2.0  # SAM tends to stop just inside the outline
_CHOICE_LEAD = 0.1  # of IoU
_SPECK, _PINHOLE = 0.02, 0.002  # of the mask's area
_CRUMB = 0.004  # of that area, for what comes off a mask at its full size
_LEAST_TELLING = 0.62  # the share of known pixels that their colours put on the right side
_PART_TURNS, _PART_COLOURS, _PART_BLUR = 3, 0.7, 1.5


class Request(NamedTuple):
    """What is known of an object in a photo. Arrays have the size of the canvas."""

    photo: Image.Image  # in RGB, with the canvas's proportions
    clamps: Labels
    box: Frame | None = None  # None for a repair, where the clamps hold most of the object
    hidden: Flags | None = None
    shape_weight: float = USUAL_SHAPE_WEIGHT
    faces_one_way: bool | None = None  # whether it is mirrored, if the user has said so
    proposer: Proposer | None = None
    taken: Flags | None = None  # the pixels of other objects, which this one keeps out of


class Cutout(NamedTuple):
    """What a photo shows of an object."""

    region: Box  # of the canvas, beyond which there is none of it
    labels: Labels  # of the region: 0, and 1 or the number of a part
    frame: Frame  # where the model's grid lies
    fits: bool  # whether the model had a say

    def as_paint(self, canvas: tuple[int, ...], hidden: Flags | None, parts: int) -> Labels:
        """Clamps that hold each pixel as the photo has it, and leave the `hidden` ones free."""
        paint = np.zeros(canvas, np.uint8)
        paint[self.region] = labels_to_paint(
            self.labels if parts > 1 else np.sign(self.labels), parts
        )
        if hidden is not None:
            np.copyto(paint[self.region], FREE, where=hidden[self.region])
        return paint

    def clamps_with(self, clamps: Labels, hidden: Flags | None, parts: int) -> Labels:
        return paint_over(self.as_paint(clamps.shape, hidden, parts), clamps)


def paint_over(found: Labels, clamps: Labels) -> Labels:
    """`clamps`, and `found` where they are free. Paint that names no part takes the one found."""
    return np.where((clamps == FREE) | ((clamps == ON) & is_on(found)), found, clamps)


class Segmenter:
    """Finds objects with one model, or with none. It serves one thread at a time."""

    def __init__(self, model: Model | None, backend: Backend | None) -> None:
        self.model, self._backend, self.network = model, backend, OutlineNetwork()
        # A model of no class suits every object, and has no shape to offer for one.
        self._is_general = model is not None and model.card.is_general
        self._last: tuple[Image.Image, object, Crop] | None = None

    def cut(self, request: Request, rng: np.random.Generator) -> Cutout:
        """Find the object."""
        box = (
            _with_paint(request.box, request.clamps) if request.box else self._box_of(request, rng)
        )
        turns, guess = self._start(request, box, rng)
        for _ in range(_TURNS):
            guess = turns.advance(guess, self.network)
        if request.proposer:
            guess = _with_proposal(turns, guess, request.proposer(turns.crop, turns.hints))
        crop = turns.crop
        inside = crop.enlarged(_tidied(guess.logits, turns.hints), follows_edges=True)
        labels = _obeying(inside, request, crop.region).view(np.uint8)
        if turns.model and len(turns.model.parts) > 1:
            labels = labels * crop.enlarged_labels(_part_scores(turns, guess, request.clamps))
        fits = turns.model is not None or not request.shape_weight or self._is_general
        return Cutout(crop.region, labels, turns.frame_on_canvas(guess, self.model), fits)

    def is_telling(self, request: Request) -> bool:
        """Whether the photo's colours tell the clamped object from its ground at all."""
        turns = self._turns(request, _around(request.clamps != OFF), None, False)
        on, off = turns.hints.on > 0.5, turns.hints.off > 0.5
        if not (on.any() and off.any()):
            return True
        ratio = turns.colour_ratio(turns.first_guess(False))
        return bool((ratio[on] > 0.1).mean() + (ratio[off] < -0.1).mean() > 2 * _LEAST_TELLING)

    def _start(
        self, request: Request, box: Frame, rng: np.random.Generator
    ) -> tuple[Alternation, Guess]:
        """Try the photo alone, and the model facing each way."""

        def tried(turns: Alternation, mirrored: bool) -> Guess:
            guess = turns.first_guess(mirrored)
            for _ in range(_TRIAL_TURNS):
                guess = turns.advance(guess, self.network)
            return guess

        alone, turns = (self._turns(request, box, rng, each) for each in (False, True))
        plain = tried(alone, bool(request.faces_one_way))
        if turns.model is None:
            return alone, plain
        ways = (False, True) if request.faces_one_way is None else (request.faces_one_way,)
        best = max((tried(turns, way) for way in ways), key=lambda guess: guess.score)
        is_insisted = request.shape_weight > USUAL_SHAPE_WEIGHT
        return (
            (turns, best)
            if is_insisted or _fit(turns, best, plain) > _LEAST_FIT
            else (alone, plain)
        )

    def _box_of(self, request: Request, rng: np.random.Generator) -> Frame:
        """The box of an object under repair, of which an end may be missing."""
        turns = self._turns(request, _around(request.clamps != OFF), rng, False)
        guess = turns.first_guess(False)
        for _ in range(_TRIAL_TURNS):
            guess = turns.advance(guess, self.network)
        found = (_tidied(guess.logits, turns.hints) > 0) | (turns.hints.hidden > turns.hints.off)
        return turns.crop.outer(_around(found) if found.any() else turns.hints.box)

    def _turns(
        self, request: Request, box: Frame, rng: np.random.Generator | None, with_model: bool
    ) -> Alternation:
        photo, clamps, key = request.photo, request.clamps, (request.clamps.shape, box)
        if not (self._last and self._last[0] is photo and self._last[1] == key):
            self._last = photo, key, Crop(photo, clamps.shape, box)
        crop = self._last[2]
        paint = crop.sample(clamps)
        covered, taken = (
            np.zeros(paint.shape, bool) if each is None else crop.sample(each)
            for each in (request.hidden, request.taken)
        )
        planes = is_on(paint), paint == OFF, covered, taken
        hints = Hints(crop.inner(box), *map(crop.shares, planes))
        model = self.model if with_model and not self._is_general else None
        rng = rng or np.random.default_rng(0)
        return Alternation(crop, hints, model, self._backend, rng, request.shape_weight)


def _around(pixels: Flags) -> Frame:
    rows, columns = bounding_box(pixels)
    if not rows.stop:
        raise ShapeBMError("none of the object is left")
    (top, bottom), (left, right) = ((int(s.start), int(s.stop)) for s in (rows, columns))
    return Frame(left, top, right - left, bottom - top)


def _with_paint(box: Frame, clamps: Labels) -> Frame:
    """`box`, grown in steps until the paint that holds the object lies within its slack."""
    if not (on := clamps - np.uint8(ON) < FREE - ON).any():
        return box
    step, way = BOX_SLACK * np.array([box.width, box.height]), np.array([[-1], [1]])
    beyond = (way * (_around(on).corners - box.corners) // step).clip(min=0)
    (left, top), (right, bottom) = (box.corners + way * beyond * step).tolist()
    return Frame(left, top, right - left, bottom - top)


def _fit(turns: Alternation, guess: Guess, plain: Guess) -> float:
    """The overlap of what the photo alone gives, where it is sure, with the machine's shape.

    A field can pull the machine into any shape, so that is taken after it has been let go.
    """
    guess = turns.sampled(guess, np.zeros_like(guess.logits))
    assert guess.planes is not None
    assert turns.model
    if abs(guess.planes[0].mean() - turns.model.mean_shape[0].mean()) > _MAX_AREA_GAP:
        return 0  # a solid block holds together in any machine
    drawn = Upsampler(guess.planes[1:], turns.frame_of(guess.box)).probability(WHOLE_CROP) > 0.5
    weights, seen = np.tanh(plain.logits / 2) ** 2 * (1 - turns.hints.hidden), plain.logits > 0
    return float((weights * (drawn & seen)).sum() / max((weights * (drawn | seen)).sum(), 1))


def _with_proposal(turns: Alternation, guess: Guess, proposals: Floats) -> Guess:
    """Add a stronger source's logits. Under a cover it has nothing to say.

    Its own choice is taken, unless another agrees much better with the guess, as a whole person
    does where it has chosen a coat.
    """
    seen, own, theirs = 1 - turns.hints.hidden, sigmoid(guess.logits), sigmoid(proposals)
    both = (seen * np.minimum(own, theirs)).sum(axis=(1, 2))
    either = (seen * np.maximum(own, theirs)).sum(axis=(1, 2))
    agreements = both / either.clip(min=1)
    agreements[0] += _CHOICE_LEAD
    proposal = proposals[agreements.argmax()]
    added = seen * (_PROPOSAL_WEIGHT * proposal.clip(-3, 3) + _PROPOSAL_BIAS)
    return turns.concluded(guess, (guess.logits + added) / (1 + seen))


def _tidied(logits: Floats, hints: Hints) -> Floats:
    """Without specks and pinholes, but for those that the user has painted."""
    logits, area = logits.copy(), np.count_nonzero(logits > 0)
    for sign, paint, least in (1, hints.on, _SPECK), (-1, hints.off, _PINHOLE):
        pieces = scipy.ndimage.label((sign * logits > 0) | (hints.hidden > 0), np.ones((3, 3)))[0]
        is_small = np.bincount(pieces.ravel()) < least * area
        is_small[0] = is_small[pieces[(paint + hints.hidden) > 0]] = False
        logits[is_small[pieces]] = -4 * sign
    return logits


def _obeying(inside: Flags, request: Request, region: Box) -> Flags:
    """A full-size mask as the paint and the other objects allow it, and without specks."""
    paint = request.clamps[region]
    on, is_open = is_on(paint), paint == FREE
    if request.taken is not None:
        is_open &= ~request.taken[region]
    inside = (inside & is_open) | on
    area = np.count_nonzero(inside)
    inside &= ~_small_pieces(inside, on, _CRUMB * area)
    return np.asarray(inside | _small_pieces(~inside, ~is_open, _PINHOLE * area))


def _small_pieces(pixels: Flags, kept: Flags, least: float) -> Flags:
    """The pieces of `pixels` whose area is less than `least`, and that hold none of `kept`."""
    pieces = scipy.ndimage.label(pixels)[0]
    is_small = np.bincount(pieces.ravel()) < least
    is_small[0] = is_small[pieces[kept]] = False
    return np.asarray(is_small[pieces])


def _part_scores(turns: Alternation, guess: Guess, clamps: Labels) -> Floats:
    """Each part's score on the crop. The machine places them, and their colours refine that."""
    assert turns.model
    crop, inside, count = turns.crop, sigmoid(guess.logits), len(turns.model.parts)
    paint = crop.sample(clamps)
    named = np.array([crop.shares(paint == ON + part) for part in range(1, count + 1)])
    scores = colours = 8 * (named - named.sum(axis=0))
    for _ in range(_PART_TURNS):
        guess = turns.sampled(guess, 2 * guess.logits.clip(-4, 4) + colours)
        assert guess.planes is not None
        placed = Upsampler(guess.planes[1:], turns.frame_of(guess.box)).part_shares(WHOLE_CROP)
        prior = np.log(scipy.ndimage.gaussian_filter(placed, 3, axes=(1, 2)).clip(min=0.01))
        weights = (placed.clip(min=0) + 4 * named) * inside * (1 - turns.hints.hidden)
        fits = np.array([crop.log_likelihood(each) for each in weights])
        fits = scipy.ndimage.gaussian_filter(
            (fits - fits.max(axis=0)).clip(min=-5), _PART_BLUR, axes=(1, 2)
        )
        colours = _PART_COLOURS * fits * (1 - turns.hints.hidden) + 8 * (named - named.sum(axis=0))
        scores = prior + colours
    return np.asarray(scores, np.float32)
