"""The network that says, from a stick figure, how likely each pixel is to be in the shape."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Floats
from shapebm.sticks.weights import FIELD_WIDTHS, StickWeights


def field_logits(weights: Mapping[str, Tensor], distances: Tensor) -> Tensor:
    """A small U-Net (Ronneberger et al., 2015) with residual layers.

    distances: [n, height, width], in pixels to the nearest stick. Returns logits,
    [n, 1 + GUESSES, height, width], with the best estimate first.
    """

    def layer(name: str, planes: Tensor, stride: int = 1) -> Tensor:
        weight, bias = weights[f"field.{name}.weight"], weights[f"field.{name}.bias"]
        return functional.conv2d(planes, weight, bias, stride, padding=weight.shape[-1] // 2)

    def descend(level: int, inputs: Tensor) -> Tensor:
        planes = layer(f"enter{level}", inputs, stride=2 if level else 1).relu_()
        planes = planes + layer(f"down{level}", planes).relu_()
        if level + 1 < len(FIELD_WIDTHS):
            planes = planes + functional.interpolate(descend(level + 1, planes), planes.shape[2:])
        return layer(f"leave{level}", planes + layer(f"up{level}", planes).relu_())

    return descend(0, _inputs(distances))


class StickField:
    """`field_logits` for NumPy arrays. It runs on the CPU, where one figure is quickest."""

    def __init__(self, weights: StickWeights) -> None:
        self._weights = {name: torch.tensor(array) for name, array in weights.arrays.items()}

    def __call__(self, distances: Floats) -> Floats:
        with torch.inference_mode():
            return field_logits(self._weights, torch.from_numpy(distances)).numpy()


def _inputs(distances: Tensor) -> Tensor:
    """The sticks themselves, nearness to them at two scales, and the position in the frame."""
    height, width = distances.shape[1:]
    xs, ys = (torch.linspace(-1, 1, side, device=distances.device) for side in (width, height))
    relative = distances / max(height, width)
    planes = (
        2 * (1 - distances).clamp(min=0),
        2 * torch.exp(-16 * relative) - 0.5,
        4 * relative.clamp(max=0.5) - 0.5,
        xs.expand_as(distances),
        ys[:, None].expand_as(distances),
    )
    if len(distances) == 1:
        return torch.stack(planes, dim=1)
    # For a batch, convolutions of so few channels are much faster with the channels last.
    return torch.stack(planes, dim=-1).permute(0, 3, 1, 2)
