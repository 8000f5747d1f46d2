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
"""An outside source of candidate masks, such as SAM: logits, [n, SIDE, SIDE], its best first."""

_TRIAL_TURNS, _TURNS = 2, 1  # for each direction of facing, and then for the better one
_LEAST_FIT = 0.8  # the IoU with the photo-only result that the machine's shape needs to be used
_MAX_AREA_GAP = 0.27  # the most that the machine's shape may differ from its mean, in frame areas
_PROPOSAL_WEIGHT, _PROPOSAL_BIAS = 4.0, 2.0  # SAM tends to stop just inside the outline
_CHOICE_LEAD = 0.1  # the IoU by which another proposal must beat the proposer's best
_SPECK, _PINHOLE = 0.02, 0.002  # smaller pieces and holes are removed; fractions of the mask's area
_FULL_SIZE_SPECK = 0.004  # `_SPECK` for the mask at its full size
_MIN_COLOUR_ACCURACY = 0.62  # of classifying the known pixels by their colours
_PART_TURNS, _PART_COLOURS, _PART_BLUR = 3, 0.7, 1.5


class Request(NamedTuple):
    """What is known of an object in a photo. Arrays have the size of the canvas."""

    photo: Image.Image  # in RGB, with the canvas's proportions
    clamps: Labels
    box: Frame | None = None  # None for a repair, where the clamps hold most of the object
    hidden: Flags | None = None
    shape_weight: float = USUAL_SHAPE_WEIGHT
    faces_one_way: bool | None = None  # whether it is mirrored; None if the user has not said
    proposer: Proposer | None = None
    taken: Flags | None = None  # the pixels of other objects, which this one may not include


class Cutout(NamedTuple):
    """The visible part of an object, as it was segmented from a photo."""

    region: Box  # the part of the canvas that contains the object
    labels: Labels  # of the region: 0, and 1 or the number of a part
    frame: Frame  # where the model's grid lies
    fits: bool  # false if the model did not suit the object, and so was not used

    def as_paint(self, canvas: tuple[int, ...], hidden: Flags | None, parts: int) -> Labels:
        """Clamps that fix each pixel to this result, and leave the `hidden` pixels free."""
        paint = np.zeros(canvas, np.uint8)
        paint[self.region] = labels_to_paint(
            self.labels if parts > 1 else np.sign(self.labels), parts
        )
        if hidden is not None:
            np.copyto(paint[self.region], FREE, where=hidden[self.region])
        return paint

    def clamps_with(self, clamps: Labels, hidden: Flags | None, parts: int) -> Labels:
        """`as_paint`, with the user's `clamps` taking precedence."""
        return paint_over(self.as_paint(clamps.shape, hidden, parts), clamps)


def paint_over(found: Labels, clamps: Labels) -> Labels:
    """`clamps`, filled in from `found` where they are free.

    Paint with no part gets the found part.
    """
    return np.where((clamps == FREE) | ((clamps == ON) & is_on(found)), found, clamps)


class Segmenter:
    """Segments objects with one model, or with none. For one thread at a time."""

    def __init__(self, model: Model | None, backend: Backend | None) -> None:
        self.model, self._backend, self.network = model, backend, OutlineNetwork()
        # A model of no class counts as suiting every object, but is not used for its shape.
        self._is_general = model is not None and model.card.is_general
        # The last crop, with the photo and the (canvas size, box) for which it was made.
        self._last: tuple[Image.Image, object, Crop] | None = None

    def cut(self, request: Request, rng: np.random.Generator) -> Cutout:
        """Segment the visible part of the object."""
        if request.box:
            box = _grown_to_paint(request.box, request.clamps)
        else:
            box = self._estimate_box(request, rng)
        alternation, guess = self._start(request, box, rng)
        for _ in range(_TURNS):
            guess = alternation.advance(guess, self.network)
        if request.proposer:
            proposals = request.proposer(alternation.crop, alternation.hints)
            guess = _with_proposal(alternation, guess, proposals)
        crop = alternation.crop
        inside = crop.enlarged(_tidied(guess.logits, alternation.hints), follows_edges=True)
        labels = _constrained(inside, request, crop.region).view(np.uint8)
        if alternation.model and len(alternation.model.parts) > 1:
            labels = labels * crop.enlarged_labels(_part_scores(alternation, guess, request.clamps))
        fits = alternation.model is not None or not request.shape_weight or self._is_general
        return Cutout(crop.region, labels, alternation.frame_on_canvas(guess, self.model), fits)

    def has_informative_colours(self, request: Request) -> bool:
        """Whether the photo's colours distinguish the clamped object from its background."""
        box = _bounding_frame(request.clamps != OFF)
        alternation = self._alternation(request, box, rng=None, with_model=False)
        on, off = alternation.hints.on > 0.5, alternation.hints.off > 0.5
        if not (on.any() and off.any()):
            return True
        ratio = alternation.colour_ratio(alternation.first_guess(mirrored=False))
        accuracy = ((ratio[on] > 0.1).mean() + (ratio[off] < -0.1).mean()) / 2
        return bool(accuracy > _MIN_COLOUR_ACCURACY)

    def _start(
        self, request: Request, box: Frame, rng: np.random.Generator
    ) -> tuple[Alternation, Guess]:
        """Try the photo alone, and the model facing each way; return the best, and its guess."""
        photo_only = self._alternation(request, box, rng, with_model=False)
        with_model = self._alternation(request, box, rng, with_model=True)
        photo_guess = self._trial(photo_only, mirrored=bool(request.faces_one_way))
        if with_model.model is None:
            return photo_only, photo_guess
        facings = (False, True) if request.faces_one_way is None else (request.faces_one_way,)
        trials = [self._trial(with_model, mirrored) for mirrored in facings]
        best = max(trials, key=lambda guess: guess.score)
        is_model_required = request.shape_weight > USUAL_SHAPE_WEIGHT
        if is_model_required or _model_fit(with_model, best, photo_guess) > _LEAST_FIT:
            return with_model, best
        return photo_only, photo_guess

    def _trial(self, alternation: Alternation, mirrored: bool) -> Guess:
        guess = alternation.first_guess(mirrored)
        for _ in range(_TRIAL_TURNS):
            guess = alternation.advance(guess, self.network)
        return guess

    def _estimate_box(self, request: Request, rng: np.random.Generator) -> Frame:
        """Estimate the box of an object under repair, part of which may be missing."""
        box = _bounding_frame(request.clamps != OFF)
        alternation = self._alternation(request, box, rng, with_model=False)
        guess = self._trial(alternation, mirrored=False)
        hints = alternation.hints
        found = (_tidied(guess.logits, hints) > 0) | (hints.hidden > hints.off)
        return alternation.crop.outer(_bounding_frame(found) if found.any() else hints.box)

    def _alternation(
        self, request: Request, box: Frame, rng: np.random.Generator | None, with_model: bool
    ) -> Alternation:
        photo, clamps = request.photo, request.clamps
        key = clamps.shape, box
        if not (self._last and self._last[0] is photo and self._last[1] == key):
            self._last = photo, key, Crop(photo, clamps.shape, box)
        crop = self._last[2]
        paint = crop.sample(clamps)
        covered, taken = (
            np.zeros(paint.shape, bool) if each is None else crop.sample(each)
            for each in (request.hidden, request.taken)
        )
        hints = Hints(
            box=crop.inner(box),
            on=crop.shares(is_on(paint)),
            off=crop.shares(paint == OFF),
            hidden=crop.shares(covered),
            taken=crop.shares(taken),
        )
        model = self.model if with_model and not self._is_general else None
        rng = rng or np.random.default_rng(0)
        return Alternation(crop, hints, model, self._backend, rng, request.shape_weight)


def _bounding_frame(pixels: Flags) -> Frame:
    """The bounding box of `pixels`, as a frame."""
    rows, columns = bounding_box(pixels)
    if not rows.stop:
        raise ShapeBMError("none of the object is left")
    (top, bottom), (left, right) = ((int(s.start), int(s.stop)) for s in (rows, columns))
    return Frame(left, top, right - left, bottom - top)


def _grown_to_paint(box: Frame, clamps: Labels) -> Frame:
    """Grow `box`, in steps of its slack, until all paint on the object is within that slack."""
    on = is_on(clamps)
    if not on.any():
        return box
    step = BOX_SLACK * np.array([box.width, box.height])
    outward = np.array([[-1], [1]])
    steps = (outward * (_bounding_frame(on).corners - box.corners) // step).clip(min=0)
    (left, top), (right, bottom) = (box.corners + outward * steps * step).tolist()
    return Frame(left, top, right - left, bottom - top)


def _model_fit(alternation: Alternation, guess: Guess, photo_guess: Guess) -> float:
    """The IoU of the machine's shape with `photo_guess`, weighted by that guess's confidence.

    A field can pull the machine into any shape, so the machine first runs without one.
    """
    guess = alternation.sampled(guess, np.zeros_like(guess.logits))
    assert guess.planes is not None
    assert alternation.model
    if abs(guess.planes[0].mean() - alternation.model.mean_shape[0].mean()) > _MAX_AREA_GAP:
        return 0  # any machine keeps a solid block stable, so that proves nothing
    frame = alternation.frame_of(guess.box)
    drawn = Upsampler(guess.planes[1:], frame).probability(WHOLE_CROP) > 0.5
    weights = np.tanh(photo_guess.logits / 2) ** 2 * (1 - alternation.hints.hidden)
    seen = photo_guess.logits > 0
    return float((weights * (drawn & seen)).sum() / max((weights * (drawn | seen)).sum(), 1))


def _with_proposal(alternation: Alternation, guess: Guess, proposals: Floats) -> Guess:
    """Add one of a `Proposer`'s masks to the guess, except where the object is hidden.

    The first proposal is used unless another agrees much better with the guess. For example, the
    first may be only a coat, and another the whole person.
    """
    seen = 1 - alternation.hints.hidden
    guessed, proposed = sigmoid(guess.logits), sigmoid(proposals)
    both = (seen * np.minimum(guessed, proposed)).sum(axis=(1, 2))
    either = (seen * np.maximum(guessed, proposed)).sum(axis=(1, 2))
    agreements = both / either.clip(min=1)
    agreements[0] += _CHOICE_LEAD
    proposal = proposals[agreements.argmax()]
    added = seen * (_PROPOSAL_WEIGHT * proposal.clip(-3, 3) + _PROPOSAL_BIAS)
    return alternation.concluded(guess, (guess.logits + added) / (1 + seen))


def _tidied(logits: Floats, hints: Hints) -> Floats:
    """Remove specks and pinholes from `logits`, except those that the user has painted."""
    logits, area = logits.copy(), np.count_nonzero(logits > 0)
    for sign, paint, least in (1, hints.on, _SPECK), (-1, hints.off, _PINHOLE):
        pieces = scipy.ndimage.label((sign * logits > 0) | (hints.hidden > 0), np.ones((3, 3)))[0]
        is_small = np.bincount(pieces.ravel()) < least * area
        is_small[0] = False  # the other side
        is_small[pieces[(paint + hints.hidden) > 0]] = False
        logits[is_small[pieces]] = -4 * sign
    return logits


def _constrained(inside: Flags, request: Request, region: Box) -> Flags:
    """Make a full-size mask obey the paint and avoid other objects, and remove small pieces."""
    paint = request.clamps[region]
    on, is_open = is_on(paint), paint == FREE
    if request.taken is not None:
        is_open &= ~request.taken[region]
    inside = (inside & is_open) | on
    area = np.count_nonzero(inside)
    inside &= ~_small_pieces(inside, on, _FULL_SIZE_SPECK * area)
    return np.asarray(inside | _small_pieces(~inside, ~is_open, _PINHOLE * area))


def _small_pieces(pixels: Flags, kept: Flags, least: float) -> Flags:
    """The pieces of `pixels` whose area is less than `least`, and that hold none of `kept`."""
    pieces = scipy.ndimage.label(pixels)[0]
    is_small = np.bincount(pieces.ravel()) < least
    is_small[0] = False  # the pixels outside all pieces
    is_small[pieces[kept]] = False
    return np.asarray(is_small[pieces])


def _part_scores(alternation: Alternation, guess: Guess, clamps: Labels) -> Floats:
    """Each part's score on the crop, from the machine's layout of the parts and their colours."""
    assert alternation.model
    crop, inside, count = alternation.crop, sigmoid(guess.logits), len(alternation.model.parts)
    paint = crop.sample(clamps)
    painted = np.array([crop.shares(paint == ON + part) for part in range(1, count + 1)])
    # Where one part is painted, this field counts against all the others.
    paint_field = 8 * (painted - painted.sum(axis=0))
    scores = colours = paint_field
    for _ in range(_PART_TURNS):
        guess = alternation.sampled(guess, 2 * guess.logits.clip(-4, 4) + colours)
        assert guess.planes is not None
        frame = alternation.frame_of(guess.box)
        placed = Upsampler(guess.planes[1:], frame).part_shares(WHOLE_CROP)
        prior = np.log(scipy.ndimage.gaussian_filter(placed, 3, axes=(1, 2)).clip(min=0.01))
        weights = (placed.clip(min=0) + 4 * painted) * inside * (1 - alternation.hints.hidden)
        fits = np.array([crop.log_likelihood(each) for each in weights])
        fits = scipy.ndimage.gaussian_filter(
            (fits - fits.max(axis=0)).clip(min=-5), _PART_BLUR, axes=(1, 2)
        )
        colours = _PART_COLOURS * fits * (1 - alternation.hints.hidden) + paint_field
        scores = prior + colours
    return np.asarray(scores, np.float32)
