"""Moving between whole images and their patches."""

import torch
from torch import Tensor

from shapebm.machines.geometry import Geometry


def gather_patches(images: Tensor, geometry: Geometry) -> Tensor:
    """images: [n, parts, height, width]; returns [n * patches, parts * patch_pixels]."""
    height, width = geometry.patch_size
    patches = [_window(images, y, x, height, width) for y, x in geometry.patch_corners]
    return torch.stack(patches, dim=1).reshape(len(images) * geometry.patches, -1)


def sum_patches(patches: Tensor, geometry: Geometry) -> Tensor:
    """The transpose of `gather_patches`: where patches overlap, they add."""
    height, width = geometry.patch_size
    patches = patches.reshape(-1, geometry.patches, geometry.parts, height, width)
    images = patches.new_zeros(len(patches), geometry.parts, *geometry.size)
    for patch, (y, x) in zip(patches.unbind(1), geometry.patch_corners, strict=True):
        _window(images, y, x, height, width).add_(patch)
    return images


def _window(images: Tensor, top: int, left: int, height: int, width: int) -> Tensor:
    return images.narrow(2, top, height).narrow(3, left, width)
