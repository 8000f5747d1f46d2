"""A brief test of a fast back end against the reference conditionals, on the user's own model."""

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Labels
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.annealing import noisy_start
from shapebm.sampling.chains import SamplerFactory
from shapebm.sampling.conditionals import with_background
from shapebm.sampling.evidence import Evidence, LayerEvidence

_CHAINS = 16
_WARM_UP_SWEEPS = 20
_CHECKED_SWEEPS = 8
_TEMPERATURE = 1.25
_PROBABILITY_TOLERANCE = 0.08  # leaves room for the kernel's rounded weights
_DEVIATIONS = 7


class SelfCheckError(RuntimeError):
    """A back end disagrees with the reference."""


def self_check(make: SamplerFactory, machine: ShapeBM) -> None:
    """Follow a few sweeps, and check each layer's draws against what the machine predicts."""
    # A fixed seed gives the same verdict at every start, and leaves the caller's generator alone.
    rng = np.random.default_rng(0)
    geometry = machine.geometry
    start = noisy_start(
        geometry, np.ones((_CHAINS, geometry.labels, *geometry.size), np.float32), rng
    )
    clamped = rng.random(start.pixels.shape) < 0.05
    pixel_evidence = LayerEvidence.clamp(start.pixels, ~clamped, geometry.labels)

    sampler = make(_CHAINS, rng)
    sampler.set_state(start)
    sampler.set_evidence(Evidence(pixel_evidence))
    sampler.run(_WARM_UP_SWEEPS)

    def tensor(states: Labels) -> Tensor:
        return torch.tensor(states, dtype=torch.float32).to(machine.device)

    offsets = torch.from_numpy(pixel_evidence.log_weights(_CHAINS, geometry.labels, *geometry.size))
    draws: dict[str, list[tuple[Tensor, Tensor]]] = {"h1": [], "pixel": [], "h2": []}
    for _ in range(_CHECKED_SWEEPS):
        before = sampler.state()
        reported = torch.from_numpy(sampler.run(1, _TEMPERATURE))
        after = sampler.state()
        if (after.pixels != start.pixels)[clamped].any():
            raise SelfCheckError("it does not keep to the clamps")

        pixels, hidden = machine.planes(tensor(after.pixels)), tensor(after.hidden)
        logits = with_background(machine.pixel_logits(hidden)).cpu() + offsets
        expected = torch.softmax(logits / _TEMPERATURE, dim=1)
        if not (expected - reported).abs().max() <= _PROBABILITY_TOLERANCE:
            raise SelfCheckError("its pixel probabilities differ from the reference's")

        logits = machine.hidden_logits(machine.planes(tensor(before.pixels)), tensor(before.top))
        draws["h1"].append((hidden, torch.sigmoid(logits / _TEMPERATURE)))
        draws["pixel"].append((pixels.cpu(), expected[:, 1:]))
        logits = machine.top_logits(hidden)
        draws["h2"].append((tensor(after.top), torch.sigmoid(logits / _TEMPERATURE)))

    for layer, pairs in draws.items():
        _check_draws(layer, *map(torch.cat, zip(*pairs, strict=True)))


def _check_draws(layer: str, drawn: Tensor, probabilities: Tensor) -> None:
    """Draws must be on as often as predicted, and follow the prediction as closely."""
    for direction in torch.ones_like(probabilities), 2 * probabilities - 1:
        surprise = (direction * (drawn - probabilities)).sum()
        variance = (direction**2 * probabilities * (1 - probabilities)).sum()
        # The added 1 covers layers so small, or so certain, that the sum is far from normal.
        if not surprise.abs() <= _DEVIATIONS * (variance + 1).sqrt():
            raise SelfCheckError(f"its {layer} draws do not follow the reference's conditional")
