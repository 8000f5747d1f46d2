"""Which photos a feature responds to, and where in a photo (Mittelman et al., section 5)."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Floats
from shapebm.masks.sources import SourceFile
from shapebm.progress import Progress, no_progress
from shapebm.recognition.network import PhotoNetwork
from shapebm.recognition.photo_files import PhotoFile

if TYPE_CHECKING:
    from shapebm.recognition.photo_set import PhotoSet

_MAX_SCENE_SIDE = 800
_SIZES = (0.2, 0.3, 0.45, 0.65)  # of the windows, relative to the square root of the photo's area
_ASPECT_RATIOS = (1, 0.6, 1.6)
_STEP = 0.5  # between windows, as a fraction of a window's side
_MAX_OVERLAP = 0.1  # between two reported boxes, as a fraction of the smaller one
_STRONGEST = 12  # photos that a survey keeps for each feature
_FEATURES_AT_ONCE = 512


class FeatureBox(NamedTuple):
    """A box, as shares of its photo's width and height, and a feature's probability in it."""

    left: float
    top: float
    right: float
    bottom: float
    probability: float


class Scan(NamedTuple):
    """Every feature's logit in every sliding window. The first window is the whole photo."""

    windows: NDArray[np.float64]  # [windows, 4], as in `FeatureBox`
    logits: Floats  # [windows, features]

    @classmethod
    def of(
        cls,
        network: PhotoNetwork,
        picture: Image.Image,
        device: str = "cpu",
        progress: Progress = no_progress,
    ) -> Self:
        """Scan a photo. Each window is described as a photo of its own, like a training crop."""
        from shapebm.recognition.extraction import describe_pictures
        from shapebm.recognition.inference import feature_logits

        windows = _sliding_windows(*picture.size)
        crops = [partial(_crop, picture, window) for window in windows]
        histograms = describe_pictures(crops, network.codebooks, progress)
        return cls(windows, feature_logits(network, histograms, device))

    def boxes(self, feature: int, count: int = 3) -> list[FeatureBox]:
        """The windows in which `feature` is strongest, best first (non-maximum suppression)."""
        windows, logits = self.windows[1:], self.logits[1:, feature]
        areas = (windows[:, 2:] - windows[:, :2]).prod(axis=1)
        is_candidate = np.ones(len(windows), bool)
        boxes: list[FeatureBox] = []
        while is_candidate.any() and len(boxes) < count:
            best = np.flatnonzero(is_candidate)[logits[is_candidate].argmax()]
            probability = (1 + math.tanh(logits[best] / 2)) / 2  # a sigmoid that cannot overflow
            left, top, right, bottom = windows[best].tolist()
            boxes.append(FeatureBox(left, top, right, bottom, probability))
            starts = np.maximum(windows[:, :2], windows[best, :2])
            ends = np.minimum(windows[:, 2:], windows[best, 2:])
            shared = (ends - starts).clip(min=0).prod(axis=1)
            is_candidate &= shared <= _MAX_OVERLAP * np.minimum(areas, areas[best])
        return boxes


def open_scene(path: Path) -> Image.Image:
    """Read a photo at the size at which it is scanned and shown."""
    return PhotoFile(SourceFile.on_disk(path), class_name="", split="").picture(_MAX_SCENE_SIDE)


class PhotoSurvey(NamedTuple):
    """For each feature, the photos that it responds to most, and its mean in each class."""

    names: list[str]  # of the photos
    classes: list[str]  # the distinct classes, sorted
    strongest: NDArray[np.intp]  # [features, up to `_STRONGEST`]: photo indices, strongest first
    activity: Floats  # [classes, features]: mean probabilities

    @classmethod
    def of(cls, photos: "PhotoSet", logits: Floats) -> Self:
        from scipy.special import expit

        classes = sorted(set(photos.classes.tolist()) - {""})
        activity = np.zeros((len(classes), logits.shape[1]), np.float32)
        for row, name in enumerate(classes):
            activity[row] = expit(logits[photos.classes == name]).mean(axis=0)
        strongest = [
            np.argsort(-logits[:, first : first + _FEATURES_AT_ONCE].T)[:, :_STRONGEST].copy()
            for first in range(0, logits.shape[1], _FEATURES_AT_ONCE)
        ]
        return cls(photos.names.tolist(), classes, np.concatenate(strongest), activity)


def rank_features(by_class: Floats, row: int | None) -> NDArray[np.intp]:
    """Order features by how far a class's value exceeds the mean over all classes.

    by_class: [classes, features].
    row: the class to rank for, or None for the class with the highest value in each feature.
    """
    lead = by_class - by_class.mean(axis=0)
    return np.argsort(-(lead.max(axis=0) if row is None else lead[row]), kind="stable")


def _sliding_windows(width: int, height: int) -> NDArray[np.float64]:
    """Left, top, right and bottom of each window, as fractions of the photo: [windows, 4]."""
    windows = [(0.0, 0.0, 1.0, 1.0)]
    for size in _SIZES:
        for ratio in _ASPECT_RATIOS:
            stretch = math.sqrt(ratio * height / width)
            across, down = np.clip([size * stretch, size / stretch], _SIZES[0] / 4, 1)
            windows += [
                (left, top, left + across, top + down)
                for top in _window_starts(down)
                for left in _window_starts(across)
            ]
    return np.array(windows)


def _window_starts(side: float) -> NDArray[np.float64]:
    return np.linspace(0, 1 - side, round((1 - side) / (_STEP * side)) + 1)


def _crop(picture: Image.Image, window: NDArray[np.float64]) -> Image.Image:
    left, top, right, bottom = window * np.tile(picture.size, 2)
    return picture.crop((int(left), int(top), math.ceil(right - 1e-9), math.ceil(bottom - 1e-9)))
