"""Training the small U-Nets that belong to no model: the fill, damage and outline networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.networks.u_net import run_u_net
from shapebm.storage.tensor_file import write_tensors
from shapebm.training.convolution import convolutions, upsample_nearest
from shapebm.training.network_trainer import NetworkTrainer, random_arrays

_GAINS = {"enter": 1.2, "weight": 0.4}


class UNetRecipe(NamedTuple):
    """A network's layout, its file header, and its training settings."""

    name: str  # the prefix of its layers' names
    layers: Mapping[str, tuple[int, ...]]
    header: Mapping[str, object]  # of its file: the format, the version and the credit
    updates: int
    learning_rate: float = 0.004
    weight_decay: float = 0.05


class UNetTrainer(NetworkTrainer[dict[str, NDArray[np.float16]]]):
    """Trains a U-Net. A subclass defines `loss`, and draws its examples with `rng`."""

    def __init__(self, recipe: UNetRecipe, seed: int = 0, device: str = "cpu") -> None:
        self._recipe = recipe
        sizes = {}
        for layer, shape in recipe.layers.items():
            sizes[f"{layer}.weight"], sizes[f"{layer}.bias"] = shape, shape[:1]
        arrays = random_arrays(sizes, _GAINS, np.random.default_rng(seed))
        super().__init__(arrays, recipe, seed, device)

    @property
    def activity(self) -> str:
        return f"Training the {self._recipe.name} network"

    def result(self) -> dict[str, NDArray[np.float16]]:
        return self.float16_arrays()

    def save(self, path: Path) -> None:
        write_tensors(path, self._recipe.header, self.result())

    def stacked(self, examples: list[tuple[Floats, ...]]) -> list[Tensor]:
        """Stack the examples into one batched tensor for each of their arrays."""
        columns = zip(*examples, strict=True)
        return [torch.tensor(np.array(each, np.float32)).to(self.device) for each in columns]

    def outputs(self, inputs: Tensor) -> Tensor:
        levels = sum(".enter" in layer for layer in self._recipe.layers)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        with self.autocast():
            convolve = convolutions(self.weights)
            return run_u_net(self._recipe.name, levels, inputs, convolve, upsample_nearest).float()
