"""The mathematics of the Shape Boltzmann Machine (Eslami, Heess, Williams and Winn, 2014).

The same code serves NumPy arrays, for drawing and completing shapes, and torch tensors, for
training. This module does not import torch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Array, Floats, Labels, entropy, one_hot, sigmoid
from shapebm.machines.geometry import Geometry

_MEAN_FIELD_PASSES = 10


@dataclass(frozen=True, eq=False)
class Machine(ABC, Generic[Array]):
    """Parameters, energy, conditionals and mean field. It holds no chains and no random state.

    Pixels are passed as one plane for each part, [n, parts, height, width]. The background has no
    plane and a logit of zero, so with one part Eqs. 14 to 16 reduce to the binary Eqs. 9 to 13.
    """

    geometry: Geometry
    filters: Array  # W1
    top_weights: Array  # W2
    pixel_bias: Array  # b
    hidden_bias: Array  # c1
    top_bias: Array  # c2

    def parameters(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.geometry.parameter_shapes}

    def in_numpy(self) -> "NumpyMachine":
        """This machine with NumPy arrays. On the CPU they share its memory."""
        arrays = {name: self.to_numpy(value) for name, value in self.parameters().items()}
        return NumpyMachine(self.geometry, **arrays)

    def planes_of(self, shapes: Labels) -> Array:
        """One plane for each part, [n, parts, height, width], from shapes, [n, height, width]."""
        return self.from_numpy(one_hot(shapes, self.geometry.labels)[:, 1:])

    def energy(self, pixels: Array, hidden: Array, top: Array) -> Array:
        """The energy of Eq. 9, with the minus sign that the conditionals assume; returns [n]."""
        energy: Array = -(
            (pixels * self.pixel_bias).sum((1, 2, 3))
            + (hidden * self.hidden_logits(pixels, top)).sum(1)
            + top @ self.top_bias
        )
        return energy

    def bottom_up(self, pixels: Array) -> Array:
        """The input of h1 from the pixels; returns [n, hidden_units]."""
        responses = self._gather_patches(pixels) @ self._filter_rows().T
        return responses.reshape(len(pixels), -1)

    def top_down(self, top: Array) -> Array:
        """The input of h1 from h2 and the bias; returns [n, hidden_units]."""
        return top @ self.top_weights.T + self.hidden_bias

    def hidden_logits(self, pixels: Array, top: Array) -> Array:
        """Input to h1 from both neighbouring layers (Eq. 12); returns [n, hidden_units]."""
        return self.bottom_up(pixels) + self.top_down(top)

    def pixel_logits(self, hidden: Array) -> Array:
        """Each part's logit against the background (Eq. 11); returns [n, parts, height, width]."""
        patches = hidden.reshape(-1, self.geometry.filters) @ self._filter_rows()
        return self._sum_patches(patches) + self.pixel_bias

    def top_logits(self, hidden: Array) -> Array:
        """Input to h2 (Eq. 13); returns [n, top_units]."""
        return hidden @ self.top_weights + self.top_bias

    def mean_field(
        self, pixels: Array, top: Array, passes: int, hidden_field: Array | None = None
    ) -> tuple[Array, Array]:
        """The factorised approximation to p(h1, h2 | v): Eqs. 12 and 13, iterated on means.

        top: a first guess at h2, [n or 1, top_units]; passes: at least one; hidden_field: added to
        the logits of h1. Returns the means of h1 and h2, [n, hidden_units] and [n, top_units].
        """
        bottom_up = self.bottom_up(pixels)
        if hidden_field is not None:
            bottom_up = bottom_up + hidden_field
        for _ in range(passes if self.geometry.top_units else 1):
            hidden = self._sigmoid(bottom_up + self.top_down(top))
            top = self._sigmoid(self.top_logits(hidden))
        return hidden, top

    def posterior_means(
        self, shapes: Labels, hidden_field: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The means of h1 and h2 for shapes, [n, height, width], by `mean_field` from h2 = 0.5."""
        first_top = self.from_numpy(np.full((1, self.geometry.top_units), 0.5))
        field = None if hidden_field is None else self.from_numpy(hidden_field)
        hidden, top = self.mean_field(self.planes_of(shapes), first_top, _MEAN_FIELD_PASSES, field)
        return self.to_numpy(hidden), self.to_numpy(top)

    def free_energy(self, shapes: Labels) -> Floats:
        """The mean-field upper bound on each shape's free energy; returns [n]."""
        hidden, top = self.posterior_means(shapes)
        energy = self.energy(self.planes_of(shapes), self.from_numpy(hidden), self.from_numpy(top))
        hidden_entropy = entropy(np.hstack([hidden, top])).sum(axis=1)
        return np.asarray(self.to_numpy(energy) - hidden_entropy, np.float32)

    def _filter_rows(self) -> Array:
        return self.filters.reshape(len(self.filters), -1)

    @abstractmethod
    def from_numpy(self, values: NDArray[Any]) -> Array:
        """Convert `values` to the array type and the device of the parameters."""

    @abstractmethod
    def to_numpy(self, values: Array) -> Floats: ...

    @abstractmethod
    def _sigmoid(self, logits: Array) -> Array: ...

    @abstractmethod
    def _gather_patches(self, images: Array) -> Array:
        """images: [n, parts, height, width]; returns [n * patches, parts * patch_pixels]."""

    @abstractmethod
    def _sum_patches(self, patches: Array) -> Array:
        """The transpose of `_gather_patches`: where patches overlap, they add."""


class NumpyMachine(Machine[Floats]):
    """A machine whose parameters are NumPy arrays."""

    def pixel_probabilities(self, hidden: Floats, field: Floats, temperature: float = 1) -> Floats:
        """p(v | h1), by Eq. 15; returns [n, labels, height, width].

        field: a log weight that is added for each label of each pixel, in the same shape.
        """
        logits = field.copy()
        logits[:, 1:] += self.pixel_logits(hidden)
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)

    def from_numpy(self, values: NDArray[Any]) -> Floats:
        return np.asarray(values, np.float32)

    def to_numpy(self, values: Floats) -> Floats:
        return values

    def _sigmoid(self, logits: Floats) -> Floats:
        return sigmoid(logits)

    def _gather_patches(self, images: Floats) -> Floats:
        patches = [images[..., rows, columns] for rows, columns in self.geometry.patch_boxes]
        return np.stack(patches, axis=1).reshape(len(images) * len(patches), -1)

    def _sum_patches(self, patches: Floats) -> Floats:
        geometry = self.geometry
        patches = patches.reshape(-1, geometry.patches, geometry.parts, *geometry.patch_size)
        images = np.zeros((len(patches), geometry.parts, *geometry.size), np.float32)
        for patch, (rows, columns) in enumerate(geometry.patch_boxes):
            images[..., rows, columns] += patches[:, patch]
        return images
