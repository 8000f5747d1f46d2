"""Calibrating an audit's scores against the scores of sound, that is undamaged, masks."""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

import shapebm_resources
from shapebm.errors import ShapeBMError
from shapebm.model import Model

SUSPECT = 2.0
"""The calibrated score from which a mask is marked as damaged."""

MIN_MASKS = 8
_SOUND_SHARE = 96  # per cent of sound masks that stay below `SUSPECT`
_DEVIATIONS = 2.5  # an alternative limit, in robust standard deviations above the median
_MAD_TO_DEVIATION = 1.48  # from the median absolute deviation to a standard deviation


class Calibration(NamedTuple):
    """A linear map of raw scores, which takes `usual` to 0 and `limit` to `SUSPECT`."""

    usual: float
    limit: float

    @classmethod
    def of_sound(cls, scores: Sequence[float]) -> Self:
        """Calibrate on the scores of masks that are known to be undamaged."""
        if len(scores) < MIN_MASKS:
            raise ShapeBMError(f"it takes at least {MIN_MASKS} sound masks to calibrate an audit")
        # With few masks the percentile is too low, so `_with_limit` may raise the limit.
        return cls._with_limit(scores, float(np.percentile(scores, _SOUND_SHARE)))

    @classmethod
    def of_mostly_sound(cls, scores: Sequence[float]) -> Self | None:
        """Calibrate on the audited masks themselves, a few of which may be damaged.

        Returns None if there are too few scores.
        """
        return cls._with_limit(scores, -np.inf) if len(scores) >= MIN_MASKS else None

    def __call__(self, score: float) -> float:
        return SUSPECT * (score - self.usual) / (self.limit - self.usual)

    @classmethod
    def _with_limit(cls, scores: Sequence[float], least: float) -> Self:
        usual = float(np.median(scores))
        deviation = _MAD_TO_DEVIATION * float(np.median(np.abs(np.subtract(scores, usual))))
        return cls(usual, max(least, usual + max(_DEVIATIONS * deviation, 1)))


def uncalibrated_notice(model: Model) -> str:
    return f"it is not known how sound masks score under {model.card.name}, so none is marked"


def bundled_calibration(model: Model) -> Calibration | None:
    stored = _bundled().get(model.fingerprint)
    return Calibration(stored["usual"], stored["limit"]) if stored else None


@cache
def _bundled() -> dict[str, dict[str, float]]:
    return dict(json.loads(shapebm_resources.AUDIT_CALIBRATIONS.read_bytes()))
