"""The measures that are taken along a run."""

import csv
import io
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["run", *(field.name for field in fields(Point))])
    for name, points in curves:
        # A spreadsheet would run such a name as a formula.
        cell = "'" * name.startswith(_FORMULA_STARTS) + name
        writer.writerows([cell, *astuple(point)] for point in points)
    return text.getvalue().encode(errors="replace")
