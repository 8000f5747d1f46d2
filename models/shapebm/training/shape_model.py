"""Training a whole model: the machine and its helper networks."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from shapebm.arguments import Paths, as_count, as_seed, as_size
from shapebm.clusters import Clusters, cluster_shapes
from shapebm.completion.classifier import with_readout
from shapebm.errors import ShapeBMError
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.kinds import BBP_RBM, PHOTO_NETWORK, RBM, SHAPE_BM
from shapebm.machines.machine import Machine
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.given import given_masks
from shapebm.masks.shape_set import NO_DETAIL_IN_MASKS, ShapeSet
from shapebm.model import PADDED, Card, Model, check_model
from shapebm.networks.contours.layers import SUBJECT, ContourWeights
from shapebm.networks.raster import RasterWeights
from shapebm.parts import named_parts
from shapebm.progress import Progress, no_progress
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.contours import ContourTrainer, task_for
from shapebm.training.contrastive import ContrastiveStage
from shapebm.training.factors import FactorStage
from shapebm.training.joint import JointStage
from shapebm.training.layerwise import FirstLayerStage, SecondLayerStage
from shapebm.training.plan import Plan
from shapebm.training.pools import Supply
from shapebm.training.presets import (
    DEFAULT_PRESET,
    MIN_DETAIL_UPDATES,
    PRESETS,
    MachineRecipe,
    RbmRecipe,
    ShapeBmRecipe,
)
from shapebm.training.raster import RasterTrainer
from shapebm.training.stage import (
    MAX_WEIGHT,
    Batches,
    Component,
    Stage,
    StateDict,
    Trainer,
    collect_state,
    restore_state,
    strip_prefix,
)
from shapebm.training.sticks import StickTrainer

_READOUT_SHAPES = 5_000
_log = logging.getLogger(__name__)


def train(
    masks: Iterable[ArrayLike] | Paths,
    *,
    kind: str = SHAPE_BM,
    classes: Iterable[object] | None = None,
    parts: Iterable[str] = (),
    size: int | tuple[int, int] = (32, 32),
    preset: str = DEFAULT_PRESET,
    updates: int | None = None,
    settings: Mapping[str, int | float | bool] | None = None,
    pad: bool = False,
    name: str = "model",
    credit: str = "",
    sticks: bool = True,
    detail: bool | None = None,
    start: Model | None = None,
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Model:
    """Train a model on masks, and return it.

    masks: 2-D arrays or tensors, positive on the shape, or paths to read as `read_masks` does.
        Probabilities are thresholded midway, and masks of another size are cropped and resized.
    kind: "shapebm", "rbm", "sparse-rbm", "bbp-rbm" or "factor-analysis".
    classes: a name or number for each mask; a "bbp-rbm" learns a pi for each class.
    parts: the names of several parts, whose numbers, from 1, the masks then hold.
    size: the model's height and width, or one number for both.
    preset: "quick", "best" or "paper".
    updates: overrides the preset's number of updates.
    settings: overrides any of the preset's settings, by the names that `shapebm presets` lists.
    pad: whether to keep each shape's proportions, instead of stretching it to `size`.
    name: the model's name, for its card.
    credit: whose data this is, for its card.
    sticks: whether the model also learns to complete stick figures.
    detail: whether it also gets a detail network. By default a ShapeBM does, unless its updates
        are very few. The masks must be larger than the model.
    start: a ShapeBM to fine-tune, with its helper networks. It decides `size`, `pad` and `parts`.
    seed: makes the result repeatable.
    device: "auto", or a torch device.
    progress: called with the updates done and the updates in all.
    """
    if kind == PHOTO_NETWORK:
        raise ShapeBMError("a photo network learns from photos, with train_photo_network")
    height, width = as_size(size)
    seed, masks = as_seed(seed), given_masks(masks)
    changes = {"height": height, "width": width, "sticks": bool(sticks)}
    if updates is not None:
        changes["updates"] = as_count(updates, "updates", least=0)
    if detail is not None:
        changes["detail"] = detail
    model_parts = named_parts(parts)
    if start is not None:
        check_model(start)
        del changes["height"], changes["width"]
        plan = Plan.to_fine_tune(start, preset, {**changes, **(settings or {})})
        pad, model_parts = start.card.is_padded, start.parts
        credit = start.card.credit_with(credit)
    else:
        plan = Plan.of(preset, {**changes, **(settings or {})}, kind)
    shapes = ShapeSet.from_masks(masks, plan.geometry.size, pad, model_parts, plan.learns_detail)
    if classes is not None:
        shapes = shapes.with_classes([_class_name(each) for each in classes])
    model = train_model(shapes, plan, seed, device, progress, start)
    return replace(model, card=replace(model.card, name=name, credit=credit))


def _class_name(given: object) -> str:
    """The name of a class that was given as text, a number, or a NumPy or torch scalar."""
    if isinstance(given, str):
        return given  # not `str(given)`, which would lose the type of a `FolderClass`
    if hasattr(given, "tolist"):
        return str(given.tolist())
    return str(given)


def train_model(
    shapes: ShapeSet,
    plan: Plan,
    seed: int | None,
    device: str,
    progress: Progress = no_progress,
    start: Model | None = None,
) -> Model:
    """Train in one go, with no checkpoints. The model is named after its kind."""
    card = Card(plan.kind, seed=seed)
    return ModelTrainer(shapes, plan, card, device, start=start).train(progress)


class ModelTrainer(Trainer[Model]):
    """Trains a machine and its helper networks interleaved, so a run can stop at any time."""

    def __init__(
        self,
        shapes: ShapeSet,
        plan: Plan,
        card: Card,
        device: str,
        given: Model | None = None,
        start: Model | None = None,
    ) -> None:
        """Set up a trainer for the machine, and for each helper network that `plan` learns.

        given: a model whose machine is kept unchanged, so that only helper networks are trained.
        start: a model to fine-tune, whose weights replace the random initial ones.
        """
        card = replace(card, recipe={"preset": plan.preset})
        if start:
            card = replace(card, recipe={**card.recipe, "from": start.card.name})
        sticks, detail = (start.sticks, start.detail) if start else (None, None)
        self._machine = given or MachineTrainer(shapes, plan, card, device, start)
        self._sticks = (
            StickTrainer(shapes, plan.stick_recipe, card.seed, device, sticks)
            if plan.learns_sticks
            else None
        )
        self._raster_trainer = partial(RasterTrainer, shapes, plan.detail_recipe, card.seed, device)
        self._detail: ContourTrainer | RasterTrainer | None = None
        self._min_detail_updates = 0
        if plan.learns_detail and shapes.fine is None:
            _log.info("%s, so the model gets no detail network", NO_DETAIL_IN_MASKS)
        elif plan.learns_detail:
            # Several parts need the raster network. A fine-tuned network keeps its kind.
            raster = detail if isinstance(detail, RasterWeights) else None
            contours = detail if isinstance(detail, ContourWeights) else None
            has_outline = len(shapes.parts) == 1 and raster is None
            recipe, machine = plan.detail_recipe, self._gibbs_machine()
            if has_outline and (task := task_for(shapes, recipe, contours, machine)):
                # A pool would hold guides from earlier weights, which a resume could not recreate.
                supply = Supply.fresh(recipe.batch)
                self._detail = ContourTrainer([task], recipe, card.seed, device, supply)
            else:
                self._detail = self._raster_trainer(raster)
                self._min_detail_updates = 0 if raster else MIN_DETAIL_UPDATES
        self._collect_trainers()

    def _gibbs_machine(self) -> Machine[Any] | None:
        """The ShapeBM that is given or being trained. None for any other kind of model."""
        if self._machine.kind != SHAPE_BM:
            return None
        if isinstance(self._machine, Model):
            return self._machine.numpy_machine()
        return self._machine.machine

    def _collect_trainers(self) -> None:
        named = {"machine": self._machine, "sticks": self._sticks, "detail": self._detail}
        self._trainers = {name: each for name, each in named.items() if isinstance(each, Trainer)}
        # Updates are counted by the first trainer. The others keep up in proportion.
        self._leader, *self._followers = self._trainers.values()
        self.updates = self._leader.updates

    @property
    def activity(self) -> str:
        return self._leader.activity

    def update(self) -> None:
        self._leader.update()
        self.updates_done = done = self._leader.updates_done
        for follower in self._followers:
            while follower.updates_done * self.updates < done * follower.updates:
                follower.update()

    def result(self) -> Model:
        model = self._machine if isinstance(self._machine, Model) else self._machine.result()
        if self._sticks:
            model = replace(model, sticks=self._sticks.result())
        detail = self._detail
        if detail and detail.updates_done >= min(self._min_detail_updates, detail.updates):
            model = replace(model, detail=detail.result())
        return model

    def restore(self, model: Model, state: StateDict) -> None:
        if isinstance(self._machine, MachineTrainer):
            self._machine.restore(model, strip_prefix("machine", state))
        if self._sticks:
            if model.sticks is None:
                raise ShapeBMError("the model has no stick field to go on with")
            self._sticks.restore(model.sticks, strip_prefix("sticks", state))
        if isinstance(self._detail, ContourTrainer) and f"detail.{SUBJECT}" not in state:
            # A checkpoint of version 1 has a raster network, so training continues with that.
            self._detail = self._raster_trainer()
            self._min_detail_updates = 0 if model.detail else MIN_DETAIL_UPDATES
            self._collect_trainers()
        if self._detail:
            self._detail.restore(model.detail, strip_prefix("detail", state))
        self.updates_done = self._leader.updates_done

    def _components(self) -> Mapping[str, Component]:
        return self._trainers


class MachineTrainer(Trainer[Model]):
    """Trains the machine of a model through its stages, seeded by `card.seed`."""

    def __init__(
        self,
        shapes: ShapeSet,
        plan: Plan,
        card: Card,
        device: str = "auto",
        start: Model | None = None,
    ) -> None:
        self._recipe = recipe = plan.recipe
        self.kind, self.updates, self._shapes = plan.kind, recipe.updates, shapes
        self._finished: Model | None = None  # caches a BBP-RBM's readout, which takes seconds
        self._rng = rng = np.random.default_rng(card.seed)
        self._untrained = untrained_model(shapes, plan, card)
        if start and start.geometry != self._untrained.geometry:
            _log.warning(
                "the machine has other sizes than %s, so it starts afresh", start.card.name
            )
            start = None
        if start:
            self._untrained = replace(self._untrained, parameters=start.parameters)
        if max_clusters := PRESETS[plan.kind][plan.preset].clusters:
            clusters = cluster_shapes(shapes.shapes, shapes.labels, max_clusters)
            self._untrained = replace(self._untrained, clusters=clusters)
        self._stages: dict[str, tuple[Stage, int]]
        resolved, notices = resolve_device(device)
        for notice in notices:
            _log.warning("%s", notice)
        self.machine = machine = self._untrained.machine(resolved)
        if isinstance(recipe, ShapeBmRecipe):
            # From scratch, restarts from clusters gave worse samples than those from the mean.
            clusters = self._untrained.clusters if start else None
            self._stages = _shape_bm_stages(machine, shapes, recipe, rng, bool(start), clusters)
        elif isinstance(recipe, RbmRecipe):
            stage = ContrastiveStage(machine, shapes, recipe, rng)
            self._stages = {"contrastive": (stage, recipe.updates)}
        else:
            assert isinstance(machine, FactorAnalyser)
            self._stages = {"factors": (FactorStage(machine, shapes, recipe, rng), recipe.updates)}

    @property
    def activity(self) -> str:
        return self._stage_of(min(self.updates_done, self.updates - 1))[0].title

    def update(self) -> None:
        stage, number, total = self._stage_of(self.updates_done)
        stage.update(number, total)
        self._check_weights()
        self.updates_done += 1

    def result(self) -> Model:
        card = self._untrained.card
        recipe = {**card.recipe, **asdict(self._recipe), "updates_done": self.updates_done}
        parameters = collect_state(self.machine.parameters())
        first_stage, _, _ = self._stage_of(0)
        model = replace(
            self._untrained,
            parameters=parameters,
            card=replace(card, recipe=recipe),
            kind=self.kind,
            priors=first_stage.priors() if isinstance(first_stage, ContrastiveStage) else None,
        )
        if not (model.classes and self.updates_done == self.updates):
            return model
        if self._finished is None:
            shapes = self._shapes.subsample(max(_READOUT_SHAPES, 10 * len(model.classes)))
            rows = np.array([model.classes.index(name) for name in shapes.class_names])
            self._finished = with_readout(model, shapes.shapes, rows[shapes.classes])
        return self._finished

    def restore(self, model: Model, state: StateDict) -> None:
        restore_state(self.machine.parameters(), dict(model.parameters))
        restore_state(self._components(), state)
        self.updates_done = model.card.recipe["updates_done"]

    def _components(self) -> dict[str, Component]:
        return {"rng": self._rng, **{name: stage for name, (stage, _) in self._stages.items()}}

    def _stage_of(self, update: int) -> tuple[Stage, int, int]:
        """The stage that makes an update, the update's number in it, and its total of updates."""
        for stage, count in self._stages.values():
            if update < count:
                return stage, update, count
            update -= count
        raise IndexError(update)

    def _check_weights(self) -> None:
        machine = self.machine
        weights = [each for each in (machine.filters, machine.top_weights) if each.numel()]
        largest = torch.stack([end.abs() for each in weights for end in each.aminmax()]).max()
        biases = machine.pixel_bias.sum() + machine.hidden_bias.sum() + machine.top_bias.sum()
        is_sound = (largest < MAX_WEIGHT) & biases.isfinite()  # one tensor, so a GPU syncs once
        if not is_sound:
            raise ShapeBMError(
                f"the weights diverged at update {self.updates_done + 1}; try a lower learning rate"
            )


def untrained_model(shapes: ShapeSet, plan: Plan, card: Card) -> Model:
    """A model with zero weights, and biases that give the mean shape."""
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


def _shape_bm_stages(
    machine: ShapeBM,
    shapes: ShapeSet,
    recipe: ShapeBmRecipe,
    rng: np.random.Generator,
    is_trained: bool,
    clusters: Clusters | None,
) -> dict[str, tuple[Stage, int]]:
    """The stages of a ShapeBM that have any updates, with their counts."""
    batches = Batches(shapes, machine, recipe, rng)
    first = FirstLayerStage(machine, batches, recipe, rng)
    stages: dict[str, Stage] = {
        "first_layer": first,
        "second_layer": SecondLayerStage(first, batches, recipe, rng),
        "joint": JointStage(
            machine, shapes.mean_shape(), batches, recipe, rng, is_trained, clusters
        ),
    }
    counts = dict(zip(stages, recipe.stage_updates, strict=True))
    return {name: (stage, counts[name]) for name, stage in stages.items() if counts[name]}
