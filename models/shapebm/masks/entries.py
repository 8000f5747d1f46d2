"""The stages of a mask that is being read (entry, raw values, labels), and the reading report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.parts import Part

RawValues: TypeAlias = NDArray[Any]

_MAX_EXAMPLES = 3


class NoMasksError(ShapeBMError):
    """A valid file holds something other than masks, such as a list of class names."""


class CompanionFileError(NoMasksError):
    """A file that usually accompanies masks, such as a README. A folder's is skipped silently."""


class PhotographError(ShapeBMError):
    """A picture that was opened as a mask is a photograph."""


class LeftOut(NamedTuple):
    """Something in a source that is not read, such as a crowd or a file of an unknown type."""

    # A plural phrase that includes the reason, such as "YOLO boxes, which have no outline".
    kind: str
    name: str


class MaskEncoding(Enum):
    """How raw values are stored, which decides what may be guessed about them."""

    PICTURE = auto()  # may be dark on light, or have soft edges
    LOSSY = auto()  # a picture with noise, so that no value is exact
    ARRAY = auto()  # zero is the background
    LABELS = auto()  # like ARRAY, but a mask with a single label keeps that number
    DRAWN = auto()  # rasterised from polygons or run lengths; the values are final labels


class Assumption(Enum):
    """A guess that was made while reading masks.

    `phrase` completes the sentence "took 3 of 5 masks ...", and `hint` names the option that
    overrides the guess.
    """

    DARK = "as dark shapes on a light background", "--no-invert overrides that"
    AS_FOLDER = (
        "to have the same background as the others in their folder",
        "--invert or --no-invert sets it",
    )
    GROUND = (
        "as labels without a 0, with the label on the border as the background",
        "--label picks the shape's label",
    )
    TRIMAP = (
        "as trimaps: 1 is the shape, 2 the background and 3 is left out",
        "--label picks others",
    )
    NEGATIVE = "to mark void with a negative or the highest number", "--label takes it as shape"
    CLASSES = "as class probabilities, and kept each pixel's likeliest class", "--label picks some"
    LAST_AXIS = "from the last axis of their array", "--stack-axis first overrides that"
    CUT = "as soft or noisy, and thresholded them midway", "--threshold sets the level"
    PARTS = "as part maps: every label but 0 is the shape", "--label picks some"
    LEARNED_PARTS = "as part maps, with each label a part of its own", "--no-parts joins them"
    VOID = "to have a part numbered 255, which often means void", "--ignore 255 leaves it out"
    RENUMBERED = (
        "as coded by colours or large numbers, and renumbered the labels",
        "--merge sets numbers",
    )
    COLUMN_MAJOR = "from flat rows, as column-major pictures", "--transpose overrides that"
    ROW_MAJOR = "from flat rows, as row-major pictures", "--transpose overrides that"
    ONE_OF_SEVERAL = "from files that hold several arrays", "--key picks one"

    def __init__(self, phrase: str, hint: str) -> None:
        self.phrase, self.hint = phrase, hint


@dataclass(frozen=True, eq=False)
class RawMask:
    """A mask's values as its file holds them, before any guess at what they mean."""

    values: RawValues  # [height, width], or [height, width, 4] for red, green, blue and alpha
    encoding: MaskEncoding
    palette: RawValues | None = None  # [256, 4], if `values` are indices
    assumptions: frozenset[Assumption] = frozenset()  # those that the reader had to make


@dataclass(frozen=True)
class MaskEntry:
    """One mask of a file. `load` decodes it on demand, and can fail without affecting others."""

    name: str  # for messages
    stem: Path  # for naming outputs: relative, and without the suffix
    load: Callable[[], RawMask]
    class_name: str = ""
    split: str | None = None

    def numbered(self, row: int) -> "MaskEntry":
        """A copy whose name and stem include `row`, for a file that has several masks."""
        name, stem = f"{self.name}[{row}]", numbered_stem(self.stem, row)
        return MaskEntry(name, stem, self.load, self.class_name, self.split)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """The labels that were derived from a raw mask, and the guesses that were needed."""

    codes: RawValues  # [height, width]; 0 is background, and parts may have any other number
    assumptions: frozenset[Assumption] = frozenset()
    is_photo: bool = False
    # Whether it seems dark on light; None if no guess was needed.
    guessed_inverted: bool | None = None

    @property
    def silhouette(self) -> Labels:
        """The shape as 1 and the background as 0, whatever its parts."""
        return np.asarray(self.codes != 0, np.uint8)

    def assuming(self, assumption: Assumption, condition: object = True) -> Self:
        """A copy with `assumption` added if `condition` is true; otherwise this map itself."""
        return replace(self, assumptions=self.assumptions | {assumption}) if condition else self


@dataclass
class ReadReport:
    """What a pass over some masks read, assumed and skipped."""

    masks: int = 0
    highest_label: int = 0
    # Each list of parts found in files.
    named_parts: set[tuple[Part, ...]] = field(default_factory=set)
    assumptions: Counter[Assumption] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)  # one for each broken or empty mask
    photos: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)  # why each holds no masks
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by kind
    companions: list[str] = field(default_factory=list)  # mentioned only if there are no masks
    # Parts that no mask has, probably through a misspelt label.
    absent_parts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about side files, such as joints

    def add_mask(self, assumptions: Iterable[Assumption]) -> None:
        self.masks += 1
        self.assumptions.update(assumptions)

    def leave_out(self, thing: LeftOut) -> None:
        self.left_out[thing.kind].append(thing.name)

    @contextmanager
    def noting_refusals(self) -> Iterator[None]:
        """Record a `ShapeBMError` that the block raises, and suppress it."""
        try:
            yield
        except CompanionFileError as error:
            self.companions.append(str(error))
        except NoMasksError as error:
            self.other_files.append(str(error))
        except ShapeBMError as error:
            self.problems.append(str(error))

    def describe_assumptions(self) -> dict[Assumption, str]:
        return {
            each: f"took {self.assumptions[each]:,} of {self.masks:,} masks {each.phrase}"
            for each in Assumption
            if self.assumptions[each]
        }

    def remarks(self) -> list[str]:
        """The notes, and a line for everything that was skipped."""
        skipped = [*self.problems, *self.other_files[:_MAX_EXAMPLES]]
        if more := len(self.other_files[_MAX_EXAMPLES:]):
            skipped.append(f"{more:,} more files that hold no masks")
        if self.photos:
            count, names = len(self.photos), examples(self.photos)
            skipped.append(f"{count:,} taken for photographs, not masks ({names})")
        skipped += self.left_out_lines()
        absent = [f"no mask has any label of the part {name}" for name in self.absent_parts]
        return self.notes + absent + [f"skipped: {line}" for line in skipped]

    def explain_no_masks(self) -> str:
        """Say in one line why no mask was read."""
        if self.problems:
            return self.problems[0]
        if self.photos:
            hint = "looks like a photograph, not a mask; --threshold reads it anyway"
            return f"{self.photos[0]} {hint}"
        if self.other_files:
            return self.other_files[0]
        if left_out := self.left_out_lines():
            return f"no masks were found, only {left_out[0]}"
        if self.companions:
            return self.companions[0]
        return "no masks were found, or none of those that were chosen"

    def lines(self) -> list[str]:
        """The remarks and then the assumptions, for a terminal or a log."""
        assumed = [f"{line}; {each.hint}" for each, line in self.describe_assumptions().items()]
        return self.remarks() + assumed

    def left_out_lines(self) -> list[str]:
        return [
            f"{kind}: {len(names):,} ({examples(names)})" for kind, names in self.left_out.items()
        ]


def examples(names: list[str]) -> str:
    """The first few of `names`, for a message."""
    shown = names[:_MAX_EXAMPLES]
    if len(names) > _MAX_EXAMPLES:
        shown.append("\N{HORIZONTAL ELLIPSIS}")
    return "; ".join(shown)


def numbered_stem(stem: Path, row: int) -> Path:
    return stem.with_name(f"{stem.name}_{row:04}")
