"""Opening a photo network, and applying it to photos. Worker processes import this: no Qt."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.selection import ALL_SPLITS, Selection
from shapebm.recognition.attributes import AttributeMatch, match_attributes, read_attributes
from shapebm.recognition.localisation import PhotoSurvey, Scan, open_scene
from shapebm.recognition.network import PhotoNetwork, load_photo_network
from shapebm.recognition.photo_files import PhotoFile, find_photos
from shapebm.training.runs.folder import SUFFIX, PhotoRun, is_run
from shapebm.training.runs.resume import run_folder_for
from shapebm_app import home
from shapebm_app.tasks.reporting import report_progress

_CROP_SIDE = 192


class OpenedNetwork(NamedTuple):
    path: Path
    network: PhotoNetwork
    run: PhotoRun | None  # the run that trained it, which lists its photos

    @classmethod
    def at(cls, path: Path) -> Self:
        network = load_photo_network(path)
        folders = [path.parent, run_folder_for(path), *home.runs().glob(f"*{SUFFIX}")]
        for folder in filter(is_run, folders):
            with suppress(ShapeBMError):
                run = PhotoRun.open(folder)
                if (run.seed, run.name) == (network.card.seed, network.card.name):
                    return cls(path, network, run)
        return cls(path, network, None)


class Gallery:
    """Reads crops on any thread, and keeps archives open between calls. Call `close` after use."""

    def __init__(self) -> None:
        self._lock, self._open = threading.Lock(), ExitStack()
        self._sources: Sequence[Path] = ()
        self._photos: dict[str, PhotoFile] = {}

    def crops(self, sources: Sequence[Path], names: Sequence[str]) -> dict[str, Image.Image]:
        """The crops, by name, of those photos that can still be read."""
        crops = {}
        with self._lock:
            if sources != self._sources:
                self._open.close()
                self._sources, self._photos = sources, {}
                with suppress(ShapeBMError):  # imported histograms have no pictures
                    listing = find_photos(sources, Selection([ALL_SPLITS]), lambda _: None)
                    self._photos = {each.name: each for each in self._open.enter_context(listing)}
            for name in names:
                if name in self._photos:
                    with suppress(ShapeBMError):
                        crops[name] = self._photos[name].picture(_CROP_SIDE)
        return crops

    def close(self) -> None:
        with self._lock:
            self._open.close()
            self._sources, self._photos = (), {}


class SurveyRequest(NamedTuple):
    """The photos to apply a network to, and their attribute tables."""

    sources: tuple[Path, ...] = ()
    split: str = ALL_SPLITS
    classes: tuple[str, ...] = ()
    tables: tuple[Path, ...] = ()


def survey_photos(path: Path, request: SurveyRequest) -> tuple[PhotoSurvey, list[AttributeMatch]]:
    """Apply the network at `path` to many photos. Run it in a process, as it holds the GIL."""
    from shapebm.recognition.extraction import read_photos
    from shapebm.recognition.inference import feature_logits

    network, selection = load_photo_network(path), Selection([request.split], request.classes)
    photos = read_photos(request.sources, selection, network.codebooks, report_progress)
    attributes = read_attributes(request.tables, photos) if request.tables else None
    logits = feature_logits(network, photos.histograms)
    matches = match_attributes(logits, attributes, photos.splits == "test") if attributes else []
    return PhotoSurvey.of(photos, logits), matches


def scan_scene(path: Path, scene: Path) -> Scan:
    """Apply the network at `path` to the windows of one photo. Run it in a process too."""
    return Scan.of(load_photo_network(path), open_scene(scene), progress=report_progress)
