"""A model file that also holds all that its run needs to go on. See docs/formats.md."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.files import model_file
from shapebm.files.tensor_file import Tensors, open_tensors, write_tensors
from shapebm.files.versions import check_format
from shapebm.model import Model
from shapebm.runs.curves import Point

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
    path: Path, model: Model, standing: Standing, state: Mapping[str, NDArray[Any]]
) -> None:
    header, arrays = model_file.contents(model)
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


def load_checkpoint(path: Path) -> tuple[Model, Standing, dict[str, NDArray[Any]]]:
    with _opened(path) as file:
        state = {name: file.read(f"state.{name}") for name in file.header[_KEY]["state"]}
        return model_file.model_in(file), _standing(file), state


def load_standing(path: Path) -> Standing:
    """Without reading the weights."""
    with _opened(path) as file:
        return _standing(file)


@contextmanager
def _opened(path: Path) -> Iterator[Tensors]:
    with open_tensors(path, model_file.FORMAT, model_file.VERSION, "checkpoint") as file:
        check_format(file.header.get(_KEY), FORMAT, VERSION)
        yield file


def _standing(file: Tensors) -> Standing:
    stored = file.header[_KEY]
    points = tuple(Point(**point) for point in stored["points"])
    return Standing(int(stored["updates_done"]), stored["seconds"], points, file.read("samples"))
