"""Fitting the raster network."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.masks.shape_set import ShapeSet
from shapebm.networks import raster
from shapebm.networks.detail import PATCH
from shapebm.networks.raster import RasterWeights
from shapebm.resampling import resize_by_area
from shapebm.training.convolution import convolutions, upsample_nearest
from shapebm.training.network_trainer import NetworkTrainer, random_arrays
from shapebm.training.presets import DetailRecipe
from shapebm.training.raster_examples import ExampleMaker, Examples

_PARTS_WEIGHT = 0.3
_GAINS = {".second.": 0.2}  # so that each residual block starts near the identity


class RasterTrainer(NetworkTrainer[RasterWeights]):
    """Fits the raster network to the high-resolution copies of the shapes. It needs no machine."""

    activity = "Training the detail network"
    divergence = "the detail network diverged at its update {}; try a lower detail.learning_rate"

    def __init__(
        self,
        shapes: ShapeSet,
        recipe: DetailRecipe,
        seed: int | None,
        device: str = "auto",
        start: RasterWeights | None = None,
    ) -> None:
        self._recipe, self._seed = recipe, seed
        sizes = raster.raster_weight_shapes(len(shapes.parts))
        arrays = (
            start.arrays if start else random_arrays(sizes, _GAINS, np.random.default_rng(seed))
        )
        super().__init__(arrays, recipe, seed, device)
        self._examples = ExampleMaker(shapes, recipe, self.rng)

    def result(self) -> RasterWeights:
        recipe = {**asdict(self._recipe), "updates_done": self.updates_done, "seed": self._seed}
        return RasterWeights(self.float16_arrays(), recipe)

    def loss(self) -> Tensor:
        return self.loss_of(self._examples.batch())

    def loss_of(self, examples: Examples) -> Tensor:
        """The cross-entropy of the fine shapes, given noisy copies at evenly spread times."""
        rng, n = self.rng, len(examples.fine)
        shape = examples.fine.sum(dim=1).clamp(max=1)
        time = ((np.arange(n) + rng.random(n)) / n).astype(np.float32)
        halved = resize_by_area(shape.numpy(), (shape.shape[1] // 2, shape.shape[2] // 2))
        noisy = rng.standard_normal(halved.shape, np.float32)
        noisy += raster.signal_at(time)[:, None, None] * (2 * halved - 1)
        fixed = raster.conditions(examples.coarse.numpy(), examples.known.numpy())
        arrays = (
            raster.network_inputs(fixed, noisy, time),
            raster.embedding_inputs(time, examples.freedom.numpy()),
        )
        inputs, embedding = (torch.tensor(each).to(self.device) for each in arrays)
        with self.autocast():
            logits = raster_logits(self.weights, inputs, embedding)
        logits, fine = logits.float(), examples.fine.to(self.device)
        loss = functional.binary_cross_entropy_with_logits(logits[:, 0], shape.to(self.device))
        if fine.shape[1] > 1:
            loss = loss + _PARTS_WEIGHT * functional.cross_entropy(logits[:, 1:], fine)
        return loss


def raster_logits(weights: Mapping[str, Tensor], inputs: Tensor, embedding: Tensor) -> Tensor:
    """Compute in torch what `RasterNetwork.estimate` computes, for a batch."""

    def linear(name: str, values: Tensor) -> Tensor:
        return functional.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def shift(name: str, planes: Tensor) -> Tensor:
        return planes.add_(linear(name, embedded)[..., None, None]).relu_()

    embedded = linear("embed", embedding).relu()
    layers = raster.Layers(convolutions(weights), shift, upsample_nearest)
    patches = raster.raster_u_net(inputs.contiguous(memory_format=torch.channels_last), layers)
    # As `pixel_shuffle`, whose gradient would not have the channels last, and so be slow.
    n, _, rows, columns = patches.shape
    split = patches.permute(0, 2, 3, 1).reshape(n, rows, columns, -1, PATCH, PATCH)
    return split.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
