"""A machine's weights as the integers that the CPU kernel adds."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.kernel import ROW_ALIGNMENT, Weights

COARSEST_STEP = 1 / 64
"""Weights are 16-bit when that rounds them at least this finely, and 32-bit otherwise."""

_CACHE_LINE = 64


def integer_weights(machine: ShapeBM) -> Weights:
    """Round the weights so that no state of the machine can overflow a sum."""
    geometry = machine.geometry
    filters, top = machine.filters.flatten(1).cpu(), machine.top_weights.cpu()
    reaches = [(_largest_sum(weights), max(weights.shape)) for weights in (filters, top)]

    integer: type[np.signedinteger[Any]] = np.int16
    if max(_safe_step(*reach, integer) for reach in reaches) > COARSEST_STEP:
        integer = np.int32
    filter_step, top_step = (_safe_step(*reach, integer) for reach in reaches)
    # Both directions share one rounding, so the sweep is exact for the rounded machine.
    filter_rows = np.rint(filters.numpy() / filter_step).astype(integer)
    top_rows = np.rint(top.numpy() / top_step).astype(integer)
    top_rows = top_rows.reshape(geometry.patches, geometry.filters, geometry.top_units)

    index = geometry.plane_index()
    places = np.full((geometry.patches, geometry.parts * geometry.area), index.shape[1])
    np.put_along_axis(places, index, np.arange(index.shape[1]), axis=1)
    return Weights(
        hidden_to_pixels=padded(filter_rows),
        hidden_to_top=padded(top_rows),
        pixels_to_hidden=padded(filter_rows.T),
        top_to_hidden=padded(top_rows.mT),
        filter_step=filter_step,
        top_step=top_step,
        row_starts=np.ascontiguousarray(index[:, :: geometry.patch_size[1]], np.uint32),
        place_in_patch=places.astype(np.uint32),
        row_steps=padded(np.full(geometry.patch_size[1], filter_step)),
        patch_width=geometry.patch_size[1],
        filters=geometry.filters,
    )


def padded_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, with the last axis rounded up to the row alignment."""
    shape = (*shape[:-1], -(-shape[-1] // ROW_ALIGNMENT) * ROW_ALIGNMENT)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded(values: NDArray[Any]) -> NDArray[Any]:
    """A copy of `values` in `padded_zeros`."""
    copy = padded_zeros(values.shape, values.dtype)
    copy[..., : values.shape[-1]] = values
    return copy


def _largest_sum(weights: Tensor) -> float:
    """In size, over every choice of a row's, or a column's, weights: those of one sign."""
    sizes = weights.abs()
    doubled = torch.cat([sizes.sum(dim) + weights.sum(dim).abs() for dim in (0, 1)])
    return max(float(doubled.max()) / 2, 1e-6)


def _safe_step(largest_sum: float, terms: int, integer: type[np.signedinteger[Any]]) -> np.float32:
    """The finest step at which that sum stays within range."""
    # Rounding can add half a step for each weight, and float32 sums are a little inexact.
    room = 0.999 * np.iinfo(integer).max - terms / 2
    return np.float32(largest_sum / room if room > 0 else np.inf)
