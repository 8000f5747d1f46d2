"""The inputs of the CPU and GPU kernels: integer weights, and biases that include the evidence."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats
from shapebm.machines.machine import NumpyMachine
from shapebm.sampling.evidence import Evidence

Integers: TypeAlias = NDArray[np.signedinteger[Any]]

_MAX_16_BIT_STEP = 1 / 64
"""Weights are 16-bit if the rounding step is then at most this, and 32-bit otherwise."""


class IntegerWeights(NamedTuple):
    """Rounded weights. Both directions share them, so a sweep is exact for the rounded machine."""

    filters: Integers  # [filters, parts * patch_pixels]
    top: Integers  # [patches, filters, top_units]
    filter_step: np.float32  # the weight that an integer 1 stands for
    top_step: np.float32


class Biases(NamedTuple):
    """Each unit's bias plus its evidence, infinite for a clamp. An axis of 1 broadcasts."""

    background: Floats | None  # [chains, 1, height, width]; None with one part
    pixels: Floats  # [chains, parts, height, width]
    hidden: Floats  # [chains, patches, filters]
    top: Floats  # [chains, top_units]


def integer_weights(machine: NumpyMachine) -> IntegerWeights:
    """Round the weights so that no state of the machine can overflow a sum."""
    geometry = machine.geometry
    filters, top = machine.filters.reshape(geometry.filters, -1), machine.top_weights

    def steps(integer: type[np.signedinteger[Any]]) -> list[np.float32]:
        return [_safe_step(weights, integer) for weights in (filters, top)]

    integer: type[np.signedinteger[Any]] = np.int16
    filter_step, top_step = steps(integer)
    if max(filter_step, top_step) > _MAX_16_BIT_STEP:
        integer = np.int32
        filter_step, top_step = steps(integer)
    top = top.reshape(geometry.patches, geometry.filters, geometry.top_units)
    return IntegerWeights(
        np.rint(filters / filter_step).astype(integer),
        np.rint(top / top_step).astype(integer),
        filter_step,
        top_step,
    )


def biases_with_evidence(evidence: Evidence, machine: NumpyMachine, chains: int) -> Biases:
    """Add `evidence` to the biases of `machine`, after checking that it fits `chains` chains."""
    geometry = machine.geometry
    evidence.check(geometry, chains)
    pixels = evidence.pixels
    hidden = evidence.hidden.add_to_logits(machine.hidden_bias[None])
    if geometry.parts == 1:
        background, parts = None, pixels.add_to_logits(machine.pixel_bias)[:, None]
    else:
        weights = pixels.log_weights(pixels.rows, geometry.labels, *geometry.size)
        background, parts = weights[:, :1], weights[:, 1:]
        parts += machine.pixel_bias
    by_patch = hidden.reshape(-1, geometry.patches, geometry.filters)
    return Biases(background, parts, by_patch, evidence.top.add_to_logits(machine.top_bias[None]))


def _largest_sum(weights: Floats) -> float:
    """The largest magnitude that the sum of any subset of one row, or one column, can have."""
    sizes = np.abs(weights)
    # This is twice the larger of the positive weights' sum and the negative weights' magnitude.
    doubled = (sizes.sum(axis) + np.abs(weights.sum(axis)) for axis in (0, 1))
    return max(float(max(each.max(initial=0) for each in doubled)) / 2, 1e-6)


def _safe_step(weights: Floats, integer: type[np.signedinteger[Any]]) -> np.float32:
    """The smallest rounding step with which every sum of `weights` fits the type `integer`."""
    # Rounding can add half a step for each weight, and float32 sums are a little inexact.
    room = 0.999 * np.iinfo(integer).max - max(weights.shape) / 2
    return np.float32(_largest_sum(weights) / room if room > 0 else np.inf)
