"""The folder of a run: its plan, its data and its checkpoints. See docs/formats.md."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import filelock

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.machines.kinds import PHOTO_NETWORK, SHAPE_BM
from shapebm.masks.selection import Selection
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.sources import RUN_FILE
from shapebm.model import Card, Model
from shapebm.progress import Progress
from shapebm.sampling.backends.devices import MAX_THREADS
from shapebm.storage.files import check_format, remove_leftovers, write_atomically
from shapebm.storage.model_file import load_model, save_model
from shapebm.training.plan import Plan, settings_of
from shapebm.training.runs.checkpoint import ModelSeries, RunProgress, load_progress

if TYPE_CHECKING:
    from shapebm.recognition.photo_set import PhotoSet

SUFFIX = ".run"

_SHAPES, _GIVEN, _PHOTOS = "shapes.safetensors", "given.safetensors", "photos.safetensors"
_START = "start.safetensors"
_CHECKPOINT, _SERIES, _CURVES, _LOCK = "checkpoint.safetensors", "series", "curves.csv", ".lock"
_SETTINGS_OF_VERSION_4 = {"weight_sparsity", "weight_smoothing", "annealed_chains", "part_radius"}
_FLAGS = "only_sticks", "only_detail", "fine_tunes"
_SHARED_FIELDS = {"name": str, "seed": int, "credit": str, "device": str, "threads": int}


@dataclass(frozen=True)
class _BaseRun(ABC):
    """Everything that determines a run's final weights, apart from the hardware."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]

    folder: Path
    name: str
    plan: Plan
    seed: int
    credit: str = ""
    device: str = "auto"
    threads: int = 1

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the run in `folder`, which must be of this class. `open_run` reads either class."""
        with _reading(folder) as stored:
            check_format(stored, cls.FORMAT, cls.VERSION)
            own = cls._own_fields(stored)
            shared = {name: convert(stored[name]) for name, convert in _SHARED_FIELDS.items()}
            run = cls(folder, **shared, **own)
            if run.seed < 0 or not 1 <= run.threads <= MAX_THREADS:
                raise ShapeBMError(
                    f"its seed must not be negative, and its threads 1 to {MAX_THREADS}"
                )
            return run

    @property
    def updates(self) -> int:
        return self.plan.recipe.updates

    @property
    def card(self) -> Card:
        return Card(self.name, credit=self.credit, seed=self.seed)

    @property
    def checkpoint(self) -> Path:
        """The newest checkpoint, which is also the file of a model or a network."""
        return self.folder / _CHECKPOINT

    @property
    def curves(self) -> Path:
        return self.folder / _CURVES

    def progress(self) -> RunProgress | None:
        """The progress in the newest checkpoint, or None if there is none yet."""
        return load_progress(self.checkpoint) if self.checkpoint.exists() else None

    def is_finished(self) -> bool:
        progress = self.progress()
        return progress is not None and progress.updates_done == self.updates

    @staticmethod
    @abstractmethod
    def _own_fields(stored: dict[str, Any]) -> dict[str, Any]:
        """The plan, and the fields that the subclass adds, from the run's file."""

    def _write(self, **own: object) -> None:
        """Write the run's file. It is written last, so a folder that has it is complete."""
        stored = {
            "format": self.FORMAT,
            "version": self.VERSION,
            **{key: getattr(self, key) for key in _SHARED_FIELDS},
            "kind": self.plan.kind,
            "preset": self.plan.preset,
            "settings": self.plan.settings(),
            **own,
        }
        write_atomically(self.folder / RUN_FILE, json.dumps(stored, indent=2).encode())


@dataclass(frozen=True)
class ShapeRun(_BaseRun):
    """The run of a model of shapes."""

    FORMAT, VERSION = "shapebm-run", 4

    only_sticks: bool = False  # whether the run only adds a stick field to a given model
    only_detail: bool = False  # whether it only adds a detail network
    fine_tunes: bool = False  # whether it starts from another model's weights

    def create(
        self, shapes: ShapeSet, given: Model | None = None, start: Model | None = None
    ) -> None:
        """Write the run's folder, with copies of the shapes and of any given or starting model."""
        shapes.save(self.folder / _SHAPES)
        for model, name in (given, _GIVEN), (start, _START):
            if model:
                save_model(model, self.folder / name)
        self._write(**{name: getattr(self, name) for name in _FLAGS})

    @property
    def updates(self) -> int:
        if self.only_detail:
            return self.plan.detail_recipe.updates
        if self.only_sticks:
            return self.plan.stick_recipe.updates
        return self.plan.recipe.updates

    @property
    def keeps_machine(self) -> bool:
        """Whether the run only adds a helper network to a given model."""
        return self.only_sticks or self.only_detail

    @property
    def series(self) -> ModelSeries:
        return ModelSeries(self.folder / _SERIES)

    def shapes(self) -> ShapeSet:
        path = self.folder / _SHAPES
        shapes = ShapeSet.load(path)
        if shapes.size != self.plan.geometry.size or (self.only_detail and shapes.fine is None):
            raise ShapeBMError(f"{path} does not fit its run's settings")
        return shapes

    def given(self) -> Model | None:
        """The model to which the run adds a helper network, if any."""
        return load_model(self.folder / _GIVEN) if self.keeps_machine else None

    def start(self) -> Model | None:
        """The model that the run fine-tunes, if any."""
        return load_model(self.folder / _START) if self.fine_tunes else None

    @staticmethod
    def _own_fields(stored: dict[str, Any]) -> dict[str, Any]:
        kind = stored.get("kind", SHAPE_BM)
        if kind == PHOTO_NETWORK:
            raise ValueError(kind)
        settings = {"detail": False, **stored["settings"]}  # version 3 added "detail"
        # Version 4 added these. An older run continues with them at 0, whatever its preset says.
        added = dict.fromkeys(_SETTINGS_OF_VERSION_4 & settings_of(kind).keys(), 0)
        plan = Plan.of(stored["preset"], added | settings, kind)
        return {"plan": plan, **{name: bool(stored.get(name)) for name in _FLAGS}}


@dataclass(frozen=True)
class PhotoRun(_BaseRun):
    """The run of a photo network. It first describes its photos, and keeps their histograms."""

    FORMAT, VERSION = "shapebm-photo-run", 1

    sources: tuple[Path, ...] = ()
    classes: tuple[str, ...] = ()  # the chosen classes; empty for all
    split: str = "train"

    def create(self, photos: "PhotoSet | None" = None) -> None:
        """Write the run's folder. Without `photos`, training will describe the sources."""
        if photos is not None:
            photos.save(self.photos)
        sources = [str(source.absolute()) for source in self.sources]
        self._write(sources=sources, classes=self.classes, split=self.split)

    @property
    def photos(self) -> Path:
        """The file of the run's `PhotoSet`. It does not exist until the photos are described."""
        return self.folder / _PHOTOS

    def describe_sources(self, progress: Progress) -> "PhotoSet":
        """Compute the photos' histograms. The cache keeps the work of an interrupted call."""
        from shapebm.recognition.extraction import read_photos

        selection = Selection.for_training(self.split, self.classes)
        photos = read_photos(self.sources, selection, None, progress)
        photos.check_classes()
        return photos

    @staticmethod
    def _own_fields(stored: dict[str, Any]) -> dict[str, Any]:
        return {
            "plan": Plan.of(stored["preset"], stored["settings"], PHOTO_NETWORK),
            "sources": tuple(map(Path, stored["sources"])),
            "classes": tuple(map(str, stored["classes"])),
            "split": str(stored["split"]),
        }


Run: TypeAlias = ShapeRun | PhotoRun


def open_run(folder: Path) -> Run:
    """Read the run in `folder`, of whichever kind."""
    with _reading(folder) as stored:
        is_of_photos = stored.get("format") == PhotoRun.FORMAT
    return PhotoRun.open(folder) if is_of_photos else ShapeRun.open(folder)


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def check_vacant(folder: Path) -> None:
    """Raise unless `folder` is missing, empty, or holds only data files from a failed `create`."""
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or names - {_SHAPES, _GIVEN, _START, _PHOTOS}:
        raise ShapeBMError(f"{folder} is in the way of the run's checkpoints; move it")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of a run. The lock is released even if its process is killed."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
        except filelock.Timeout as error:
            raise ShapeBMError(f"{folder} is being trained by another process") from error
        except OSError as error:
            raise ShapeBMError(f"cannot write {folder}: {error.strerror}") from error
        yield


def delete_run(folder: Path) -> None:
    """Delete a run's own files. Whatever a user has put beside them stays."""
    with locked(folder):
        try:
            for name in RUN_FILE, _SHAPES, _GIVEN, _START, _PHOTOS, _CHECKPOINT, _CURVES:
                (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise ShapeBMError(f"cannot delete {folder}: {error.strerror}") from error
        shutil.rmtree(folder / _SERIES, ignore_errors=True)
        remove_leftovers(folder)
    with suppress(OSError):
        (folder / _LOCK).unlink(missing_ok=True)
        folder.rmdir()


@contextmanager
def _reading(folder: Path) -> Iterator[dict[str, Any]]:
    """Yield the content of the run's file, and turn errors in using it into clear messages."""
    try:
        yield json.loads((folder / RUN_FILE).read_bytes())
    except (ShapeBMError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ShapeBMError(f"cannot open the run {folder}: {cause}") from error
    except MALFORMED as error:
        raise ShapeBMError(f"cannot open the run {folder}: {RUN_FILE} is damaged") from error
