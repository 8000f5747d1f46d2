"""The kinds of visual word, and the regions in which they are counted."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats

HOG, COLOUR, TEXTURE = "hog", "colour", "texture"


class Vocabulary(NamedTuple):
    """The sizes of one kind of visual word."""

    words: int
    length: int  # numbers in a descriptor
    votes: int  # how many of its nearest words a descriptor votes for


VOCABULARIES = {
    HOG: Vocabulary(1000, 144, 5),
    COLOUR: Vocabulary(128, 3, 1),
    TEXTURE: Vocabulary(256, 15, 3),
}
GRID = 3, 2  # rows and columns of the regions
REGIONS = (
    "whole",
    *(f"{row} {side}" for row in ("top", "middle", "bottom") for side in ("left", "right")),
)
HISTOGRAM_TOTAL = 200
"""The sum to which each histogram is scaled."""

Codebooks: TypeAlias = Mapping[str, Floats]
"""By the kind of word: [words, length]."""

Histograms: TypeAlias = Mapping[str, NDArray[np.float16]]
"""By the kind of word: [photos, regions, words], scaled to `HISTOGRAM_TOTAL` but not rounded."""


def scale_histograms(histograms: NDArray[np.floating]) -> NDArray[np.float16]:
    """Scale the last axis to add up to `HISTOGRAM_TOTAL`. An empty histogram stays empty."""
    totals = histograms.sum(axis=-1, keepdims=True)
    return np.asarray(histograms / np.where(totals > 0, totals, 1) * HISTOGRAM_TOTAL, np.float16)


def word_counts(histograms: NDArray[np.float16], as_roots: bool) -> NDArray[np.uint8]:
    """Round histograms to the whole counts that a machine takes as input.

    as_roots: take square roots first, which damps words that occur in bursts.
    """
    values = scale_histograms(np.sqrt(histograms, dtype=np.float32)) if as_roots else histograms
    return np.rint(values, dtype=np.float32).astype(np.uint8)
