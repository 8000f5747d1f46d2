"""The training loop of the networks that are optimised with Muon."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.muon import Muon
from shapebm.training.stage import Component, StateDict, Trainer, collect_state, restore_state

_Trained = TypeVar("_Trained")

_WARM_UP = 0.02  # the fraction of the updates in which the rate rises


class Schedule(Protocol):
    """The settings that the optimiser needs from a recipe."""

    @property
    def updates(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...


class NetworkTrainer(Trainer[_Trained]):
    """Minimises `loss`, with Muon for the inner layers' weights and Adam for the rest.

    The learning rate has a short warm-up, is then constant, and falls linearly to zero over the
    last `decay_share` of the updates.
    """

    decay_share: ClassVar[float] = 1.0
    divergence: ClassVar[str] = "the network diverged at its update {}"  # the error message

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        schedule: Schedule,
        seed: int | None,
        device: str,
    ) -> None:
        self.updates, self._schedule = schedule.updates, schedule
        self.device = resolve_device(device)[0]
        self.rng = np.random.default_rng(seed)
        self.last_loss = math.nan
        self._dtype = _fastest_dtype(self.device)
        self.weights = {
            name: torch.tensor(array).to(self.device, torch.float32).requires_grad_()
            for name, array in arrays.items()
        }
        # Muon trains the inner layers in far fewer updates, and does not suit the rest.
        inner = {name: each for name, each in self.weights.items() if self.is_inner(name, each)}
        self._muon = Muon(inner, schedule.weight_decay, self._dtype)
        self._adam = torch.optim.Adam(
            [weight for name, weight in self.weights.items() if name not in inner],
            betas=(0.9, 0.98),
            fused=self.device.type in ("cpu", "cuda"),
        )

    @abstractmethod
    def loss(self) -> Tensor:
        """The loss of `weights` on the next batch."""

    def is_inner(self, name: str, weight: Tensor) -> bool:
        """Whether Muon optimises this weight. By default it does all kernels but the output's."""
        return weight.ndim == 4 and not name.endswith("leave0.weight")

    def autocast(self) -> torch.autocast:
        """A context in which the network runs at the fastest precision."""
        return torch.autocast(
            self.device.type, dtype=torch.bfloat16, enabled=self._dtype == torch.bfloat16
        )

    def float16_arrays(self) -> dict[str, NDArray[np.float16]]:
        """The weights in float16, as they are stored. That halves the file, at no visible cost."""
        return {name: a.astype(np.float16) for name, a in collect_state(self.weights).items()}

    def update(self) -> None:
        loss = self.loss()
        if not torch.isfinite(loss):
            raise ShapeBMError(self.divergence.format(self.updates_done + 1))
        done = (self.updates_done + 0.5) / self.updates
        rate = self._schedule.learning_rate * min(done / _WARM_UP, 1, (1 - done) / self.decay_share)
        torch.autograd.backward(loss)
        self._muon.step(rate)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        self.last_loss = loss.item()
        self.updates_done += 1

    def state(self) -> StateDict:
        return super().state() | {"updates_done": np.array([self.updates_done])}

    def restore(self, _: object, state: StateDict) -> None:
        restore_state(self._components(), state)
        self.updates_done = int(state["updates_done"].item())

    def _components(self) -> dict[str, Component]:
        # The result has only half precision, so the state keeps the weights too.
        return {"rng": self.rng, "muon": self._muon, "adam": self._adam, **self.weights}


def random_arrays(
    shapes: Mapping[str, tuple[int, ...]], gains: Mapping[str, float], rng: np.random.Generator
) -> dict[str, NDArray[np.float32]]:
    """Random initial weights, scaled by their number of inputs. Biases are zero.

    gains: a factor for the weights whose names contain the key. The first match counts, and
        without one the factor is 1.
    """
    gains = {"bias": 0.0, **gains}
    arrays = {}
    for name, shape in shapes.items():
        gain = next((gains[part] for part in gains if part in name), 1.0)
        spread = gain / math.sqrt(math.prod(shape[1:]))
        arrays[name] = rng.normal(0, spread, shape).astype(np.float32)
    return arrays


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor has instructions for it, which about halves the time."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32
