"""Fitting the detail network."""

import math
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks import detail
from shapebm.networks.detail import DetailWeights
from shapebm.resampling import resize_by_area
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.convolution import convolutions, enlarge_batch
from shapebm.training.detail_examples import ExampleMaker, Examples
from shapebm.training.muon import Muon
from shapebm.training.presets import DetailRecipe
from shapebm.training.stage import Component, StateDict, Trainer, collect_state, restore_state

_WARM_UP = 0.02  # of the run
_PARTS_WEIGHT = 0.3


class DetailTrainer(Trainer[DetailWeights]):
    """Fits the detail network to the fine copies of the shapes. It needs no machine."""

    activity = "Training the detail network"

    def __init__(
        self,
        shapes: ShapeSet,
        recipe: DetailRecipe,
        seed: int | None,
        device: str = "auto",
        start: DetailWeights | None = None,
    ) -> None:
        self.updates = recipe.updates
        self._recipe, self._seed = recipe, seed
        self._device = resolve_device(device)[0]
        self._dtype = _fastest_dtype(self._device)
        self._rng = rng = np.random.default_rng(seed)
        self._examples = ExampleMaker(shapes, recipe, rng)
        arrays = _untrained_arrays(len(shapes.parts), rng)
        self._weights = {
            name: torch.tensor(array).to(self._device, torch.float32).requires_grad_()
            for name, array in (start.arrays if start else arrays).items()
        }
        # Muon trains the inner kernels in far fewer updates, and does not suit the rest.
        kernels = {
            name: weight
            for name, weight in self._weights.items()
            if weight.ndim == 4 and name != "leave0.weight"
        }
        self._muon = Muon(kernels, recipe.weight_decay, self._dtype)
        self._adam = torch.optim.Adam(
            [weight for name, weight in self._weights.items() if name not in kernels],
            betas=(0.9, 0.98),
            fused=self._device.type in ("cpu", "cuda"),
        )

    def result(self) -> DetailWeights:
        recipe = {**asdict(self._recipe), "updates_done": self.updates_done, "seed": self._seed}
        arrays = collect_state(self._weights)
        return DetailWeights({name: a.astype(np.float16) for name, a in arrays.items()}, recipe)

    def state(self) -> StateDict:
        return super().state() | {"updates_done": np.array([self.updates_done])}

    def restore(self, _: DetailWeights | None, state: StateDict) -> None:
        restore_state(self._components(), state)
        self.updates_done = int(state["updates_done"].item())

    def update(self) -> None:
        loss = self.loss(self._examples.batch())
        if not torch.isfinite(loss):
            raise ShapeBMError(
                f"the detail network diverged at its update {self.updates_done + 1}; "
                "try a lower detail.learning_rate"
            )
        done = (self.updates_done + 0.5) / self.updates
        rate = self._recipe.learning_rate * min(done / _WARM_UP, 1 - done)
        torch.autograd.backward(loss)
        self._muon.step(rate)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        self.updates_done += 1

    def loss(self, examples: Examples) -> Tensor:
        """The cross-entropy of the fine shapes, given noisy copies at evenly spread times."""
        rng, n = self._rng, len(examples.fine)
        shape = examples.fine.sum(dim=1).clamp(max=1)
        time = ((np.arange(n) + rng.random(n)) / n).astype(np.float32)
        halved = resize_by_area(shape.numpy(), (shape.shape[1] // 2, shape.shape[2] // 2))
        noisy = rng.standard_normal(halved.shape, np.float32)
        noisy += detail.signal_at(time)[:, None, None] * (2 * halved - 1)
        fixed = detail.conditions(examples.coarse.numpy(), examples.known.numpy())
        arrays = (
            detail.network_inputs(fixed, noisy, time),
            detail.embedding_inputs(time, examples.freedom.numpy()),
        )
        inputs, embedding = (torch.tensor(each).to(self._device) for each in arrays)
        with torch.autocast(self._device.type, torch.bfloat16, self._dtype == torch.bfloat16):
            logits = detail_logits(self._weights, inputs, embedding)
        logits, fine = logits.float(), examples.fine.to(self._device)
        loss = functional.binary_cross_entropy_with_logits(logits[:, 0], shape.to(self._device))
        if fine.shape[1] > 1:
            loss = loss + _PARTS_WEIGHT * functional.cross_entropy(logits[:, 1:], fine)
        return loss

    def _components(self) -> dict[str, Component]:
        # The result has only half precision, so the state keeps the weights too.
        return {"rng": self._rng, "muon": self._muon, "adam": self._adam, **self._weights}


def detail_logits(weights: Mapping[str, Tensor], inputs: Tensor, embedding: Tensor) -> Tensor:
    """Compute in torch what `DetailNetwork.estimate` computes, for a batch."""

    def linear(name: str, values: Tensor) -> Tensor:
        return functional.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def shift(name: str, planes: Tensor) -> Tensor:
        return planes.add_(linear(name, embedded)[..., None, None]).relu_()

    embedded = linear("embed", embedding).relu()
    layers = detail.Layers(convolutions(weights), shift, enlarge_batch)
    patches = detail.detail_u_net(inputs.contiguous(memory_format=torch.channels_last), layers)
    # As `pixel_shuffle`, whose gradient would not have the channels last, and so be slow.
    n, _, rows, columns = patches.shape
    split = patches.permute(0, 2, 3, 1).reshape(n, rows, columns, -1, detail.PATCH, detail.PATCH)
    return split.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


def _fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor has instructions for it, which about halves the time."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


def _untrained_arrays(parts: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Random weights, with which each residual block starts near the identity."""
    arrays = {}
    for name, shape in detail.detail_weight_shapes(parts).items():
        gain = 0 if name.endswith("bias") else 0.2 if ".second." in name else 1
        arrays[name] = rng.normal(0, gain / math.sqrt(math.prod(shape[1:])), shape)
    return {name: array.astype(np.float32) for name, array in arrays.items()}
