"""The layers of `networks.convolution` in torch, for training the helper networks."""

from collections.abc import Callable, Mapping

from torch import Tensor
from torch.nn import functional


def convolutions(weights: Mapping[str, Tensor]) -> Callable[[str, Tensor, int, bool], Tensor]:
    """Return a function `convolve(name, planes, stride, rectify)` that applies a named layer."""

    def convolve(name: str, planes: Tensor, stride: int, rectify: bool) -> Tensor:
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        planes = functional.conv2d(planes, weight, bias, stride, padding=weight.shape[-1] // 2)
        return planes.relu_() if rectify else planes

    return convolve


def upsample_nearest(small: Tensor, like: Tensor) -> Tensor:
    """Double the size of `small` by repeating its pixels, and crop it to the size of `like`."""
    return functional.interpolate(small, scale_factor=2)[..., : like.shape[2], : like.shape[3]]
