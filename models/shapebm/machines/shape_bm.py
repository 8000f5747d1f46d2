"""The Shape Boltzmann Machine in torch, for training and the reference sampler."""

from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.machines.geometry import Geometry
from shapebm.machines.machine import Machine, NumpyMachine


class ShapeBM(Machine[Tensor]):
    """A machine whose parameters are tensors, on any device."""

    @classmethod
    def copy_of(cls, machine: NumpyMachine, device: torch.device | str) -> Self:
        tensors = {
            name: torch.tensor(array).to(device) for name, array in machine.parameters().items()
        }
        return cls(machine.geometry, **tensors)

    @property
    def device(self) -> torch.device:
        return self.filters.device

    def planes(self, labels: Tensor) -> Tensor:
        """One plane for each part, [n, parts, height, width], from labels, [n, height, width]."""
        parts = torch.arange(1, self.geometry.labels, device=labels.device)
        return (labels.unsqueeze(1) == parts.view(-1, 1, 1)).to(self.filters.dtype)

    def from_numpy(self, values: NDArray[Any]) -> Tensor:
        return torch.tensor(values.copy()).to(self.filters)

    def to_numpy(self, values: Tensor) -> Floats:
        return values.numpy(force=True)

    def _sigmoid(self, logits: Tensor) -> Tensor:
        return torch.sigmoid(logits)

    def _gather_patches(self, images: Tensor) -> Tensor:
        return gather_patches(images, self.geometry)

    def _sum_patches(self, patches: Tensor) -> Tensor:
        geometry = self.geometry
        height, width = geometry.patch_size
        patches = patches.reshape(-1, geometry.patches, geometry.parts, height, width)
        images = patches.new_zeros(len(patches), geometry.parts, *geometry.size)
        for patch, (y, x) in zip(patches.unbind(1), geometry.patch_corners, strict=True):
            images.narrow(2, y, height).narrow(3, x, width).add_(patch)
        return images


def gather_patches(images: Tensor, geometry: Geometry) -> Tensor:
    """Cut images, [n, parts, height, width], into rows: [n * patches, parts * patch_pixels]."""
    height, width = geometry.patch_size
    patches = [images.narrow(2, y, height).narrow(3, x, width) for y, x in geometry.patch_corners]
    return torch.stack(patches, dim=1).reshape(len(images) * geometry.patches, -1)
