"""Giving chains different fields for one stick figure, and ranking chains for a first shape."""

from enum import Enum

import numpy as np

from shapebm.arrays import Floats
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.conditioning import with_stick_field
from shapebm.networks.weights import GUESSES
from shapebm.rasterising import signed_area
from shapebm.sampling.evidence import Evidence

MAIN_GAIN = 1.8
"""The factor on the stick field for the main shape, which follows the sticks most closely."""

_ALTERNATIVE_GAIN = 0.55
_EXAGGERATION = 2.1  # a guess averages many shapes, and so is less extreme than any of them
_SPREAD = 0.3  # the fraction of the difference of two random guesses that is added as noise
_MAX_DEPARTURE = 5.0  # the most logits from the estimate, so that its confident pixels stay

# Weights over the stick field's outputs: its estimate, and each of its exaggerated guesses.
_OUTPUTS = np.eye(1 + GUESSES, dtype=np.float32)
_ESTIMATE = _OUTPUTS[0]
_GUESSES = _ESTIMATE + _EXAGGERATION * (_OUTPUTS[1:] - _ESTIMATE)

# Costs. Each pixel of difference from the mean shape costs 1.
_STRAY_PIECE = 60
_STRAY_PIXEL = 10
_UNUSUAL_HOLE = 100  # such as two legs that have grown together
_OUTLINE_STEP = -2  # for each pixel of outline; a reward, as a long outline means limbs


class Likeness(Enum):
    """How alternatives relate to the chosen shape. The value scales their stick fields' spread."""

    ALIKE = 0.3
    ANY = 1.0
    DIFFERENT = 1.25


class Variations:
    """A different blend of the stick field's guesses for each chain, so that the chains differ.

    The first chain gets the field of the main shape.
    """

    def __init__(
        self, chains: int, rng: np.random.Generator, likeness: Likeness = Likeness.ANY
    ) -> None:
        self._gains = np.full((chains, 1, 1), _ALTERNATIVE_GAIN, np.float32)
        self._gains[0] = MAIN_GAIN
        self._blends = np.tile(_ESTIMATE, (chains, 1))
        for chain in range(1, chains):  # each takes the guess that is least used so far
            usage = self._blends.sum(axis=0)[1:] + rng.random(GUESSES)
            first, second = rng.choice(_GUESSES, 2, replace=False)
            blend = _GUESSES[usage.argmin()] + _SPREAD * (first - second)
            self._blends[chain] = _ESTIMATE + likeness.value * (blend - _ESTIMATE)

    def chain_evidence(self, evidence: Evidence, stick_logits: Floats | None) -> Evidence:
        """The evidence for each chain. stick_logits: [1 + GUESSES, height, width]."""
        if stick_logits is None:
            return evidence
        blended = np.tensordot(self._blends, stick_logits, axes=1)
        estimate = stick_logits[0]
        blended = blended.clip(estimate - _MAX_DEPARTURE, estimate + _MAX_DEPARTURE)
        return with_stick_field(evidence, blended, self._gains)


def rank_chains(probabilities: Floats, mean_shape: Floats) -> list[int]:
    """The chains' indices, best first.

    A good shape is in one piece, is near the mean, and has limbs.
    """
    holes_are_usual = any(area < 0 for area in _outline_areas(1 - mean_shape[0]))

    def cost(chain: int) -> float:
        background = probabilities[chain, 0]
        areas = _outline_areas(1 - background)
        strays = sorted(area for area in areas if area > 0)[:-1]
        has_unusual_hole = any(area < 0 for area in areas) and not holes_are_usual
        return float(
            np.abs(background - mean_shape[0]).sum()
            + sum(_STRAY_PIECE + _STRAY_PIXEL * area for area in strays)
            + (_UNUSUAL_HOLE if has_unusual_hole else 0)
            + _OUTLINE_STEP * sum(np.diff(background < 0.5, axis=axis).sum() for axis in (0, 1))
        )

    return sorted(range(len(probabilities)), key=cost)


def _outline_areas(probability: Floats) -> list[float]:
    """The area within each outline, as it is drawn; negative for a hole."""
    return [signed_area(each) for each in Upsampler.on_grid(probability).grid_outlines(fineness=2)]
