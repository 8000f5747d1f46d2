"""Training a photo network: each layer by contrastive divergence, and then its classifier."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arguments import Paths, as_paths, as_seed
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
from shapebm.sampling.conditionals import draw_binary, torch_generator
from shapebm.training.contrastive import AllUnits, UnitSelector
from shapebm.training.gradient import sparsity_slopes
from shapebm.training.plan import Plan
from shapebm.training.presets import DEFAULT_PRESET, PhotoRecipe
from shapebm.training.stage import (
    MAX_WEIGHT,
    Component,
    GradientAscent,
    StateDict,
    Stateful,
    Trainer,
    check_order,
    collect_state,
    restore_state,
    strip_prefix,
)

_OFFSET_RATE = 0.02
_RAREST = 1e-3  # a floor on the inputs' frequencies, which keeps the first visible biases finite

_MAX_WEIGHT_COUNT = 200_000_000
_CHECKED_EVERY = 25  # updates between checks for divergence
_MEASURED_PHOTOS = 256  # for the reconstruction error


class BankTrainer(Stateful):
    """Contrastive divergence for a bank of machines (Mittelman et al., Algorithm 1, in batches).

    It optimises centred biases, and converts them to the paper's form in `bank` after each update.
    """

    def __init__(
        self,
        kind: type[BinaryBank],
        units: int,
        inputs: Tensor,
        classes: NDArray[np.intp],
        recipe: PhotoRecipe,
        rng: np.random.Generator,
    ) -> None:
        """inputs: [examples, machines, inputs], of any float type; classes: [examples]."""
        self._inputs, self._recipe, self._rng = inputs, recipe, rng
        # Summed in chunks, to avoid converting all inputs to float32 at once.
        parts = [part.float().sum(dim=0) for part in torch.split(inputs, 1024)]
        sums = torch.stack(parts).sum(dim=0)
        machines, width = sums.shape
        weights = sums.new_empty(machines, units, width)
        weights.normal_(0, recipe.first_weight_scale, generator=torch_generator(rng, sums.device))
        self.bank = kind(weights, torch.empty_like(sums), sums.new_empty(machines, units))
        # A replicated softmax multiplies its hidden bias b by D. Learning D b keeps one rate valid.
        self._mean_total = self.bank.totals(sums[None] / len(inputs))[0].clamp(min=1)
        means = sums / len(inputs) / self._mean_total
        floor = _RAREST * means.mean(dim=1, keepdim=True) + 1e-9
        self._parameters = {
            "weights": weights,
            "visible_bias": (
                (means + floor).log() if kind is ReplicatedSoftmaxBank else means.logit(_RAREST)
            ),
            "hidden_bias": torch.full_like(self.bank.hidden_bias, recipe.first_hidden_bias),
        }
        self._visible_offset = means
        self._hidden_offset = torch.sigmoid(self._parameters["hidden_bias"])
        if not recipe.centring:
            self._visible_offset = torch.zeros_like(self._visible_offset)
            self._hidden_offset = torch.zeros_like(self._hidden_offset)
        self.selector = (
            UnitSelector(classes, self.bank.hidden_bias, recipe, rng)
            if recipe.selects
            else AllUnits()
        )
        self._order = torch.arange(len(inputs))
        self._updates_per_pass = math.ceil(len(inputs) / (recipe.batch or len(inputs)))
        self._ascent = GradientAscent(self._parameters, recipe, recipe.learning_rate)
        self._fold_offsets()

    def update(self, number: int, total: int) -> None:
        """Make one update of `total`, counting from 0. Each pass takes every example once."""
        place = number % self._updates_per_pass
        if place == 0:
            self._order.copy_(torch.from_numpy(self._rng.permutation(len(self._order))))
        rows = self._order.tensor_split(self._updates_per_pass)[place].to(self._inputs.device)
        gradient = self.gradient(rows, torch_generator(self._rng, rows.device))
        self._ascent.step(gradient, number / total)
        self._fold_offsets()
        if place == self._updates_per_pass - 1:
            self.selector.end_pass((number + 1) / total)

    def gradient(self, rows: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """The gradient (Eq. 16) on the examples `rows`. Also counts their f, for the next pi."""
        bank, recipe = self.bank, self._recipe
        data = self._inputs.index_select(0, rows).float()
        totals, delta = bank.totals(data), bank.delta(data)
        self.selector.count(delta.flatten(1), rows, generator)
        drawn, data_hidden = data, self._active(delta, rows)
        drawn_hidden = data_hidden
        for _ in range(recipe.sweeps):
            drawn = bank.draw_visible(draw_binary(drawn_hidden, generator), totals, generator)
            drawn_hidden = self._active(bank.delta(drawn), rows)

        if recipe.centring:
            self._hidden_offset.lerp_(data_hidden.mean(dim=0), _OFFSET_RATE)
        hidden = torch.cat([data_hidden - self._hidden_offset, self._hidden_offset - drawn_hidden])
        hidden /= len(rows)
        if recipe.sparsity_cost:
            slopes = sparsity_slopes(data_hidden, recipe.sparsity_target, recipe.sparsity_cost)
            hidden[: len(rows)] += slopes
        totals = torch.cat([totals, totals])
        visible = torch.cat([data, drawn]).addcmul_(totals, self._visible_offset, value=-1)
        return {
            "weights": torch.bmm(hidden.permute(1, 2, 0), visible.transpose(0, 1)),
            "visible_bias": (data - drawn).mean(dim=0),
            "hidden_bias": (hidden * totals).sum(dim=0) / self._mean_total,
        }

    def reconstruction_error(self, rows: Tensor) -> float:
        """The fraction of the words, or binary inputs, that reconstructing `rows` gets wrong."""
        bank, data = self.bank, self._inputs[rows].float()
        probabilities = bank.visible_probabilities(self._active(bank.delta(data), rows))
        gap = (probabilities * bank.totals(data) - data).abs().sum()
        whole = 2 * data.sum() if isinstance(bank, ReplicatedSoftmaxBank) else data.numel()
        return float(gap / max(float(whole), 1))

    def restore(self, state: StateDict) -> None:
        """`state` must also have the "weights", which a checkpoint keeps in its network."""
        restore_state({**self._components(), "weights": self.bank.weights}, state)
        check_order(self._order)
        self._fold_offsets()

    def _components(self) -> dict[str, Component]:
        return {
            "visible_bias": self._parameters["visible_bias"],
            "hidden_bias": self._parameters["hidden_bias"],
            "hidden_offset": self._hidden_offset,
            "order": self._order,
            "optimiser": self._ascent.optimiser,
            "selector": self.selector,
        }

    def _active(self, delta: Tensor, rows: Tensor) -> Tensor:
        return self.selector.active(delta.flatten(1), rows).view(delta.shape)

    def _fold_offsets(self) -> None:
        """Compute the bank's biases from the centred biases that are learned."""
        bank, learned = self.bank, self._parameters
        from_hidden = torch.bmm(self._hidden_offset[:, None], bank.weights)[:, 0]
        from_visible = torch.bmm(self._visible_offset[:, None], bank.weights.mT)[:, 0]
        bank.visible_bias.copy_(learned["visible_bias"] - from_hidden)
        bank.hidden_bias.copy_(learned["hidden_bias"] / self._mean_total - from_visible)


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
        self._finished_layers: PhotoNetwork | None = None
        self._check_size()
        self._trainers = self._next_layer()

    @property
    def activity(self) -> str:
        if self.updates_done >= self.updates - 1:
            return "Fitting the classifier"
        return f"Layer {self._layer + 1} of {len(self._ends)}"

    def update(self) -> None:
        if self.updates_done == self._ends[self._layer]:
            self._finished_layers = self.result()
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
        if self._finished_layers and self.updates_done == self.updates:
            return self._finished_layers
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
            self._finished_layers = network
            return
        if network.upper:
            self._finished_layers = replace(network, upper=network.upper[:-1])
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
        return len(self._finished_layers.layer_sizes) if self._finished_layers else 0

    def _units(self, word: str) -> int:
        """The hidden units of each first-layer machine for this kind of word."""
        recipe = self._recipe
        return {HOG: recipe.hog_units, COLOUR: recipe.colour_units}.get(word, recipe.texture_units)

    def _next_layer(self) -> dict[str, BankTrainer]:
        """Make the trainers of the layer above the finished ones, by their checkpoint names."""
        recipe, histograms = self._recipe, self._photos.histograms

        def trainer(kind: type[BinaryBank], units: int, inputs: Tensor) -> BankTrainer:
            inputs = inputs.to(self._device)
            return BankTrainer(kind, units, inputs, self._classes, recipe, self._rng)

        if self._finished_layers is None:
            trainers = {}
            for number, (word, each) in enumerate(histograms.items()):
                counts = torch.tensor(word_counts(each, recipe.takes_roots))
                units = self._units(word)
                trainers[f"bank{number}"] = trainer(ReplicatedSoftmaxBank, units, counts)
            return trainers
        recipe = replace(
            recipe,
            learning_rate=recipe.upper_learning_rate,
            weight_decay=recipe.upper_weight_decay,
            first_hidden_bias=recipe.upper_hidden_bias,
        )
        features = photo_features(self._finished_layers, histograms, str(self._device))
        inputs = torch.from_numpy(
            features[:, None, self._finished_layers.columns(self._layer)]
        ).half()
        return {"bank0": trainer(BinaryBank, recipe.upper_units[self._layer - 1], inputs)}

    def _with_current_layer(self) -> PhotoNetwork:
        self._check_weights()
        banks = [
            BankWeights(**collect_state(vars(trainer.bank)), pi=trainer.selector.pi())
            for trainer in self._trainers.values()
        ]
        recipe = {**self._card.recipe, **asdict(self._recipe), "updates_done": self.updates_done}
        card = replace(self._card, recipe=recipe)
        if self._finished_layers:
            return replace(
                self._finished_layers, card=card, upper=(*self._finished_layers.upper, *banks)
            )
        return PhotoNetwork(
            card=card,
            classes=tuple(self._class_names.tolist()),
            codebooks=self._photos.codebooks,
            takes_roots=self._recipe.takes_roots,
            first=dict(zip(self._photos.histograms, banks, strict=True)),
            upper=(),
            classifier=None,
        )

    def _finish(self) -> None:
        self._finished_layers = network = self._with_current_layer()
        if self._classifies:
            features = photo_features(network, self._photos.histograms, str(self._device))
            tuned = fit_classes(features, self._classes, self._photos.held_out())
            card = replace(network.card, recipe={**network.card.recipe, "svm_cost": tuned.cost})
            self._finished_layers = replace(network, card=card, classifier=tuned.classifier)

    def _check_size(self) -> None:
        weights = first_units = 0
        for word, histograms in self._photos.histograms.items():
            _, regions, words = histograms.shape
            weights += regions * words * self._units(word)
            first_units += regions * self._units(word)
        sizes = [first_units, *self._recipe.upper_units]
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
    *sources: Paths,
    classes: Collection[str] = (),
    preset: str = DEFAULT_PRESET,
    settings: Mapping[str, int | float | bool] | None = None,
    name: str = "network",
    credit: str = "",
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> PhotoNetwork:
    """Train a photo network, and return it. Photos of a test split are never used.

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
    plan, seed = Plan.of(preset, settings or {}, PHOTO_NETWORK), as_seed(seed)
    selection = Selection.for_training("train", classes)
    photos = read_photos(as_paths(sources), selection, None, progress)
    return PhotoTrainer(photos, plan, Card(name, credit=credit, seed=seed), device).train(progress)
