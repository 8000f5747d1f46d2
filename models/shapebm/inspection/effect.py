"""What forcing one unit does to a shape."""

from typing import Any

import numpy as np

from shapebm.arrays import Floats, Labels, sigmoid, softmax
from shapebm.machines.machine import Machine, NumpyMachine
from shapebm.sampling.evidence import Evidence

PASSES = 8


def forcing_effect(
    machine: Machine[Any], shape: Labels, evidence: Evidence, unit: int, passes: int = PASSES
) -> Floats:
    """Each pixel's chance of being in the shape with `unit` on, less that with it off.

    `machine` is a model's `host_machine`. Both chances come from a few passes of mean field, from
    `shape` and under `evidence`. A chain's own noise would hide the effect of one unit among
    thousands. Returns [height, width].
    """
    if not isinstance(machine, NumpyMachine):
        return _factor_effect(machine, shape, unit)
    geometry = machine.geometry
    hidden_field = evidence.hidden.log_odds(2, geometry.hidden_units)
    fields = np.hstack([hidden_field, evidence.top.log_odds(2, geometry.top_units)])
    fields[:, unit] = np.inf, -np.inf
    on_hidden, on_top = fields[:, : geometry.hidden_units], fields[:, geometry.hidden_units :]
    on_pixels = evidence.pixels.log_weights(2, geometry.labels, *geometry.size)

    both = np.stack([shape, shape])
    pixels, (hidden, _) = machine.planes_of(both), machine.settled_means(both)
    for _ in range(passes):
        top = sigmoid(machine.top_logits(hidden) + on_top)
        hidden = sigmoid(machine.hidden_logits(pixels, top) + on_hidden)
        logits = on_pixels.copy()
        logits[:, 1:] += machine.pixel_logits(hidden)
        pixels = softmax(logits)[:, 1:]
    forced_on, forced_off = pixels.sum(axis=1)
    return np.asarray(forced_on - forced_off, np.float32)


def _factor_effect(machine: Machine[Any], shape: Labels, factor: int) -> Floats:
    """With that factor a standard deviation above zero, and below."""
    from shapebm.machines.factor_analyser import FactorAnalyser  # late, as it needs torch

    assert isinstance(machine, FactorAnalyser)
    factors = machine.likeliest_factors(machine.planes_of(shape[None])).repeat(2, 1)
    factors[:, factor] = factors.new_tensor([1.0, -1.0])
    above, below = machine.log_probabilities(factors)[:, 0].exp().numpy()
    return np.asarray(below - above, np.float32)
