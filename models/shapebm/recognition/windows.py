"""Where in a photo a feature responds most (Mittelman et al., 5.2.1)."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shapebm.arrays import Floats
from shapebm.files.sources import Member
from shapebm.progress import Progress, no_progress
from shapebm.recognition.network import PhotoNetwork
from shapebm.recognition.photos import Photo

_LONGEST_SIDE = 800
_SIZES = (0.2, 0.3, 0.45, 0.65)  # as shares of the side of a square of the photo's area
_ASPECT_RATIOS = (1, 0.6, 1.6)
_STEP = 0.5  # of a window
_MOST_OVERLAP = 0.1  # of the smaller of two boxes


class Box(NamedTuple):
    """Its sides, as shares of the photo's width and height."""

    left: float
    top: float
    right: float
    bottom: float
    probability: float


class Scan(NamedTuple):
    """Every feature in every window, of which the first is the whole photo."""

    windows: NDArray[np.float64]  # [windows, 4], as in `Box`
    logits: Floats  # [windows, features]

    @classmethod
    def of(
        cls,
        network: PhotoNetwork,
        picture: Image.Image,
        device: str = "cpu",
        progress: Progress = no_progress,
    ) -> Self:
        """Each window is described afresh, as the crops that the network learned from were."""
        from shapebm.recognition.describing import histograms_of
        from shapebm.recognition.inference import feature_logits

        windows = sliding_windows(*picture.size)
        crops = [partial(_crop, picture, window) for window in windows]
        histograms = histograms_of(crops, network.codebooks, progress)
        return cls(windows, feature_logits(network, histograms, device))

    def boxes(self, feature: int, count: int = 3) -> list[Box]:
        """The strongest windows that hardly overlap, best first."""
        windows, logits = self.windows[1:], self.logits[1:, feature]
        areas = (windows[:, 2:] - windows[:, :2]).prod(axis=1)
        is_left, boxes = np.ones(len(windows), bool), list[Box]()
        while is_left.any() and len(boxes) < count:
            best = np.flatnonzero(is_left)[logits[is_left].argmax()]
            boxes.append(
                Box._make([*windows[best].tolist(), (1 + math.tanh(logits[best] / 2)) / 2])
            )
            starts = np.maximum(windows[:, :2], windows[best, :2])
            ends = np.minimum(windows[:, 2:], windows[best, 2:])
            shared = (ends - starts).clip(min=0).prod(axis=1)
            is_left &= shared <= _MOST_OVERLAP * np.minimum(areas, areas[best])
        return boxes


def open_scene(path: Path) -> Image.Image:
    return Photo(Member.on_disk(path), "", "").picture(_LONGEST_SIDE)


def sliding_windows(width: int, height: int) -> NDArray[np.float64]:
    windows = [(0.0, 0.0, 1.0, 1.0)]
    for size in _SIZES:
        for ratio in _ASPECT_RATIOS:
            stretch = math.sqrt(ratio * height / width)
            across, down = np.clip([size * stretch, size / stretch], _SIZES[0] / 4, 1)
            windows += [
                (left, top, left + across, top + down)
                for top in _starts(down)
                for left in _starts(across)
            ]
    return np.array(windows)


def _starts(side: float) -> NDArray[np.float64]:
    return np.linspace(0, 1 - side, round((1 - side) / (_STEP * side)) + 1)


def _crop(picture: Image.Image, window: NDArray[np.float64]) -> Image.Image:
    left, top, right, bottom = window * np.tile(picture.size, 2)
    return picture.crop((int(left), int(top), math.ceil(right - 1e-9), math.ceil(bottom - 1e-9)))
