"""The small U-Net of the stick field and of the outline network, for NumPy and for torch."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from shapebm.arrays import Array


def u_net_layers(
    name: str, inputs: int, widths: Sequence[int], outputs: int
) -> dict[str, tuple[int, ...]]:
    """The shape of each layer's weights. widths: the channels of each level, finest first."""
    layers: dict[str, tuple[int, ...]] = {}
    for level, (before, width) in enumerate(pairwise((inputs, *widths))):
        layers[f"{name}.enter{level}"] = width, before, 3, 3
        layers[f"{name}.down{level}"] = layers[f"{name}.up{level}"] = width, width, 3, 3
        layers[f"{name}.leave{level}"] = (before, width, 1, 1) if level else (outputs, width, 3, 3)
    return layers


def run_u_net(
    name: str,
    levels: int,
    inputs: Array,
    convolve: Callable[[str, Array, int, bool], Array],
    upsample: Callable[[Array, Array], Array],
    level: int = 0,
) -> Array:
    """Apply the network, whose layers are residual.

    `convolve` takes a layer's name, planes, a stride, and whether to rectify. `upsample` repeats
    the pixels of its first argument up to the size of its second.
    """
    planes = convolve(f"{name}.enter{level}", inputs, 2 if level else 1, True)
    planes = planes + convolve(f"{name}.down{level}", planes, 1, True)
    if level + 1 < levels:
        deeper = run_u_net(name, levels, planes, convolve, upsample, level + 1)
        planes = planes + upsample(deeper, planes)
    planes = planes + convolve(f"{name}.up{level}", planes, 1, True)
    return convolve(f"{name}.leave{level}", planes, 1, False)
