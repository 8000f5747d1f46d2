"""Training and applying a photo network in one call each."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Floats
from shapebm.masks.selection import Selection
from shapebm.progress import Progress, no_progress
from shapebm.recognition.extraction import read_photos
from shapebm.recognition.inference import photo_features
from shapebm.recognition.network import PhotoNetwork


class Recognition(NamedTuple):
    names: list[str]  # of the photos, below their sources
    classes: list[str]  # as the network sees it
    features: Floats  # [photos, features]


def recognise(
    network: PhotoNetwork,
    *sources: str | PathLike[str],
    split: str = "all",
    device: str = "auto",
    progress: Progress = no_progress,
) -> Recognition:
    """The class and the features of each photo. A broken one among others is logged and skipped."""
    paths = [Path(source) for source in sources]
    photos = read_photos(paths, Selection([split]), network.codebooks, progress)
    features = photo_features(network, photos.histograms, device)
    return Recognition(photos.names.tolist(), network.classify(features).tolist(), features)
