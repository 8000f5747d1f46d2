"""The models that a run passed through: a bounded number, from the untrained to the newest."""

import math
from pathlib import Path

from shapebm.files.model_file import SUFFIX, save_model
from shapebm.model import Model

MOST_KEPT = 16


class Series:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def paths(self) -> dict[int, Path]:
        """By the number of updates, in order."""
        found = (path for path in self._folder.glob(f"*{SUFFIX}") if path.stem.isdecimal())
        return dict(sorted((int(path.stem), path) for path in found))

    def add(self, updates: int, model: Model) -> None:
        save_model(model, self._folder / f"{updates:09}{SUFFIX}")
        paths = self.paths()
        while len(paths) > MOST_KEPT:
            paths.pop(_least_missed(list(paths))).unlink()


def _least_missed(updates: list[int]) -> int:
    """The one that leaves the smallest gap, on a scale that favours the fast early changes."""
    triples = zip(updates, updates[1:], updates[2:], strict=False)
    return min(triples, key=lambda around: math.sqrt(around[2]) - math.sqrt(around[0]))[1]
