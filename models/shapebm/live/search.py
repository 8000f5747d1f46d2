"""The search behind an editor's alternatives: many fresh chains, of which a few are shown."""

from collections.abc import Generator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from shapebm.arrays import Flags, Floats
from shapebm.live.cohesion import cohesion_field
from shapebm.live.shortlist import Shortlist
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN, Variations
from shapebm.machines.geometry import Geometry
from shapebm.sampling.annealing import QUICK_ANNEALING, Annealing, noisy_start
from shapebm.sampling.chains import ChainState
from shapebm.sampling.evidence import Evidence, LayerEvidence

_Result = TypeVar("_Result")

_EXEMPLAR_ROUNDS = 24
_ROUNDS, _FEWER_ROUNDS = 20, 8  # each draws as many shapes as the editor has chains
_MANY_CONNECTIONS = 1_500_000
_COOLING_SWEEPS, _SETTLING_SWEEPS, _TIDYING_SWEEPS = 130, 30, 20
_ANCHOR = 0.7  # logits toward its own shape, while a chain is tidied
_CHANCE = 0.05  # noise on the costs, or each shuffle would end on the same safe pose


class Sweeps(NamedTuple):
    """Work that a search asks for. It is sent the chains after these sweeps."""

    state: ChainState
    evidence: Evidence
    temperatures: Floats  # one for each sweep


Search: TypeAlias = Generator[Sweeps, ChainSnapshot, _Result]
"""A search holds no sampler, so that its owner can run it a little at a time, or drop it."""


class Found(NamedTuple):
    """A shape for each of some chains, with the blend of the stick field's guesses behind it."""

    chains: list[int]
    shapes: ChainSnapshot
    blends: Floats


class Searcher:
    """Makes searches on one model. It keeps the exemplars from one to the next."""

    def __init__(self, geometry: Geometry, chains: int, rng: np.random.Generator) -> None:
        self._geometry, self._chains, self._rng = geometry, chains, rng
        self._exemplars: list[Flags] = []
        self._exemplars_of = b""  # the mean shape, which differs from class to class
        self._shortlist: Shortlist | None = None
        self._pool: tuple[ChainSnapshot, Floats, Floats] | None = None  # with blends and costs

    def search(
        self,
        chains: list[int],
        shown: Floats,
        mean_shape: Floats,
        evidence: Evidence,
        stick_logits: Floats | None,
        variations: Variations,
        temperature: float,
    ) -> Search[Found]:
        """Find new shapes for `chains`, beside the others that are `shown`."""
        shortlist = yield from self._shortlist_for(mean_shape, evidence)
        annealing = Annealing(Annealing.hot, _COOLING_SWEEPS, temperature, _SETTLING_SWEEPS)
        variations, batches, blends, costs = deepcopy(variations), [], [], []
        is_large = self._geometry.connections > _MANY_CONNECTIONS
        for _ in range(_FEWER_ROUNDS if is_large else _ROUNDS):
            variations.redraw(list(range(MAIN + 1, self._chains)), self._rng)
            asked = variations.chain_evidence(evidence, stick_logits)
            drawn = yield from self._anneal(mean_shape, asked, annealing)
            tidying = np.full(_TIDYING_SWEEPS, temperature, np.float32)
            drawn = yield Sweeps(drawn.state, _with_cohesion(asked, drawn.probabilities), tidying)
            batches.append(drawn)
            blends.append(variations.blends.copy())
            costs.append(shortlist.costs(_silhouettes(drawn.probabilities)))

        pool = ChainSnapshot.joined(batches)
        shapes = _silhouettes(pool.probabilities)
        cost = np.concatenate(costs) + _CHANCE * self._rng.standard_normal(len(shapes), np.float32)
        # The main chain follows sticks more closely than the others, and knows no likeness.
        is_main = np.arange(len(shapes)) % self._chains == MAIN
        beside, rows = _silhouettes(np.delete(shown, chains, axis=0)), []
        if MAIN in chains:
            is_apt = is_main | (stick_logits is None)
            rows = shortlist.choose(shapes, np.where(is_apt, cost, np.inf), 1, beside)
            beside, is_main[rows] = np.concatenate([beside, shapes[rows]]), True
        count = len(chains) - len(rows)
        rows += shortlist.choose(shapes, np.where(is_main, np.inf, cost), count, beside)
        self._pool = pool, np.concatenate(blends), cost
        return self._found(sorted(chains), rows)

    def rescue(self, main: Floats, before: Floats, tolerance: float) -> Found | None:
        """A shape of the last search like `before`, if `main` is `tolerance` times worse."""
        assert self._pool
        assert self._shortlist
        (pool, _, costs), shortlist = self._pool, self._shortlist
        limit = tolerance * max(float(np.quantile(costs, 0.25)), 1)
        if shortlist.costs(_silhouettes(main[None]))[0] < limit:
            return None
        apart = shortlist.distances(_silhouettes(pool.probabilities), _silhouettes(before[None]))
        return self._found([MAIN], [int(np.argmin(costs + apart[:, 0]))])

    def _found(self, chains: list[int], rows: list[int]) -> Found:
        assert self._pool
        pool, blends, _ = self._pool
        shapes = ChainSnapshot(pool.probabilities[rows], pool.state.select(rows))
        return Found(chains, shapes, blends[rows])

    def _shortlist_for(self, mean_shape: Floats, evidence: Evidence) -> Search[Shortlist]:
        if self._exemplars_of != mean_shape.tobytes():
            self._exemplars, self._exemplars_of, self._shortlist = [], mean_shape.tobytes(), None
        free = Evidence(hidden=replace(evidence.hidden, allowed=None))  # but for its class
        while len(self._exemplars) < _EXEMPLAR_ROUNDS:
            drawn = yield from self._anneal(mean_shape, free, QUICK_ANNEALING)
            self._exemplars.append(_silhouettes(drawn.probabilities))
        self._shortlist = self._shortlist or Shortlist(np.concatenate(self._exemplars))
        return self._shortlist

    def _anneal(
        self, mean_shape: Floats, evidence: Evidence, annealing: Annealing
    ) -> Search[ChainSnapshot]:
        weights = np.broadcast_to(mean_shape, (self._chains, *mean_shape.shape))
        state = noisy_start(self._geometry, evidence.pixels.restrict(weights), self._rng)
        temperatures = annealing.temperatures()
        cooled = yield Sweeps(state, evidence, temperatures[:-1])
        return (yield Sweeps(cooled.state, evidence, temperatures[-1:]))


def _silhouettes(probabilities: Floats) -> Flags:
    return np.asarray(probabilities[:, 0] < 0.5)


def _with_cohesion(evidence: Evidence, probabilities: Floats) -> Evidence:
    """`evidence`, with fields that keep each chain near its shape and join that to the paint."""
    pixels, field = evidence.pixels, _ANCHOR * probabilities
    allowed = np.broadcast_to(True if pixels.allowed is None else pixels.allowed, field.shape)
    for own, shape, may in zip(field, _silhouettes(probabilities), allowed, strict=True):
        own[1:] += cohesion_field(shape, ~may[0], ~may[1:].any(axis=0))
    if pixels.field is not None:
        field += pixels.field
    return replace(evidence, pixels=LayerEvidence(pixels.allowed, field))
