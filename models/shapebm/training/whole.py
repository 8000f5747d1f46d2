"""Training a whole model: the machine and its stick field."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from numpy.typing import ArrayLike

from shapebm.machines.geometry import Geometry
from shapebm.model import Card, Model
from shapebm.progress import Progress, no_progress
from shapebm.training.joint import JointTrainer
from shapebm.training.recipe import DEFAULT_PRESET, preset_recipe, preset_stick_recipe
from shapebm.training.shape_set import ShapeSet
from shapebm.training.sticks import StickTrainer


def train(
    masks: Iterable[ArrayLike],
    *,
    size: tuple[int, int] = (32, 32),
    preset: str = DEFAULT_PRESET,
    updates: int | None = None,
    name: str = "model",
    credit: str = "",
    sticks: bool = True,
    seed: int | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Model:
    """Train a ShapeBM of `size`, height by width, on masks that are non-zero on the shape.

    Masks of another size are cropped and stretched. `updates` overrides the preset's count. If
    `sticks`, the model also learns to complete stick figures.
    """
    recipe, geometry = preset_recipe(preset, updates), Geometry(*size)
    card = Card(name, credit=credit, seed=seed)
    shapes = ShapeSet.from_masks(masks, geometry)
    training = Training(
        JointTrainer(shapes, geometry, recipe, card, device),
        StickTrainer(shapes, preset_stick_recipe(preset, updates), seed, device)
        if sticks
        else None,
    )
    for done in training.run():
        progress(done, training.updates)
    return training.model()


class Training:
    """The two trainers take turns, so that a run which is stopped early has some of each."""

    def __init__(self, machine: JointTrainer | Model, sticks: StickTrainer | None) -> None:
        """A `machine` that is a finished model only gains a stick field."""
        self._machine, self._sticks = machine, sticks
        self._trainers = [
            t for t in (machine, sticks) if isinstance(t, JointTrainer | StickTrainer)
        ]

    @property
    def updates(self) -> int:
        """Those of the first trainer, which sets the pace."""
        return self._trainers[0].recipe.updates

    @property
    def updates_done(self) -> int:
        return self._trainers[0].updates_done

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""
        leader, *followers = self._trainers
        for done in leader.run():
            for follower in followers:
                while follower.updates_done * self.updates < done * follower.recipe.updates:
                    next(follower.run())
            yield done

    def model(self) -> Model:
        """A copy of the model as it stands."""
        model = self._machine if isinstance(self._machine, Model) else self._machine.model()
        return replace(model, sticks=self._sticks.weights()) if self._sticks else model
