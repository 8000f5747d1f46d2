"""The layers of `networks.convolution` in torch, for training the helper networks."""

from collections.abc import Callable, Mapping

from torch import Tensor
from torch.nn import functional


def convolutions(weights: Mapping[str, Tensor]) -> Callable[[str, Tensor, int, bool], Tensor]:
    """A function that applies a named layer to a batch, with a stride, and may rectify it."""

    def convolve(name: str, planes: Tensor, stride: int, rectify: bool) -> Tensor:
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        planes = functional.conv2d(planes, weight, bias, stride, padding=weight.shape[-1] // 2)
        return planes.relu_() if rectify else planes

    return convolve


def enlarge_batch(small: Tensor, like: Tensor) -> Tensor:
    """Repeat the pixels of `small`, up to the size of `like`."""
    return functional.interpolate(small, scale_factor=2)[..., : like.shape[2], : like.shape[3]]
