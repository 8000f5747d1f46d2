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
    """For each class, the scale and offset that turn a shape's score into a logit.

    The score is minus the free energy under that class, relative to the mean over all classes.
    """

    scales: tuple[float, ...]
    offsets: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ClassPriors:
    """The probability, pi, that a shape of each class selects each hidden unit.

    A single-task BBP-RBM has one row, for all classes together.
    """

    names: tuple[str, ...]
    shapes: tuple[int, ...]  # the number of training shapes in each class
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
        """Each class's fraction of the training shapes: [classes]."""
        return np.array(self.shapes, np.float64) / sum(self.shapes)

    @property
    def mean_pi(self) -> Floats:
        """The prior for a shape of unknown class: [hidden_units]."""
        return np.asarray(self.shares @ self.pi, np.float32).clip(max=1)

    def row(self, name: str) -> int:
        """Find a class's row. `name` may differ in letter case, or in how accents are encoded."""
        if name in self.names:
            return self.names.index(name)
        wanted = _normalise_name(name)
        for alias, class_name in self.aliases.items():
            if _normalise_name(alias) == wanted:
                return self.names.index(class_name)
        normalised = [_normalise_name(each) for each in self.names]
        if normalised.count(wanted) == 1:
            return normalised.index(wanted)
        similar = get_close_matches(wanted, normalised, n=3, cutoff=0.5) or normalised[:3]
        offered = ", ".join(self.names[normalised.index(each)] for each in similar)
        raise ShapeBMError(
            f"the model has no class {name!r}; among its {len(self.names)} are: {offered}"
        )

    def select_class(self, name: str) -> Self:
        """The priors of the class `name` alone."""
        row = self.row(name)
        pi, mean_shapes = self.pi[[row]], self.mean_shapes[[row]]
        return type(self)((self.names[row],), (self.shapes[row],), pi, mean_shapes)

    def blend(self, first: str, second: str, share: float) -> Self:
        """Priors of one class that is interpolated from `first` (share 0) to `second` (share 1)."""
        rows = [self.row(first), self.row(second)]
        weights = np.array([[1 - share, share]], np.float32)
        pi = np.tensordot(weights, self.pi[rows], axes=1)
        means = np.tensordot(weights, self.mean_shapes[rows], axes=1)
        return type(self)((first,), (1,), pi.clip(max=1), means)

    def field_offsets(self, names: Sequence[str]) -> Floats:
        """Each class's `selection_field`, minus that of `mean_pi`: [len(names), hidden_units].

        The row of an unknown name is zero.
        """
        pi_by_name = dict(zip(self.names, self.pi, strict=True))
        pi_by_name |= {alias: pi_by_name[name] for alias, name in self.aliases.items()}
        mean_pi = self.mean_pi
        pi = np.stack([pi_by_name.get(name, mean_pi) for name in names])
        return selection_field(pi) - selection_field(mean_pi)


def selection_field(pi: Floats) -> Floats:
    """The shift of a plain RBM's hidden bias that makes its unit act as f h does (Eq. 14)."""
    return np.asarray(np.log(pi / (2 - pi)), np.float32)


def draw_pi(
    selected: Floats, shapes: NDArray[np.intp], alpha: float, beta: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Draw pi from its posterior (Eq. 15); returns [classes, units].

    selected: how many shapes of each class selected each unit (the sums of f), [classes, units].
    shapes: the number of shapes in each class, [classes].
    """
    units, counts = selected.shape[1], selected.astype(np.float64)
    unselected = beta * (units - 1) / units + shapes[:, None] - counts
    # With a single unit, the second parameter may be zero.
    return np.asarray(rng.beta(alpha / units + counts, unselected.clip(min=1e-30)), np.float64)


def _normalise_name(name: str) -> str:
    return normalize("NFC", name).casefold()
