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

_FLAG_WORDS = {"true": True, "yes": True, "false": False, "no": False, "": False}
_FLAG_NUMBERS = {1.0: True, 0.0: False, -1.0: False}
_FEATURES_AT_ONCE = 512


class AttributeTable(NamedTuple):
    """Which attributes each listed photo has."""

    names: list[str]
    rows: NDArray[np.intp]  # the indices in the `PhotoSet` of the listed photos
    values: Flags  # [rows, attributes]


class AttributeMatch(NamedTuple):
    """The feature that best predicts an attribute, and how well it does."""

    attribute: str
    feature: int
    matched_area: float  # the ROC area on the photos that the feature was chosen on
    test_area: float | None  # the ROC area on the test split; None if its photos all agree


def read_attributes(tables: Sequence[Path], photos: PhotoSet) -> AttributeTable:
    """Read CSV tables, and pair their rows with `photos` by name.

    A table with "train", "val" or "test" in its file name applies only to photos of that split.
    """
    names: list[str] = []
    found: dict[int, list[bool]] = {}
    for table in tables:
        with readers.name_errors(str(table)), readers.refuse_damage(".csv", "table"):
            header, entries = _parse_table(SourceFile.on_disk(table).read())
            if names and header != names:
                raise ShapeBMError(f"its attributes are not those of {tables[0]}")
        names = header
        words = re.split(r"[^a-z]+", table.stem.lower())
        table_splits = [split for split in SPLITS if split in words]
        for row, (name, split) in enumerate(zip(photos.names, photos.splits, strict=True)):
            if table_splits and split and split not in table_splits:
                continue
            for spelling in _spellings(name):
                if spelling in entries:
                    found[row] = entries[spelling]
                    break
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
    if tested.all():  # only test photos are listed, so match on those and report no test score
        tested = np.zeros_like(tested)
    rows, values = attributes.rows, attributes.values
    blocks = np.split(logits, range(_FEATURES_AT_ONCE, logits.shape[1], _FEATURES_AT_ONCE), axis=1)
    areas = np.concatenate([roc_areas(block[rows[~tested]], values[~tested]) for block in blocks])
    best = np.nan_to_num(areas).argmax(axis=0)
    matched_areas = areas[best].diagonal()
    test_areas = roc_areas(logits[np.ix_(rows[tested], best)], values[tested]).diagonal()
    matches = []
    for name, feature, area, test_area in zip(
        attributes.names, best, matched_areas, test_areas, strict=True
    ):
        if not np.isnan(area):
            on_test = None if np.isnan(test_area) else float(test_area)
            matches.append(AttributeMatch(name, int(feature), float(area), on_test))
    return matches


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
    """The attributes' names, and each photo's flags by its name."""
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
        for cell in cells:
            if _parse_flag(cell) is None:
                raise ShapeBMError(f"line {number} has {cell[:20]!r} where 0 or 1 is needed")
        key = normalize("NFC", name).replace("\\", "/").removeprefix("./")
        entries[key] = [bool(_parse_flag(cell)) for cell in cells[: len(header) - 1]]
    return header[1:], entries


@lru_cache(maxsize=64)
def _parse_flag(cell: str) -> bool | None:
    try:
        return _FLAG_NUMBERS.get(float(cell))
    except ValueError:
        return _FLAG_WORDS.get(cell.lower())


def _spellings(name: str) -> list[str]:
    """The names that a table may give a photo, longest first.

    They are its path with ever fewer leading folders, each with and without the extension.
    """
    parts = normalize("NFC", name).split("/")
    spellings = []
    for first in range(len(parts)):
        path = "/".join(parts[first:])
        spellings += [path, path.removesuffix(PurePosixPath(path).suffix)]
    return spellings
