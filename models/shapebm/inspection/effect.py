"""What forcing one unit does to a shape."""

import numpy as np
import torch

from shapebm.arrays import Floats, Labels
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.conditionals import with_background
from shapebm.sampling.evidence import Evidence
from shapebm.sampling.mean_field import settled_means

PASSES = 8


def forcing_effect(
    machine: ShapeBM, shape: Labels, evidence: Evidence, unit: int, passes: int = PASSES
) -> Floats:
    """Each pixel's chance of being in the shape with `unit` on, less that with it off.

    Both come from a few passes of mean field, from `shape` and under `evidence`. A chain's own
    noise would hide the effect of one unit among thousands. Returns [height, width].
    """
    if isinstance(machine, FactorAnalyser):
        return _factor_effect(machine, shape, unit)
    geometry = machine.geometry
    hidden_field = evidence.hidden.log_odds(2, geometry.hidden_units)
    fields = torch.tensor(np.hstack([hidden_field, evidence.top.log_odds(2, geometry.top_units)]))
    fields[:, unit] = torch.tensor([np.inf, -np.inf])
    on_hidden, on_top = fields[:, : geometry.hidden_units], fields[:, geometry.hidden_units :]
    on_pixels = torch.tensor(evidence.pixels.log_weights(2, geometry.labels, *geometry.size))

    both = np.stack([shape, shape])
    pixels, (hidden, _) = machine.planes(torch.tensor(both)), settled_means(machine, both)
    for _ in range(passes):
        top = torch.sigmoid(machine.top_logits(hidden) + on_top)
        hidden = torch.sigmoid(machine.hidden_logits(pixels, top) + on_hidden)
        pixels = (with_background(machine.pixel_logits(hidden)) + on_pixels).softmax(dim=1)[:, 1:]
    forced_on, forced_off = pixels.sum(dim=1).numpy()
    return np.asarray(forced_on - forced_off, np.float32)


def _factor_effect(machine: FactorAnalyser, shape: Labels, factor: int) -> Floats:
    """With that factor a standard deviation above zero, and below."""
    factors = machine.likeliest_factors(machine.planes(torch.tensor(shape[None]))).repeat(2, 1)
    factors[:, factor] = torch.tensor([1.0, -1.0])
    above, below = machine.log_probabilities(factors)[:, 0].exp().numpy()
    return np.asarray(below - above, np.float32)
