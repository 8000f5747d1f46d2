"""The weights of the stick field network and the framing network, and their shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.networks.u_net import u_net_layers

FIELD_INPUTS = 5
FIELD_WIDTHS = (16, 32, 48, 64)
"""Channels at full resolution, and after each halving."""

GUESSES = 12
"""Besides its best estimate, the field network makes this many different, bolder guesses."""

THUMBNAIL_SIDE = 16
FRAMING_WIDTHS = (THUMBNAIL_SIDE**2 + 2, 192, 96, 5)


def array_shapes(layers: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """The shapes of each layer's weight and bias, given its weight's shape, outputs first."""
    shapes = {}
    for layer, shape in layers.items():
        shapes[f"{layer}.weight"] = shape
        shapes[f"{layer}.bias"] = shape[:1]
    return shapes


def stick_weight_shapes() -> dict[str, tuple[int, ...]]:
    """Every array by name. A layer has `<layer>.weight`, outputs first, and `<layer>.bias`."""
    layers = u_net_layers("field", FIELD_INPUTS, FIELD_WIDTHS, 1 + GUESSES)
    for depth, (inputs, width) in enumerate(pairwise(FRAMING_WIDTHS)):
        layers[f"framing.{depth}"] = width, inputs
    return array_shapes(layers)


@dataclass(frozen=True, eq=False)
class StickWeights:
    arrays: Mapping[str, Floats] = field(repr=False)
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if {name: array.shape for name, array in self.arrays.items()} != stick_weight_shapes():
            raise ShapeBMError("the model's stick field has arrays of the wrong shape")
        for array in self.arrays.values():
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ShapeBMError("the model's stick field must be finite float32 numbers")
