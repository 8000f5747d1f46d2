"""Deciding by a vote among a folder's masks whether its shapes are dark on light (polarity).

A single mask can mislead: a close-up fills its border as a white background would.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import MIN_WHITE, interpret_mask, touches_border
from shapebm.masks.entries import Assumption, LabelMap, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.sources import SourceFile

_MAX_VOTERS = 11  # masks of a folder, sampled at even steps
_MIN_VOTERS = 3
# A share of the folder's median area. A smaller "shape" is probably a hole in a close-up.
_MIN_OWN_AREA = 0.5

_Folder = tuple[PurePosixPath, str]  # with a suffix, since each file type votes separately
_StorageKind = tuple[object, ...]


class _Vote(NamedTuple):
    is_inverted: bool
    area: float  # the share of the picture that the shape covers


class FolderPolarity:
    """Overrides a mask's guessed polarity if most masks in its folder disagree with it."""

    def __init__(self, files: Iterable[SourceFile], options: ReadOptions | None = None) -> None:
        self._options = options or ReadOptions()
        self._folders: dict[_Folder, list[SourceFile]] = defaultdict(list)
        for file in files:
            if file.suffix in (*IMAGE_FORMATS, ".npy", ".mat"):
                self._folders[file.relative.parent, file.suffix].append(file)
        self._votes: dict[_Folder, dict[_StorageKind, list[_Vote]]] = {}

    def interpret(self, file: SourceFile, raw: RawMask, known: Flags | None = None) -> LabelMap:
        """Call `interpret_mask` on a mask of `file`, with the folder's polarity."""
        own = interpret_mask(raw, self._options, known)
        if (invert := self._folder_override(file, raw, own)) is None:
            return own
        result = interpret_mask(raw, replace(self._options, invert=invert), known)
        is_dark = invert and Assumption.GROUND not in own.assumptions
        return result.assuming(Assumption.AS_FOLDER).assuming(Assumption.DARK, is_dark)

    def invert_for(self, file: SourceFile) -> bool | None:
        """The `invert` option for opening `file`.

        It is the user's choice, else the folder's polarity if that overrides the file's, else None.
        """
        if self._options.invert is None and file.suffix in IMAGE_FORMATS:
            for raw in islice(self._raw_masks([file]), 1):
                with suppress(ShapeBMError):
                    return self._folder_override(file, raw, interpret_mask(raw, self._options))
        return self._options.invert

    def _folder_override(self, file: SourceFile, raw: RawMask, own: LabelMap) -> bool | None:
        """The folder's value of `invert`, if it overrides the guess in `own`; otherwise None."""
        if own.guessed_inverted is None:
            return None
        folder = file.relative.parent, file.suffix
        if folder not in self._votes:
            self._votes[folder] = self._count_votes(self._folders[folder])
        votes = self._votes[folder].get(_storage_kind(raw), [])
        against = [vote.area for vote in votes if vote.is_inverted != own.guessed_inverted]
        if len(votes) < _MIN_VOTERS or 2 * len(against) <= len(votes):
            return None
        # A shape of the usual size that does not touch the border really has the other polarity.
        is_inside = not touches_border(own.codes != 0)
        if is_inside and _area(own) >= _MIN_OWN_AREA * np.median(against):
            return None
        return not own.guessed_inverted

    def _count_votes(self, files: list[SourceFile]) -> dict[_StorageKind, list[_Vote]]:
        votes = defaultdict(list)
        step = max(math.ceil(len(files) / _MAX_VOTERS), 1)
        for raw in self._raw_masks(files[::step]):
            with suppress(ShapeBMError):
                result = interpret_mask(raw, self._options)
                if result.guessed_inverted is not None and not result.is_photo and _area(result):
                    votes[_storage_kind(raw)].append(_Vote(result.guessed_inverted, _area(result)))
        return votes

    def _raw_masks(self, files: list[SourceFile]) -> Iterator[RawMask]:
        for file in files:
            # The error is reported later, when the file itself is read.
            with suppress(ShapeBMError):
                entries = readers.list_entries(file, self._options)
                yield from (entry.load() for entry in islice(entries, _MAX_VOTERS // len(files)))


def _storage_kind(raw: RawMask) -> _StorageKind:
    """How a mask is stored. Masks stored differently come from other programs, and vote apart."""
    values = raw.values
    return values.dtype, values.ndim, raw.palette is None, bool(values.max() < MIN_WHITE)


def _area(mask: LabelMap) -> float:
    return float(np.count_nonzero(mask.codes) / mask.codes.size)
