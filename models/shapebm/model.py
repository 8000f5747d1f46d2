"""A trained model as users hold it. It needs no torch until a machine is asked for."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.sticks.weights import StickWeights

if TYPE_CHECKING:
    import torch

    from shapebm.machines.shape_bm import ShapeBM

PADDED = "padded"
"""In a card's recipe: whether masks were padded, rather than stretched, to the model's size."""


@dataclass(frozen=True)
class Part:
    name: str
    colour: str


@dataclass(frozen=True)
class Card:
    """What a model shows, and how it was made."""

    name: str
    aspect_ratio: float = 1.0  # width over height of the class, before stretching to the grid
    parts: tuple[Part, ...] = (Part("shape", "#000000"),)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    training_shapes: int = 0
    credit: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.credit, str)):
            raise ShapeBMError("a model's name and credit must be text")
        if not 0 < self.aspect_ratio < math.inf:
            raise ShapeBMError(f"the aspect ratio must be positive, not {self.aspect_ratio}")
        if not isinstance(self.recipe, Mapping):
            raise ShapeBMError("a model's recipe must be a table of settings")

    @property
    def is_padded(self) -> bool:
        return bool(self.recipe.get(PADDED))


@dataclass(frozen=True, eq=False)
class Model:
    """A machine's parameters, the mean of its training shapes, its card and its stick field."""

    geometry: Geometry
    parameters: Mapping[str, Floats] = field(repr=False)
    mean_shape: Floats = field(repr=False)  # [labels, height, width]
    card: Card
    sticks: StickWeights | None = None  # without them, sticks can only be clamped

    def __post_init__(self) -> None:
        geometry = self.geometry
        arrays = {**self.parameters, "mean_shape": self.mean_shape}
        needed = {**geometry.parameter_shapes, "mean_shape": (geometry.labels, *geometry.size)}
        if {name: array.shape for name, array in arrays.items()} != needed:
            raise ShapeBMError("the model's arrays do not match its geometry")
        for name, array in arrays.items():
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ShapeBMError(f"the model's {name} must be finite float32 numbers")
        if self.mean_shape.min() < 0 or np.abs(self.mean_shape.sum(axis=0) - 1).max() > 1e-3:
            raise ShapeBMError("the model's mean shape must hold probabilities")

    @property
    def size(self) -> tuple[int, int]:
        """Height and width of the shapes that the model takes and gives."""
        return self.geometry.size

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the parameters, by which a document knows its model."""
        digest = hashlib.sha256()
        for name in sorted(self.parameters):
            digest.update(self.parameters[name].astype("<f4").tobytes())
        return digest.hexdigest()

    def machine(self, device: "torch.device | str" = "cpu") -> "ShapeBM":
        import torch

        from shapebm.machines.shape_bm import ShapeBM

        tensors = {name: torch.tensor(array).to(device) for name, array in self.parameters.items()}
        return ShapeBM(self.geometry, **tensors)
