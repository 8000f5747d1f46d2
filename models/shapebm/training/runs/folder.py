"""The folder of a run: its plan, its data and its checkpoints. See docs/formats.md."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeAlias, TypeVar

import filelock

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.machines.kinds import SHAPE_BM
from shapebm.masks.limits import MAX_THREADS
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.sources import RUN_FILE
from shapebm.model import Card, Model
from shapebm.storage.files import check_format, remove_leftovers, write_atomically
from shapebm.storage.model_file import load_model, save_model
from shapebm.training.plan import PhotoPlan, Plan
from shapebm.training.runs.checkpoint import RunProgress, Series, load_progress

AnyPlan = TypeVar("AnyPlan", Plan, PhotoPlan)

FORMAT, VERSION = "shapebm-run", 2
PHOTO_FORMAT, PHOTO_VERSION = "shapebm-photo-run", 1
SUFFIX = ".run"

_SHAPES, _GIVEN, _PHOTOS = "shapes.safetensors", "given.safetensors", "photos.safetensors"
_CHECKPOINT, _SERIES, _CURVES, _LOCK = "checkpoint.safetensors", "series", "curves.csv", ".lock"
_SHARED = {"name": str, "seed": int, "credit": str, "device": str, "threads": int}


@dataclass(frozen=True)
class _AnyRun(Generic[AnyPlan]):
    """Everything that decides the weights that a run ends with, apart from the machine it is on."""

    folder: Path
    name: str
    plan: AnyPlan
    seed: int
    credit: str = ""
    device: str = "auto"
    threads: int = 1

    @property
    def updates(self) -> int:
        return self.plan.recipe.updates

    @property
    def card(self) -> Card:
        return Card(self.name, credit=self.credit, seed=self.seed)

    @property
    def checkpoint(self) -> Path:
        """The newest, which is also the file of a model or a network."""
        return self.folder / _CHECKPOINT

    @property
    def curves(self) -> Path:
        return self.folder / _CURVES

    def standing(self) -> RunProgress | None:
        """None before the first checkpoint."""
        return load_progress(self.checkpoint) if self.checkpoint.exists() else None

    def is_finished(self) -> bool:
        standing = self.standing()
        return standing is not None and standing.updates_done == self.updates

    def _write(self, name: str, version: int, **own: object) -> None:
        stored = {
            "format": name,
            "version": version,
            **{key: getattr(self, key) for key in _SHARED},
            "kind": self.plan.kind,
            "preset": self.plan.preset,
            "settings": self.plan.settings(),
            **own,
        }
        write_atomically(self.folder / RUN_FILE, json.dumps(stored, indent=2).encode())


@dataclass(frozen=True)
class Run(_AnyRun[Plan]):
    """Of a model of shapes."""

    only_sticks: bool = False  # whether a given model merely gains a stick field

    @classmethod
    def open(cls, folder: Path) -> Self:
        with _reading(folder) as stored:
            check_format(stored, FORMAT, VERSION)
            plan = Plan.of(stored["preset"], stored["settings"], stored.get("kind", SHAPE_BM))
            return cls(
                folder, plan=plan, only_sticks=bool(stored["only_sticks"]), **_shared(stored)
            )

    def create(self, shapes: ShapeSet, given: Model | None = None) -> None:
        """The run's own file comes last, so a folder that has it is complete."""
        shapes.save(self.folder / _SHAPES)
        if given:
            save_model(given, self.folder / _GIVEN)
        self._write(FORMAT, VERSION, only_sticks=self.only_sticks)

    @property
    def updates(self) -> int:
        return (self.plan.stick_recipe if self.only_sticks else self.plan.recipe).updates

    @property
    def series(self) -> Series:
        return Series(self.folder / _SERIES)

    def shapes(self) -> ShapeSet:
        shapes = ShapeSet.load(path := self.folder / _SHAPES)
        if shapes.size != self.plan.geometry.size:
            raise ShapeBMError(f"{path} does not fit its run's settings")
        return shapes

    def given(self) -> Model | None:
        return load_model(self.folder / _GIVEN) if self.only_sticks else None


@dataclass(frozen=True)
class PhotoRun(_AnyRun[PhotoPlan]):
    """Of a photo network. Its first step is to describe its photos, which it then keeps."""

    sources: tuple[Path, ...] = ()
    classes: tuple[str, ...] = ()  # those that were chosen, if not all
    split: str = "train"

    @classmethod
    def open(cls, folder: Path) -> Self:
        with _reading(folder) as stored:
            check_format(stored, PHOTO_FORMAT, PHOTO_VERSION)
            return cls(
                folder,
                plan=PhotoPlan.of(stored["preset"], stored["settings"]),
                sources=tuple(map(Path, stored["sources"])),
                classes=tuple(map(str, stored["classes"])),
                split=str(stored["split"]),
                **_shared(stored),
            )

    def create(self) -> None:
        sources = [str(source.absolute()) for source in self.sources]
        own = {"sources": sources, "classes": self.classes, "split": self.split}
        self._write(PHOTO_FORMAT, PHOTO_VERSION, **own)

    @property
    def photos(self) -> Path:
        return self.folder / _PHOTOS


AnyRun: TypeAlias = Run | PhotoRun


def open_run(folder: Path) -> AnyRun:
    with _reading(folder) as stored:
        is_of_photos = stored.get("format") == PHOTO_FORMAT
    return PhotoRun.open(folder) if is_of_photos else Run.open(folder)


@contextmanager
def _reading(folder: Path) -> Iterator[dict[str, Any]]:
    try:
        yield json.loads((folder / RUN_FILE).read_bytes())
    except (ShapeBMError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ShapeBMError(f"cannot open the run {folder}: {cause}") from error
    except MALFORMED as error:
        raise ShapeBMError(f"cannot open the run {folder}: {RUN_FILE} is damaged") from error


def _shared(stored: dict[str, Any]) -> dict[str, Any]:
    shared = {key: kind(stored[key]) for key, kind in _SHARED.items()}
    if shared["seed"] < 0 or not 1 <= shared["threads"] <= MAX_THREADS:
        raise ShapeBMError(f"its seed must not be negative, and its threads 1 to {MAX_THREADS}")
    return shared


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def check_vacant(folder: Path) -> None:
    """Refuse a place that holds anything but what a run that was never quite made leaves."""
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or names - {_SHAPES, _GIVEN, _PHOTOS}:
        raise ShapeBMError(f"{folder} is in the way of the run's checkpoints; move it")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock goes with its process, so a run that was killed is free again."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
        except filelock.Timeout as error:
            raise ShapeBMError(f"{folder} is being trained by another process") from error
        except OSError as error:
            raise ShapeBMError(f"cannot write {folder}: {error.strerror}") from error
        yield


def delete_run(folder: Path) -> None:
    """Only the run's own files: whatever a user has put beside them stays."""
    with locked(folder):
        try:
            for name in RUN_FILE, _SHAPES, _GIVEN, _PHOTOS, _CHECKPOINT, _CURVES:
                (folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise ShapeBMError(f"cannot delete {folder}: {error.strerror}") from error
        shutil.rmtree(folder / _SERIES, ignore_errors=True)
        remove_leftovers(folder)
    with suppress(OSError):
        (folder / _LOCK).unlink(missing_ok=True)
        folder.rmdir()
