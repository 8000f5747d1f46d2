"""Training a whole model: the machine and its stick field."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from shapebm.errors import ShapeBMError
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.kinds import BBP_RBM, RBM, SHAPE_BM
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.model import PADDED, Card, Model
from shapebm.parts import named_parts
from shapebm.progress import Progress, no_progress
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.contrastive import Contrastive
from shapebm.training.factors import Factors
from shapebm.training.joint import Joint
from shapebm.training.layerwise import FirstLayer, SecondLayer
from shapebm.training.plan import Plan
from shapebm.training.presets import DEFAULT_PRESET
from shapebm.training.recipe import MachineRecipe, RbmRecipe, Recipe
from shapebm.training.stage import (
    Batches,
    Piece,
    Stage,
    State,
    prefixed,
    restore_pieces,
    state_of,
    within,
)
from shapebm.training.sticks import StickTrainer

_LARGEST_WEIGHT = 100
"""Sound models stay far below this; one such weight alone would decide its unit for good."""

_log = logging.getLogger(__name__)


def train(
    masks: Iterable[ArrayLike],
    *,
    kind: str = SHAPE_BM,
    classes: Iterable[object] | None = None,
    parts: Iterable[str] = (),
    size: tuple[int, int] = (32, 32),
    preset: str = DEFAULT_PRESET,
    updates: int | None = None,
    settings: Mapping[str, int | float | bool] | None = None,
    pad: bool = False,
    name: str = "model",
    credit: str = "",
    sticks: bool = True,
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Model:
    """Train a model of `size`, height by width, on masks that are non-zero on the shape.

    Masks of another size are cropped, and stretched or with `pad` padded. `updates` overrides the
    preset's count, and `settings` any of its settings by name. If `sticks`, the model also learns
    to complete stick figures. A "bbp-rbm" learns a pi for each of `classes`, which has one name
    or number for each mask. With the names of several `parts`, masks hold their numbers, from 1.
    """
    changes = {"height": size[0], "width": size[1], "sticks": bool(sticks)}
    if updates is not None:
        changes["updates"] = updates
    plan = Plan.of(preset, {**changes, **(settings or {})}, kind)
    shapes = ShapeSet.from_masks(masks, plan.geometry.size, pad, named_parts(parts))
    if classes is not None:
        shapes = shapes.with_classes([str(each) for each in classes])
    model = trained(shapes, plan, seed, device, progress)
    return replace(model, card=replace(model.card, name=name, credit=credit))


def trained(
    shapes: ShapeSet, plan: Plan, seed: int | None, device: str, progress: Progress = no_progress
) -> Model:
    """In one go, with no checkpoints. It is named after its kind."""
    training = Training(shapes, plan, Card(plan.kind, seed=seed), device)
    for done in training.run():
        progress(done, training.updates)
    return training.model()


class Training:
    """The two trainers take turns, so that a run which is stopped early has some of each."""

    def __init__(
        self, shapes: ShapeSet, plan: Plan, card: Card, device: str, given: Model | None = None
    ) -> None:
        """A `given` model is kept as it is, and only gains a stick field."""
        card = replace(card, recipe={"preset": plan.preset})
        self._machine = given or MachineTrainer(shapes, plan, card, device)
        self._sticks = (
            StickTrainer(shapes, plan.stick_recipe, card.seed, device)
            if plan.learns_sticks
            else None
        )
        self._trainers = {
            name: trainer
            for name, trainer in [("machine", self._machine), ("sticks", self._sticks)]
            if isinstance(trainer, MachineTrainer | StickTrainer)
        }
        self._leader, *self._followers = self._trainers.values()

    @property
    def updates(self) -> int:
        """Those of the first trainer, which sets the pace."""
        return self._leader.recipe.updates

    @property
    def updates_done(self) -> int:
        return self._leader.updates_done

    @property
    def activity(self) -> str:
        return self._leader.activity

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""
        for done in self._leader.run():
            for follower in self._followers:
                while follower.updates_done * self.updates < done * follower.recipe.updates:
                    next(follower.run())
            yield done

    def model(self) -> Model:
        """A copy of the model as it stands."""
        model = self._machine if isinstance(self._machine, Model) else self._machine.model()
        return replace(model, sticks=self._sticks.weights()) if self._sticks else model

    def state(self) -> State:
        """What the future depends on, beside `model`."""
        states = (prefixed(name, trainer.state()) for name, trainer in self._trainers.items())
        return {key: array for state in states for key, array in state.items()}

    def restore(self, model: Model, state: State) -> None:
        for name, trainer in self._trainers.items():
            trainer.restore(model, within(name, state))


class MachineTrainer:
    """One run, seeded by `card.seed`. It can be left between updates and taken up again."""

    def __init__(self, shapes: ShapeSet, plan: Plan, card: Card, device: str = "auto") -> None:
        self.updates_done = 0
        self.recipe = recipe = plan.recipe
        self._kind = plan.kind
        self._rng = rng = np.random.default_rng(card.seed)
        self._untrained = untrained_model(shapes, plan, card)
        self._stages: dict[str, tuple[Stage, int]]
        resolved, notices = resolve_device(device)
        for notice in notices:
            _log.warning("%s", notice)
        self._machine = machine = self._untrained.machine(resolved)
        if isinstance(recipe, Recipe):
            self._stages = _deep_stages(machine, shapes, recipe, rng)
        elif isinstance(recipe, RbmRecipe):
            stage = Contrastive(machine, shapes, recipe, rng)
            self._stages = {"contrastive": (stage, recipe.updates)}
        else:
            assert isinstance(machine, FactorAnalyser)
            self._stages = {"factors": (Factors(machine, shapes, recipe, rng), recipe.updates)}

    @property
    def activity(self) -> str:
        return self._place(min(self.updates_done, self.recipe.updates - 1))[0].title

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""
        while self.updates_done < self.recipe.updates:
            stage, number, total = self._place(self.updates_done)
            stage.update(number, total)
            self._check_weights()
            self.updates_done += 1
            yield self.updates_done

    def model(self) -> Model:
        """A copy of the model as it stands."""
        card = self._untrained.card
        recipe = {**card.recipe, **asdict(self.recipe), "updates_done": self.updates_done}
        parameters, first = state_of(self._machine.parameters()), self._place(0)[0]
        return replace(
            self._untrained,
            parameters=parameters,
            card=replace(card, recipe=recipe),
            kind=self._kind,
            priors=first.priors() if isinstance(first, Contrastive) else None,
        )

    def state(self) -> State:
        """What the future depends on, beside `model`."""
        return state_of(self._pieces())

    def restore(self, model: Model, state: State) -> None:
        restore_pieces(self._machine.parameters(), dict(model.parameters))
        restore_pieces(self._pieces(), state)
        self.updates_done = model.card.recipe["updates_done"]

    def _pieces(self) -> dict[str, Piece]:
        return {"rng": self._rng, **{name: stage for name, (stage, _) in self._stages.items()}}

    def _place(self, update: int) -> tuple[Stage, int, int]:
        """The stage of an update, its number within that stage, and the stage's count."""
        for stage, count in self._stages.values():
            if update < count:
                return stage, update, count
            update -= count
        raise IndexError(update)

    def _check_weights(self) -> None:
        machine = self._machine
        weights = [each for each in (machine.filters, machine.top_weights) if each.numel()]
        largest = torch.stack([end.abs() for each in weights for end in each.aminmax()]).max()
        biases = machine.pixel_bias.sum() + machine.hidden_bias.sum() + machine.top_bias.sum()
        if not (largest < _LARGEST_WEIGHT) & biases.isfinite():
            raise ShapeBMError(
                f"the weights diverged at update {self.updates_done + 1}; try a lower learning rate"
            )


def _deep_stages(
    machine: ShapeBM, shapes: ShapeSet, recipe: Recipe, rng: np.random.Generator
) -> dict[str, tuple[Stage, int]]:
    """Those of a ShapeBM that have any updates, with their counts."""
    batches = Batches(shapes, machine, recipe, rng)
    first = FirstLayer(machine, batches, recipe, rng)
    stages: dict[str, Stage] = {
        "first_layer": first,
        "second_layer": SecondLayer(first, batches, recipe, rng),
        "joint": Joint(machine, shapes.mean_shape(), batches, recipe, rng),
    }
    counts = dict(zip(stages, recipe.stage_updates, strict=True))
    return {name: (stage, counts[name]) for name, stage in stages.items() if counts[name]}


def untrained_model(shapes: ShapeSet, plan: Plan, card: Card) -> Model:
    """No weights, and biases that give the mean shape."""
    mean_shape, geometry = shapes.mean_shape(), replace(plan.geometry, labels=shapes.labels)
    parameters = {
        name: np.zeros(shape, np.float32) for name, shape in geometry.parameter_shapes.items()
    }
    parameters["pixel_bias"][:] = np.log(mean_shape[1:] / mean_shape[0])
    if isinstance(plan.recipe, MachineRecipe):
        parameters["hidden_bias"][:] = plan.recipe.first_hidden_bias
    card = replace(
        card,
        aspect_ratio=shapes.aspect_ratio,
        parts=shapes.parts,
        training_shapes=len(shapes),
        recipe={**card.recipe, PADDED: shapes.is_padded},
    )
    # A BBP-RBM starts as a plain one, and gains its priors from the trainer.
    kind = RBM if plan.kind == BBP_RBM else plan.kind
    return Model(geometry, parameters, mean_shape, card, kind=kind)
