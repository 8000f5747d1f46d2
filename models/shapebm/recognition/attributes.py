"""Tables of attributes, and the feature that matches each (Mittelman et al., 5.2)."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import SPLITS
from shapebm.masks.text import table_lines
from shapebm.recognition.photo_set import PhotoSet

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "": False}
_NUMBERS = {1.0: True, 0.0: False, -1.0: False}
_FEATURES_AT_ONCE = 512


class AttributeTable(NamedTuple):
    """Which attributes each listed photo has."""

    names: list[str]
    rows: NDArray[np.intp]  # of the photos that the tables list
    values: Flags  # [rows, attributes]


class AttributeMatch(NamedTuple):
    """The feature that best predicts an attribute, and how well it does."""

    attribute: str
    feature: int
    matched_area: float  # under the ROC curve, on the photos that chose the feature
    test_area: float | None  # on the test split, if it has photos with and without


def read_attributes(tables: Sequence[Path], photos: PhotoSet) -> AttributeTable:
    """Read CSV tables, and pair their rows with `photos` by name.

    A table whose own name has "train", "val" or "test" in it lists only photos of that split.
    """
    names: list[str] = []
    found: dict[int, list[bool]] = {}
    for table in tables:
        with readers.name_errors(str(table)), readers.refuse_damage(".csv", "table"):
            header, entries = _parse_table(SourceFile.on_disk(table).read())
            if names and header != names:
                raise ShapeBMError(f"its attributes are not those of {tables[0]}")
        names, words = header, re.split(r"[^a-z]+", table.stem.lower())
        splits = [split for split in SPLITS if split in words]
        for row, (name, split) in enumerate(zip(photos.names, photos.splits, strict=True)):
            if not (splits and split) or split in splits:
                key = next((key for key in _spellings(name) if key in entries), None)
                found.update({} if key is None else {row: entries[key]})
    if not found:
        raise ShapeBMError(f"{tables[0]} lists none of these photos, such as {photos.names[0]}")
    return AttributeTable(names, np.array(list(found)), np.array(list(found.values())))


def match_attributes(
    logits: Floats, attributes: AttributeTable, is_test: Flags
) -> list[AttributeMatch]:
    """Find each attribute's best feature outside the test split, and score it on that split.

    logits: [photos, features]. An attribute that all or none of the photos have is left out.
    """
    tested = is_test[attributes.rows]
    if tested.all():  # then there is nothing else to match on, and nothing left to test on
        tested = ~tested
    rows, values = attributes.rows, attributes.values
    blocks = np.split(logits, range(_FEATURES_AT_ONCE, logits.shape[1], _FEATURES_AT_ONCE), axis=1)
    areas = np.concatenate([roc_areas(block[rows[~tested]], values[~tested]) for block in blocks])
    best = np.nan_to_num(areas).argmax(axis=0)
    on_test = roc_areas(logits[np.ix_(rows[tested], best)], values[tested]).diagonal()
    return [
        AttributeMatch(
            name, int(feature), float(area), None if np.isnan(test_area) else float(test_area)
        )
        for name, feature, area, test_area in zip(
            attributes.names, best, areas[best].diagonal(), on_test, strict=True
        )
        if not np.isnan(area)
    ]


def roc_areas(scores: Floats, truths: Flags) -> NDArray[np.float64]:
    """The ROC area of every score for every truth, by Mann and Whitney's rank sum.

    scores: [n, scores]; truths: [n, truths]; returns [scores, truths], NaN for a constant truth.
    """
    from scipy.stats import rankdata

    positives = truths.sum(axis=0)
    pairs = positives * (len(truths) - positives)
    rank_sums = rankdata(np.ascontiguousarray(scores.T), axis=1) @ truths.astype(np.float64)
    in_order = rank_sums - positives * (positives + 1) / 2
    return np.asarray(in_order / np.where(pairs > 0, pairs, np.nan))


def _parse_table(content: bytes) -> tuple[list[str], dict[str, list[bool]]]:
    lines = table_lines(content)
    header = lines[0][1] if lines else []
    while header and not header[-1]:
        header.pop()
    if len(header) < 2 or len(lines) < 2:
        raise ShapeBMError("it needs a heading, and for each photo its name and a 0 or 1 a column")
    entries = {}
    for number, (name, *cells) in lines[1:]:
        if len(cells) < len(header) - 1 or any(cells[len(header) - 1 :]):
            raise ShapeBMError(f"line {number} has {len(cells) + 1} cells, not {len(header)}")
        if odd := [cell for cell in cells if _parse_flag(cell) is None]:
            raise ShapeBMError(f"line {number} has {odd[0][:20]!r} where 0 or 1 is needed")
        key = normalize("NFC", name).replace("\\", "/").removeprefix("./")
        entries[key] = [bool(_parse_flag(cell)) for cell in cells[: len(header) - 1]]
    return header[1:], entries


@lru_cache(maxsize=64)
def _parse_flag(cell: str) -> bool | None:
    try:
        return _NUMBERS.get(float(cell))
    except ValueError:
        return _WORDS.get(cell.lower())


def _spellings(name: str) -> list[str]:
    """A photo's path and ever shorter ends of it, each with and without the extension."""
    parts = normalize("NFC", name).split("/")
    ends = ["/".join(parts[first:]) for first in range(len(parts))]
    return [each for end in ends for each in (end, end.removesuffix(PurePosixPath(end).suffix))]
