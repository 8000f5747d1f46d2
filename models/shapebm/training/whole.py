"""Training a whole model: the machine and its stick field."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from shapebm.data.shape_set import ShapeSet
from shapebm.machines.kinds import SHAPE_BM
from shapebm.model import Card, Model
from shapebm.parts import named_parts
from shapebm.progress import Progress, no_progress
from shapebm.training.machine import MachineTrainer
from shapebm.training.plan import Plan
from shapebm.training.presets import DEFAULT_PRESET
from shapebm.training.state import State, prefixed, within
from shapebm.training.sticks import StickTrainer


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
