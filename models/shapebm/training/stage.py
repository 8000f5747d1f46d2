"""What trainers share: their interfaces, saved state, batches, warps and gradient ascent."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import FULL_COVERAGE, ShapeSet
from shapebm.progress import Progress, no_progress
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.presets import AscentRecipe, MachineRecipe

_Trained = TypeVar("_Trained")
StateDict: TypeAlias = dict[str, NDArray[Any]]
Component: TypeAlias = (
    "Stateful | Trainer[Any] | Tensor | np.random.Generator | torch.optim.Optimizer"
)

FIRST_WEIGHT_SCALE = 0.01
MAX_WEIGHT = 100
"""Training has diverged if a weight is this large: it would saturate its unit permanently."""

_MOMENTS = {"step", "exp_avg", "exp_avg_sq"}, {"momentum_buffer"}  # of Adam, and of SGD
_MAX_DIFFUSION = 0.25  # a longer step would overshoot
_CONTROL_POINTS = 5
_INVERSION_STEPS = 5
_STRENGTH_SPREAD = 0.7
"""Warps vary in strength by up to this fraction: weak ones keep detail, strong ones generalise."""


class Stateful:
    """Something that a checkpoint saves and restores, by default as its named components."""

    def state(self) -> StateDict:
        """A copy of everything that later updates depend on."""
        return collect_state(self._components())

    def restore(self, state: StateDict) -> None:
        restore_state(self._components(), state)

    def _components(self) -> dict[str, Component]:
        return {}


class Stage(Stateful, ABC):
    """One stage in the training of a machine, such as the pre-training of a layer."""

    title: ClassVar[str]

    @abstractmethod
    def update(self, number: int, total: int) -> None:
        """Make update `number`, counting from 0, of this stage's `total`."""


class Trainer(ABC, Generic[_Trained]):
    """A training process that can be stopped between any two updates, saved, and resumed."""

    updates: int  # the total
    updates_done: int = 0

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""
        while self.updates_done < self.updates:
            self.update()
            yield self.updates_done

    def train(self, progress: Progress = no_progress) -> _Trained:
        """Make the remaining updates in one go, and return the result."""
        for done in self.run():
            progress(done, self.updates)
        return self.result()

    @property
    @abstractmethod
    def activity(self) -> str:
        """A description of the current work, for the user."""

    @abstractmethod
    def update(self) -> None:
        """Make the next update, and count it in `updates_done`."""

    @abstractmethod
    def result(self) -> _Trained:
        """A copy of what is being trained, in its current state."""

    def state(self) -> StateDict:
        """A copy of everything, apart from `result`, that later updates depend on."""
        return collect_state(self._components())

    @abstractmethod
    def restore(self, result: _Trained, state: StateDict, /) -> None:
        """Resume from what `result` and `state` returned."""

    @abstractmethod
    def _components(self) -> Mapping[str, Component]:
        """What `state` saves, by name."""


def collect_state(components: Mapping[str, Component]) -> StateDict:
    """Copy the components' arrays, under dotted names."""
    state: StateDict = {}
    for name, component in components.items():
        if isinstance(component, Tensor):
            state[name] = component.numpy(force=True).copy()
        elif isinstance(component, np.random.Generator):
            state[name] = np.frombuffer(
                json.dumps(component.bit_generator.state).encode(), np.uint8
            )
        elif isinstance(component, torch.optim.Optimizer):
            for index, moments in component.state_dict()["state"].items():
                named = {f"{name}.{index}.{key}": value for key, value in moments.items()}
                state |= collect_state(named)
        else:
            state |= {f"{name}.{key}": array for key, array in component.state().items()}
    return state


def restore_state(components: Mapping[str, Component], state: StateDict) -> None:
    """Load `state` in place, since samplers and optimisers hold on to the tensors."""
    for name, component in components.items():
        if isinstance(component, Tensor):
            component.detach().copy_(torch.tensor(state[name]).view_as(component))
        elif isinstance(component, np.random.Generator):
            component.bit_generator.state = json.loads(state[name].tobytes())
        elif isinstance(component, torch.optim.Optimizer):
            _restore_optimiser(component, strip_prefix(name, state))
        else:
            assert isinstance(component, Stateful)  # a trainer also needs its result
            component.restore(strip_prefix(name, state))


def check_order(order: Tensor) -> None:
    """Raise unless a checkpoint's order of the examples is a permutation."""
    if not torch.equal(order.sort().values, torch.arange(len(order), device=order.device)):
        raise ValueError("the order does not take each example once")


def strip_prefix(name: str, state: StateDict) -> StateDict:
    """The entries of `state` that belong to the component `name`, without that prefix."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in state.items() if key.startswith(prefix)}


class Warper:
    """Random warps: affine noise plus a smooth displacement field, of given deviations."""

    def __init__(
        self, size: tuple[int, int], affine: float, elastic: float, device: torch.device
    ) -> None:
        identity = functional.affine_grid(torch.eye(2, 3)[None], [1, 1, *size], align_corners=False)
        linear = torch.cat([identity[0].permute(2, 0, 1), torch.ones(1, *size)])
        bumps = functional.interpolate(
            torch.eye(_CONTROL_POINTS**2).view(1, -1, _CONTROL_POINTS, _CONTROL_POINTS),
            size,
            mode="bicubic",
            align_corners=True,
        )[0]
        self._identity = identity.to(device)  # [1, height, width, 2], x then y, from -1 to 1
        self._basis = torch.cat([affine * linear, elastic * bumps]).flatten(1).to(device)

    def __call__(self, planes: Tensor, generator: torch.Generator) -> Tensor:
        """Warp `ShapeSet` planes, scaled to 1, into labels: [n, height, width]."""
        return warped_labels(planes, self.grids(len(planes), generator))

    def grids(self, n: int, generator: torch.Generator) -> Tensor:
        """`n` warps, as the place from which each pixel is read: [n, height, width, 2]."""
        identity = self._identity
        noise = torch.randn(n, 2, len(self._basis), generator=generator, device=identity.device)
        strength = noise.new_empty(n, 1, 1).uniform_(-1, 1, generator=generator)
        noise *= 1 + _STRENGTH_SPREAD * strength
        shift = (noise @ self._basis).view(n, 2, *identity.shape[1:3]).permute(0, 2, 3, 1)
        # The shift fades at the border, so a shape still fills its box as cropped shapes do.
        return identity + shift * (1 - identity**4)


def warped_labels(planes: Tensor, grids: Tensor) -> Tensor:
    """The likeliest label of `planes` at each place of `Warper.grids`."""
    parts = functional.grid_sample(planes, grids, padding_mode="border", align_corners=False)
    shares = torch.cat([1 - parts.sum(dim=1, keepdim=True), parts], dim=1)
    return shares.max(dim=1).indices


def warped_points(points: Tensor, grids: Tensor) -> Tensor:
    """Move `points`, [n, points, 2], as `grids` move pixels. Coordinates run from -1 to 1.

    A grid maps output to input, so it is inverted by fixed-point iteration.
    """
    start, moved = points[:, None], points[:, None]
    for _ in range(_INVERSION_STEPS):
        read = functional.grid_sample(
            grids.permute(0, 3, 1, 2), moved.nan_to_num(), "bilinear", "border", align_corners=False
        )
        moved = (moved + start - read.permute(0, 2, 3, 1)).clamp(-1, 1)
    return moved[:, 0]


class Batches:
    """Draws the training shapes for each update, with new random warps."""

    def __init__(
        self, shapes: ShapeSet, machine: ShapeBM, recipe: MachineRecipe, rng: np.random.Generator
    ) -> None:
        self._machine, self._rng, self._size = machine, rng, recipe.batch
        strengths, device = (recipe.affine_warp, recipe.elastic_warp), machine.device
        self._warp = Warper(shapes.size, *strengths, device) if any(strengths) else None
        self._rows = torch.from_numpy(shapes.planes if self._warp else shapes.shapes).to(device)

    def labels(self, size: int) -> Tensor:
        """`size` random shapes, or all shapes if `size` is 0: [n, height, width]."""
        return self.chosen(self._rng.integers(len(self._rows), size=size) if size else None)

    def chosen(self, numbers: NDArray[np.int64] | None) -> Tensor:
        """The shapes with the given indices, or all shapes for None: [n, height, width]."""
        rows = self._rows
        if numbers is not None:
            rows = rows.index_select(0, torch.tensor(numbers).to(rows.device))
        if self._warp is None:
            return rows
        return self._warp(rows / FULL_COVERAGE, torch_generator(self._rng, rows.device))

    def next(self) -> Tensor:
        """The planes of a batch of the recipe's size: [n, parts, height, width]."""
        return self._machine.planes(self.labels(self._size))


class GradientAscent:
    """Adam or SGD, at a rate that is constant for half a stage and then falls to zero."""

    def __init__(self, parameters: Mapping[str, Tensor], recipe: AscentRecipe, rate: float) -> None:
        self._parameters, self._rate, self._recipe = parameters, rate, recipe
        self.penalty_factors: Tensor | float = 1.0
        """A factor on the L1 penalty, for each weight of the filters."""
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
        rate = self._rate * min(1, 2 * (1 - share_done))
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.step()
        recipe, filters = self._recipe, self._parameters.get("filters")
        if filters is None or not isinstance(recipe, MachineRecipe):
            return
        if recipe.weight_smoothing:
            smooth_filters(filters, rate * recipe.weight_smoothing)
        if recipe.weight_sparsity:
            shrink_filters(filters, rate * recipe.weight_sparsity * self.penalty_factors)


def shrink_filters(filters: Tensor, threshold: Tensor | float) -> None:
    """Soft-thresholding: the proximal step of an L1 penalty, which makes small weights zero."""
    filters.copy_((filters.abs() - threshold).clamp_(min=0).copysign_(filters))


def smooth_filters(filters: Tensor, step: float) -> None:
    """One step of diffusion, which descends the squared differences of neighbouring weights."""
    for axis in -2, -1:
        flow, pairs = filters.diff(dim=axis), filters.shape[axis] - 1
        filters.narrow(axis, 0, pairs).add_(flow, alpha=min(step, _MAX_DIFFUSION))
        filters.narrow(axis, 1, pairs).sub_(flow, alpha=min(step, _MAX_DIFFUSION))


def _restore_optimiser(optimiser: torch.optim.Optimizer, state: StateDict) -> None:
    """Load an optimiser's moments, and check their sizes.

    A fused step does not check them, and would write out of bounds if a moment were too small.
    """
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    moments: dict[int, dict[str, Tensor]] = {}
    for key, array in state.items():
        index, name = key.split(".")
        shape = () if name == "step" else parameters[int(index)].shape
        moment = torch.tensor(array, dtype=torch.float32).reshape(shape)
        moments.setdefault(int(index), {})[name] = moment
    if any(each.keys() not in _MOMENTS for each in moments.values()):
        raise KeyError("a moment is missing")
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
