"""Random smooth distortions, which stop a model from memorising a few hundred shapes."""

import torch
from torch import Tensor
from torch.nn import functional

_CONTROL_POINTS = 5

_STRENGTH_SPREAD = 0.7
"""Warps vary in strength by up to this share: weak ones keep detail, strong ones generalise."""


class Warper:
    """Affine noise plus a smooth displacement field, given as standard deviations."""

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
        """From planes as a `ShapeSet` has them, scaled to 1, to labels: [n, height, width]."""
        identity, n = self._identity, len(planes)
        noise = torch.randn(n, 2, len(self._basis), generator=generator, device=planes.device)
        strength = noise.new_empty(n, 1, 1).uniform_(-1, 1, generator=generator)
        noise *= 1 + _STRENGTH_SPREAD * strength
        shift = (noise @ self._basis).view(n, 2, *identity.shape[1:3]).permute(0, 2, 3, 1)
        # Nothing moves across the border, so a shape still fills its box as cropped shapes do.
        grid = identity + shift * (1 - identity**4)
        parts = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        shares = torch.cat([1 - parts.sum(dim=1, keepdim=True), parts], dim=1)
        return shares.max(dim=1).indices
