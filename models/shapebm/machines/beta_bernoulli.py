"""The Beta-Bernoulli process, by which each class selects its hidden units (Mittelman et al.)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError


class ClassReadout(NamedTuple):
    """For each class, what turns minus its free energy, less the classes' mean, into a logit."""

    scales: tuple[float, ...]
    offsets: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ClassPriors:
    """The chance, pi, that a shape of each class may use each unit. Single-task, it has one row."""

    names: tuple[str, ...]
    shapes: tuple[int, ...]  # that each class was learned from
    pi: Floats  # [classes, hidden_units]
    mean_shapes: Floats  # [classes, labels, height, width], where the chains of a class start
    readout: ClassReadout | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)  # from the data set's names to `names`

    def __post_init__(self) -> None:
        pi, names, means = self.pi, self.names, self.mean_shapes
        if pi.ndim != 2 or not 0 < len(pi) == len(names) == len(self.shapes) == len(means):
            raise ShapeBMError("a BBP-RBM needs a row of pi and a mean shape for each class")
        if pi.dtype != np.float32 or not ((pi > 0) & (pi <= 1)).all():
            raise ShapeBMError("pi must be float32 numbers above 0, and at most 1")
        if not all(type(name) is str for name in names) or len(set(names)) < len(names):
            raise ShapeBMError("the names of classes must be text, and differ")
        if not all(name in names for name in self.aliases.values()):
            raise ShapeBMError("an alias must lead to one of the classes")
        if not all(type(count) is int and count > 0 for count in self.shapes):
            raise ShapeBMError("each class must have been learned from some shapes")
        if self.readout and not (
            np.shape(self.readout) == (2, len(names)) and np.isfinite(self.readout).all()
        ):
            raise ShapeBMError("a readout needs a finite scale and offset for each class")

    @property
    def shares(self) -> NDArray[np.float64]:
        return np.array(self.shapes, np.float64) / sum(self.shapes)

    @property
    def mean_pi(self) -> Floats:
        """The prior for a shape of unknown class: [hidden_units]."""
        return np.asarray(self.shares @ self.pi, np.float32).clip(max=1)

    def row(self, name: str) -> int:
        """Find a class's row. `name` may differ in letter case, or in how accents are encoded."""
        if name in self.names:
            return self.names.index(name)
        for alias, own in self.aliases.items():
            if _normalise_name(alias) == _normalise_name(name):
                return self.names.index(own)
        plain = [_normalise_name(each) for each in self.names]
        if plain.count(_normalise_name(name)) == 1:
            return plain.index(_normalise_name(name))
        near = get_close_matches(_normalise_name(name), plain, 3, cutoff=0.5) or plain[:3]
        offered = ", ".join(self.names[plain.index(each)] for each in near)
        raise ShapeBMError(
            f"the model has no class {name!r}; among its {len(plain)} are: {offered}"
        )

    def select_class(self, name: str) -> Self:
        row = self.row(name)
        pi, mean_shapes = self.pi[[row]], self.mean_shapes[[row]]
        return type(self)((self.names[row],), (self.shapes[row],), pi, mean_shapes)

    def blend(self, first: str, second: str, share: float) -> Self:
        """One class, whose pi and mean shape are that `share` of the way to the `second`'s."""
        rows, weights = (
            [self.row(first), self.row(second)],
            np.array([[1 - share, share]], np.float32),
        )
        pi, means = (np.tensordot(weights, each[rows], 1) for each in (self.pi, self.mean_shapes))
        return type(self)((first,), (1,), pi.clip(max=1), means)

    def field_offsets(self, names: Sequence[str]) -> Floats:
        """What each class adds to the field of `mean_pi`: [len(names), hidden_units].

        A name that is none of the classes adds nothing.
        """
        rows, mean = dict(zip(self.names, self.pi, strict=True)), self.mean_pi
        rows |= {alias: rows[own] for alias, own in self.aliases.items()}
        return selection_field(np.stack([rows.get(n, mean) for n in names])) - selection_field(mean)


def selection_field(pi: Floats) -> Floats:
    """The shift of an RBM's hidden bias that gives f h, with h and f summed out of Eq. 14."""
    return np.asarray(np.log(pi / (2 - pi)), np.float32)


def draw_pi(
    selected: Floats, shapes: NDArray[np.intp], alpha: float, beta: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Draw pi (Eq. 15). selected: [classes, units], the sums of f over `shapes`, [classes]."""
    units, counts = selected.shape[1], selected.astype(np.float64)
    passed_over = beta * (units - 1) / units + shapes[:, None] - counts
    # With a single unit, the second parameter may be zero.
    return np.asarray(rng.beta(alpha / units + counts, passed_over.clip(min=1e-30)), np.float64)


def _normalise_name(name: str) -> str:
    return normalize("NFC", name).casefold()
