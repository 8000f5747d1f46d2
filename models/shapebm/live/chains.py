"""Pacing a sampler for an editor: quick to follow an edit, and still while the user thinks.

Time is counted in updates, each a few sweeps long. With no clock or thread, a seed fixes them all.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.live.cohesion import cohesion_field, largest_piece
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN, Variations, rank_chains
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, restart_chains
from shapebm.sampling.chains import Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

ALTERNATIVES = 8
SWEEPS_PER_UPDATE = 32
DEFAULT_TEMPERATURE = 0.8

BURST_UPDATES = 45
_SETTLING_UPDATES = 18  # the last of a burst
_QUICK_START_UPDATES = 6
_IDLE_SWEEPS = 4
_BLEND = 0.25  # the weight of a new update in the average on show

# Fields, in logits for each pixel.
_EDIT_ANCHOR = 0.25  # of the main chain, to the shape before the edit
_SETTLED_ANCHOR = 1.0
_HELD_ANCHOR = 2.0

_COHESION_DECAY = 0.95  # for each update


class PartialUpdate(NamedTuple):
    """An update of which only the main shape is ready."""

    sweeps: int
    main_only: bool
    finish: Callable[[], None]  # must be called before anything but a snapshot is asked for


class LiveChains:
    """A main chain and some others, all under the same evidence.

    An edit starts a burst of sweeps. At first the chains move freely, but for a weak field that
    keeps the main shape from changing without cause. Then each settles under a growing field toward
    its own average, without which the average would blur thin legs away. After the burst the shape
    is held, while its chain idles anchored to it: left to drift, chains lose their limbs.

    The chains only stream. Results and alternatives come from `editing.proposer`.

    mean_shape: where restarts begin, [labels, height, width].
    quick_start: make the first shapes in a quarter of the sweeps, and without importing SciPy. The
    other chains then settle over the first updates.
    """

    def __init__(
        self,
        sampler: Sampler,
        mean_shape: Floats,
        evidence: Evidence,
        rng: np.random.Generator,
        quick_start: bool = False,
    ) -> None:
        self._sampler = sampler
        self._mean_shape = mean_shape
        self._evidence = evidence
        self._obeyed = evidence.pixels.allowed  # the clamps that all shapes on show obey
        self._stick_logits: Floats | None = None
        self._variations = Variations(sampler.chains, rng.spawn(1)[0])
        self._rng = rng
        self._temperature = DEFAULT_TEMPERATURE
        self._burst_updates = np.zeros(sampler.chains, int)  # that each chain has left
        self._cohesion = np.zeros((sampler.chains, *sampler.geometry.size), np.float32)
        self._turns = cycle(turn for chain in range(sampler.chains) for turn in (MAIN, chain))
        self._body_cache: tuple[Floats, Flags] | None = None  # a shape, and its largest piece

        annealing = QUICK_ANNEALING if quick_start else Annealing()
        self._shown = restart_chains(sampler, mean_shape, evidence, annealing, rng)
        self._before_edit = self._shown[MAIN]
        if quick_start:
            for strength in np.linspace(0, _SETTLED_ANCHOR, _QUICK_START_UPDATES, dtype=np.float32):
                average = self._sweep(_IDLE_SWEEPS, strength * self._shown)
                self._shown = _blend(self._shown, average, _by_chain(np.array(2 * _BLEND)))
            self._burst_updates[MAIN + 1 :] = _SETTLING_UPDATES
        else:
            self._settle_now()
        order = rank_chains(self._shown, mean_shape)
        sampler.set_state(sampler.state().select(order))
        self._shown, self._cohesion = self._shown[order], self._cohesion[order]

    @property
    def busy(self) -> bool:
        """Whether any chain is still following an edit."""
        return bool(self._burst_updates.any())

    @property
    def holds_main(self) -> bool:
        """Whether updates leave the main shape as it is."""
        return not self._burst_updates[MAIN]

    def snapshot(self) -> ChainSnapshot:
        """The present shapes. They obey an edit even before any sweep has."""
        state = self._sampler.state()
        pixels = self._evidence.pixels.obey(state.pixels)
        return ChainSnapshot(self._shown, replace(state, pixels=pixels))

    def use_sampler(self, sampler: Sampler) -> None:
        """Move the chains to another back end."""
        sampler.set_state(self._sampler.state())
        self._sampler = sampler

    def set_mean_shape(self, mean_shape: Floats) -> None:
        """Set where later restarts begin."""
        self._mean_shape = mean_shape

    def set_temperature(self, temperature: float) -> None:
        self._temperature = temperature

    def edit(self, evidence: Evidence, stick_logits: Floats | None = None) -> None:
        """Replace the evidence and the stick field, and let every chain follow them."""
        if self._burst_updates[MAIN] < _SETTLING_UPDATES:
            self._before_edit = self._shown[MAIN]
        self._obey_new_clamps(evidence.pixels)
        self._evidence, self._stick_logits = evidence, stick_logits
        self._burst_updates[:] = BURST_UPDATES

    def hold(self, shape: ChainSnapshot) -> None:
        """Make `shape`, of one chain, the main shape, and keep it as it is until the next edit."""
        shape = shape.fitted_to(self._sampler.geometry)
        self._sampler.set_state(self._sampler.state().with_chains([MAIN], shape.state))
        self._shown = np.concatenate([shape.probabilities, self._shown[1:]])
        self._burst_updates[MAIN] = self._cohesion[MAIN] = 0
        self._obeyed = None

    def restart_others(self) -> None:
        """Quickly anneal all chains but the main one from noise, under the present evidence."""
        sampler, main = self._sampler, self._sampler.state().select([MAIN])
        evidence = self._variations.chain_evidence(self._evidence, self._stick_logits)
        annealing = replace(QUICK_ANNEALING, cold=self._temperature)
        shown = restart_chains(sampler, self._mean_shape, evidence, annealing, self._rng)
        sampler.set_state(sampler.state().with_chains([MAIN], main))
        self._shown = np.concatenate([self._shown[:1], shown[1:]])
        self._burst_updates[MAIN + 1 :] = _SETTLING_UPDATES
        self._cohesion[MAIN + 1 :] = 0

    def advance(self, sweeps: int = SWEEPS_PER_UPDATE) -> int:
        """Compute an update: `sweeps` sweeps in a burst and fewer when idle. Returns how many."""
        sweeps = self._sweeps_for_update(sweeps)
        self._make_update(sweeps)
        return sweeps

    def advance_main(
        self, sweeps: int, main_only: bool = False, helper: Executor | None = None
    ) -> PartialUpdate:
        """Compute an update only as far as the new main shape, which can then be drawn.

        A `helper` may sweep the other chains meanwhile. With `main_only` they sit this update out,
        and catch up in later ones.
        """
        sweeps = self._sweeps_for_update(sweeps)
        weights = self._begin_update(main_only)
        helper = None if main_only else helper
        main, run_others = self._sampler.run_first(sweeps, self._temperature, helper)
        main, others = _blend(self._shown[:1], main, weights[:1]), self._shown[1:]
        self._shown = np.concatenate([main, others])

        def finish() -> None:
            if not main_only:
                self._shown = np.concatenate([main, _blend(others, run_others(), weights[1:])])
            self._renew_cohesion(weights.ravel() > 0)

        return PartialUpdate(sweeps, main_only, finish)

    def step(self) -> None:
        """Make exactly one sweep under the evidence alone and show it, to watch a chain at work."""
        self._shown = self._sweep(1, np.zeros_like(self._shown))

    def _sweeps_for_update(self, sweeps: int) -> int:
        return sweeps if self._burst_updates.any() else _IDLE_SWEEPS

    def _make_update(self, sweeps: int) -> None:
        weights = self._begin_update()
        self._shown = _blend(self._shown, self._sampler.run(sweeps, self._temperature), weights)
        self._renew_cohesion(weights.ravel() > 0)

    def _begin_update(self, main_only: bool = False) -> Floats:
        """Set the update's fields, and return its weight in each chain's average."""
        moves = self._burst_updates > 0
        moves[MAIN + 1 :] &= not main_only
        field = self._anchor_field()
        field[:, 1:] += self._cohesion[:, None]
        self._burst_updates -= moves
        self._set_field(field)
        return _by_chain(_BLEND * moves)

    def _obey_new_clamps(self, pixels: LayerEvidence) -> None:
        """Force the shapes on show to obey the clamps that are new, of which a stroke adds few."""
        old, new = self._obeyed, pixels.allowed
        self._obeyed = new
        if new is None:
            return
        rows, columns = np.nonzero((~new if old is None else old > new).any(axis=(0, 1)))
        if len(rows):
            before = self._shown[..., rows, columns]
            after = LayerEvidence(new[..., rows, columns]).restrict(before)
            self._shown = self._shown.copy()
            self._shown[..., rows, columns] = after

    def _settle_now(self) -> None:
        self._burst_updates[:] = _SETTLING_UPDATES
        for _ in range(_SETTLING_UPDATES):
            self._make_update(SWEEPS_PER_UPDATE // 4)

    def _anchor_field(self) -> Floats:
        settled = (1 - self._burst_updates / _SETTLING_UPDATES).clip(min=0)
        strength = np.where(self._burst_updates, _SETTLED_ANCHOR * settled, _HELD_ANCHOR)
        field = _by_chain(strength) * self._shown
        field[MAIN] += _EDIT_ANCHOR * (1 - settled[MAIN]) * self._before_edit
        return field

    def _renew_cohesion(self, moving: Flags) -> None:
        """Renew the cohesion field of one chain. Fields fade slowly, so chains take turns."""
        self._cohesion *= _COHESION_DECAY
        chain = next(self._turns)
        if moving[chain]:
            allowed = self._evidence.pixels.allowed
            if allowed is None:
                allowed = np.ones_like(self._shown[:1], bool)
            forbidden = ~allowed[chain % len(allowed)]
            wanted, unwanted = forbidden[0], forbidden[1:].all(axis=0)
            # What was one piece stays one, where pushing the back down might cut it in two.
            former = chain == MAIN and self._body_before_edit()
            needed = cohesion_field(self._shown[chain, 0] < 0.5, wanted, unwanted, former)
            np.copyto(self._cohesion[chain], needed, where=needed != 0)

    def _body_before_edit(self) -> Flags:
        if self._body_cache is None or self._body_cache[0] is not self._before_edit:
            body = largest_piece(self._before_edit[1:].sum(axis=0) > 0.5)
            self._body_cache = self._before_edit, body
        return self._body_cache[1]

    def _sweep(self, sweeps: int, field: Floats) -> Floats:
        self._set_field(field)
        return self._sampler.run(sweeps, self._temperature)

    def _set_field(self, field: Floats) -> None:
        """Give the sampler the evidence plus `field`, whose memory it takes."""
        evidence = self._variations.chain_evidence(self._evidence, self._stick_logits)
        pixels = evidence.pixels
        if pixels.field is not None:
            field += pixels.field
        pixels = LayerEvidence(pixels.allowed, field)
        self._sampler.set_evidence(Evidence(pixels, evidence.hidden, evidence.top))


def _blend(shown: Floats, average: Floats, weights: Floats) -> Floats:
    """`shown`, moved by `weights` toward `average`, whose memory it takes."""
    average -= shown
    average *= weights
    average += shown
    return average


def _by_chain(values: NDArray[Any]) -> Floats:
    return values.astype(np.float32).reshape(-1, 1, 1, 1)
