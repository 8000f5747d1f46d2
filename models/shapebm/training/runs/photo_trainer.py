"""The training of a photo network, within a run."""

import numpy as np

from shapebm.arrays import Labels
from shapebm.masks.selection import Selection
from shapebm.progress import Progress
from shapebm.recognition.extraction import read_photos
from shapebm.recognition.network import PhotoNetwork, network_in
from shapebm.recognition.photo_set import PhotoSet
from shapebm.training.photo_network import GreedyTrainer
from shapebm.training.runs.checkpoint import CurvePoint
from shapebm.training.runs.folder import PhotoRun


class PhotoCourse(GreedyTrainer):
    trained, trained_in = GreedyTrainer.network, staticmethod(network_in)

    def __init__(self, run: PhotoRun, progress: Progress) -> None:
        """`progress` counts the photos, if they have yet to be described."""
        if not run.photos.exists():
            described(run, progress).save(run.photos)
        super().__init__(PhotoSet.load(run.photos), run.plan, run.card, run.device)

    def measure(self, network: PhotoNetwork, seconds: float) -> tuple[CurvePoint, Labels]:
        point = CurvePoint(self.updates_done, round(seconds, 1), self.reconstruction_error())
        return point, np.zeros((0, 1, 1), np.uint8)


def described(run: PhotoRun, progress: Progress) -> PhotoSet:
    """Afresh from its sources. The cache keeps what an interrupted call had done."""
    photos = read_photos(
        run.sources, Selection.for_training(run.split, run.classes), None, progress
    )
    photos.check_classes()
    return photos
