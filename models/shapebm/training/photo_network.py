"""Training a photo network a layer at a time, and then its classifier."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import PHOTO_NETWORK
from shapebm.machines.rbms import BinaryBank, ReplicatedSoftmaxBank
from shapebm.masks.selection import Selection
from shapebm.model import Card
from shapebm.progress import Progress, no_progress
from shapebm.recognition.extraction import read_photos
from shapebm.recognition.inference import photo_features
from shapebm.recognition.network import BankWeights, PhotoNetwork
from shapebm.recognition.photo_set import PhotoSet
from shapebm.recognition.svm import fit_classes
from shapebm.recognition.vocabulary import COLOUR, HOG, word_counts
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.banks import BankTrainer
from shapebm.training.plan import Plan
from shapebm.training.presets import DEFAULT_PRESET
from shapebm.training.recipe import PhotoRecipe
from shapebm.training.stage import (
    MAX_WEIGHT,
    Component,
    StateDict,
    Trainer,
    collect_state,
    restore_state,
    strip_prefix,
)

_MAX_WEIGHT_COUNT = 200_000_000
_CHECKED_EVERY = 25
_MEASURED_PHOTOS = 256


class PhotoTrainer(Trainer[PhotoNetwork]):
    """Trains a photo network greedily, one layer after another, seeded by `card.seed`."""

    def __init__(
        self, photos: PhotoSet, plan: Plan, card: Card, device: str, classifies: bool = True
    ) -> None:
        """classifies: whether the last update also fits the network's SVM."""
        assert isinstance(plan.recipe, PhotoRecipe)
        photos.check_classes()
        self.updates = plan.recipe.updates
        self._photos, self._recipe, self._classifies = photos, plan.recipe, classifies
        self._card = replace(card, recipe={"preset": plan.preset}, training_shapes=len(photos))
        self._device, _ = resolve_device(device)
        self._class_names, self._classes = np.unique(photos.classes, return_inverse=True)
        self._rng = np.random.default_rng(card.seed)
        self._ends = np.cumsum(plan.recipe.layer_updates).tolist()
        self._below: PhotoNetwork | None = None  # the layers that are finished
        self._check_size()
        self._trainers = self._next_layer()

    @property
    def activity(self) -> str:
        if self.updates_done >= self.updates - 1:
            return "Fitting the classifier"
        return f"Layer {self._layer + 1} of {len(self._ends)}"

    def update(self) -> None:
        if self.updates_done == self._ends[self._layer]:
            self._below = self.result()
            self._trainers = self._next_layer()
        total = self._recipe.layer_updates[self._layer]
        number = self.updates_done - self._ends[self._layer] + total
        for trainer in self._trainers.values():
            trainer.update(number, total)
        self.updates_done += 1
        if number % _CHECKED_EVERY == 0 or number == total - 1:
            self._check_weights()
        if self.updates_done == self.updates:
            self._finish()

    def result(self) -> PhotoNetwork:
        """A copy of the network, up to the layer that is in training."""
        if self._below and self.updates_done == self.updates:
            return self._below
        return self._with_current_layer()

    def reconstruction_error(self) -> float:
        """The mean error of the layer that is in training, on some of the photos."""
        rows = torch.arange(0, len(self._photos), len(self._photos) // _MEASURED_PHOTOS + 1)
        rows = rows.to(self._device)
        errors = [each.reconstruction_error(rows) for each in self._trainers.values()]
        return sum(errors) / len(errors)

    def restore(self, network: PhotoNetwork, state: StateDict) -> None:
        self.updates_done = network.card.recipe["updates_done"]
        if self.updates_done == self.updates:
            self._below = network
            return
        if network.upper:
            self._below = replace(network, upper=network.upper[:-1])
            self._trainers = self._next_layer()
        banks = network.upper[-1:] or network.first.values()
        for (name, trainer), bank in zip(self._trainers.items(), banks, strict=True):
            trainer.restore({**strip_prefix(name, state), "weights": bank.weights})
        restore_state({"rng": self._rng}, state)

    def _components(self) -> dict[str, Component]:
        return {"rng": self._rng, **self._trainers} if self.updates_done < self.updates else {}

    @property
    def _layer(self) -> int:
        """The layer that is in training, counting from 0."""
        return len(self._below.layer_sizes) if self._below else 0

    def _units(self, word: str) -> int:
        recipe = self._recipe
        return {HOG: recipe.hog_units, COLOUR: recipe.colour_units}.get(word, recipe.texture_units)

    def _next_layer(self) -> dict[str, BankTrainer]:
        recipe, histograms = self._recipe, self._photos.histograms

        def trainer(kind: type[BinaryBank], units: int, inputs: Tensor) -> BankTrainer:
            inputs = inputs.to(self._device)
            return BankTrainer(kind, units, inputs, self._classes, recipe, self._rng)

        if self._below is None:
            counts = (torch.tensor(word_counts(h, recipe.takes_roots)) for h in histograms.values())
            return {
                f"bank{number}": trainer(ReplicatedSoftmaxBank, self._units(word), each)
                for number, (word, each) in enumerate(zip(histograms, counts, strict=True))
            }
        recipe = replace(
            recipe,
            learning_rate=recipe.upper_learning_rate,
            weight_decay=recipe.upper_weight_decay,
            first_hidden_bias=recipe.upper_hidden_bias,
        )
        features = photo_features(self._below, histograms, str(self._device))
        inputs = torch.from_numpy(features[:, None, self._below.columns(self._layer)]).half()
        return {"bank0": trainer(BinaryBank, recipe.upper_units[self._layer - 1], inputs)}

    def _with_current_layer(self) -> PhotoNetwork:
        self._check_weights()
        banks = [
            BankWeights(**collect_state(vars(trainer.bank)), pi=trainer.selector.pi())
            for trainer in self._trainers.values()
        ]
        recipe = {**self._card.recipe, **asdict(self._recipe), "updates_done": self.updates_done}
        card = replace(self._card, recipe=recipe)
        if self._below:
            return replace(self._below, card=card, upper=(*self._below.upper, *banks))
        first = dict(zip(self._photos.histograms, banks, strict=True))
        classes, codebooks = tuple(self._class_names.tolist()), self._photos.codebooks
        return PhotoNetwork(card, classes, codebooks, self._recipe.takes_roots, first, (), None)

    def _finish(self) -> None:
        self._below = network = self._with_current_layer()
        if self._classifies:
            features = photo_features(network, self._photos.histograms, str(self._device))
            tuned = fit_classes(features, self._classes, self._photos.held_out())
            card = replace(network.card, recipe={**network.card.recipe, "svm_cost": tuned.cost})
            self._below = replace(network, card=card, classifier=tuned.classifier)

    def _check_size(self) -> None:
        shapes = [(*each.shape[1:], self._units(w)) for w, each in self._photos.histograms.items()]
        sizes = [sum(regions * units for regions, _, units in shapes), *self._recipe.upper_units]
        weights = sum(regions * words * units for regions, words, units in shapes)
        weights += sum(below * above for below, above in pairwise(sizes))
        if weights > _MAX_WEIGHT_COUNT:
            raise ShapeBMError(f"that network would have more than {_MAX_WEIGHT_COUNT:,} weights")

    def _check_weights(self) -> None:
        for trainer in self._trainers.values():
            if not torch.stack(trainer.bank.weights.aminmax()).abs().max() < MAX_WEIGHT:
                raise ShapeBMError(
                    f"the weights diverged by update {self.updates_done}; try a lower learning rate"
                )


def train_photo_network(
    *sources: str | PathLike[str],
    classes: Collection[str] = (),
    preset: str = DEFAULT_PRESET,
    settings: Mapping[str, int | float | bool] | None = None,
    name: str = "network",
    credit: str = "",
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> PhotoNetwork:
    """Train a photo network, never on a test split, and return it.

    sources: folders or archives with a folder of photos for each class, or one NPZ of histograms.
    classes: the only classes to learn; all by default.
    preset: "quick", "best" or "paper".
    settings: overrides any of the preset's settings, by name.
    name: the network's name, for its card.
    credit: whose photos these are, for its card.
    seed: makes the result repeatable.
    device: "auto", or a torch device.
    progress: called with the steps done and in all, first of the photos and then of the updates.
    """
    plan = Plan.of(preset, settings or {}, PHOTO_NETWORK)
    selection = Selection.for_training("train", classes)
    photos = read_photos([Path(source) for source in sources], selection, None, progress)
    return PhotoTrainer(photos, plan, Card(name, credit=credit, seed=seed), device).train(progress)
