"""Pacing a sampler for an editor: quick to follow an edit, and still while the user thinks.

Time is counted in updates, each a few sweeps long. With no clock or thread, a seed fixes them all.
"""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Floats
from shapebm.live.cohesion import cohesion_field, largest_piece
from shapebm.live.search import Found, Search, Searcher, Sweeps
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN, Likeness, Variations, rank_chains
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, restart_chains
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence, LayerEvidence

ALTERNATIVES = 8
SWEEPS_PER_UPDATE = 32
SEARCH_SWEEPS = 200  # for each update, while a search is under way
DEFAULT_TEMPERATURE = 0.8

BURST_UPDATES = 45
_SETTLING_UPDATES = 18  # the last of a burst
_QUICK_START_UPDATES = 6
_QUIET_UPDATES = 8  # without an edit, after which a stroke is taken to be over
_IDLE_SWEEPS = 4
_BLEND = 0.25  # the weight of a new update in the average on show

# Fields, in logits for each pixel.
_EDIT_ANCHOR = 0.25  # of the main chain, to the shape before the edit
_SETTLED_ANCHOR = 1.0
_HELD_ANCHOR = 2.0

# A main shape that costs this many times as much as a good one is replaced, unless it was chosen.
_OPENING_TOLERANCE, _EDIT_TOLERANCE = 1.6, 2.5

_COHESION_DECAY = 0.95  # for each update


class PartialUpdate(NamedTuple):
    """An update of which only the main shape is ready."""

    sweeps: int
    main_only: bool
    finish: Callable[[], None]  # must be called before anything but a snapshot is asked for


class LiveChains:
    """A main chain and its alternatives, all under the same evidence.

    An edit starts a burst of sweeps. At first the chains move freely, but for a weak field that
    keeps the main shape from changing without cause. Then each settles under a growing field toward
    its own average, without which the average would blur thin legs away. After the burst the shape
    is held, while its chain idles anchored to it: left to drift, chains lose their limbs.

    Alternatives that have followed a stroke mostly keep a pose that no longer suits it. So once the
    stroke is over, a search among many fresh chains replaces them, and the main shape too if the
    stroke has wrecked it.

    mean_shape: where restarts begin, [labels, height, width].
    quick_start: make the first shapes in a quarter of the sweeps, and without importing SciPy. The
    alternatives then settle over the first updates.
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
        self._stick_logits: Floats | None = None
        self._variations = Variations(sampler.chains, rng.spawn(1)[0])
        self._searcher = Searcher(sampler.geometry, sampler.chains, rng)
        self._alternatives = list(range(MAIN + 1, sampler.chains))
        self._stale = set(self._alternatives)  # the chains that await the result of a search
        self._search: tuple[Search[Found], Sweeps] | None = None  # and what it has asked for
        self._temperature = DEFAULT_TEMPERATURE
        self._tolerance = _OPENING_TOLERANCE  # for the main shape, at the end of a search
        self._burst_updates = np.zeros(sampler.chains, int)  # that each chain has left
        self._cohesion = np.zeros((sampler.chains, *sampler.geometry.size), np.float32)
        self._turns = cycle(turn for chain in range(sampler.chains) for turn in (MAIN, chain))
        self._updates_since_edit = _QUIET_UPDATES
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
        """Whether any chain is still following an edit, or awaits a search."""
        return bool(self._stale or self._burst_updates.any())

    @property
    def is_searching(self) -> bool:
        """Whether the next update also works on a search."""
        return bool(self._stale) and self._updates_since_edit >= _QUIET_UPDATES

    @property
    def holds_main(self) -> bool:
        """Whether updates leave the main shape as it is."""
        return not (self._burst_updates[MAIN] or MAIN in self._stale)

    def snapshot(self) -> ChainSnapshot:
        """The present shapes. They obey the evidence even before any sweep has."""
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
        if self._stick_logits is None:  # so that a new figure starts from the best estimate
            self._variations.adopt(None)
        self._obey_new_clamps(evidence.pixels)
        self._evidence, self._stick_logits = evidence, stick_logits
        self._variations.clear_likeness()
        self._updates_since_edit = 0
        self._burst_updates[:] = BURST_UPDATES
        self._stale.update(self._alternatives)
        self._search, self._tolerance = None, _EDIT_TOLERANCE

    def hold(self, shape: ChainSnapshot) -> None:
        """Make `shape`, of one chain, the main shape, and keep it as it is until the next edit."""
        shape = shape.fitted_to(self._sampler.geometry)
        self._sampler.set_state(self._sampler.state().with_chains([MAIN], shape.state))
        shown = np.concatenate([shape.probabilities, self._shown[1:]])
        self._shown = self._evidence.pixels.restrict(shown)
        self._burst_updates[MAIN] = self._cohesion[MAIN] = 0
        self._tolerance = math.inf
        if MAIN in self._stale:
            self._stale.remove(MAIN)
            self._search = None

    def adopt(self, chain: int, at_once: bool = False) -> None:
        """Give the main chain the build of an alternative that `hold` took, and restart that."""
        self._variations.adopt(chain)
        self.restart([chain], at_once)

    def shuffle(self, at_once: bool = False) -> None:
        """Restart every chain, the main one too."""
        self._variations.clear_likeness()
        self.restart(list(range(self._sampler.chains)), at_once)

    def suggest(self, likeness: Likeness, at_once: bool = False) -> None:
        """Restart the alternatives, like the main shape or unlike it, until the next edit."""
        top = self._sampler.state().top[MAIN]
        self._variations.set_likeness(likeness, 1 - self._shown[MAIN, 0], top)
        self.restart(self._alternatives, at_once)

    def restart(self, chains: list[int], at_once: bool = False) -> None:
        """Search for new shapes for these chains: over the next updates, or now if none are coming.

        Each shows its old shape until then.
        """
        self._stale.update(chains)
        self._search, self._updates_since_edit = None, _QUIET_UPDATES
        while at_once and self._stale:
            self._go_on_searching(SEARCH_SWEEPS)

    def advance(self, sweeps: int = SWEEPS_PER_UPDATE, search_sweeps: int = SEARCH_SWEEPS) -> int:
        """Compute an update: `sweeps` sweeps in a burst and fewer when idle. Returns how many.

        A search gets `search_sweeps` more, which are counted too.
        """
        sweeps = self._count_update(sweeps)
        self._make_update(sweeps)
        return sweeps + (self._go_on_searching(search_sweeps) if self.is_searching else 0)

    def advance_main(
        self, sweeps: int, main_only: bool = False, helper: Executor | None = None
    ) -> PartialUpdate:
        """Compute an update only as far as the new main shape, which can then be drawn.

        A `helper` may sweep the alternatives meanwhile. With `main_only` they sit this update out,
        and catch up in later ones.
        """
        sweeps = self._count_update(sweeps)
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

    def _count_update(self, sweeps: int) -> int:
        self._updates_since_edit += 1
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

    def _go_on_searching(self, sweeps: int) -> int:
        """Lend the sampler to the search for up to `sweeps` sweeps, and return how many it took."""
        if self._search is None:
            search = self._searcher.search(
                sorted(self._stale),
                self._shown,
                self._mean_shape,
                self._evidence,
                self._stick_logits,
                self._variations,
                self._temperature,
            )
            self._search = search, next(search)
        (search, asked), sampler, left = self._search, self._sampler, sweeps
        own = sampler.state()
        try:
            while left > 0:
                now, later = np.split(asked.temperatures, [left])
                sampler.set_evidence(asked.evidence)
                sampler.set_state(asked.state)
                drawn = ChainSnapshot(sampler.run(len(now), now[:, None]), sampler.state())
                left -= len(now)
                rest = Sweeps(drawn.state, asked.evidence, later)
                asked = rest if len(later) else search.send(drawn)
            self._search = search, asked
        except StopIteration as end:
            own = self._take(end.value, own)
        sampler.set_state(own)
        return sweeps - left

    def _take(self, found: Found, state: ChainState) -> ChainState:
        """Show and hold what a search has found. Returns `state` with those chains in it."""
        if self._tolerance == math.inf or MAIN in found.chains:
            return self._show(found, state)
        rescue = self._searcher.rescue(self._shown[MAIN], self._before_edit, self._tolerance)
        return self._show(found, self._show(rescue, state) if rescue else state)

    def _show(self, found: Found, state: ChainState) -> ChainState:
        chains, self._shown = found.chains, self._shown.copy()
        self._shown[chains] = found.shapes.probabilities
        self._variations.blends[chains] = found.blends
        self._burst_updates[chains] = self._cohesion[chains] = 0
        self._stale, self._search, self._tolerance = set(), None, math.inf
        return state.with_chains(chains, found.shapes.state)

    def _obey_new_clamps(self, pixels: LayerEvidence) -> None:
        """Force the shapes on show to obey the clamps that are new, of which a stroke adds few."""
        old, new = self._evidence.pixels.allowed, pixels.allowed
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
