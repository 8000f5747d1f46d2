"""The weights of a photo network, and its file format. This module does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arguments import as_path
from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.model import Card
from shapebm.recognition.vocabulary import HOG, REGIONS, VOCABULARIES, Codebooks
from shapebm.storage.files import is_file
from shapebm.storage.model_file import NETWORK_FORMAT
from shapebm.storage.tensor_file import TensorFile, open_tensors, write_tensors

FORMAT = NETWORK_FORMAT
VERSION = 1

_CARD_FIELDS = ("name", "recipe", "seed", "training_shapes", "credit")


class BankWeights(NamedTuple):
    """The parameters of a bank of equally sized machines, named as in `machines.rbms`."""

    weights: Floats  # [machines, units, inputs]
    visible_bias: Floats
    hidden_bias: Floats
    pi: Floats | None  # of BBP-RBMs: [classes or 1, machines * units]


class LinearClassifier(NamedTuple):
    """A linear score for each class, of which the highest wins."""

    weights: Floats  # [classes, features]
    bias: Floats  # [classes]

    def scores(self, features: Floats) -> Floats:
        """Return [n, classes], given `features`: [n, features]."""
        return np.asarray(features @ self.weights.T + self.bias)

    def predict(self, features: Floats) -> NDArray[np.intp]:
        """Return the number of each row's winning class, given `features`: [n, features]."""
        return np.asarray(self.scores(features).argmax(axis=1))


@dataclass(frozen=True, eq=False)
class PhotoNetwork:
    """A layered network of RBMs on histograms of visual words, with a linear SVM on all its units.

    card: its name, credit, seed and recipe.
    classes: the names of the classes that it distinguishes.
    codebooks: the visual words of each kind; none if it learned from imported histograms.
    takes_roots: whether its machines see the histograms' square roots.
    first: the first layer's machines, by the kind of word.
    upper: the layers above, from the second up.
    classifier: the SVM; None until training ends.
    """

    card: Card
    classes: tuple[str, ...]
    codebooks: Codebooks = field(repr=False)

    takes_roots: bool
    first: Mapping[str, BankWeights] = field(repr=False)

    upper: tuple[BankWeights, ...] = field(repr=False)
    classifier: LinearClassifier | None = field(repr=False)

    def __post_init__(self) -> None:
        are_texts = all(type(name) is str for name in self.classes)
        if not (are_texts and 2 <= len(set(self.classes)) == len(self.classes)):
            raise ShapeBMError("a photo network needs two or more classes, with different names")
        if not (self.first and self._has_consistent_shapes()):
            raise ShapeBMError("the network's arrays do not fit together")
        arrays = [*self.codebooks.values(), *(self.classifier or ())]
        arrays += [array for bank in self.banks for array in bank if array is not None]
        if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays):
            raise ShapeBMError("the network's arrays must be finite float32 numbers")

    @property
    def banks(self) -> list[BankWeights]:
        """The machines of every layer, in the order of their features."""
        return [*self.first.values(), *self.upper]

    @property
    def layer_sizes(self) -> list[int]:
        """The number of features in each layer."""
        first = sum(bank.hidden_bias.size for bank in self.first.values())
        return [first, *(bank.hidden_bias.size for bank in self.upper)]

    @cached_property
    def feature_names(self) -> list[str]:
        """A name for each feature, such as "h1 HOG top left 12" or "h2 7"."""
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
        """Each class's chance of selecting each feature: [classes or 1, features], or None."""
        rows = [bank.pi for bank in self.banks if bank.pi is not None]
        return np.concatenate(rows, axis=1) if rows else None

    def columns(self, layer: int | None) -> slice:
        """Return the slice of the features that belongs to a layer.

        layer: counts from 1; None gives all layers.
        """
        sizes = self.layer_sizes
        if layer is None:
            return slice(0, sum(sizes))
        if not 1 <= layer <= len(sizes):
            raise ShapeBMError(f"the layer must be from 1 to {len(sizes)}, not {layer}")
        return slice(sum(sizes[: layer - 1]), sum(sizes[:layer]))

    def classify(self, features: Floats) -> NDArray[np.str_]:
        """Return the name of each photo's class.

        features: [photos, features], as `recognise` gives them.
        """
        if self.classifier is None:
            raise ShapeBMError(f"{self.card.name} has no classifier until its training is finished")
        return np.asarray(np.array(self.classes)[self.classifier.predict(features)])

    def _has_consistent_shapes(self) -> bool:
        sizes, classes = self.layer_sizes, len(self.classes)
        # Either no bank has pi, or all have one row, or all have a row for each class.
        pi_rows = {None if bank.pi is None else bank.pi.shape[:1] for bank in self.banks}
        if pi_rows not in ({None}, {(1,)}, {(classes,)}):
            return False
        for weights, visible_bias, hidden_bias, pi in self.banks:
            if weights.ndim != 3 or weights.size == 0:
                return False
            machines, units, inputs = weights.shape
            if visible_bias.shape != (machines, inputs) or hidden_bias.shape != (machines, units):
                return False
            if pi is not None and pi.shape[1:] != (machines * units,):
                return False
        for bank, size_below in zip(self.upper, sizes, strict=False):
            if bank.visible_bias.shape != (1, size_below):
                return False
        if self.codebooks:
            found = {
                word: (bank.visible_bias.shape, self.codebooks[word].shape)
                for word, bank in self.first.items()
            }
            needed = {
                word: ((len(REGIONS), vocabulary.words), (vocabulary.words, vocabulary.length))
                for word, vocabulary in VOCABULARIES.items()
            }
            if found != needed:
                return False
        if self.classifier is None:
            return True
        weights, bias = self.classifier
        return weights.shape == (classes, sum(sizes)) and bias.shape == (classes,)


def load_photo_network(path: str | PathLike[str]) -> PhotoNetwork:
    """Return the network in a file.

    path: what `save_photo_network`, or `shapebm train --kind photo-network`, wrote.
    """
    if not is_file(as_path(path)):
        raise ShapeBMError(f"{path} is not the file of a photo network")
    with open_tensors(Path(path), FORMAT, VERSION, "photo network") as file:
        return network_from_tensors(file)


def save_photo_network(network: PhotoNetwork, path: str | PathLike[str]) -> None:
    """Write a network, with its codebooks, to a file.

    network: the network to write.
    path: the file; one that is already there is replaced in one step.
    """
    check_network(network)
    write_tensors(as_path(path), *network_tensors(network))


def check_network(given: object) -> None:
    if not isinstance(given, PhotoNetwork):
        raise ShapeBMError(
            f"the network must be what load_photo_network returns, not {given!r:.60}"
        )


def network_tensors(network: PhotoNetwork) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays of a network's file."""
    header = {
        "format": FORMAT,
        "version": VERSION,
        "kind": PHOTO_NETWORK,
        "card": {name: getattr(network.card, name) for name in _CARD_FIELDS},
        "classes": network.classes,
        "words": list(network.first),
        "layers": len(network.layer_sizes),
        "takes_roots": network.takes_roots,
        "has_codebooks": bool(network.codebooks),
        "has_pi": network.pi is not None,
        "has_classifier": network.classifier is not None,
    }
    groups: dict[str, Any] = {
        "codebooks": network.codebooks,
        **{f"layer1.{word}": bank._asdict() for word, bank in network.first.items()},
        **{f"layer{n}": bank._asdict() for n, bank in enumerate(network.upper, start=2)},
        "classifier": network.classifier._asdict() if network.classifier else {},
    }
    arrays = {}
    for group, members in groups.items():
        for name, array in members.items():
            if array is not None:
                arrays[f"{group}.{name}"] = array
    return header, arrays


def network_from_tensors(file: TensorFile) -> PhotoNetwork:
    """Read a network from an open network file or checkpoint."""
    header, read = file

    def bank(name: str) -> BankWeights:
        return BankWeights(
            weights=read(f"{name}.weights"),
            visible_bias=read(f"{name}.visible_bias"),
            hidden_bias=read(f"{name}.hidden_bias"),
            pi=read(f"{name}.pi") if header["has_pi"] else None,
        )

    codebooks = {}
    if header["has_codebooks"]:
        codebooks = {word: read(f"codebooks.{word}") for word in header["words"]}
    classifier = None
    if header["has_classifier"]:
        classifier = LinearClassifier(read("classifier.weights"), read("classifier.bias"))
    return PhotoNetwork(
        card=Card(**{name: header["card"][name] for name in _CARD_FIELDS}),
        classes=tuple(header["classes"]),
        codebooks=codebooks,
        takes_roots=bool(header["takes_roots"]),
        first={word: bank(f"layer1.{word}") for word in header["words"]},
        upper=tuple(bank(f"layer{n}") for n in range(2, header["layers"] + 1)),
        classifier=classifier,
    )
