"""The options that control how masks are read: polarity, threshold, labels and array layout."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

from shapebm.errors import ShapeBMError, first_line

SourceLabel: TypeAlias = int | str
"""A pixel's value or palette index, a colour as "#rrggbb", or a category's name or id."""

PICKED = "shape"
"""The name of the single part that is made of the labels that `--label` picks."""

_MAX_GROUPS = 254
_MAX_LABEL_DIGITS = 18  # so that the number fits in 64 bits


@dataclass(frozen=True)
class LabelGroups:
    """A file's labels, grouped into parts that count from 1. Any other label is background."""

    names: tuple[str, ...]
    labels: tuple[tuple[SourceLabel, ...], ...]

    @classmethod
    def of(cls, groups: Mapping[str, Iterable[SourceLabel]]) -> Self:
        if not isinstance(groups, Mapping) or not 1 <= len(groups) <= _MAX_GROUPS:
            raise ShapeBMError(f'it must name 1 to {_MAX_GROUPS} parts, as in {{"head": [1, 2]}}')
        labels = tuple(parse_labels(group) for group in groups.values())
        owners: dict[SourceLabel, str] = {}
        for name, group in zip(groups, labels, strict=True):
            for label in group:
                if owners.setdefault(label, name) != name:
                    raise ShapeBMError(f"label {label} is in both {owners[label]} and {name}")
        return cls(tuple(groups), labels)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.of(json.loads(path.read_bytes(), object_pairs_hook=_refuse_repeated_keys))
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            raise ShapeBMError(f"cannot read the parts in {path}: {cause}") from error

    def number(self, *aliases: SourceLabel) -> int:
        """The number of the part that has any of `aliases` among its labels, or else 0."""
        groups = enumerate(self.labels, start=1)
        return next((number for number, group in groups if set(aliases) & set(group)), 0)


@dataclass(frozen=True)
class ReadOptions:
    invert: bool | None = None  # whether shapes are dark on light; None guesses
    transpose: bool = False
    threshold: float | None = None  # in the file's own units
    parts: LabelGroups | None = None
    ignore: tuple[SourceLabel, ...] = ()
    key: str | None = None  # the one array to read of a MAT or NPZ file
    row_size: tuple[int, int] | None = None  # of the picture in each row of a flat array
    stack_axis: str | None = None  # "first" or "last" axis of a 3-D array; None guesses

    def __post_init__(self) -> None:
        if self.stack_axis not in (None, "first", "last"):
            raise ShapeBMError(f"the stack's axis must be first or last, not {self.stack_axis!r}")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise ShapeBMError(f"the threshold must be a number, not {self.threshold}")
        if self.parts and (self.threshold is not None or self.invert):
            raise ShapeBMError("labels that are picked or merged cannot be thresholded or inverted")

    @classmethod
    def of(
        cls,
        invert: bool | None = None,
        transpose: bool = False,
        threshold: float | None = None,
        labels: Iterable[SourceLabel] = (),
        ignore: Iterable[SourceLabel] = (),
        merge: str | PathLike[str] | Mapping[str, Iterable[SourceLabel]] | None = None,
        key: str | None = None,
        row_size: tuple[int, int] | None = None,
        stack_axis: str | None = None,
    ) -> Self:
        """Parse the arguments that `read_masks` documents. `labels` are merged into one part."""
        picked = parse_labels(labels)
        if picked and merge is not None:
            raise ShapeBMError("pick labels or merge them into parts, not both")
        if isinstance(merge, str | PathLike):
            parts: LabelGroups | None = LabelGroups.read(Path(merge))
        elif merge is not None:
            parts = LabelGroups.of(merge)
        else:
            parts = LabelGroups.of({PICKED: picked}) if picked else None
        ignored = parse_labels(ignore)
        return cls(
            invert=invert,
            transpose=transpose,
            threshold=threshold,
            parts=parts,
            ignore=ignored,
            key=key,
            row_size=row_size,
            stack_axis=stack_axis,
        )


def parse_labels(given: object) -> tuple[SourceLabel, ...]:
    """Parse one label, or an iterable of labels, with `parse_label`."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(parse_label, several))


def parse_label(given: object) -> SourceLabel:
    """Normalise a label: "255" and 255.0 become 255, and a colour becomes lower case."""
    is_fraction = isinstance(given, float) and not given.is_integer()
    if given is None or is_fraction or isinstance(given, bool | list | dict):
        raise ShapeBMError(f"a label must be a whole number, a colour or a name, not {given}")
    text = str(given).strip()
    digits = text.removesuffix(".0")
    if digits.removeprefix("-").isdecimal() and len(digits) <= _MAX_LABEL_DIGITS:
        return int(digits)
    return text.lower() if text.startswith("#") else text


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ShapeBMError("two parts have the same name")
    return dict(pairs)
