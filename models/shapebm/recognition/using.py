"""Training and applying a photo network in one call each."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Floats
from shapebm.files.selection import Selection
from shapebm.model import Card
from shapebm.progress import Progress, no_progress
from shapebm.recognition.describing import read_photos
from shapebm.recognition.greedy import GreedyTrainer
from shapebm.recognition.inference import photo_features
from shapebm.recognition.network import PhotoNetwork
from shapebm.training.plan import PhotoPlan
from shapebm.training.presets import DEFAULT_PRESET


class Recognition(NamedTuple):
    names: list[str]  # of the photos, below their sources
    classes: list[str]  # as the network sees it
    features: Floats  # [photos, features]


def train_photo_network(
    *sources: str | PathLike[str],
    classes: Collection[str] = (),
    preset: str = DEFAULT_PRESET,
    settings: Mapping[str, int | float | bool] | None = None,
    name: str = "network",
    credit: str = "",
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> PhotoNetwork:
    """Learn from photos in class folders, or from a file of histograms, but never a test split.

    `progress` counts the photos, and then the updates.
    """
    plan = PhotoPlan.of(preset, settings or {})
    selection = Selection.for_training("train", classes)
    photos = read_photos([Path(source) for source in sources], selection, None, progress)
    trainer = GreedyTrainer(photos, plan, Card(name, credit=credit, seed=seed), device)
    for done in trainer.run():
        progress(done, trainer.updates)
    return trainer.network()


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
