"""What the stages of a machine's training have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.data.shape_set import FULL, ShapeSet
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.recipe import AscentRecipe, MachineRecipe
from shapebm.training.state import State
from shapebm.training.warps import Warper

FIRST_WEIGHT_SCALE = 0.01


class Stage(ABC):
    title: ClassVar[str]

    @abstractmethod
    def update(self, number: int, total: int) -> None:
        """Make one update of this stage's `total`, counting from 0."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


class Batches:
    """Training shapes for each update, warped afresh."""

    def __init__(
        self, shapes: ShapeSet, machine: ShapeBM, recipe: MachineRecipe, rng: np.random.Generator
    ) -> None:
        self._machine, self._rng, self._size = machine, rng, recipe.batch
        self._warp = None
        if recipe.affine_warp or recipe.elastic_warp:
            self._warp = Warper(
                shapes.size, recipe.affine_warp, recipe.elastic_warp, machine.device
            )
        self._rows = torch.from_numpy(shapes.planes if self._warp else shapes.shapes).to(
            machine.device
        )

    def labels(self, size: int) -> Tensor:
        """`size` shapes at random, or for 0 each one once: [n, height, width]."""
        return self.chosen(self._rng.integers(len(self._rows), size=size) if size else None)

    def chosen(self, numbers: NDArray[np.int64] | None) -> Tensor:
        """Those shapes, or for None all: [n, height, width]."""
        rows = self._rows
        if numbers is not None:
            rows = rows.index_select(0, torch.tensor(numbers).to(rows.device))
        if self._warp is None:
            return rows
        return self._warp(rows / FULL, torch_generator(self._rng, rows.device))

    def next(self) -> Tensor:
        """[n, parts, height, width]."""
        return self._machine.planes(self.labels(self._size))


class Ascent:
    """Steps up a gradient, at a rate that is constant for half a stage and then falls to zero."""

    def __init__(self, parameters: Mapping[str, Tensor], recipe: AscentRecipe, rate: float) -> None:
        self._parameters, self._rate = parameters, rate
        biases = [tensor for name, tensor in parameters.items() if name.endswith("bias")]
        weights = [tensor for name, tensor in parameters.items() if not name.endswith("bias")]
        groups: list[dict[str, Any]] = [
            {"params": biases},
            {"params": weights, "weight_decay": recipe.weight_decay},
        ]
        fused = biases[0].device.type in ("cpu", "cuda")
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.Adam(groups, betas=(recipe.momentum, 0.999), maximize=True, fused=fused)
            if recipe.adam
            else torch.optim.SGD(groups, momentum=recipe.momentum, maximize=True)
        )

    def step(self, gradient: Mapping[str, Tensor], share_done: float) -> None:
        for name, parameter in self._parameters.items():
            parameter.grad = gradient[name]
        for group in self.optimiser.param_groups:
            group["lr"] = self._rate * min(1, 2 * (1 - share_done))
        self.optimiser.step()
