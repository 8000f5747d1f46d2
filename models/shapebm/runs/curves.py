"""The measures that are taken along a run."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields

from shapebm.files.tables import csv_lines


@dataclass(frozen=True)
class Point:
    updates: int
    seconds: float
    reconstruction_error: float  # on training shapes
    completion_error: float | None = None  # this and the next need held-out shapes
    imputation_score: float | None = None
    score_samples: int | None = None  # far fewer than `evaluate` takes, so scores are lower


def as_csv(curves: Iterable[tuple[str, Iterable[Point]]]) -> bytes:
    """One row for each point of each named run."""
    rows = ([name, *astuple(point)] for name, points in curves for point in points)
    return csv_lines([["run", *(field.name for field in fields(Point))], *rows])
