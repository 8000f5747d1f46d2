"""The Shape Boltzmann Machine (Eslami, Heess, Williams and Winn, 2014)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shapebm.machines.geometry import Geometry
from shapebm.machines.patches import gather_patches, sum_patches


@dataclass(frozen=True, eq=False)
class ShapeBM:
    """Parameters, energy and conditionals. It holds no chains and no random state.

    Pixels are passed as one plane for each part, [n, parts, height, width]. The background has no
    plane and a logit of zero, so with one part Eqs. 14 to 16 reduce to the binary Eqs. 9 to 13.
    """

    geometry: Geometry
    filters: Tensor  # W1
    top_weights: Tensor  # W2
    pixel_bias: Tensor  # b
    hidden_bias: Tensor  # c1
    top_bias: Tensor  # c2

    @property
    def device(self) -> torch.device:
        return self.filters.device

    def parameters(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.geometry.parameter_shapes}

    def planes(self, labels: Tensor) -> Tensor:
        """labels: integer [n, height, width]; returns [n, parts, height, width]."""
        parts = torch.arange(1, self.geometry.labels, device=labels.device)
        return (labels.unsqueeze(1) == parts.view(-1, 1, 1)).to(self.filters.dtype)

    def energy(self, pixels: Tensor, hidden: Tensor, top: Tensor) -> Tensor:
        """Eq. 9, with the minus sign that the conditionals assume; returns [n]."""
        return -(
            (pixels * self.pixel_bias).sum(dim=(1, 2, 3))
            + (hidden * self.hidden_logits(pixels, top)).sum(dim=1)
            + top @ self.top_bias
        )

    def bottom_up(self, pixels: Tensor) -> Tensor:
        """What the pixels contribute to the input of h1; returns [n, hidden_units]."""
        responses = gather_patches(pixels, self.geometry) @ self.filters.flatten(1).T
        return responses.reshape(len(pixels), -1)

    def top_down(self, top: Tensor) -> Tensor:
        """The rest of the input of h1, from h2 and the bias; returns [n, hidden_units]."""
        return top @ self.top_weights.T + self.hidden_bias

    def hidden_logits(self, pixels: Tensor, top: Tensor) -> Tensor:
        """Input to h1 from both neighbouring layers (Eq. 12); returns [n, hidden_units]."""
        return self.bottom_up(pixels) + self.top_down(top)

    def pixel_logits(self, hidden: Tensor) -> Tensor:
        """Each part's logit against the background (Eq. 11); returns [n, parts, height, width]."""
        patches = hidden.reshape(-1, self.geometry.filters) @ self.filters.flatten(1)
        return sum_patches(patches, self.geometry) + self.pixel_bias

    def top_logits(self, hidden: Tensor) -> Tensor:
        """Input to h2 (Eq. 13); returns [n, top_units]."""
        return hidden @ self.top_weights + self.top_bias
