"""The arrays that the CPU kernel and its NumPy twin work on: `Weights` (`w`) and `Chains` (`s`).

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
"""How many units are compared, and how many pixels are gathered, at once."""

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
    place_in_patch: Indices  # [patches, pixel units]: `patch units` for one that lies outside
    row_steps: Floats  # `filter_step` for each pixel of a patch's row, and then zeros
    patch_width: int
    filters: int

    @property
    def integer(self) -> str:
        """The type of the weights: "int16" or "int32"."""
        return f"int{8 * self.hidden_to_pixels.itemsize}"

    @classmethod
    def of(cls, weights: IntegerWeights, geometry: Geometry) -> Self:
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
    """The chains' states, input sums and biases. A unit of padding has a bias of minus infinity."""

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

    @classmethod
    def all_off(cls, geometry: Geometry, chains: int, integer: DTypeLike) -> Self:
        """Make chains with every unit off, whose sums are therefore zero."""
        pixels, hidden, top = layers = layer_shapes(geometry, chains)
        patch_units = geometry.parts * geometry.patch_pixels
        sums = (*hidden[:2], patch_units + LANES), hidden, hidden, top
        arrays: list[Any] = [
            *(padded_zeros(shape, np.uint8) for shape in layers),
            *(padded_zeros(shape, integer) for shape in sums),
            *(padded_zeros(shape, np.float32) for shape in (pixels, hidden, top)),
            np.zeros((chains, geometry.area), np.float32),
        ]
        made = cls(*arrays)
        for bias in made.pixel_bias, made.hidden_bias, made.top_bias:
            bias.fill(-np.inf)
        return made


class Engine(Protocol):
    """Either of the modules `kernel` and `numpy_twin`, which give the very same results."""

    GAINS_FROM_THREADS: bool

    def assign(self, w: Weights, s: Chains, pixels: Labels, hidden: Labels, top: Labels) -> None:
        """Move the chains to the given states, which are shaped and padded as those in `s`."""

    def run(
        self, w: Weights, s: Chains, share: range, betas: Floats, seeds: Seeds, sums: Floats
    ) -> None:
        """Sweep the chains of `share` once for each row of `betas`, [sweeps, chains].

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
    shape = (*shape[:-1], -(-shape[-1] // ROW_ALIGNMENT) * ROW_ALIGNMENT)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded_copy(values: NDArray[Any]) -> NDArray[Any]:
    """A copy of `values` in `padded_zeros`."""
    copy = padded_zeros(values.shape, values.dtype)
    copy[..., : values.shape[-1]] = values
    return copy
