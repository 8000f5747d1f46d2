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
    """A sound file that holds something else, such as a list of class names."""


class CompanionFileError(NoMasksError):
    """A file that belongs beside masks, such as a README, and in a folder needs no remark."""


class PhotographError(ShapeBMError):
    """A picture that was opened as a mask is a photograph."""


class LeftOut(NamedTuple):
    """Something that a source holds, and that is not read."""

    kind: str  # in the plural, with the reason
    name: str


class MaskEncoding(Enum):
    """How raw values are stored, which decides what may be guessed about them."""

    PICTURE = auto()  # may be dark on light, or have soft edges
    LOSSY = auto()  # a picture with noise, so that no value is exact
    ARRAY = auto()  # zero is the background
    LABELS = auto()  # as ARRAY, and a lone label keeps its number
    DRAWN = auto()  # from outlines or run lengths, with parts already merged


class Assumption(Enum):
    """A guess made in reading. `phrase` ends "took these masks"; `hint` names its option."""

    DARK = "as dark shapes on a light ground", "--no-invert overrides that"
    AS_FOLDER = (
        "to have the ground of the others in their folder",
        "--invert or --no-invert sets it",
    )
    GROUND = "as labels without a 0, with the border's as the ground", "--label picks the shape's"
    TRIMAP = "as trimaps: 1 is the shape, 2 the ground and 3 left out", "--label picks others"
    NEGATIVE = "to mark void with a negative or the highest number", "--label takes it as shape"
    CLASSES = "as class probabilities, and kept each pixel's likeliest", "--label picks some"
    LAST_AXIS = "from the last axis of their array", "--stack-axis first overrides that"
    CUT = "as soft or noisy, and cut them midway", "--threshold moves the cut"
    PARTS = "as part maps: every label but 0 is the shape", "--label picks some"
    LEARNED_PARTS = "as part maps, with each label a part of its own", "--no-parts joins them"
    VOID = "to have a part numbered 255, which often means void", "--ignore 255 leaves it out"
    RENUMBERED = "as coded by colours or large numbers, and numbered those", "--merge sets numbers"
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
    """One mask of a file. It is decoded only if it is wanted, and may then fail alone."""

    name: str  # for messages
    stem: Path  # for naming outputs: relative, and without the suffix
    load: Callable[[], RawMask]
    class_name: str = ""
    split: str | None = None

    def numbered(self, row: int) -> "MaskEntry":
        """Name this entry as one of several in its file."""
        name, stem = f"{self.name}[{row}]", numbered_stem(self.stem, row)
        return MaskEntry(name, stem, self.load, self.class_name, self.split)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """The labels that a raw mask was taken to mean, and the guesses that this took."""

    codes: RawValues  # [height, width]; 0 is background, and parts may have any other number
    assumptions: frozenset[Assumption] = frozenset()
    is_photo: bool = False
    guessed_inverted: bool | None = None  # None if the file or the user settled it

    @property
    def silhouette(self) -> Labels:
        """The shape as 1 and the background as 0, whatever its parts."""
        return np.asarray(self.codes != 0, np.uint8)

    def assuming(self, assumption: Assumption, condition: object = True) -> Self:
        return replace(self, assumptions=self.assumptions | {assumption}) if condition else self


@dataclass
class ReadReport:
    """What a pass over some masks read, assumed and skipped."""

    masks: int = 0
    highest_label: int = 0
    named_parts: set[tuple[Part, ...]] = field(default_factory=set)  # as files list them
    assumptions: Counter[Assumption] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)  # one for each broken or empty mask
    photos: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)  # why each holds no masks
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by kind
    companions: list[str] = field(default_factory=list)  # mentioned only if nothing else is there
    absent_parts: list[str] = field(default_factory=list)  # probably through a misspelt label
    notes: list[str] = field(default_factory=list)  # on files that came with the masks

    def add_mask(self, assumptions: Iterable[Assumption]) -> None:
        self.masks += 1
        self.assumptions.update(assumptions)

    def leave_out(self, thing: LeftOut) -> None:
        self.left_out[thing.kind].append(thing.name)

    @contextmanager
    def noting_refusals(self) -> Iterator[None]:
        """Note why a file that is read in the block gives no masks, and go on."""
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
        hint = "looks like a photograph, not a mask; --threshold reads it anyway"
        photos = [f"{name} {hint}" for name in self.photos[:1]]
        left_out = (f"no masks were found, only {line}" for line in self.left_out_lines())
        causes = *self.problems, *photos, *self.other_files, *left_out, *self.companions
        return causes[0] if causes else "no masks were found, or none of those that were chosen"

    def lines(self) -> list[str]:
        """The remarks and then the assumptions, for a terminal or a log."""
        assumed = [f"{line}; {each.hint}" for each, line in self.describe_assumptions().items()]
        return self.remarks() + assumed

    def left_out_lines(self) -> list[str]:
        return [f"{kind}: {len(n):,} ({examples(n)})" for kind, n in self.left_out.items()]


def examples(names: list[str]) -> str:
    """The first few of `names`, for a message."""
    return "; ".join(names[:_MAX_EXAMPLES]) + "; \u2026" * (len(names) > _MAX_EXAMPLES)


def numbered_stem(stem: Path, row: int) -> Path:
    return stem.with_name(f"{stem.name}_{row:04}")
