"""What each feature of a network responds to, over a set of photos."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats

if TYPE_CHECKING:
    from shapebm.recognition.photo_set import PhotoSet

STRONGEST = 12

_FEATURES_AT_ONCE = 512


class PhotoSurvey(NamedTuple):
    names: list[str]  # of the photos
    classes: list[str]  # that they have
    strongest: NDArray[np.intp]  # [features, up to `STRONGEST`]: photos, the strongest first
    activity: Floats  # [classes, features]: mean probabilities

    @classmethod
    def of(cls, photos: "PhotoSet", logits: Floats) -> Self:
        from scipy.special import expit

        classes = sorted(set(photos.classes.tolist()) - {""})
        activity = np.zeros((len(classes), logits.shape[1]), np.float32)
        for row, name in enumerate(classes):
            activity[row] = expit(logits[photos.classes == name]).mean(axis=0)
        strongest = [
            np.argsort(-logits[:, first : first + _FEATURES_AT_ONCE].T)[:, :STRONGEST].copy()
            for first in range(0, logits.shape[1], _FEATURES_AT_ONCE)
        ]
        return cls(photos.names.tolist(), classes, np.concatenate(strongest), activity)


def ranked(by_class: Floats, row: int | None) -> NDArray[np.intp]:
    """Features by how far one class, or whichever leads, is ahead of the mean of the classes."""
    lead = by_class - by_class.mean(axis=0)
    return np.argsort(-(lead.max(axis=0) if row is None else lead[row]), kind="stable")
