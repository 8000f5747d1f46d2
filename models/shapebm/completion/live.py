"""Pacing a sampler for an editor: quick to follow an edit, and still while the user thinks.

This knows no clock and no thread. Time is counted in frames, so a seed fixes the whole stream.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, likeliest
from shapebm.machines.geometry import Geometry
from shapebm.resampling import area_weights
from shapebm.sampling.annealing import Annealing, noisy_start, restart
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

MAIN = 0
"""The chain whose shape is being edited. The others are its alternatives."""

ALTERNATIVES = 8
SWEEPS_PER_FRAME = 32
DEFAULT_TEMPERATURE = 0.8

BURST_FRAMES = 45
_SETTLING_FRAMES = 15  # the last of a burst, in which the average grows longer
_BLEND = 0.25  # the weight of a new frame in the average on show
_IDLE_SWEEPS = 4
_IDLE_BLEND = 0.08
_BURST_ANCHOR = 0.25  # in logits for each pixel
_IDLE_ANCHOR = 2.0


@dataclass(frozen=True, eq=False)
class Shapes:
    """What chains show, with the state to carry on from."""

    probabilities: Floats  # [chains, labels, height, width]: p(v | h1), averaged over recent frames
    state: ChainState

    def select(self, chain: int) -> "Shapes":
        return Shapes(self.probabilities[[chain]], self.state.select([chain]))

    def fitted_to(self, geometry: Geometry) -> "Shapes":
        """These shapes for a model that may not be the one that made them."""
        chains, _, height, width = self.probabilities.shape
        if self.state.fits(geometry, chains):
            return self
        probabilities = self.probabilities
        if (height, width) != geometry.size:
            down = area_weights(geometry.height, 0, height, height)
            probabilities = down @ probabilities @ area_weights(geometry.width, 0, width, width).T
        state = replace(ChainState.zeros(geometry, chains), pixels=likeliest(probabilities))
        return Shapes(probabilities, state)


class LiveChains:
    """A main chain and its alternatives, all under the same evidence.

    An edit starts a burst of sweeps, in which a weak field keeps the main shape from changing
    without cause. After the burst the main shape is held, while its chain idles anchored to it.
    """

    def __init__(
        self, sampler: Sampler, mean_shape: Floats, evidence: Evidence, rng: np.random.Generator
    ) -> None:
        self._temperature = DEFAULT_TEMPERATURE
        self._sampler = sampler
        self._mean_shape = mean_shape
        self._evidence = evidence
        self._rng = rng
        restart(sampler, mean_shape, evidence, Annealing(cold=self._temperature), rng)
        self._shown = sampler.run(SWEEPS_PER_FRAME * 4, self._temperature)
        self._anchor = self._shown[MAIN]
        self._cooling = Annealing(settling_sweeps=0).temperatures()
        self._sweeps_to_cool = np.zeros(sampler.chains, int)
        self._burst_frames = np.zeros(sampler.chains, int)

    @property
    def busy(self) -> bool:
        """Whether any chain is still following an edit or a restart."""
        return bool(self._burst_frames.any())

    def shapes(self) -> Shapes:
        """The present shapes. They obey the evidence even before any sweep has."""
        state = self._sampler.state()
        return Shapes(self._shown, replace(state, pixels=self._evidence.pixels.obey(state.pixels)))

    def use_sampler(self, sampler: Sampler) -> None:
        """Carry on with the same chains on another back end."""
        sampler.set_state(self._sampler.state())
        self._sampler = sampler

    def set_temperature(self, temperature: float) -> None:
        self._temperature = temperature

    def edit(self, evidence: Evidence) -> None:
        """Replace the evidence, and let every chain follow it."""
        if not self._burst_frames[MAIN]:
            self._anchor = self._shown[MAIN]
        self._evidence = evidence
        self._shown = evidence.pixels.restrict(self._shown)
        self._burst_frames[:] = BURST_FRAMES

    def hold(self, shape: Shapes) -> None:
        """Make `shape`, of one chain, the main shape, and keep it as it is until the next edit."""
        shape = shape.fitted_to(self._sampler.geometry)
        self._sampler.set_state(self._sampler.state().with_chains([MAIN], shape.state))
        shown = np.concatenate([shape.probabilities, self._shown[1:]])
        self._shown = self._evidence.pixels.restrict(shown)
        self._anchor = self._shown[MAIN]
        self._burst_frames[MAIN] = self._sweeps_to_cool[MAIN] = 0

    def restart(self, chains: list[int], at_once: bool = False) -> None:
        """Anneal these chains afresh: over the next frames, or now if none are coming.

        Each shows its old shape until it has cooled.
        """
        weights = np.broadcast_to(self._mean_shape, self._shown.shape)
        noise = noisy_start(
            self._sampler.geometry, self._evidence.pixels.restrict(weights), self._rng
        )
        self._sampler.set_state(self._sampler.state().with_chains(chains, noise.select(chains)))
        self._sweeps_to_cool[chains] = len(self._cooling)
        self._burst_frames[chains] = BURST_FRAMES
        if MAIN in chains:
            self._anchor = np.zeros_like(self._anchor)
        if at_once:
            self._finish_restart(chains)

    def advance(self, sweeps: int = SWEEPS_PER_FRAME) -> int:
        """Compute one frame, of `sweeps` sweeps when busy and fewer when idle; returns how many."""
        sweeps = sweeps if self.busy else _IDLE_SWEEPS
        bursting, cooling = self._burst_frames > 0, self._sweeps_to_cool > 0
        # Late in a burst each frame counts for less, so the shape glides to rest on an average.
        settled_for = (_SETTLING_FRAMES - self._burst_frames).clip(min=0)
        blend = np.where(bursting, 1 / (1 / _BLEND + settled_for), _IDLE_BLEND)
        blend[MAIN] *= bursting[MAIN]
        anchor = _BURST_ANCHOR if bursting[MAIN] else _IDLE_ANCHOR
        self._sweep(sweeps, anchor, blend * ~cooling)

        self._burst_frames -= bursting & ~cooling
        if bursting[MAIN] and not self._burst_frames[MAIN]:
            self._anchor = self._shown[MAIN]
        return sweeps

    def step(self) -> None:
        """Make exactly one unanchored sweep and show its p(v | h1), to watch a chain at work."""
        self._sweep(1, anchor=0.0, blend=np.ones(self._sampler.chains))
        self._anchor = self._shown[MAIN]

    def _finish_restart(self, chains: list[int]) -> None:
        before = self._sampler.state()
        restarted = np.isin(np.arange(self._sampler.chains), chains)
        self._sweep(
            len(self._cooling) + SWEEPS_PER_FRAME, anchor=0.0, blend=np.zeros_like(restarted)
        )
        self._sweep(4 * SWEEPS_PER_FRAME, anchor=0.0, blend=restarted)
        self._sampler.set_state(before.with_chains(chains, self._sampler.state().select(chains)))
        self._burst_frames[chains] = 0
        self._anchor = self._shown[MAIN]

    def _sweep(self, sweeps: int, anchor: float, blend: NDArray[Any]) -> None:
        pixels = self._evidence.pixels
        field = np.zeros_like(self._shown)
        field[MAIN] = anchor * self._anchor
        if pixels.field is not None:
            field += pixels.field
        self._sampler.set_evidence(
            replace(self._evidence, pixels=LayerEvidence(pixels.allowed, field))
        )

        to_cool = self._sweeps_to_cool - np.arange(sweeps)[:, None]
        temperatures = np.where(to_cool > 0, self._cooling[-to_cool.clip(min=1)], self._temperature)
        self._sweeps_to_cool = (self._sweeps_to_cool - sweeps).clip(min=0)

        weights = blend.astype(np.float32).reshape(-1, 1, 1, 1)
        self._shown = self._shown + weights * (
            self._sampler.run(sweeps, temperatures) - self._shown
        )
