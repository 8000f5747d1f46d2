"""The file of a model, or a network, that also holds all that its run needs to go on."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.files import model_file
from shapebm.files.tensor_file import Tensors, open_tensors, stored_format, write_tensors
from shapebm.files.versions import check_format
from shapebm.model import Model
from shapebm.recognition import network_file
from shapebm.recognition.network import PhotoNetwork
from shapebm.runs.curves import Point

Trained = TypeVar("Trained", Model, PhotoNetwork)

FORMAT = "shapebm-checkpoint"
VERSION = 1

_KEY = "checkpoint"


@dataclass(frozen=True, eq=False)
class Standing:
    """How far a run has come."""

    updates_done: int
    seconds: float
    points: tuple[Point, ...]
    samples: Labels  # [n, height, width], from the newest point


def save_checkpoint(
    path: Path, trained: Model | PhotoNetwork, standing: Standing, state: Mapping[str, NDArray[Any]]
) -> None:
    header, arrays = (
        model_file.contents(trained)
        if isinstance(trained, Model)
        else network_file.contents(trained)
    )
    header[_KEY] = {
        "format": FORMAT,
        "version": VERSION,
        "updates_done": standing.updates_done,
        "seconds": standing.seconds,
        "points": [asdict(point) for point in standing.points],
        "state": list(state),
    }
    arrays |= {f"state.{name}": array for name, array in state.items()}
    write_tensors(path, header, {**arrays, "samples": standing.samples})


def load_checkpoint(
    path: Path, trained_in: Callable[[Tensors], Trained]
) -> tuple[Trained, Standing, dict[str, NDArray[Any]]]:
    with _opened(path) as file:
        state = {name: file.read(f"state.{name}") for name in file.header[_KEY]["state"]}
        return trained_in(file), _standing(file), state


def load_standing(path: Path) -> Standing:
    """Without reading the weights."""
    with _opened(path) as file:
        return _standing(file)


@contextmanager
def _opened(path: Path) -> Iterator[Tensors]:
    outer = network_file if stored_format(path) == network_file.FORMAT else model_file
    with open_tensors(path, outer.FORMAT, outer.VERSION, "checkpoint") as file:
        check_format(file.header.get(_KEY), FORMAT, VERSION)
        yield file


def _standing(file: Tensors) -> Standing:
    stored = file.header[_KEY]
    points = tuple(Point(**point) for point in stored["points"])
    measures = [each for point in points for each in astuple(point) if each is not None]
    seconds, samples = float(stored["seconds"]), file.read("samples")
    if not all(map(math.isfinite, [seconds, *measures])) or samples.ndim != 3:
        raise ShapeBMError("it is damaged (its curves or samples)")
    return Standing(int(stored["updates_done"]), seconds, points, samples)
