"""One decision for a folder on whether its shapes are dark on light.

A single mask can mislead: a close-up fills its border as a white ground would.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.binarise import MIN_WHITE, interpret_mask, touches_border
from shapebm.masks.entries import Assumption, LabelMap, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.sources import SourceFile

_VOTERS = 11  # masks of a folder, at even steps
_MIN_VOTERS = 3
_MIN_OWN_AREA = 0.5  # of the usual shape's; a smaller island in a close-up is a hole
_Kind = tuple[object, ...]


class FolderPolarity:
    """Lets the masks of each folder among `files` outvote one that seems the other way round."""

    def __init__(self, files: Iterable[SourceFile], options: ReadOptions | None = None) -> None:
        self._options = options or ReadOptions()
        self._folders: dict[tuple[PurePosixPath, str], list[SourceFile]] = defaultdict(list)
        for file in files:
            if file.suffix in (*IMAGE_FORMATS, ".npy", ".mat"):
                self._folders[file.relative.parent, file.suffix].append(file)
        self._votes: dict[tuple[PurePosixPath, str], dict[_Kind, list[tuple[bool, float]]]] = {}

    def interpret(self, file: SourceFile, raw: RawMask, known: Flags | None = None) -> LabelMap:
        """Call `interpret_mask` on a mask of `file`, with the folder's polarity."""
        own = interpret_mask(raw, self._options, known)
        if (invert := self._overruling(file, raw, own)) is None:
            return own
        result = interpret_mask(raw, replace(self._options, invert=invert), known)
        is_dark = invert and Assumption.GROUND not in own.assumptions
        return result.assuming(Assumption.AS_FOLDER).assuming(Assumption.DARK, is_dark)

    def invert_for(self, file: SourceFile) -> bool | None:
        """What to open `file` with: the user's choice, else the folder's if the file would err."""
        if self._options.invert is None and file.suffix in IMAGE_FORMATS:
            for raw in islice(self._raw_masks([file]), 1):
                with suppress(ShapeBMError):
                    return self._overruling(file, raw, interpret_mask(raw, self._options))
        return self._options.invert

    def _overruling(self, file: SourceFile, raw: RawMask, own: LabelMap) -> bool | None:
        if own.guessed_inverted is None:
            return None
        if (folder := (file.relative.parent, file.suffix)) not in self._votes:
            self._votes[folder] = self._count(self._folders[folder])
        votes = self._votes[folder].get(_kind_of(raw), [])
        against = [area for is_inverted, area in votes if is_inverted != own.guessed_inverted]
        if len(votes) < _MIN_VOTERS or 2 * len(against) <= len(votes):
            return None
        # A whole shape of the usual size, clear of the border, was truly saved the other way.
        is_clear = not touches_border(own.codes != 0)
        if is_clear and _area(own) >= _MIN_OWN_AREA * np.median(against):
            return None
        return not own.guessed_inverted

    def _count(self, files: list[SourceFile]) -> dict[_Kind, list[tuple[bool, float]]]:
        votes = defaultdict(list)
        for raw in self._raw_masks(files[:: -(-len(files) // _VOTERS) or 1]):
            with suppress(ShapeBMError):
                result = interpret_mask(raw, self._options)
                if result.guessed_inverted is not None and not result.is_photo and _area(result):
                    votes[_kind_of(raw)].append((result.guessed_inverted, _area(result)))
        return votes

    def _raw_masks(self, files: list[SourceFile]) -> Iterator[RawMask]:
        for file in files:
            with suppress(ShapeBMError):  # it is reported when it is read in earnest
                entries = readers.list_entries(file, self._options)
                yield from (entry.load() for entry in islice(entries, _VOTERS // len(files)))


def _kind_of(raw: RawMask) -> _Kind:
    """Masks that are stored otherwise came from another program, and say nothing of this one."""
    values = raw.values
    return values.dtype, values.ndim, raw.palette is None, bool(values.max() < MIN_WHITE)


def _area(mask: LabelMap) -> float:
    return float(np.count_nonzero(mask.codes) / mask.codes.size)
