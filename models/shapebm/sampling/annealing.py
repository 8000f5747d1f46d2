"""Annealed restarts of chains. They are needed because a running chain rarely changes its pose."""

from dataclasses import dataclass, replace

import numpy as np

from shapebm.arrays import Floats
from shapebm.machines.geometry import Geometry
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

_HOT_SWEEPS = 10
_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Annealing:
    """A temperature schedule in two stages.

    The cooling sweeps go from `hot` to 1, and decide the pose. The settling sweeps go on to `cold`
    and stay there, which removes noise.
    """

    hot: float = 1.2
    cooling_sweeps: int = 300
    cold: float = 0.7
    settling_sweeps: int = 100

    @property
    def sweeps(self) -> int:
        return self.cooling_sweeps + self.settling_sweeps

    def temperatures(self) -> Floats:
        """The temperature of each sweep: [sweeps]."""
        ramp = self.settling_sweeps // 2
        stages = [
            np.geomspace(self.hot, 1, self.cooling_sweeps),
            np.geomspace(1, self.cold, ramp),
            np.full(self.settling_sweeps - ramp, self.cold),
        ]
        return np.concatenate(stages).astype(np.float32)


QUICK_ANNEALING = Annealing(cooling_sweeps=70, settling_sweeps=20)
"""A short schedule, for when speed matters more than quality."""


def noisy_start(geometry: Geometry, weights: Floats, rng: np.random.Generator) -> ChainState:
    """Draw pixels in proportion to `weights`, [chains, labels, H, W], and other units uniformly."""
    bounds = weights.cumsum(axis=1, dtype=np.float64)
    thresholds = rng.random(bounds[:, -1:].shape) * bounds[:, -1:]
    return ChainState(
        (thresholds >= bounds).sum(axis=1, dtype=np.uint8),
        rng.integers(2, size=(len(weights), geometry.hidden_units), dtype=np.uint8),
        rng.integers(2, size=(len(weights), geometry.top_units), dtype=np.uint8),
    )


def restart_state(
    sampler: Sampler, mean_shape: Floats, evidence: Evidence, rng: np.random.Generator
) -> ChainState:
    """Draw a noisy state for each of the sampler's chains. Its pixels obey the evidence's clamps.

    The pixels are drawn from `mean_shape`, which is [labels, H, W] or has a further first axis for
    the chains. From uniform noise, many chains would anneal into modes that look nothing like the
    data.
    """
    weights = np.broadcast_to(mean_shape, (sampler.chains, *mean_shape.shape[-3:]))
    return noisy_start(sampler.geometry, evidence.pixels.restrict(weights), rng)


def restart_chains(
    sampler: Sampler,
    mean_shape: Floats,
    evidence: Evidence,
    annealing: Annealing,
    rng: np.random.Generator,
) -> Floats:
    """Anneal every chain from noise; returns the last p(v | h1), [chains, labels, H, W]."""
    sampler.set_evidence(evidence)
    sampler.set_state(restart_state(sampler, mean_shape, evidence, rng))
    return _anneal(sampler, annealing)


def reheat_chains(
    sampler: Sampler, mean_shape: Floats, evidence: Evidence, heat: float, annealing: Annealing
) -> Floats:
    """Run the chains at the temperature `heat` to loosen them, then anneal; returns p(v | h1).

    While they are hot, a field pulls the pixels toward `mean_shape`. They would otherwise tend to
    uniform noise, which is a poor start; see `restart_state`.
    """
    pull = max(heat - 1, 0) * np.log(mean_shape.clip(min=_MIN_PROBABILITY))
    field = pull.reshape(-1, *pull.shape[-3:])
    if evidence.pixels.field is not None:
        field = field + evidence.pixels.field
    sampler.set_evidence(replace(evidence, pixels=replace(evidence.pixels, field=field)))
    sampler.run(_HOT_SWEEPS, heat)
    sampler.set_evidence(evidence)
    return _anneal(sampler, replace(annealing, hot=min(heat, annealing.hot)))


def _anneal(sampler: Sampler, annealing: Annealing) -> Floats:
    """Run the schedule from the chains' present state; returns the last p(v | h1)."""
    temperatures = annealing.temperatures()[:, None]
    if len(temperatures) > 1:
        sampler.run(len(temperatures) - 1, temperatures[:-1])
    return sampler.run(1, temperatures[-1])
