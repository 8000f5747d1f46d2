"""A brief test of a GPU's sampler against the conditionals, on the user's own model."""

import numpy as np

from shapebm.arrays import Floats, sigmoid
from shapebm.machines.machine import NumpyMachine
from shapebm.sampling.annealing import noisy_start
from shapebm.sampling.chains import SamplerFactory
from shapebm.sampling.evidence import Evidence, LayerEvidence

_CHAINS = 16
_WARM_UP_SWEEPS = 20
_CHECKED_SWEEPS = 8
_TEMPERATURE = 1.25
_PROBABILITY_TOLERANCE = 0.08  # leaves room for a kernel's rounded weights
_MAX_STANDARD_DEVIATIONS = 7


class SelfCheckError(RuntimeError):
    """A back end disagrees with the conditionals."""


def self_check(make: SamplerFactory, machine: NumpyMachine) -> None:
    """Run a few sweeps, and raise `SelfCheckError` if the draws disagree with the conditionals."""
    # A fixed seed gives the same result at every start, and uses none of the caller's randomness.
    rng = np.random.default_rng(0)
    geometry = machine.geometry
    shape = _CHAINS, geometry.labels, *geometry.size
    start = noisy_start(geometry, np.ones(shape, np.float32), rng)
    clamped = rng.random(start.pixels.shape) < 0.05
    pixel_evidence = LayerEvidence.clamp(start.pixels, ~clamped, geometry.labels)

    sampler = make(_CHAINS, rng)
    sampler.set_state(start)
    sampler.set_evidence(Evidence(pixel_evidence))
    sampler.run(_WARM_UP_SWEEPS)

    draws: dict[str, list[tuple[Floats, Floats]]] = {"h1": [], "pixel": [], "h2": []}
    for _ in range(_CHECKED_SWEEPS):
        before = sampler.state()
        reported = sampler.run(1, _TEMPERATURE)
        after = sampler.state()
        if (after.pixels != start.pixels)[clamped].any():
            raise SelfCheckError("it does not keep to the clamps")

        hidden, top, old_top = map(machine.from_numpy, (after.hidden, after.top, before.top))
        field = pixel_evidence.log_weights(*shape)
        expected = machine.pixel_probabilities(hidden, field, _TEMPERATURE)
        if not np.abs(expected - reported).max() <= _PROBABILITY_TOLERANCE:
            raise SelfCheckError("its pixel probabilities differ from the reference's")

        logits = machine.hidden_logits(machine.planes_of(before.pixels), old_top)
        draws["h1"].append((hidden, sigmoid(logits / _TEMPERATURE)))
        draws["pixel"].append((machine.planes_of(after.pixels), expected[:, 1:]))
        draws["h2"].append((top, sigmoid(machine.top_logits(hidden) / _TEMPERATURE)))

    for layer, pairs in draws.items():
        drawn, probabilities = zip(*pairs, strict=True)
        _check_draws(layer, np.concatenate(drawn), np.concatenate(probabilities))


def _check_draws(layer: str, drawn: Floats, probabilities: Floats) -> None:
    """Raise unless the draws' mean, and their correlation with `probabilities`, are as expected."""
    for direction in np.ones_like(probabilities), 2 * probabilities - 1:
        deviation = (direction * (drawn - probabilities)).sum()
        variance = (direction**2 * probabilities * (1 - probabilities)).sum()
        # The added 1 covers layers so small, or so certain, that the sum is far from normal.
        if not abs(deviation) <= _MAX_STANDARD_DEVIATIONS * np.sqrt(variance + 1):
            raise SelfCheckError(f"its {layer} draws do not follow the reference's conditional")
