"""A run's checkpoint files, the learning curves in them, and its series of intermediate models."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.writers import csv_lines
from shapebm.model import Model
from shapebm.recognition import network
from shapebm.recognition.network import PhotoNetwork
from shapebm.storage import model_file
from shapebm.storage.files import check_format
from shapebm.storage.model_file import SUFFIX, save_model
from shapebm.storage.tensor_file import TensorFile, open_tensors, stored_format, write_tensors

FORMAT, VERSION = "shapebm-checkpoint", 2
MAX_KEPT = 16
NO_SAMPLES = np.zeros((0, 1, 1), np.uint8)

_KEY = "checkpoint"


@dataclass(frozen=True)
class CurvePoint:
    """One point of a run's learning curves."""

    updates: int
    seconds: float
    reconstruction_error: float  # on training shapes
    completion_error: float | None = None  # this and the next need held-out shapes
    imputation_score: float | None = None
    score_samples: int | None = None  # far fewer than `evaluate` uses, so scores are lower


def curves_csv(curves: Iterable[tuple[str, Iterable[CurvePoint]]]) -> bytes:
    """A CSV file with one row for each point of each named run."""
    rows = ([name, *astuple(point)] for name, points in curves for point in points)
    return csv_lines([["run", *(field.name for field in fields(CurvePoint))], *rows])


@dataclass(frozen=True, eq=False)
class RunProgress:
    """A run's progress: its updates, its time, its curves and its newest samples."""

    updates_done: int
    seconds: float
    points: tuple[CurvePoint, ...]
    samples: Labels  # [n, height, width], from the newest point


def save_checkpoint(
    path: Path,
    trained: Model | PhotoNetwork,
    progress: RunProgress,
    state: Mapping[str, NDArray[Any]],
) -> None:
    """Write the file of a model or a network, with a run's progress and its trainer's state."""
    header, arrays = (
        model_file.model_tensors(trained)
        if isinstance(trained, Model)
        else network.network_tensors(trained)
    )
    header[_KEY] = {
        "format": FORMAT,
        "version": VERSION,
        "updates_done": progress.updates_done,
        "seconds": progress.seconds,
        "points": [asdict(point) for point in progress.points],
        "state": list(state),
    }
    arrays |= {f"state.{name}": array for name, array in state.items()}
    write_tensors(path, header, {**arrays, "samples": progress.samples})


def load_checkpoint(
    path: Path,
) -> tuple[Model | PhotoNetwork, RunProgress, dict[str, NDArray[Any]]]:
    """Read all that `save_checkpoint` wrote."""
    with _open_checkpoint(path) as file:
        state = {name: file.read(f"state.{name}") for name in file.header[_KEY]["state"]}
        is_network = file.header["format"] == network.FORMAT
        trained = (
            network.network_from_tensors(file)
            if is_network
            else model_file.model_from_tensors(file)
        )
        return trained, _read_progress(file), state


def load_progress(path: Path) -> RunProgress:
    """Read a checkpoint's progress, without reading its weights."""
    with _open_checkpoint(path) as file:
        return _read_progress(file)


class ModelSeries:
    """The intermediate models that a run keeps for the inspector: at most `MAX_KEPT`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def paths(self) -> dict[int, Path]:
        """The models' files, by their numbers of updates, in order."""
        found = (path for path in self._folder.glob(f"*{SUFFIX}") if path.stem.isdecimal())
        return dict(sorted((int(path.stem), path) for path in found))

    def add(self, updates: int, model: Model) -> None:
        save_model(model, self._folder / f"{updates:09}{SUFFIX}")
        paths = self.paths()
        while len(paths) > MAX_KEPT:
            paths.pop(_most_redundant(list(paths))).unlink()


@contextmanager
def _open_checkpoint(path: Path) -> Iterator[TensorFile]:
    outer = network if stored_format(path) == network.FORMAT else model_file
    with open_tensors(path, outer.FORMAT, outer.VERSION, "checkpoint") as file:
        check_format(file.header.get(_KEY), FORMAT, VERSION)
        yield file


def _read_progress(file: TensorFile) -> RunProgress:
    stored = file.header[_KEY]
    points = tuple(CurvePoint(**point) for point in stored["points"])
    measures = [each for point in points for each in astuple(point) if each is not None]
    seconds, samples = float(stored["seconds"]), file.read("samples")
    if not all(map(math.isfinite, [seconds, *measures])) or samples.ndim != 3:
        raise ShapeBMError("it is damaged (its curves or samples)")
    return RunProgress(int(stored["updates_done"]), seconds, points, samples)


def _most_redundant(updates: list[int]) -> int:
    """The checkpoint whose removal leaves the smallest gap. The first and the last are kept.

    Gaps are measured between square roots, since a model changes most in its early updates.
    """
    gaps = {
        middle: math.sqrt(after) - math.sqrt(before)
        for before, middle, after in zip(updates, updates[1:], updates[2:], strict=False)
    }
    return min(gaps, key=lambda update: gaps[update])
