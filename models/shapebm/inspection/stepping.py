"""The inspector's chain, which records its recent half-sweeps and how to repeat them."""

from collections import deque
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from shapebm.arrays import Flags, Floats, Labels
from shapebm.inspection.chains import Chains
from shapebm.machines.beta_bernoulli import selection_field
from shapebm.model import Model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence

_HISTORY = 1000  # half-sweeps

Start: TypeAlias = Labels | tuple[Labels, Labels, Labels] | None
"""A chain's first state: the pixels alone, every layer, or None for noise."""


class MachineLayer(IntEnum):
    """A machine's layers, in the order of `ChainState.layers`."""

    PIXELS = 0
    HIDDEN = 1
    TOP = 2


class Moment(NamedTuple):
    """The chain after one half-sweep."""

    sweeps: float
    state: ChainState
    before: ChainState  # the state before this half-sweep
    selected: Flags | None  # a BBP-RBM's selection variables, f
    evidence: Evidence
    energy: float


class Conditions(NamedTuple):
    """The evidence and the temperature that apply from the time `sweeps` on."""

    sweeps: float
    evidence: Evidence
    temperature: float


class ChainRecord(NamedTuple):
    """All that is needed to repeat a chain."""

    start: Start
    seed: int
    conditions: tuple[Conditions, ...]
    sweeps: float


class WatchedChain(Chains):
    """A single chain with a history.

    Step it with `advance`, and change its conditions with `impose`.
    """

    def __init__(
        self,
        model: Model,
        backend: Backend,
        start: Start,
        evidence: Evidence,
        temperature: float,
        seed: int,
    ) -> None:
        self._given_backend = backend
        super().__init__(
            model, 1, start=start, evidence=evidence, temperature=temperature, seed=seed
        )
        self._start, self._seed = start, seed
        self._conditions = [Conditions(0, evidence, temperature)]
        # A separate generator, so that the chain stays the same as a `Chains` with this seed.
        self._selection_rng = np.random.default_rng([seed, 1])
        self.history = deque([self._moment(self._state, self._draw_selection())], _HISTORY)

    @property
    def now(self) -> Moment:
        return self.history[-1]

    @property
    def has_run(self) -> bool:
        """Whether the state is the sampler's own work, rather than still the given start."""
        return self._start is None or self.sweeps > 0

    @property
    def draws_hidden_next(self) -> bool:
        return self.sweeps.is_integer()

    def record(self) -> ChainRecord:
        return ChainRecord(self._start, self._seed, tuple(self._conditions), self.sweeps)

    def advance(self) -> None:
        """Make one half-sweep."""
        before, selected = self._state, self.now.selected
        self.half_step()
        if not self.draws_hidden_next:
            selected = self._draw_selection()
        self.history.append(self._moment(before, selected))

    def impose(self, evidence: Evidence, temperature: float) -> None:
        """Change the evidence and the temperature from now on."""
        self.evidence, self.temperature = evidence, temperature
        self._conditions.append(Conditions(self.sweeps, evidence, temperature))
        selected = self.now.selected
        if selected is not None:
            selected = selected | (self._state.hidden[0] > 0)
        self.history[-1] = self._moment(self.now.before, selected)

    def drive(self, row: int, column: int) -> Floats:
        """Each h1 unit's present contribution to the logit of one pixel: [hidden_units]."""
        geometry = self.model.geometry
        height, width = geometry.patch_size
        weights = np.zeros((geometry.patches, geometry.filters), np.float32)
        for patch, (top, left) in enumerate(geometry.patch_corners):
            if 0 <= row - top < height and 0 <= column - left < width:
                by_part = self._machine.filters[:, :, row - top, column - left]
                label = self._state.pixels[0, row, column]
                weights[patch] = by_part[:, label - 1] if label else by_part.mean(axis=1)
        return np.asarray(weights.ravel() * self._state.hidden[0], np.float32)

    def _open_backend(self, device: str) -> Backend:
        return self._given_backend

    def _moment(self, before: ChainState, selected: Flags | None) -> Moment:
        energy = float(self.energy()[0])
        return Moment(self.sweeps, self._state, before, selected, self.evidence, energy)

    def _draw_selection(self) -> Flags | None:
        """Draw f. Active units are selected, and others with probability pi / (2 - pi) (Eq. 14)."""
        if not self.model.priors:
            return None
        chances = np.exp(selection_field(self.model.priors.mean_pi))
        by_chance = self._selection_rng.random(len(chances)) < chances
        return np.asarray((self._state.hidden[0] > 0) | by_chance)
