"""The arrays that the CPU kernel and its NumPy twin work on: `Weights` and `Chains`.

Numba's cache watches only the file of a compiled function: after an edit here, touch `kernel.py`.
"""

import math
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapebm.arrays import Floats, Labels
from shapebm.machines.geometry import Geometry
from shapebm.sampling.backends.quantisation import Integers, IntegerWeights

Indices: TypeAlias = NDArray[np.uint32]
Seeds: TypeAlias = NDArray[np.uint64]

ROW_ALIGNMENT = 32
"""Rows are padded to a multiple of this many elements, so that no loop has a remainder."""

LANES = 8
"""The vector width: how many units are compared, or pixels summed, in one operation."""

_CACHE_LINE = 64


class Weights(NamedTuple):
    """Integer weights, laid out so that each flip reads one contiguous, padded row."""

    hidden_to_pixels: Integers  # [filters, patch units]
    hidden_to_top: Integers  # [patches, filters, top_units]
    pixels_to_hidden: Integers  # [patch units, filters]
    top_to_hidden: Integers  # [patches, top_units, filters]
    filter_step: np.float32  # the weight that an integer 1 stands for
    top_step: np.float32
    row_starts: Indices  # [patches, rows_in_patch]: the first unit of each row of each patch
    place_in_patch: Indices  # [patches, pixel units]; equals `patch units` outside the patch
    row_steps: Floats  # `filter_step` for each pixel of a patch's row, and then zeros
    patch_width: int
    filters: int

    @property
    def integer(self) -> str:
        """The type of the weights: "int16" or "int32"."""
        return f"int{8 * self.hidden_to_pixels.itemsize}"

    @classmethod
    def of(cls, weights: IntegerWeights, geometry: Geometry) -> Self:
        """Lay out the quantised weights of a machine with this geometry."""
        index, width = geometry.plane_index(), geometry.patch_size[1]
        places = np.full((geometry.patches, geometry.parts * geometry.area), index.shape[1])
        np.put_along_axis(places, index, np.arange(index.shape[1]), axis=1)
        return cls(
            hidden_to_pixels=padded_copy(weights.filters),
            hidden_to_top=padded_copy(weights.top),
            pixels_to_hidden=padded_copy(weights.filters.T),
            top_to_hidden=padded_copy(weights.top.mT),
            filter_step=weights.filter_step,
            top_step=weights.top_step,
            row_starts=np.ascontiguousarray(index[:, ::width], np.uint32),
            place_in_patch=places.astype(np.uint32),
            row_steps=padded_copy(np.full(width, weights.filter_step)),
            patch_width=width,
            filters=geometry.filters,
        )


class Chains(NamedTuple):
    """The chains' states, input sums and biases. Padding units have a bias of minus infinity."""

    pixels: Labels  # [chains, pixel units], which are parts * height * width
    hidden: Labels  # [chains, patches, filters]
    top: Labels  # [chains, top_units]
    pixel_sums: Integers  # [chains, patches, patch units + LANES]
    bottom_up_sums: Integers  # [chains, patches, filters]
    top_down_sums: Integers  # [chains, patches, filters]
    top_sums: Integers  # [chains, top_units]
    pixel_bias: Floats  # biases include the evidence, and are shaped as the states
    hidden_bias: Floats
    top_bias: Floats
    background_bias: Floats  # [chains, height * width]; with one part it is in `pixel_bias`

    @property
    def states(self) -> tuple[Labels, Labels, Labels]:
        return self.pixels, self.hidden, self.top

    @classmethod
    def all_off(cls, geometry: Geometry, chains: int, integer: DTypeLike) -> Self:
        """Make chains with every unit off, whose sums are therefore zero."""
        pixels, hidden, top = layer_shapes(geometry, chains)
        patch_units = geometry.parts * geometry.patch_pixels
        arrays = cls(
            pixels=padded_zeros(pixels, np.uint8),
            hidden=padded_zeros(hidden, np.uint8),
            top=padded_zeros(top, np.uint8),
            pixel_sums=padded_zeros((chains, geometry.patches, patch_units + LANES), integer),
            bottom_up_sums=padded_zeros(hidden, integer),
            top_down_sums=padded_zeros(hidden, integer),
            top_sums=padded_zeros(top, integer),
            pixel_bias=padded_zeros(pixels, np.float32),
            hidden_bias=padded_zeros(hidden, np.float32),
            top_bias=padded_zeros(top, np.float32),
            background_bias=np.zeros((chains, geometry.area), np.float32),
        )
        for bias in arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias:
            bias.fill(-np.inf)
        return arrays


class Engine(Protocol):
    """The interface of the modules `kernel` and `numpy_twin`, which give identical results."""

    GAINS_FROM_THREADS: bool

    def assign(
        self, weights: Weights, arrays: Chains, pixels: Labels, hidden: Labels, top: Labels
    ) -> None:
        """Move the chains to the given states, which are shaped and padded as those in `arrays`."""

    def run(
        self,
        weights: Weights,
        arrays: Chains,
        chains: range,
        betas: Floats,
        seeds: Seeds,
        sums: Floats,
    ) -> None:
        """Sweep the chains in `chains` once for each row of `betas`, [sweeps, all chains].

        Adds each sweep's p(v | h1) to `sums`, [chains, labels, height * width].
        """


def layer_shapes(geometry: Geometry, chains: int) -> list[tuple[int, ...]]:
    """The shapes of the pixels, h1 and h2 in `Chains`, without their padding."""
    return [
        (chains, geometry.parts * geometry.area),
        (chains, geometry.patches, geometry.filters),
        (chains, geometry.top_units),
    ]


def padded_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, with the last axis rounded up to the row alignment."""
    shape = (*shape[:-1], math.ceil(shape[-1] / ROW_ALIGNMENT) * ROW_ALIGNMENT)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded_copy(values: NDArray[Any]) -> NDArray[Any]:
    """A copy of `values`, aligned and padded as by `padded_zeros`."""
    copy = padded_zeros(values.shape, values.dtype)
    copy[..., : values.shape[-1]] = values
    return copy
