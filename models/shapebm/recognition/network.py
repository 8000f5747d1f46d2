"""A photo network as users hold it. It needs no torch until it is applied."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.model import Card
from shapebm.recognition.vocabulary import HOG, REGIONS, VOCABULARIES, Codebooks


class Bank(NamedTuple):
    """The parameters of some machines of one size, as `machines.banks` names them."""

    weights: Floats  # [machines, units, inputs]
    visible_bias: Floats
    hidden_bias: Floats
    pi: Floats | None  # of BBP-RBMs: [classes or 1, machines * units]


class LinearClassifier(NamedTuple):
    weights: Floats  # [classes, features]
    bias: Floats  # [classes]

    def scores(self, features: Floats) -> Floats:
        return np.asarray(features @ self.weights.T + self.bias)


@dataclass(frozen=True, eq=False)
class PhotoNetwork:
    """Codebooks, a machine for each histogram, layers above those, and a linear SVM on them all."""

    card: Card
    classes: tuple[str, ...]
    codebooks: Codebooks = field(repr=False)  # none, if it learned from imported histograms
    takes_roots: bool
    first: Mapping[str, Bank] = field(repr=False)  # by the kind of word
    upper: tuple[Bank, ...] = field(repr=False)
    classifier: LinearClassifier | None = field(repr=False)  # None until training ends

    def __post_init__(self) -> None:
        classes = self.classes
        if not all(type(name) is str for name in classes) or not 2 <= len(set(classes)) == len(
            classes
        ):
            raise ShapeBMError("a photo network needs two or more classes, with different names")
        if not (self.first and self._fits_together()):
            raise ShapeBMError("the network's arrays do not fit together")
        arrays = [*self.codebooks.values(), *(self.classifier or ())]
        arrays += [array for bank in self.banks for array in bank if array is not None]
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays):
            raise ShapeBMError("the network's arrays must be finite float32 numbers")

    @property
    def banks(self) -> list[Bank]:
        """In the order of their features."""
        return [*self.first.values(), *self.upper]

    @property
    def layer_sizes(self) -> list[int]:
        first = sum(bank.hidden_bias.size for bank in self.first.values())
        return [first, *(bank.hidden_bias.size for bank in self.upper)]

    @cached_property
    def feature_names(self) -> list[str]:
        names = []
        for word, bank in self.first.items():
            machines, units = bank.hidden_bias.shape
            regions = REGIONS if self.codebooks else range(machines)
            title = word.upper() if word == HOG else word
            names += [f"h1 {title} {region} {unit}" for region in regions for unit in range(units)]
        for layer, size in enumerate(self.layer_sizes[1:], start=2):
            names += [f"h{layer} {unit}" for unit in range(size)]
        return names

    @cached_property
    def pi(self) -> Floats | None:
        """A row for each of `classes`, or for a single task one row: [rows, features]."""
        rows = [bank.pi for bank in self.banks if bank.pi is not None]
        return np.concatenate(rows, axis=1) if rows else None

    def columns(self, layer: int | None) -> slice:
        """The features of one layer, counting from 1, or of all."""
        sizes = self.layer_sizes
        if layer is None:
            return slice(0, sum(sizes))
        if not 1 <= layer <= len(sizes):
            raise ShapeBMError(f"the layer must be from 1 to {len(sizes)}, not {layer}")
        return slice(sum(sizes[: layer - 1]), sum(sizes[:layer]))

    def classify(self, features: Floats) -> NDArray[np.str_]:
        if self.classifier is None:
            raise ShapeBMError(f"{self.card.name} has no classifier until its training is finished")
        return np.asarray(np.array(self.classes)[self.classifier.scores(features).argmax(axis=1)])

    def _fits_together(self) -> bool:
        sizes, classes = self.layer_sizes, len(self.classes)
        pi_rows = {None if bank.pi is None else bank.pi.shape[:1] for bank in self.banks}
        checks = [pi_rows in ({None}, {(1,)}, {(classes,)})]
        for weights, visible_bias, hidden_bias, pi in self.banks:
            checks += [
                weights.ndim == 3 and weights.size > 0,
                (visible_bias.shape, hidden_bias.shape) == (weights.shape[::2], weights.shape[:2]),
                pi is None or pi.shape[1:] == (hidden_bias.size,),
            ]
        checks += [b.visible_bias.shape == (1, n) for b, n in zip(self.upper, sizes, strict=False)]
        if self.codebooks:
            found = {
                n: (b.visible_bias.shape, self.codebooks[n].shape) for n, b in self.first.items()
            }
            needed = {n: ((len(REGIONS), v.words), v[:2]) for n, v in VOCABULARIES.items()}
            checks.append(found == needed)
        if classifier := self.classifier:
            shapes = classifier.weights.shape, classifier.bias.shape
            checks.append(shapes == ((classes, sum(sizes)), (classes,)))
        return all(checks)
