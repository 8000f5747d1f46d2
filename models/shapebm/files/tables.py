"""Tables of numbers, as CSV or NPY."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.errors import ShapeBMError
from shapebm.files.atomic import atomic_file, check_writable

SUFFIXES = (".npy", ".csv")

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True, eq=False)
class Table:
    """An NPY file holds `values` as they are. A CSV file has a line for each of their rows."""

    values: NDArray[Any]  # [rows, ...]
    columns: Sequence[str]  # for each number in a row
    labels: Mapping[str, Sequence[object]] = field(default_factory=dict)  # leading columns

    def write(self, path: Path) -> None:
        check_table_output(path)
        with atomic_file(path) as file:
            if path.suffix.lower() == ".npy":
                np.save(file, self.values, allow_pickle=False)
                return
            file.write(csv_lines([[*self.labels, *self.columns]]))
            for row, *labels in zip(self.values, *self.labels.values(), strict=True):
                file.write(csv_lines([[*labels, *row.ravel()]]))


def check_table_output(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise ShapeBMError(f"cannot write {path}: use {' or '.join(SUFFIXES)}")
    check_writable(path)


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1].isspace()):
        return f"'{cell}"
    return cell
